"""Regression for any likelihood, fitted on secret shares so that no exact sum is revealed.

| `training`                       | The whole sequence, and the place to start                   |
| `terms`, `formula`, `splines`    | The terms of a model, as a statistician writes them          |
| `basis`, `design_matrix`         | The well-conditioned columns that are fitted in their place  |
| `likelihood`, `glm`, `objective` | The loss, with its gradient and Hessian                      |
| `mixed_models`                   | The same with a random intercept for each group              |
| `fitting`, `newton`              | The one `fit`, by Newton's method                            |
| `inference`, `effects`           | Standard errors and tests, and the tables that they go in    |
| `error_choice`, `sandwich`       | When errors are robust or clustered, and how they are found  |
| `model`, `model_building`        | The fitted model, which scores new patients                  |

The rules on what may be opened are in `disclosure.regression`. Only `training` and `family` call
them, and only `wording` and `family` have sentences for the user.

A new likelihood is a small file like `binomial`, and needs no change to any of these.
"""
