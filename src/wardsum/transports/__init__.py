"""Ways to move bytes between names: in memory, on a simulated network, and over TLS."""
