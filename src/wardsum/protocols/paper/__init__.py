"""The two papers' protocols as printed. They are kept for study, and they leak."""
