"""Known attacks. Each takes a view, and nothing else, and makes claims for the scorer to check."""
