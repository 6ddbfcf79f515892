"""The rules for a regression, in the order in which they apply.

| `response`       | Enough patients must differ in the outcome                                  |
| `term_selection` | Rare levels are joined, and levels with few events are withheld             |
| `screening`      | There must be enough patients, and none may have a leverage near 1          |
| `dominance`      | No patient may have over a third of the sum of squared residuals            |
| `refits`         | A fit without a site must not give away the few patients that it leaves     |

The other files here are the parts of `term_selection`.
"""
