"""Cox regressions in a plan, whose curves could be subtracted from each other."""

import numpy as np
import pytest
from cohorts import cohort, oracle
from plans import lacking, run_plan
from regressions import assert_agrees

import wardsum

DEATH = {"column": "died", "classes": ["0", "1"], "positive": "1", "time": "time", "horizon": 730}
PUBLISH = {"publish": ["arm"]}


@pytest.fixture(scope="module")
def frame():
    return cohort(900).assign(sex="F", bmi=25, weight=1, visits=1, years=1)


def cox(*features, **keys):
    return {"model": "cox", "outcome": "death", "features": list(features), **keys}


def run(frame, analyses, other=None, **settings):
    outcomes = {"death": DEATH, "other": DEATH | (other or {})}
    return run_plan(frame, analyses, outcomes=outcomes, **settings).summary["analyses"]


def test_each_is_the_pooled_fit_and_only_one_draws_curves(frame):
    analyses = {
        "adjusted": cox("arm", "age"),
        "by-arm": cox("arm", curves="arm"),
        "late": cox("arm", where={"stage": ["III"]}),
    }
    found = run(frame, analyses)
    for name, own in [("adjusted", frame), ("late", frame[frame.stage == "III"])]:
        expected = oracle(own, list(found[name]["coefficients"]))
        for term, line in found[name]["coefficients"].items():
            assert_agrees(line, expected.params[term], expected.bse[term], exact=False)
    assert [list(each["curves"]) for each in found.values()] == [[], ["P", "T"], []]


def few_events_apart(frame):
    """Many patients lack a stage, but just one of them died in the second year, on placebo."""
    late = (frame.time > 365) & (frame.died == 1)
    rows = [*np.flatnonzero(~late)[:200], np.flatnonzero(late & (frame.time < 730))[0]]
    return lacking(frame, "stage", rows)


TWO_CURVES = {"all": cox("arm", curves="arm"), "staged": cox("arm", "stage", curves="arm")}


def test_curves_that_differ_by_one_event_are_not_both_opened(frame):
    found = run(few_events_apart(frame), TWO_CURVES)
    assert [bool(each["curves"]) for each in found.values()] == [True, False]
    assert "differ by a few events from those of all" in " ".join(found["staged"]["warnings"])
    assert found["staged"]["coefficients"]


@pytest.mark.parametrize("settings", [{"consent": True}, {"privacy": PUBLISH}])
def test_consent_or_publishing_gives_both(frame, settings):
    found = run(few_events_apart(frame), TWO_CURVES, **settings)
    assert all(each["curves"] for each in found.values())


def test_published_curves_have_all_the_times_that_are_asked_for(frame):
    times = list(range(20, 730, 20))
    analyses = {"main": cox("arm", curves="arm", outcome="other")}
    found = run(frame, analyses, {"times": times}, privacy=PUBLISH)["main"]["curves"]
    assert [[x["time"] for x in each["points"]] for each in found.values()] == [times] * 2
    assert len(run(frame, analyses, {"times": times})["main"]["curves"]["P"]["points"]) <= 10
    with pytest.raises(wardsum.ScenarioError, match="40"):
        run(frame, analyses, {"times": list(range(10, 420, 10))}, privacy=PUBLISH)


def test_two_horizons_that_are_a_few_days_apart(frame):
    analyses = {"one": cox("arm"), "two": cox("arm", outcome="other")}
    with pytest.raises(wardsum.Refused, match="horizons are less than a tenth apart"):
        run(frame, analyses, {"horizon": 735})
