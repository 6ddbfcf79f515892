"""Who is in a study: the baseline table, those left out, and sites that differ from the rest."""
