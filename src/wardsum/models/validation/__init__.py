"""Cross-validation with no table of any fold, since a fold's table would hold small counts.

Each site validates by itself (`held_out`): it subtracts a part of its own patients from the totals
that are already open, refits, and scores that part. A few further sums, under the same rule for
small counts, pool what the sites found (`pooling`), and `metrics` turns those into figures.
"""
