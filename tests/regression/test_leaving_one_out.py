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
    """Sixteen draws get each patient's shift only roughly, but all of them right on average."""
    found = np.concatenate([shifts[name] for name in sorted(shifts)])
    assert np.corrcoef(found, expected)[0, 1] > 0.85
    assert found @ expected / (expected @ expected) == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("site", ["ignored", "adjusted"])
@pytest.mark.parametrize(("model", "outcome"), [MODELS[0], MODELS[1], MODELS[3]])
def test_a_patients_score_moves_as_it_would_in_a_refit(shifts, model, outcome, site):
    frame = trial(120, sites="abc").sort_values("site", kind="stable")
    fit(frame, model, outcome, FOLDS, EXACT, site=site)
    terms = SLOPES if site == "adjusted" else ["intercept", *SLOPES]

    def slopes_of(rows):
        return oracle(rows, model, outcome, terms, site=site).params[SLOPES]

    by = frame["site"] if site == "adjusted" else np.zeros(len(frame))
    assert_near(shifts, true_shifts(frame, slopes_of, by))


def test_so_does_a_patients_score_in_a_cox_model(shifts):
    frame = cohorts.cohort(90, sites="abc").sort_values("site", kind="stable")
    cohorts.fit(frame, FOLDS, EXACT)
    expected = true_shifts(frame, lambda x: cohorts.oracle(x, SLOPES)["params"], frame["site"])
    assert_near(shifts, expected)


def draws_of(frame, **settings):
    with openings() as opened:
        fit(frame, "logistic", "died", FOLDS, **settings)
    *_, last = (x for purpose, _, x in opened.outputs if purpose == "leaving each patient out")
    return np.reshape(last, (-1, leave_one_out.DRAWS))


def test_no_order_or_name_gives_fresh_draws_that_could_be_averaged():
    frame = trial(300)
    first = draws_of(frame)
    assert (draws_of(frame.sample(frac=1, random_state=0)) == first).all()
    renamed = frame.assign(site=frame["site"].map(dict(zip("abcd", "zyxw", strict=True))))
    reordered = {"years": FEATURES["age"], "arm": FEATURES["arm"], "stage": FEATURES["stage"]}
    other = draws_of(renamed.assign(years=frame["age"]), features=reordered)
    assert (other[[0, 2, 3, 4, 1]] == first).all()


def test_a_site_with_few_patients_adds_nothing_that_a_guess_of_its_rows_could_be_held_to():
    frame = trial(600)
    frame.loc[0, "site"] = "tiny"
    first = draws_of(frame)
    frame.loc[0, "age"] += 0.1
    assert abs(draws_of(frame) - first).max() <= 1
    frame.loc[1, "age"] += 0.1
    assert abs(draws_of(frame) - first).max() > 8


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
