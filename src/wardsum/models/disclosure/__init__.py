"""The rule that no small count is opened. *Small* is 1 to `min_cell` - 1 patients.

The rule is applied before anything is decrypted, by blind tests, and only once. So whatever is
later computed from the totals, or written down, needs no suppression of its own.

`threshold` asks whether counts are too few, `joining` joins groups until none is, `grouping` is
the result of that, and `rule` puts them together for a study. `numbers` then adds the means and
spreads, which `moments` works out on shares.
"""
