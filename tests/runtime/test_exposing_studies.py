"""Real studies in which one honest party could read a patient, if small counts were opened.

Each has the default privacy settings. It is refused with nothing opened, or opens no small count.
"""

import csv
import json
import re
from itertools import chain
from pathlib import Path

import pytest
from openings import openings, small

import wardsum

SCENARIOS = Path(__file__).parents[2] / "scenarios"
TRIAL = SCENARIOS / "data" / "indomethacin"
NO_INDIANA = 'faults=[{ kind = "crash", party = "indiana" }]'
NO_FOLDS = "validation.folds=0"


def study(name, *overrides, leave_out=None):
    text = (SCENARIOS / name).read_text(encoding="utf-8").replace('"data/', f'"{SCENARIOS}/data/')
    if leave_out:
        text = re.sub(leave_out, "", text, flags=re.MULTILINE)
    return wardsum.parse_scenario(text, ["key_bits=512", "insecure_keys=true", *overrides])


def trial(*overrides, **options):
    return study("indomethacin.toml", *overrides, **options)


def without(site):
    return rf"^\[parties.{site}\]\n.*\n.*\n"


def rows_of(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def refused(scenario, cause, **options):
    with openings() as opened, pytest.raises(wardsum.Refused, match=cause):
        wardsum.run(scenario, **options)
    return opened.numbers == []


@pytest.mark.parametrize("settings", [(), ("model=naive-bayes", NO_FOLDS)], ids=["folds", "sums"])
def test_a_dropout_that_leaves_two_cases_outside_one_hospital(settings):
    assert refused(
        trial(NO_INDIANA, "min_hospitals=3", *settings),
        "outside one of the sites",
        transport="simulated",
    )


def test_a_rare_outcome_in_five_folds():
    rows = rows_of(SCENARIOS / "data" / "wdbc.csv")
    benign, malignant = ([row for row in rows if row["diagnosis"] == y] for y in "BM")
    scenario = study("wdbc-star.toml", "model=naive-bayes", "validation.folds=5")
    assert refused(scenario, "a class holds fewer", data={"hospital": benign + malignant[:7]})


def test_an_empty_file_as_the_third_hospital(tmp_path):
    (empty := tmp_path / "kentucky.csv").write_text(",".join(rows_of(TRIAL / "kentucky.csv")[0]))
    scenario = trial(leave_out=without("indiana"))
    assert refused(scenario, "fewer than three sites have patients", data={"kentucky": empty})


def test_a_cohort_of_one_patient():
    rows = list(chain.from_iterable(map(rows_of, TRIAL.glob("*.csv"))))
    men = [row for row in rows if (row["gender"], row["type"]) == ("2_male", "3_type 3")]
    assert len(men) < 20
    assert small([sum(row["outcome"] == y for row in men) for y in ("0_no", "1_yes")])
    roles = [f"parties.{path.stem}.role=owner" for path in TRIAL.glob("*.csv")]
    others = [f"parties.{role}.role={role}" for role in ("cloud", "researcher")]
    cohort = ['cloud.strata=["gender", "type"]', 'query.where={ gender = "male", type = "type 3" }']
    assert refused(trial("topology=cloud", NO_FOLDS, *roles, *others, *cohort), "some stratum")


def test_scores_of_three_features_that_spell_a_record():
    scenario = trial(leave_out=r"^(?!age|risk|gender)\w+ = \{ label.*\n")
    with openings() as opened:
        result = wardsum.run(scenario)
    assert len(scenario.dictionary.features) == 3
    assert result.summary["validation"]["auc"] > 0.5
    assert len(opened.totals) > 1
    assert small(chain(*opened.totals)) == []


def test_a_fine_grid_over_thirty_features():
    with openings() as opened:
        result = wardsum.run(study("wdbc-star.toml"))
    assert len(json.loads(result.model.to_json())["features"]) > 20
    assert opened.totals
    assert small(chain(*opened.totals)) == []


def test_a_rerun_without_one_patient(tmp_path):
    wardsum.run(trial(NO_FOLDS), state=tmp_path)
    fewer = {"indiana": rows_of(TRIAL / "indiana.csv")[1:]}
    assert refused(trial(NO_FOLDS), "indiana's data has changed", state=tmp_path, data=fewer)


def test_a_rerun_with_another_hospital_and_an_unused_spelling(tmp_path):
    wardsum.run(trial(NO_FOLDS, leave_out=without("case-western")), state=tmp_path)
    scenario = trial(NO_FOLDS, 'features.age.missing=["never used"]')
    assert refused(scenario, "differs in case-western", state=tmp_path)
