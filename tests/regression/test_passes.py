"""A site goes through its patients no more often than a fit needs."""

from collections import Counter

import pytest
from regressions import assert_matches, fit, oracle, trial

from wardsum.models.regression.glm import Glm
from wardsum.models.regression.sums import CrossProducts

TERMS = ["intercept", "arm=T", "stage=II", "stage=III", "age"]


def test_no_sums_are_made_twice_at_the_same_coefficients(monkeypatch):
    """The last step, the errors and the jackknife all need those at the end of the fit."""
    passes, sums = Counter(), Glm.sums

    def counted(self, patients, coefficients):
        passes[patients, coefficients.tobytes()] += 1
        return sums(self, patients, coefficients)

    monkeypatch.setattr(Glm, "sums", counted)
    fit(trial(600, sites="abcdefgh"), "linear", "weight", "linear.site=clustered")
    assert set(passes.values()) == {1}


@pytest.mark.parametrize("site", ["ignored", "adjusted"])
def test_least_squares_makes_its_hessian_once_at_each_site(monkeypatch, site):
    in_the_fit, rows = [], []
    sums, add = Glm.sums, CrossProducts.add

    def noted(self, patients, coefficients):
        before = len(rows)
        found = sums(self, patients, coefficients)
        in_the_fit.append(sum(rows[before:]))
        return found

    def counted(self, columns, weights):
        rows.append(columns.shape[1])
        add(self, columns, weights)

    monkeypatch.setattr(Glm, "sums", noted)
    monkeypatch.setattr(CrossProducts, "add", counted)
    frame = trial(300)
    result = fit(frame, "linear", "weight", f"linear.site={site}")
    fits = 2 if site == "adjusted" else 1  # the second is of the intercept for all the sites
    assert sum(in_the_fit) == fits * len(frame)
    terms = TERMS[site == "adjusted" :]
    assert_matches(result, oracle(frame, "linear", "weight", terms, site=site), exact=False)
