"""Terms that nearly follow from others get the right fit, and no more digits than any other."""

import follow_ups
import numpy as np
import pytest
from audits import assert_clean, audit
from plans import linear, logistic, patients, run_plan, write_plan
from regressions import assert_agrees, oracle

NUMBERS = {name: {"type": "number", "decimals": 8} for name in ("again", "thrice")}


def with_copies(frame, error=0.03):
    """Age is measured again, and a third number nearly follows from the two."""
    first, second = np.random.default_rng(0).normal(0, error, (2, len(frame)))
    again, thrice = frame["age"] + first, 2 * frame["age"] + 5 * first + second
    return frame.assign(again=again.round(8), thrice=thrice.round(8))


def summaries(frame, analysis, **settings):
    """With the default rounding, and with none."""
    for min_cell in (5, 1):
        privacy = {"min_cell": min_cell}
        result = run_plan(frame, {"a": analysis}, features=NUMBERS, privacy=privacy, **settings)
        yield result.summary["analyses"]["a"]


@pytest.mark.parametrize("error", [0.5, 0.03])
@pytest.mark.parametrize("site", ["ignored", "adjusted"])
@pytest.mark.parametrize(("kind", "outcome"), [(logistic, "died"), (linear, "weight")])
def test_the_fit_is_that_of_statsmodels(kind, outcome, site, error):
    frame = with_copies(patients(), error)
    analysis = kind("age", "arm", "again", "thrice", "bmi", site=site)
    lines = next(summaries(frame, analysis))["coefficients"]
    assert {"age", "again", "thrice"} < lines.keys()
    expected = oracle(frame, analysis["model"], outcome, list(lines), site=site)
    for name, line in lines.items():
        assert_agrees(line, expected.params[name], expected.bse[name], exact=False)


@pytest.mark.parametrize("ridge", [0.001, 10])
def test_a_ridge_still_penalises_the_terms_themselves(ridge):
    analysis = logistic("age", "again", "arm", ridge=ridge)
    rounded, exact = (x["coefficients"] for x in summaries(with_copies(patients()), analysis))
    for name, line in exact.items():
        assert_agrees(rounded[name], line["estimate"], line["se"], exact=False)


@pytest.mark.parametrize(
    ("model", "key"), [("cox", "proportional_hazards"), ("ordinal", "proportional_odds")]
)
def test_an_assumption_is_still_tested_for_each_features_own_terms(model, key):
    frame = with_copies(follow_ups.registry(600).assign(sex="F", bmi=25, weight=1))
    frame = frame.assign(died=0, visits=0, years=1)
    ordered = {"column": "end", "classes": follow_ups.STATUSES}
    outcomes = {"relapse": follow_ups.outcome(competing=()) if model == "cox" else ordered}
    analysis = follow_ups.analysis(model, "age", "arm", "again")
    rounded, exact = (each[key] for each in summaries(frame, analysis, outcomes=outcomes))
    assert rounded.keys() == {"age", "arm", "again"}
    for name, test in exact.items():
        assert rounded[name]["chi2"] == pytest.approx(test["chi2"], rel=0.03, abs=0.01)


def test_the_auditor_finds_no_grid_too_fine(tmp_path):
    analyses = {"a": logistic("age", "again")}
    path = write_plan(tmp_path, with_copies(patients(240, sites="abc")), analyses, features=NUMBERS)
    assert_clean(audit(path, checks=["Opened values"]))
