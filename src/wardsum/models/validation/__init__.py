"""Cross-validation as a fixed series of sums, so that no row leaves its site.

A coordinator asks, each site answers with a vector, and only the total comes back: first the
tables of each fold, then three ever finer histograms of the held-out scores.
"""
