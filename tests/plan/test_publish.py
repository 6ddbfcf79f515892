"""`privacy.publish` releases a trial's results by arm, however few the events."""

import numpy as np
import pytest
from plans import lacking, logistic, patients, rows_of, run_plan
from regressions import assert_agrees, oracle

import wardsum

PUBLISH = {"publish": ["arm"]}


@pytest.fixture(scope="module")
def frame():
    """Three treated patients died."""
    frame = patients(400)
    frame.loc[np.flatnonzero((frame.arm == "T") & (frame.died == 1))[3:], "died"] = 0
    return frame


@pytest.mark.parametrize("private", [False, True])
def test_a_published_arm_has_its_events_and_its_effect(frame, private):
    result = run_plan(frame, {"main": logistic("arm")}, privacy=PUBLISH, private=private)
    found = result.summary["analyses"]["main"]
    expected = oracle(frame, "logistic", "died", ["intercept", "arm=T"])
    line = found["coefficients"]["arm=T"]
    assert_agrees(line, expected.params["arm=T"], expected.bse["arm=T"], exact=False)
    assert found["baseline"]["arm"]["lines"][1]["by_class"][1] == 3
    assert not private or "by arm in full" in found["privacy"]["smallest_group"]


@pytest.mark.parametrize("model", ["logistic", "poisson", "linear"])
def test_a_table_in_disguise_is_withheld_whole(frame, model):
    """The intercept gives the other arm's events, and so the treated arm's."""
    with pytest.raises(wardsum.Refused, match=r"privacy\.publish"):
        run_plan(frame, {"main": logistic("arm", model=model)})


def test_beside_other_terms_only_the_level_is_withheld(frame):
    lines = run_plan(frame, {"main": logistic("arm", "age")}).analyses["main"].summary.document()
    withheld = [name for name, line in lines["coefficients"].items() if line["withheld"]]
    assert "arm=T" in withheld
    assert "age" not in withheld


def test_publishing_one_feature_shows_no_small_count_of_another(frame):
    frame = frame.assign(sex=np.where((frame.arm == "T"), "M", "F"))
    frame.loc[frame.index[::2], "arm"] = "T"
    found = run_plan(frame, {"main": logistic("arm", "sex", "age")}, privacy=PUBLISH).summary
    assert found["analyses"]["main"]["coefficients"]["sex=M"]["withheld"]


def test_a_published_level_must_still_have_enough_patients():
    frame = patients(400).assign(arm=lambda x: np.where(x.index < 3, "T", "P"))
    result = run_plan(frame, {"main": logistic("arm", "age")}, privacy=PUBLISH)
    found = result.summary["analyses"]["main"]
    assert "arm=T" not in found["coefficients"]
    assert all(line["people"] >= 5 for line in found["baseline"].get("arm", {}).get("lines", []))


def test_an_analysis_of_only_published_features_keeps_all_its_patients(frame):
    analyses = {"primary": logistic("arm"), "adjusted": logistic("arm", "bmi")}
    result = run_plan(lacking(frame, "bmi", [0]), analyses, privacy=PUBLISH)
    assert rows_of(result) == {"primary": 400, "adjusted": 399}
