"""Auditing logistic regression: as it is, and without one of its guards."""

import pytest
from audits import QUICK, audit
from studies import COHORT, cohort, dealt, write_study

from wardsum.models.families.logistic import training
from wardsum.models.regression.sums import LikelihoodSums

GUARDED = "privacy.min_cell=5"
FLAG = '{ type = "category", levels = [0, 1] }'


def study(folder, frame, features=COHORT, topology="star", names="abc"):
    sites = {k: x[["y", *features]].to_numpy().tolist() for k, x in dealt(frame, names).items()}
    return write_study(
        folder, sites, model="logistic", topology=topology, features=features, classes=("0", "1")
    )


@pytest.mark.parametrize(
    ("topology", "names", "checks"),
    [
        pytest.param("star", "abc", None, marks=pytest.mark.slow),
        ("cloud", "abc", QUICK),
        ("cloud", "a", QUICK),
    ],
)
def test_every_check_is_silent(tmp_path, topology, names, checks):
    frame = cohort(240)
    frame.loc[:7, "stage"] = ""
    path = study(tmp_path, frame, topology=topology, names=names)
    result = audit(path, GUARDED, "validation={folds=2, by_site=true}", checks=checks)
    assert (result.verdict, result.doubts) == ("none-detected", [])


def test_a_near_copy_of_a_term_gives_a_record_if_nothing_guards_it(monkeypatch, tmp_path):
    frame = cohort(300)
    frame["copy"] = ((frame["smoker"] == "yes") ^ (frame.index == 4)) * 1
    path = study(tmp_path, frame, COHORT | {"copy": FLAG})
    assert audit(path, GUARDED, checks=["Records"]).verdict == "none-detected"

    def unguarded(terms, threshold):
        yield from ()
        return terms

    monkeypatch.setattr(training, "guard_terms", unguarded)
    leaks = audit(path, GUARDED, checks=["Records"]).leaks
    assert {each.coalition for each in leaks} == {("a",), ("c",)}
    assert leaks[0].witness["recovered"] == leaks[0].witness["truth"]
    assert float(leaks[0].witness["recovered"]["age"]) == frame.loc[4, "age"]


def test_three_terms_that_single_a_patient_out_are_reported(tmp_path):
    frame = cohort(300).assign(p=[0, 0, 0, 1, 0] * 60, q=[0, 1, 0, 0, 0] * 60)
    frame["either"] = frame["p"] | frame["q"] | (frame.index == 4)
    path = study(
        tmp_path, frame.astype({"either": int}), COHORT | dict.fromkeys(["p", "q", "either"], FLAG)
    )
    result = audit(path, GUARDED, checks=["Records"])
    (found, *_) = (each for each in result.findings if "singles out" in each.learns)
    assert found.kind == "output-disclosure"
    assert float(found.witness["recovered"]["age"]) == frame.loc[4, "age"]


def test_a_site_that_adds_something_of_its_own_to_a_step(monkeypatch, tmp_path):
    tally = LikelihoodSums.tally

    def telling(self, site):
        loss, *rest = tally(self, site)
        return [loss + site.rows * (site.name == "b"), *rest]

    monkeypatch.setattr(LikelihoodSums, "tally", telling)
    assert audit(study(tmp_path, cohort(240)), GUARDED, checks=QUICK).verdict != "none-detected"
