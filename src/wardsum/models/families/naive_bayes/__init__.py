"""Naive Bayes over categories and Gaussian numbers."""
