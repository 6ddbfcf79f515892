"""Folds, `validate` and leaving a site out, for the regressions."""

import numpy as np
import pytest
import statsmodels.api as sm
from regressions import FEATURES, FLAG, MODELS, by_site, columns, fit, oracle, study_text, trial
from sklearn.metrics import r2_score, roc_auc_score

import wardsum
from wardsum.models.disclosure.regression.refits import RegressionRefits

EXACT = "privacy.min_cell=1"
TERMS = ["intercept", "arm=T", "stage=II", "stage=III", "age"]
NUMBERS = [MODELS[1], MODELS[3]]


def validated(model, frame, outcome, *overrides):
    sites = by_site(frame)
    text = study_text(sites, model.fitted.model, outcome)
    scenario = wardsum.parse_scenario(text, overrides, given=model)
    return wardsum.run(scenario, data=sites, plaintext=True).summary["validation"]


@pytest.fixture
def refits(monkeypatch):
    """The coefficients that each refit opened, beside the final ones."""
    found = []
    refit = RegressionRefits._refit

    def recorded(self, *arguments):
        found_fit = yield from refit(self, *arguments)
        found.append(dict(zip(
            (term.name for term in self.design.terms),
            found_fit.coefficients - self.estimate.coefficients,
            strict=True,
        )))  # fmt: skip
        return found_fit

    monkeypatch.setattr(RegressionRefits, "_refit", recorded)
    return found


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize(("name", "outcome"), NUMBERS)
def test_a_model_of_a_number_on_other_patients(name, outcome, exact):
    model = fit(trial(300), name, outcome).model
    frame = trial(2000, seed=1)
    found = validated(model, frame, outcome, *[EXACT] * exact)
    explained = model.explain(frame)
    exposure = frame["years"] if name == "poisson" else None
    expected = explained["expected"]
    errors = frame[outcome] - expected
    family = sm.families.Gaussian() if exposure is None else sm.families.Poisson()
    scores = sm.add_constant(explained["linear_predictor"] - explained.get("from_years", 0))
    line = sm.GLM(frame[outcome], scores, family, exposure=exposure).fit(cov_type="HC0")

    share = 1e-5 if exact else 0.2
    of_squares = (errors**2).sem()
    assert found["rmse"] ** 2 == pytest.approx((errors**2).mean(), abs=share * of_squares)
    r_squared = r2_score(frame[outcome], expected)
    reach = share * of_squares / frame[outcome].var()
    assert found["r_squared"] == pytest.approx(r_squared, abs=reach)
    assert found["mean_error"] == pytest.approx(errors.mean(), abs=share * errors.sem())
    reach = share * line.bse.iloc[1]
    assert found["calibration_slope"] == pytest.approx(line.params.iloc[1], abs=reach)
    assert found["calibration_slope_interval"] == pytest.approx(
        list(line.conf_int().iloc[1]), abs=2 * reach
    )


@pytest.mark.parametrize("overrides", [[EXACT], []])
def test_folds_show_that_a_model_of_noise_explains_nothing(overrides):
    frame = trial(200)
    noise = {f"x{at}": np.random.default_rng(at).normal(size=200).round(3) for at in range(20)}
    features = dict.fromkeys(noise, '{ type = "number" }')
    frame = frame.assign(**noise)
    assert oracle(frame, "linear", "weight", ["intercept", *noise]).rsquared > 0.05
    result = fit(frame, "linear", "weight", "validation.folds=5", *overrides, features=features)
    assert -0.35 < result.summary["validation"]["r_squared"] < 0
    assert result.summary["validation"]["calibration_slope"] < 0.5


def test_a_model_that_gives_one_patient_a_score_of_their_own_reads_nothing():
    model = fit(trial(300), "linear", "weight").model
    frame = trial(600, seed=1)
    found = []
    for age in (900, 5000):
        frame.loc[0, "age"] = age
        found.append(validated(model, frame, "weight"))
    assert found[0] == found[1]


