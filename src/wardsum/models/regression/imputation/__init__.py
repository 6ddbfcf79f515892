"""Multiple imputation by chained equations, whose models are fitted to all the sites' patients.

Each incomplete feature has a regression on the other features and the outcome. Given those models,
a site can impute its own missing values without a word to anyone, and they never leave it. So even
a tiny site, or one that never measured a feature, borrows from all the rest.

| `predictors` | The columns that the models are made of                                          |
| `equations`  | The models, and how a site draws its missing values from them                    |
| `sweep`      | What a site works out from the models as they stand                              |
| `fitting`    | Fitting the models on shares, while the values that they impute improve in turn  |
| `spread`     | How a model's residual variance differs between patients                         |
| `mixing`     | Whether the chains of draws are long enough                                      |
| `copies`     | The m imputed copies of a site, each by its own random draw of the models        |

The usual method fits every model again in each of m chains. Here that would open m fits which
differ only in the incomplete patients. So each model is fitted once, to several chains together,
and is opened only roughly. The m draws are then made around that fit, in public.

`questions.on_imputations` runs the analysis on the copies, and `regression.rubin` gives its errors.
"""
