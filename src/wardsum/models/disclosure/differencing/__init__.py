"""The rule that no two analyses may be too close.

Two results that differ by a few patients can be subtracted, and the difference is those patients'
records. Rounding does not hide them. So before a study opens anything, its analyses are compared
with each other, and with those of the sites' earlier studies. Every comparison is a blind test.

| `sharing_rows` | Two that differ by a few missing values are fitted to the rows they share     |
| `pairs`        | Do two analyses differ by a few patients, outcomes or values of a term?       |
| `weights_and_imputation` | Do they weight a few patients differently, or impute a few?         |
| `subgroups`    | Is everyone, minus some subgroups, a few patients?                             |
| `joint_terms`  | Do the terms of several regressions set one patient apart between them?       |
| `tables`       | Do two baseline tables differ by a small count? Then the later shows less     |
| `curves`       | Do two survival curves differ by a few events? Then the later is not opened   |

`review` applies them in that order, and is the place to start.
"""
