"""A dominant patient, and the `cap` and `transform` that are the way out of that refusal."""

import json

import cohorts
import numpy as np
import pytest
from regressions import FEATURES, assert_matches, by_site, fit, oracle, study_text, trial

import wardsum
from wardsum.cli import main

EXACT = "privacy.min_cell=1"
TERMS = ["intercept", "arm=T", "stage=II", "stage=III", "age"]
FUNCTIONS = {"log": np.log, "log1p": np.log1p, "log2": np.log2, "log10": np.log10, "sqrt": np.sqrt}


def with_one_share(share):
    """The patient in row 8 has this share of the fit's squared residuals."""
    frame = trial(400)
    others = oracle(frame.drop(8), "linear", "weight", TERMS).ssr
    for _ in range(5):
        residual = oracle(frame, "linear", "weight", TERMS).resid[8]
        frame.loc[8, "weight"] += round((others * share / (1 - share)) ** 0.5 - residual)
    return frame


def test_a_patient_may_have_a_third_of_the_squared_residuals_and_no_more():
    assert fit(with_one_share(0.31), "linear", "weight").model
    with pytest.raises(wardsum.Refused, match=r"outcome\.cap.*outcome\.transform"):
        fit(with_one_share(0.36), "linear", "weight")
    assert fit(with_one_share(0.36), "linear", "weight", EXACT).model


def test_a_cox_model_is_judged_by_its_martingale_residuals():
    """One patient of the highest risk outlives all the others by far."""
    frame = cohorts.cohort(150, sites="abc")
    frame["time"] = np.ceil(np.random.default_rng(0).exponential(300 * np.exp(6 - frame.age / 10)))
    frame["died"] = (frame["time"] <= frame["time"].quantile(0.8)).astype(int)
    assert cohorts.fit(frame).model
    frame.loc[frame["age"].idxmax(), ["time", "died"]] = [10**5, 0]
    with pytest.raises(wardsum.Refused, match="Check that patient's time"):
        cohorts.fit(frame)


@pytest.mark.parametrize("share", [0.5, 0.99], ids=["after the fit", "before it"])
def test_only_that_patients_site_is_told_the_row(tmp_path, capsys, share):
    frame = with_one_share(share)
    sites = by_site(frame)
    for name, rows in sites.items():
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
    (tmp_path / "study.toml").write_text(study_text(sites, "linear", "weight"))
    out = tmp_path / "out"
    assert main(["run", str(tmp_path / "study.toml"), f"--out={out}"]) != 0
    name = frame.loc[8, "site"]
    row = list(sites[name].index).index(8) + 2
    (line,) = (x for x in capsys.readouterr().err.splitlines() if "too far from the fit" in x)
    assert f"{name}: row {row} lies" in line
    assert not any(f"row {row}".encode() in x.read_bytes() for x in out.rglob("*") if x.is_file())


@pytest.mark.parametrize("transform", FUNCTIONS)
def test_an_outcome_and_a_feature_are_capped_and_then_transformed(transform):
    frame = trial(300)
    age = f'{{ type = "number", cap = 75, transform = "{transform}" }}'
    keys = "outcome.cap=3500", f"outcome.transform={transform}"
    result = fit(frame, "linear", "weight", EXACT, *keys, features=FEATURES | {"age": age})
    function = FUNCTIONS[transform]
    by_hand = frame.assign(
        age=function(frame["age"].clip(upper=75)), weight=function(frame["weight"].clip(upper=3500))
    )
    expected = oracle(by_hand, "linear", "weight", TERMS)
    assert_matches(result, expected, exact=True)
    assert list(result.model.predict(frame)["expected"]) == pytest.approx(expected.fittedvalues)


def test_a_count_is_capped():
    frame = trial(300)
    by_hand = frame.assign(visits=frame["visits"].clip(upper=4))
    result = fit(frame, "poisson", "visits", EXACT, "outcome.cap=4")
    assert_matches(result, oracle(by_hand, "poisson", "visits", TERMS), exact=True)


def test_a_saved_model_and_its_report_keep_both_keys(tmp_path):
    frame = trial(400)
    age = '{ type = "number", cap = 75, transform = "log" }'
    result = fit(
        frame, "linear", "weight", "outcome.transform=log", features=FEATURES | {"age": age}
    )
    result.save(tmp_path)
    assert json.loads((tmp_path / "model.json").read_text())["format"] == 3
    assert wardsum.load_model(tmp_path).predict(frame).equals(result.model.predict(frame))
    assert main(["report", str(tmp_path)]) == 0
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "log of age capped at 75" in page
    assert "log of weight" in page
    frame.to_csv(tmp_path / "new.csv", index=False)
    arguments = [tmp_path / "model.json", tmp_path / "new.csv", "--out", tmp_path / "new"]
    assert main(["validate", *map(str, arguments)]) == 0
    found = json.loads((tmp_path / "new" / "result.json").read_text())["validation"]
    errors = np.log(frame["weight"]) - result.model.predict(frame)["expected"]
    assert found["rmse"] == pytest.approx(np.square(errors).mean() ** 0.5, rel=0.03)


def test_a_value_with_no_logarithm_is_named_by_its_row():
    frame = trial(100)
    frame.loc[3, "weight"] = 0
    with pytest.raises(wardsum.DataError, match=r"(?s)has no log.*log1p"):
        fit(frame, "linear", "weight", "outcome.transform=log")


@pytest.mark.parametrize(
    ("model", "outcome", "keys", "cause"),
    [
        ("poisson", "visits", ["outcome.transform=log"], "a count cannot have one"),
        ("poisson", "visits", ["outcome.cap=2.5"], "only at a whole number"),
        ("logistic", "died", ["outcome.cap=1"], r"outcome\.cap"),
        ("linear", "weight", ["outcome.transform=exp"], r"outcome\.transform"),
        ("linear", "weight", ["outcome.transform=log", "outcome.cap=0"], "has no log"),
        ("linear", "weight", ["features.age.cap=1e30"], r"features\.age\.cap"),
        ("linear", "weight", ["features.arm.cap=1"], r"features\.arm"),
    ],
)
def test_keys_that_make_no_sense_are_refused(model, outcome, keys, cause):
    with pytest.raises(wardsum.InputError, match=cause):
        fit(trial(100), model, outcome, *keys)
