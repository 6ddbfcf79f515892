"""The rules for a regression, in the order in which they apply.

| `response`       | Enough patients must differ in the outcome                                  |
| `term_selection` | Rare levels are joined, and levels with few events are withheld             |
| `screening`      | There must be enough patients, and no one of them may decide an estimate    |
| `dominance`      | No one patient may have most of the residuals                               |
| `refits`         | A fit without a site must not give away the few patients that it leaves     |

The other files here are the parts of `term_selection`.
"""
