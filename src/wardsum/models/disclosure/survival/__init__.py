"""The rules for a time to an event.

`events` requires enough events for any result. `curve_groups` joins groups that have too few for a
curve of their own. `curve_times` chooses the times at which each curve may be opened.
`late_entry` passes over the events of a risk set that is too small. `few_censored` hides the
number of censored patients, if that is too few.
"""
