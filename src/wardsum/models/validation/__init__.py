"""Measuring a model on patients that it was not fitted to, with no patient's score opened.

Each site scores its patients as a model would that was fitted without them (`held_out`). The scores
are coarsened into `bands`, so that no patient keeps one of their own. The `figures` and the
`recalibration` are then worked out on shares. `validating` is the whole sequence, and `metrics`
holds what it returns.
"""
