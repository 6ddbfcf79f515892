"""Scenario files: reading them, and what they describe."""
