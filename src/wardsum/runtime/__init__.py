"""From a scenario file to wired parties, and from what they learn to a result."""
