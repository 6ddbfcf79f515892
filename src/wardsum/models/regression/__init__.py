"""Fitting log-odds to some columns by private sums, for logistic regression and recalibration."""