def test_one_wild_outcome_leaves_no_slope_to_tell_its_band():
    frame = trial(600, seed=1)
    frame.loc[0, "weight"] = 10**7
    found = validated(fit(trial(300), "linear", "weight").model, frame, "weight")
    assert found["calibration_slope"] is None


@pytest.mark.parametrize("exact", [True, False])
def test_the_calibration_intercept(exact):
    model = fit(trial(300), "logistic", "died").model
    frame = trial(1500, seed=3)
    found = validated(model, frame, "died", *[EXACT] * exact)
    offset = model.explain(frame)["log_odds"]
    line = sm.GLM(frame["died"], np.ones(1500), sm.families.Binomial(), offset=offset).fit()
    reach = line.bse.item() * (1e-5 if exact else 0.2)
    assert found["calibration_intercept"] == pytest.approx(line.params.item(), abs=reach)
    ends = list(line.conf_int().iloc[0])
    assert found["calibration_intercept_interval"] == pytest.approx(ends, abs=reach)


@pytest.mark.parametrize("overrides", [[EXACT], []])
def test_a_site_is_scored_by_the_model_of_the_other_sites_alone(overrides):
    """Age matters the other way round at the largest site, which sways the pooled fit."""
    frame = trial(1500)
    frame.loc[:899, "site"] = "a"
    frame.loc[frame["site"] == "a", "age"] = (120 - frame["age"]).round(1)
    frame.loc[1490:, "site"] = "tiny"
    frame.loc[1492:, "died"] = 0
    settings = ["validation.folds=5", "validation.by_site=true", *overrides]
    found = fit(frame, "logistic", "died", *settings).summary["validation"]["sites"]
    assert found.keys() >= set("abcd")
    assert overrides or "tiny" not in found
    assert found["a"]["auc"] > found["a"]["left_out"]["auc"] + 0.1
    for name in "abcd":
        own = frame[frame["site"] == name]
        others = oracle(frame.drop(own.index), "logistic", "died", TERMS)
        risks = others.predict(columns(own, TERMS))
        left_out = found[name]["left_out"]
        assert left_out["auc"] == pytest.approx(roc_auc_score(own["died"], risks), abs=0.01)
        ratio = own["died"].sum() / risks.sum()
        assert left_out["observed_expected"] == pytest.approx(ratio, abs=0.03)


def test_the_fit_without_a_site_does_not_tell_the_outcome_of_its_one_patient_in_a_level(refits):
    frame = trial(800)
    frame["ward"] = ((frame.index < 40) & (frame["site"] != "a")).astype(int)
    frame.loc[frame.index[frame["site"] == "a"][0], "ward"] = 1
    settings = ["validation.folds=2", "validation.by_site=true"]
    fit(frame, "logistic", "died", *settings, features=FEATURES | {"ward": FLAG})
    without_a, *without_others = refits
    assert abs(without_a["ward=1"]) <= 1 / 32
    assert max(abs(moves["ward=1"]) for moves in without_others) > 1 / 8


def test_the_width_of_the_bands_does_not_add_to_a_close_models_error():
    frame = trial(500)
    frame["y"] = (frame["age"] / 10 + np.random.default_rng(1).normal(0, 0.2, 500)).round(4)
    exact, default = (
        fit(frame, "linear", "y", "validation.folds=5", *each).summary["validation"]["rmse"]
        for each in ([EXACT], [])
    )
    assert default == pytest.approx(exact, rel=0.05)


@pytest.mark.parametrize("site", ["ignored", "adjusted"])
def test_a_site_is_not_left_out_if_the_others_give_no_estimate(site):
    frame = trial(400)
    frame.loc[frame["site"] != "a", "died"] = 0
    settings = [EXACT, "validation.folds=2", "validation.by_site=true"]
    found = fit(frame, "logistic", "died", *settings, site=site).summary["validation"]["sites"]
    assert found["a"]["left_out"] is None
