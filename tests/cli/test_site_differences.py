"""Sites with their own codes, units and habits: what mends them, and what notices them."""

import csv
import io
import random
import tomllib
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from studies import COHORT, cohort, dealt, run_frames, scenario_text

import wardsum
from wardsum.cli import main
from wardsum.estimators import MixedNaiveBayes
from wardsum.tables import delimited

SITES = dealt(cohort(300))


@pytest.fixture(autouse=True, params=["small", "bulk"])
def in_a_folder(tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    if request.param == "bulk":
        monkeypatch.setattr(delimited, "BULK_TEXT", 0)


def study(b, *settings, model="naive-bayes"):
    """The arguments of a study in which site b has these rows."""
    for name, rows in (SITES | {"b": b}).items():
        rows.to_csv(f"{name}.csv", index=False)
    text = scenario_text("abc", model=model, features=COHORT, classes=("0", "1"))
    Path("study.toml").write_text(text)
    return ["study.toml", *(f"--set={each}" for each in settings)]


def assert_gives_the_clean_model(*arguments):
    assert main(["run", *arguments, "--out", "out"]) == 0
    clean = run_frames(SITES, COHORT, model="naive-bayes", plaintext=True)
    assert wardsum.load_model("out").fitted.features == clean.model.fitted.features


def test_another_coding_is_mended_at_that_site(capsys):
    b = SITES["b"].assign(y=SITES["b"]["y"] + 1)
    assert main(["check", *study(b)]) == 2
    error = capsys.readouterr().err
    assert "parties.b.recode" in error
    assert "outcome.classes" not in error
    assert_gives_the_clean_model(*study(b, "parties.b.recode.y={ 1 = 0, 2 = 1 }"))
    assert main(["check", *study(b, "outcome.classes={ 0 = 0, 1 = [1, 2] }")]) == 0
    out = capsys.readouterr().out
    assert 'b: all its patients have the same "y"' in out
    assert "No problem" not in out


def test_another_unit_is_mended_at_that_site(capsys):
    b = SITES["b"].assign(age=(SITES["b"]["age"] * 8).round(1))
    assert main(["check", *study(b)]) == 2
    assert "outside the study's range. If it is in another unit" in capsys.readouterr().err
    limits = "features.age.limits=[18, 110]"
    assert main(["check", *study(b, limits)]) == 2
    assert "limits of 18 to 110" in capsys.readouterr().err
    assert_gives_the_clean_model(*study(b, limits, "parties.b.scale.age=0.125"))


def test_a_site_that_is_mostly_out_of_range_is_questioned_and_told_of_its_difference(capsys):
    arguments = study(SITES["b"].assign(age=SITES["b"]["age"] - 40))
    assert main(["check", *arguments]) == 0
    assert 'b: most values of "age" lie outside' in capsys.readouterr().out
    assert main(["run", *arguments]) == 0
    out, err = capsys.readouterr()
    assert [
        x[:2] for x in err.splitlines() if "differ grossly from the other sites' in age" in x
    ] == ["b:"]
    assert "grossly" not in out


def test_values_and_outcomes_on_separate_rows(capsys):
    b = pd.concat([SITES["b"].drop(columns="y"), SITES["b"][["y"]]])
    assert main(["check", *study(b)]) == 2
    assert "no row that has an outcome has any other value" in capsys.readouterr().err


@pytest.mark.parametrize("which", ["first", "last"])
def test_a_patient_counts_once(capsys, which):
    once = SITES["b"].assign(record=range(100))
    again = once.iloc[:30].assign(age=55)
    b = pd.concat([once, again] if which == "first" else [again, once])
    assert main(["check", *study(b, "parties.b.id=record")]) == 2
    row = 102 if which == "first" else 32
    assert f'column "record", rows {row}, {row + 1}' in capsys.readouterr().err
    assert_gives_the_clean_model(*study(b, "parties.b.id=record", f"parties.b.repeats={which}"))


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("files.recode.agee={ x = 1 }", 'did you mean "age"'),
        ("parties.b.scale.stage=2", "no number of the study"),
        ("files.scale.age=0", "above 0"),
        ("files.repeats=first", "needs id"),
        ("files.id=age", "not an identifier"),
        ("files.id=absent", '"absent": it is missing'),
    ],
)
def test_a_wrong_key_is_named(capsys, setting, cause):
    assert main(["check", *study(SITES["b"], setting)]) == 2
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize("model", ["naive-bayes", "logistic", "rimarc"])
def test_scoring_notices_another_unit(capsys, model):
    assert (
        main(["run", *study(SITES["b"], "features.age.limits=[0, 900]", model=model), "--out=m"])
        == 0
    )

    def predict(age, smoker, *flags):
        pd.DataFrame({"age": [age], "stage": "I", "smoker": smoker}).to_csv("new.csv", index=False)
        capsys.readouterr()
        return main(["predict", "m", "new.csv", *flags]), *capsys.readouterr()

    assert "1 value far from the training data" in predict(720, "yes")[2]
    assert predict(720, 2, "--scale=age=0.1", "--recode=smoker:2=yes") == predict(72, "yes")
    assert predict(-1, "yes")[0] == 2


