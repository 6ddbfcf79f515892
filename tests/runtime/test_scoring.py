import doctest
import io
import json
import re
import subprocess
import sys
from math import fsum, log
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from studies import FEATURES, scenario_text

import wardsum
from wardsum.cli import main

DOCS = Path(__file__).parents[2] / "docs"
WITH_FLOATS = FEATURES | {"dose": '{ type = "number", cuts = [0.1, 0.7] }'}


def patients(size, classes=("no", "yes")):
    random = np.random.default_rng(size)
    dose = random.random(size).round(3).astype("float32")
    frame = pd.DataFrame({"colour": random.choice(["red", "green", "blue"], size), "dose": dose})
    risk = (dose + random.random(size)) / 2
    return frame.mask(random.random((size, 2)) < 0.2).assign(
        y=[classes[int(each * len(classes))] for each in risk]
    )


def trained(model="rimarc", classes=("no", "yes"), *overrides):
    text = scenario_text(
        ["a"], model=model, topology="cloud", features=WITH_FLOATS, classes=classes
    )
    scenario = wardsum.parse_scenario(text, overrides)
    return wardsum.run(scenario, data={"a": patients(300, classes)}, plaintext=True).model


@pytest.mark.parametrize("kind", ["rimarc", "naive-bayes"])
@pytest.mark.parametrize(("method", "options"), [("predict", []), ("explain", ["--explain"])])
def test_python_agrees_exactly_with_the_command(tmp_path, capsys, kind, method, options):
    (tmp_path / "model.json").write_text(trained(kind).to_json())
    new = patients(5000).set_axis(range(5000, 0, -1))
    new.to_csv(tmp_path / "new.csv", index=False)
    assert main(["predict", str(tmp_path), str(tmp_path / "new.csv"), *options]) == 0
    scored = getattr(wardsum.load_model(tmp_path), method)(new)
    assert scored.index.equals(new.index)
    assert scored.to_csv(index=False).splitlines() == capsys.readouterr().out.splitlines()


def test_the_answer_has_the_form_of_the_question():
    model = trained()
    score, base_rate = model.predict(
        pd.DataFrame({"colour": ["red", None], "dose": [1, None]})
    ).score
    assert base_rate == float(model.fitted.base_rate)
    assert model.predict({"colour": ["red"], "dose": [1]}) == {"score": [score]}
    rows = [{"colour": "red", "dose": 1}, {}]
    assert model.predict(iter(rows)) == [{"score": score}, {"score": base_rate}]
    assert model.predict([]) == []
    assert model.predict(patients(3)[:0]).shape == (0, 1)


def test_every_row_in_memory_is_a_patient():
    rows = {"id": [None, "Total"], "colour": [None, None], "dose": [None, 1]}
    assert len(trained().predict(rows)["score"]) == 2


def test_an_undeclared_level_warns_the_caller_and_is_skipped():
    model = trained()
    with pytest.warns(match='row 1: not a declared level \\("mauve"\\)') as caught:
        scored = model.predict([{"colour": "mauve", "dose": 1}])
    assert caught[0].filename == __file__
    assert scored == model.predict([{"colour": None, "dose": 1}])


@pytest.mark.parametrize(
    ("cell", "option", "value", "meant"),
    [("n.d.", "missing", ["n.d."], None), ("1,000", "decimal", ",", 1)],
)
def test_an_error_names_the_argument_that_settles_it(cell, option, value, meant):
    model, rows = trained("naive-bayes"), [{"colour": "red", "dose": cell}]
    with pytest.raises(wardsum.DataError, match=f"`{option}`"):
        model.predict(rows)
    assert model.predict(rows, **{option: value}) == model.predict([rows[0] | {"dose": meant}])


def parts(row):
    return fsum([row["from_colour"], row["from_dose"], row["baseline"]])


def test_contributions_add_up_to_the_score():
    rows = trained().explain(patients(200)).to_dict("records")
    assert [*map(parts, rows)] == pytest.approx([row["score"] for row in rows])
    assert any(row["baseline"] for row in rows)


@pytest.mark.parametrize("positive", ["no", "yes"])
def test_two_classes_are_explained_as_the_log_odds_of_the_positive_one(positive):
    model = trained("naive-bayes", ("no", "yes"), f"outcome.positive={positive}")
    for row in model.explain(patients(50)).to_dict("records"):
        chance = row[f"p_{positive}"]
        assert row["odds_of"] == positive != row["odds_against"]
        assert row["log_odds"] == parts(row) == pytest.approx(log(chance / (1 - chance)))


def test_more_classes_are_explained_as_the_likeliest_against_the_next():
    for row in trained("naive-bayes", ("a", "b", "c")).explain(patients(50)).to_dict("records"):
        _, second, first = sorted("abc", key=lambda name: row[f"p_{name}"])
        assert (row["predicted"], row["odds_of"], row["odds_against"]) == (first, first, second)
        assert parts(row) == pytest.approx(log(row[f"p_{first}"] / row[f"p_{second}"]))


def test_plain_rows_need_no_pandas(tmp_path):
    (tmp_path / "model.json").write_text(trained().to_json())
    program = (
        "import sys, wardsum; wardsum.load_model('.').explain([{'colour': 'red', 'dose': 1}]);"
        "assert not {'pandas', 'pyarrow'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], cwd=tmp_path).returncode == 0


def test_what_is_no_model_is_refused(tmp_path):
    with pytest.raises(wardsum.InputError, match="cannot read the model"):
        wardsum.load_model(tmp_path)
    (tmp_path / "model.json").write_text("[]")
    with pytest.raises(wardsum.InputError, match="not a wardsum model"):
        wardsum.load_model(tmp_path)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


def worked_example(folder):
    (folder / "study.toml").write_text(blocks("models.md", "toml")[0])
    for name, text in zip(["ward.csv", "new.csv"], blocks("models.md", "csv"), strict=False):
        (folder / name).write_text(text)


@pytest.mark.parametrize(("at", "kind"), [(0, "rimarc"), (1, "naive-bayes")])
def test_the_manuals_worked_example(tmp_path, capsys, at, kind):
    worked_example(tmp_path)
    result = wardsum.run(
        wardsum.load_scenario(tmp_path / "study.toml", [f"model={kind}"]), plaintext=True
    )
    result.save(tmp_path)
    shown = json.loads(blocks("models.md", "json")[at])
    assert shown.items() <= json.loads((tmp_path / "model.json").read_text()).items()

    main(["predict", str(tmp_path), str(tmp_path / "new.csv"), "--keep", "id", "--explain"])
    printed = pd.read_csv(io.StringIO(capsys.readouterr().out))
    rounded = pd.read_csv(io.StringIO(blocks("models.md", "csv")[2 + at]))
    pd.testing.assert_frame_equal(printed, rounded, check_dtype=False, rtol=0, atol=5e-5)


def test_the_python_pages_examples_run(tmp_path, monkeypatch):
    worked_example(tmp_path)
    monkeypatch.chdir(tmp_path)
    text = "\n".join(blocks("python.md", "pycon"))
    examples = doctest.DocTestParser().get_doctest(text, {}, "python.md", None, 0)
    outcome = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(examples)
    assert outcome.attempted
    assert not outcome.failed
