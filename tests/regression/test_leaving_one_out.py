"""Held-out scores from the final fit alone, against statsmodels' refit without each patient."""

import cohorts
import numpy as np
import pytest
from openings import openings
from regressions import FEATURES, MODELS, columns, fit, oracle, trial

from wardsum.models.regression import leave_one_out

FOLDS, EXACT = "validation.folds=5", "privacy.min_cell=1"
SLOPES = ["arm=T", "stage=II", "stage=III", "age"]


@pytest.fixture
def shifts(monkeypatch):
    """Fills with how far each site's patients' η moves when they are held out."""
    found, of_a_site = {}, leave_one_out._shifts

    def recorded(*given):
        found[given[-1].name] = of_a_site(*given)
        return found[given[-1].name]

    monkeypatch.setattr(leave_one_out, "_shifts", recorded)
    return found


def true_shifts(frame, slopes_of, by):
    """What the slopes' change adds to a patient's η, beside the mean patient of their group."""
    x = columns(frame, SLOPES)
    x -= x.groupby(by).transform("mean")
    final = slopes_of(frame)
    return np.array([x.loc[at] @ (slopes_of(frame.drop(at)) - final) for at in frame.index])


def assert_near(shifts, expected):
    """One Newton step is not quite a refit, and the rounding adds a little to that."""
    found = np.concatenate([shifts[name] for name in sorted(shifts)])
    assert np.corrcoef(found, expected)[0, 1] > 0.97
    assert found @ expected / (expected @ expected) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("site", ["ignored", "adjusted"])
@pytest.mark.parametrize(("model", "outcome"), [MODELS[0], MODELS[1], MODELS[3]])
def test_a_patients_score_moves_as_it_would_in_a_refit(shifts, model, outcome, site):
    frame = trial(120, sites="abc").sort_values("site", kind="stable")
    fit(frame, model, outcome, FOLDS, site=site)
    terms = SLOPES if site == "adjusted" else ["intercept", *SLOPES]

    def slopes_of(rows):
        return oracle(rows, model, outcome, terms, site=site).params[SLOPES]

    by = frame["site"] if site == "adjusted" else np.zeros(len(frame))
    assert_near(shifts, true_shifts(frame, slopes_of, by))


def test_so_does_a_patients_score_in_a_cox_model(shifts):
    frame = cohorts.cohort(90, sites="abc").sort_values("site", kind="stable")
    cohorts.fit(frame, FOLDS)
    expected = true_shifts(frame, lambda x: cohorts.oracle(x, SLOPES)["params"], frame["site"])
    assert_near(shifts, expected)


@pytest.mark.parametrize(("rule", "error"), [([EXACT], 1e-3), ([], 0.2)])
def test_a_splines_correlated_terms_do_not_magnify_the_rounding(shifts, rule, error):
    """For least squares, one step is the whole refit."""
    frame = trial(400, sites="abc").sort_values("site", kind="stable")
    knots = [50, 58, 64, 70, 78]
    age = f'{{ type = "number", knots = {knots} }}'
    result = fit(frame, "linear", "weight", FOLDS, *rule, features=FEATURES | {"age": age})
    exact = oracle(frame, "linear", "weight", list(result.summary["coefficients"]), knots=knots)
    leverages = exact.get_influence().hat_matrix_diag - 1 / len(frame)
    expected = -exact.resid * leverages / (1 - leverages)
    found = np.concatenate([shifts[name] for name in "abc"])
    assert np.linalg.norm(found - expected) < error * np.linalg.norm(expected)


def opened_to_leave_out(frame, features):
    with openings() as opened:
        fit(frame, "logistic", "died", FOLDS, features=features)
    found = [x for purpose, _, x in opened.outputs if purpose == "leaving each patient out"]
    assert found
    return found


def test_what_is_opened_does_not_tell_which_site_has_which_patients():
    """Random draws from a hash of each site's rows let one site work out the others' tables."""
    frame = trial(400)
    dealt_anew = frame.assign(site=np.random.default_rng(0).permutation(frame["site"]))
    features = {name: FEATURES[name] for name in ("arm", "stage")}
    assert opened_to_leave_out(frame, features) == opened_to_leave_out(dealt_anew, features)


def test_patients_with_one_final_score_stay_tied():
    """Held out, every case with the flag would fall just below every other patient with it."""
    frame = trial(600)
    found = fit(frame, "logistic", "died", FOLDS, features={"arm": FEATURES["arm"]})
    is_untreated = frame["arm"] == "P"
    shares = is_untreated.groupby(frame["died"]).mean()
    auc = 0.5 + (shares[1] - shares[0]) / 2
    assert found.summary["validation"]["auc"] == pytest.approx(auc, abs=0.005)


def test_a_site_of_two_cases_is_not_what_the_refits_without_the_others_leave():
    frame = trial(600)
    frame.loc[frame.index[frame["site"] == "d"], "died"] = 0
    frame.loc[frame.index[frame["site"] == "d"][:2], "died"] = 1
    result = fit(frame, "logistic", "died", FOLDS, "validation.by_site=true")
    sites = result.summary["validation"]["sites"]
    assert {name: bool(own["left_out"]) for name, own in sites.items()} == {
        "a": True,
        "b": False,
        "c": False,
    }
