"""Sums and blind tests among hospitals, on a ring or a star."""
