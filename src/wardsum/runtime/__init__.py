"""Running a study: where models meet protocols.

`driver` runs a model's program against a topology. `roles` says what each party does, `cloud` holds
the study's own part of the cloud, and `runner` plays every party in one process. What comes of it
is a `result`, whose `summary` is what the terminal, the page and `result.json` all show.
"""
