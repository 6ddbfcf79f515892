"""RIMARC: rank patients by the AUC-weighted mean of the positive rates of their bins."""
