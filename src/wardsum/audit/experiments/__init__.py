"""A cut-down copy of the study, which the checks run many times."""
