"""Drafting a first scenario from a data file, for `wardsum init`."""
