"""Time to an event, with no event's time opened.

Risk sets never cross sites, so each site sums its own for Cox regression (`efron`), for the test of
`proportional` hazards, for the `log_rank` test and for Harrell's `concordance`.

A Kaplan-Meier curve does need the pooled counts at each time, and those are single patients. So
they are shared on a public `timeline` and multiplied on shares (`product_limit`). `curves` opens
each precisely at a few times, and roughly between. The rules on whose curves there are, and at
which times, are in `disclosure.survival`.
"""
