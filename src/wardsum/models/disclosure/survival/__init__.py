"""The rules for a time to an event.

`events` requires enough events for any result. `curve_groups` joins groups that have too few for a
curve of their own. `curve_times` chooses the times at which each curve may be opened.
"""
