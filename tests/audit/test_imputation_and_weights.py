"""Audits of plans that impute, weight or standardise: no false alarm, and no missed fault."""

from itertools import islice

import pytest
from audits import QUICK, assert_clean, audit, leaking, learned
from imputed import IMPUTE, incomplete
from plans import lacking, linear, logistic, patients, write_plan
from weighted import WEIGHT, observed, propensity

from wardsum.models.questions.kinds import Figure
from wardsum.models.questions.on_imputations import OnImputations, shared_by_copy
from wardsum.models.questions.revealing import reveal
from wardsum.models.regression import training
from wardsum.models.regression.fits import Regression
from wardsum.models.regression.sums import FRACTION_BITS

FEW = IMPUTE | {"imputations": 5}
PLANS = {
    "impute": (incomplete, {"only": logistic("arm", "sex", "bmi", **FEW)}),
    "weights": (observed, {"only": linear("arm", "age", weights="w")}),
    "propensity": (observed, {"only": logistic("arm", propensity=propensity())}),
    "marginal": (observed, {"only": logistic("arm", "age", marginal="arm")}),
}


@pytest.mark.slow
@pytest.mark.parametrize("topology", ["ring", "star", "cloud"])
@pytest.mark.parametrize("plan", PLANS)
def test_a_plan_is_clean(tmp_path, plan, topology):
    make, analyses = PLANS[plan]
    features = WEIGHT if plan == "weights" else {}
    path = write_plan(tmp_path, make(240), analyses, topology=topology, features=features)
    result = audit(path, checks=QUICK)
    assert_clean(result)
    assert not any("no model" in note for note in result.notes)


@pytest.mark.slow
def test_two_imputation_models_may_be_of_nearly_the_same_patients(tmp_path):
    frame = lacking(patients(240, sites="abc"), "bmi", range(60))
    frame = lacking(frame, "age", range(2, 60))
    path = write_plan(tmp_path, frame, {"only": logistic("arm", "sex", "age", "bmi", **FEW)})
    assert_clean(audit(path, checks=["Opened values"]))


def also_fit_the_first_imputation(monkeypatch):
    adjusted, made = Regression.with_its_tables, []
    monkeypatch.setattr(
        training, "OnImputations", lambda *given: made.append(given[1]) or OnImputations(*given)
    )

    def fitting(self, model_type):
        copies = made[-1]
        first = OnImputations(1, lambda site: islice(copies(site), 1))
        yield from first(self.fit(self.selection.formula, None))
        return (yield from adjusted(self, model_type))

    monkeypatch.setattr(Regression, "with_its_tables", fitting)


def also_open_each_imputations_gradient(monkeypatch):
    """As coarsely as an estimate, but one Newton step makes it that imputation's fit."""
    adjusted = Regression.with_its_tables

    def opening(self):
        _, estimate = yield from self.fit(self.selection.formula, None)
        objective, size = estimate.objective, len(estimate.coefficients)
        gradients = shared_by_copy(
            lambda site: objective.own_sums(site, estimate.coefficients)[1 : 1 + size],
            size,
            self.recipe.imputations,
            FRACTION_BITS,
        )
        yield from reveal("looking closer", Figure(gradients, 0.1))

    def fitting(self, model_type):
        yield from self.imputed(opening(self))
        return (yield from adjusted(self, model_type))

    monkeypatch.setattr(Regression, "with_its_tables", fitting)


@pytest.mark.parametrize(
    "plant", [also_fit_the_first_imputation, also_open_each_imputations_gradient]
)
def test_the_fit_of_one_imputation_is_a_leak(monkeypatch, tmp_path, plant):
    plant(monkeypatch)
    path = write_plan(tmp_path, incomplete(120, sites="abc"), {"only": logistic("bmi", **FEW)})
    result = audit(path, checks=["Opened values"])
    assert "from only some of the imputed data sets" in learned(result)
    assert leaking(result) == {"a", "b", "c"}
