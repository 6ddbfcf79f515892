"""Time to an event, with no event's time opened. `episodes` has each row's follow-up.

Risk sets never cross sites, so each site sums its own (`risk_sets`): for Cox's and for Fine and
Gray's regression (`efron`), for the test of `proportional` hazards, for the `log_rank` test and for
Harrell's `concordance`.

A curve does need the pooled counts at each time, and those are single patients. So they are shared
on a public `timeline`, and multiplied on shares (`product_limit`). `curves` opens each curve
precisely at a few times and roughly between, with its median (`medians`). A model's `baseline` is
found in the same way. The rules on whose curves there are, and at which times, are in
`disclosure.survival`.
"""