def drafted(capsys, columns, outcome=lambda row, source: source.random() < 0.4):
    source = random.Random(0)
    rows = [{name: make(at, source) for name, make in columns.items()} for at in range(400)]
    frame = pd.DataFrame([row | {"died": int(outcome(row, source))} for row in rows])
    frame.to_csv("ward.csv", index=False)
    assert main(["init", "ward.csv", "--outcome", "died"]) == 0
    text = capsys.readouterr().out
    scenario = wardsum.parse_scenario(text)
    wardsum.run(scenario, plaintext=True).save("out")
    return tomllib.loads(text), text


def test_init_drafts_codes_for_no_value(capsys):
    columns = {
        "bmi": lambda at, x: round(x.gauss(27, 4), 1) if at % 9 else -999,
        "change": lambda at, x: x.randint(-12, 12),
    }
    draft, _ = drafted(capsys, columns)
    assert draft["features"]["bmi"]["missing"] == [-999]
    assert 5 < draft["features"]["bmi"]["range"][0] < draft["features"]["bmi"]["range"][1] < 50
    assert "missing" not in draft["features"]["change"]


def test_init_recodes_censored_numbers_and_the_model_remembers(capsys):
    columns = {
        "age": lambda at, x: x.randint(40, 89) if at % 8 else "> 89",
        "crp": lambda at, x: x.randint(5, 90) if at % 7 else "<5",
    }
    draft, _ = drafted(
        capsys, columns, lambda row, x: x.random() < 0.2 + 0.6 * (row["age"] == "> 89")
    )
    assert draft["files"]["recode"] == {"age": {"> 89": 90}, "crp": {"<5": 2.5}}
    assert main(["predict", "out", "ward.csv", "--explain"]) == 0
    shares = [float(x["from_age"]) for x in csv.DictReader(io.StringIO(capsys.readouterr().out))]
    assert shares[0] == max(shares) > shares[1]


def test_init_keeps_one_row_for_each_patient(capsys):
    draft, text = drafted(
        capsys, {"record_id": lambda at, _: at // 4, "x": lambda _, x: x.random()}
    )
    assert draft["files"] == {"id": "record_id", "repeats": "first"}
    assert list(draft["features"]) == ["x"]
    assert '"record_id" repeats' in text
    assert wardsum.run(wardsum.parse_scenario(text), plaintext=True).summary["rows"] == 100


def test_init_drafts_boxes_codes_skewed_numbers_and_follow_up(capsys):
    columns = {
        "asthma": lambda at, _: "Asthma" if at % 3 else "",
        "code": lambda at, _: ["0042", "42", "77"][at % 3],
        "cost": lambda _, x: round(x.lognormvariate(4, 1.8), 2),
        "futime": lambda _, x: x.randint(1, 2000),
    }
    draft, _ = drafted(capsys, columns)
    features = draft["features"]
    assert features["asthma"]["levels"] == {"unticked": "", "ticked": ["Asthma"]}
    assert features["code"]["levels"] == [42, 77, "0042"]
    bins = pd.cut(pd.read_csv("ward.csv")["cost"], [0, *features["cost"]["cuts"], 1e9])
    assert bins.value_counts(normalize=True).max() < 0.15
    assert draft["outcome"]["time"] == "futime"


def test_any_data_frames_columns_are_taken_by_name():
    frame = cohort(200).assign(weight=range(200))
    features = COHORT | {"weight": '{ type = "number" }'}
    sites = {name: pl.from_pandas(rows) for name, rows in dealt(frame).items()}
    model = run_frames(sites, features, model="naive-bayes").model
    assert model == run_frames(dealt(frame), features, model="naive-bayes").model
    wrapped, turned = MixedNaiveBayes.from_model(model), frame[["weight", "stage", "smoker", "age"]]
    assert (wrapped.predict_proba(pl.from_pandas(turned)) == wrapped.predict_proba(frame)).all()
    fitted = MixedNaiveBayes().fit(pl.from_pandas(frame[[*features]]), frame["y"])
    with pytest.raises(ValueError, match="same order"):
        fitted.predict(pl.from_pandas(turned))
