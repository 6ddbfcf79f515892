"""Regression for any likelihood, fitted on shares so that no exact sum is opened.

`training` is the whole sequence, and the place to start. It chooses the `terms` (`survey`,
`interactions`, `choosing`), makes well-conditioned columns of them (`basis`), looks for terms that
cannot be fitted (`screening`), maximises the likelihood (`newton`) and finds standard errors and
tests (`inference`). `effects` turns the result into tables, and `estimates` into a `model`.

None of these knows any one `likelihood`. A new one is a small file like `binomial`, and a `family`.
"""
