"""What a study is said to disclose beyond its table, before a run and by its audit."""

import pandas as pd
import pytest
from audits import assert_clean, audit, cohort_study, study
from studies import COHORT, cohort

import wardsum

RISKS = ("An estimate and its standard error", "a median", "crafts a model")


def risks_in(result):
    assert_clean(result)
    notes = " ".join(each for each in result.document()["notes"] if "remains possible" in each)
    return [risk for risk in RISKS if risk in notes]


def test_an_audit_of_a_regression_names_its_estimates_and_medians(tmp_path):
    result = audit(cohort_study(tmp_path, cohort(150)), checks=["Records"])
    assert risks_in(result) == ["An estimate and its standard error", "a median"]


def test_an_audit_of_a_validation_names_a_crafted_model_and_no_estimate(tmp_path):
    path = cohort_study(tmp_path, cohort(150))
    model = wardsum.run(path, plaintext=True).model
    found = risks_in(audit(path, checks=["Records"], model=model))
    assert "crafts a model" in found
    assert "An estimate and its standard error" not in found


def test_a_band_of_risk_that_is_nearly_a_group_of_the_table_is_a_disclosure(tmp_path):
    """The table joins stage II to stage I for its two events, and the model keeps them apart."""
    sizes = {"I": (60, 40), "II": (40, 2), "III": (80, 14)}
    rows = [(y, x) for x, counts in sizes.items() for y in (0, 1) for _ in range(counts[y])]
    frame = pd.DataFrame(rows, columns=["y", "stage"])
    path = cohort_study(tmp_path, frame, features={"stage": COHORT["stage"]})
    result = audit(path, "validation.folds=5", "logistic.site=adjusted", checks=["Opened values"])
    assert_clean(result)
    found = next(each for each in result.findings if "two opened counts differ" in each.learns)
    assert found.witness["recovered"] == 2


def test_a_table_of_counts_has_no_further_risk(tmp_path):
    assert risks_in(audit(study(tmp_path, "abc"), checks=["Records"])) == []


@pytest.mark.parametrize(
    ("owners", "min_cell", "sees"), [("ab", 5, True), ("ab", 1, False), ("a", 5, False)]
)
def test_a_referee_is_said_to_see_how_many_owners_fell_short(tmp_path, owners, min_cell, sees):
    path = study(tmp_path, owners, topology="cloud")
    scenario = wardsum.load_scenario(path, [f"privacy.min_cell={min_cell}"])
    seen = " ".join(map(str, scenario.topology.disclosures(scenario)))
    assert ("for how many owners a count fell short" in seen) == sees
