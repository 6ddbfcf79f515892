"""Running a study: where models meet protocols.

`driver` runs a model's program against a topology. `roles` says what each party does, `cloud` holds
the study's own part of the cloud, and `runner` plays every party in one process. What comes of it
is a `result`, whose `summary` is what the terminal, the page and `result.json` all show.

`sites` reads each holder's file. `history` is what a site remembers of its earlier studies, and
`consent` and `second_runs` decide whether a new one needs its operator's consent.
"""
