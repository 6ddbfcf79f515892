"""`model = "describe"`, and the baseline table of any study whose sites stay online."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from studies import COHORT, cohort, dealt, run_frames, write_study

import wardsum
from wardsum.cli import main

NUMBER = '{ type = "number" }'
FLAG = '{ type = "category", levels = ["no", "yes"] }'


def describe(frame, features=COHORT, min_cell=1, names="abc", **options):
    sites = dealt(frame, names)
    result = run_frames(
        sites, features, f"privacy.min_cell={min_cell}", model="describe", **options
    )
    return result.summary


def mahalanobis(frame, column):
    """Yang and Dalton's standardised difference, as their paper writes it."""
    p, q = pd.crosstab(frame.y, frame[column], normalize="index").to_numpy()[:, 1:]
    covariance = (np.diag(p) - np.outer(p, p) + np.diag(q) - np.outer(q, q)) / 2
    return np.sqrt((p - q) @ np.linalg.solve(covariance, p - q))


def test_every_figure_is_that_of_the_pooled_rows_with_none_left_out():
    frame = cohort(400)
    frame.loc[::9, "age"] = None
    frame.loc[::7, "stage"] = None
    summary = describe(frame, plaintext=True)
    age = summary["baseline"]["age"]
    ages = frame.groupby("y").age
    assert summary["rows"] == 400
    assert age["missing"] == frame.age.isna().sum()
    assert age["means"] == pytest.approx(list(ages.mean()))
    assert age["deviations"] == pytest.approx(list(ages.std()))
    assert age["medians"] == pytest.approx(list(ages.median()))
    assert np.ravel(age["quartiles"]) == pytest.approx(ages.quantile([0.25, 0.75]).to_numpy())
    assert age["overall"]["median"] == pytest.approx(frame.age.median())
    assert age["overall"]["deviation"] == pytest.approx(frame.age.std())
    difference = abs(np.diff(ages.mean())[0]) / np.sqrt(ages.var().mean())
    assert age["standardised_difference"] == pytest.approx(difference)
    for name in ("stage", "smoker"):
        entry = summary["baseline"][name]
        counts = pd.crosstab(frame[name], frame.y).to_numpy().tolist()
        assert [list(line["by_class"]) for line in entry["lines"][:-1]] == counts
        assert entry["lines"][-1]["people"] == frame[name].isna().sum()
        assert entry["standardised_difference"] == pytest.approx(mahalanobis(frame, name))


def with_rare_columns(rows=300):
    """Two events carry the flag, and three have the assay. Many other patients do."""
    frame = cohort(rows)
    frame["flag"] = "no"
    frame.loc[[*frame.index[frame.y == 1][:2], *frame.index[frame.y == 0][:40]], "flag"] = "yes"
    frame["assay"] = np.arange(rows) % 97
    frame.loc[frame.index[frame.y == 1][3:], "assay"] = None
    return frame, COHORT | {"flag": FLAG, "assay": NUMBER}


@pytest.mark.parametrize(
    ("topology", "names"), [("ring", "abc"), ("star", "abc"), ("cloud", "abc"), ("cloud", "a")]
)
def test_what_cannot_be_shown_by_class_is_shown_for_all_on_every_topology(topology, names):
    frame, features = with_rare_columns()
    summary = describe(frame, features, 5, names, topology=topology)
    baseline = summary["baseline"]
    assert baseline == describe(frame, features, 5, plaintext=True)["baseline"]
    assert list(baseline) == list(features)
    lines = [(line["people"], line["by_class"]) for line in baseline["flag"]["lines"]]
    assert lines == [(258, None), (42, None), (0, None)]
    assert list(baseline["assay"]["means"]) == [None, None]
    assert baseline["assay"]["missing"] == frame.assay.isna().sum()
    assert baseline["assay"]["overall"]["mean"] == round(frame.assay.mean(), 1)
    assert baseline["assay"]["overall"]["median"] == pytest.approx(frame.assay.median(), abs=1)
    assert "shows flag and assay only for all the patients together" in summary["notes"][-1]


def test_a_regression_and_its_validation_describe_a_feature_that_they_keep():
    frame, _ = with_rare_columns()
    sites = dealt(frame)
    fitted = run_frames(sites, COHORT | {"flag": FLAG}, "privacy.min_cell=5", plaintext=True)
    assert fitted.summary["baseline"]["flag"]["lines"][1]["people"] == 42
    assert "flag=yes" in fitted.summary["coefficients"]
    assert not any("eft out" in note for note in fitted.summary["notes"])


@settings(max_examples=40)
@given(
    st.lists(
        st.tuples(
            st.sampled_from("abc"), st.integers(0, 1), st.sampled_from(["p", "q", "r", None])
        ),
        max_size=25,
    )
)
def test_no_site_gets_a_small_group_by_subtracting_the_counts_or_its_own_patients(rare):
    """Every site has many patients of the level p, and the few others fall anywhere."""
    rows = [(site, y, "p") for site in "abc" for y in (0, 1) for _ in range(6)]
    frame = pd.DataFrame(rows + rare, columns=["site", "y", "x"])
    sites = {name: own.drop(columns="site") for name, own in frame.groupby("site")}
    features = {"x": '{ type = "category", levels = ["p", "q", "r"] }'}
    result = run_frames(sites, features, "privacy.min_cell=3", model="describe", plaintext=True)
    for line in result.summary["baseline"].get("x", {"lines": ()})["lines"]:
        members = frame.x.isin((line["label"] or "").replace(",", "").split())
        members |= frame.x.isna() & line["missing"]
        assert line["people"] == members.sum()
        outside = [(members & (frame.site != name)).sum() for name in ("a", "b", "c", "none")]
        assert not any(0 < count < 3 for count in (*outside, *(line["by_class"] or ())))


@pytest.mark.parametrize("rows", [36, 300])
def test_no_quantile_is_of_the_most_extreme_patients(rows):
    frame = pd.DataFrame({"x": np.arange(rows) * 10.0, "y": np.arange(rows) % 2})
    entry = describe(frame, {"x": NUMBER}, 5, plaintext=True)["baseline"]["x"]
    assert list(entry["overall"]["ends"]) == [50, 10 * (rows - 6)]
    assert (entry["quartiles"][0] is None) == (rows == 36)


def test_the_terminal_shows_the_table_and_predict_says_that_there_is_no_model(tmp_path, capsys):
    rows = [("no", "red", 1), ("yes", "green", 6), ("no", "green", 3), ("yes", "green", 4)]
    study = write_study(tmp_path, dict.fromkeys("abc", rows), model="describe")
    out = tmp_path / "out"
    assert main(["run", str(study), f"--out={out}", "--set=validation.folds=2", "--report"]) == 0
    shown = " ".join(capsys.readouterr().out.split())
    assert "red 3 (25%) 3 (50%) 0 (0%) 1.41" in shown
    assert json.loads((out / "result.json").read_text(encoding="utf-8"))["validation"] is None
    assert not (out / "model.json").exists()
    assert main(["predict", str(out), str(tmp_path / "a.csv")]) == 2
    assert '"describe" fits no model' in capsys.readouterr().err
    assert wardsum.run(study).model is None
