"""Patients as a study sees them: its dictionary, their rows, and each site's table of counts."""
