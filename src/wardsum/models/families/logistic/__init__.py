"""Logistic regression: its terms, the guards on them, its fit and its model."""
