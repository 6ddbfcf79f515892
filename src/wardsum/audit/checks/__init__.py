"""Detectors: each looks for a kind of flaw, and not for one known attack."""
