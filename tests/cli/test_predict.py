import csv
import io
import os
import subprocess
import sys

import openpyxl
import pytest
from studies import COHORT, cohort, dealt, run_frames, scenario_text

import wardsum
from wardsum.cli import main

ROWS = {
    "colour": ["red", "red", "red", "green", "green", "green"],
    "dose": [1, 1, 3, 3, 6, 6],
    "y": ["no", "no", "no", "yes", "no", "yes"],
}
# colour has AUC 7/8 and scores 0 and 2/3; dose has AUC 3/4 and scores 0, 1/2 and 1/2.
GREEN_3, RED_3, BASE_RATE = 0.6, 0.2, 1 / 3


@pytest.fixture
def train(tmp_path):
    def train(rows=ROWS, **settings):
        scenario = wardsum.parse_scenario(scenario_text(["a"], topology="cloud", **settings))
        wardsum.run(scenario, data={"a": rows}, plaintext=True).save(tmp_path)

    train()
    return train


@pytest.fixture
def predict(tmp_path, capsys, train):
    def predict(content, *options, status=0):
        path = tmp_path / "new.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        assert main(["predict", str(tmp_path / "model.json"), str(path), *options]) == status
        out, err = capsys.readouterr()
        assert not (status and out)
        return list(csv.reader(io.StringIO(out))), err

    return predict


def scores(rows):
    return pytest.approx([float(row[rows[0].index("score")]) for row in rows[1:]], abs=1e-15)


def test_a_row_for_each_row_in_order_with_its_id(predict):
    rows, err = predict("ID,dose,colour\n007,3,green\nb,3,red\nc,,?\n", "--keep", "id")
    assert [row[0] for row in rows] == ["id", "007", "b", "c"]
    assert scores(rows) == [GREEN_3, RED_3, BASE_RATE]
    assert rows[3][1] == repr(BASE_RATE)
    assert not err


def test_a_feature_can_be_kept_in_any_letter_case(predict):
    rows, _ = predict("dose,colour\n3.0,red\n", "--keep", "DOSE", "--keep", "colour")
    assert rows[1][:2] == ["3.0", "red"]


def test_an_undeclared_level_is_noted_and_skipped(predict):
    rows, err = predict("dose,colour\n3,mauve\x1b[2J\n")
    assert scores(rows) == [0.5]
    assert 'row 2: not a declared level ("mauve\\x1b[2J")' in err


def test_explanations(predict):
    (names, row), _ = predict("dose,colour\n3,green\n", "--explain")
    assert names == ["score", "from_colour", "from_dose", "baseline"]
    assert [*map(float, row)] == pytest.approx([GREEN_3, 0.4, 0.2, 0])


def test_a_headerless_file_has_the_studys_columns_or_its_own(predict, train):
    train(extra='[files]\ncolumns = ["y", "colour", "dose"]')
    assert scores(predict("no,green,3\n")[0]) == [GREEN_3]
    assert scores(predict("green,3\n")[0]) == [GREEN_3]
    rows, _ = predict("3,p1,green\n", "--columns", "dose,id,colour", "--keep", "id")
    assert (rows[1][0], scores(rows)) == ("p1", [GREEN_3])


@pytest.mark.parametrize(
    ("content", "advice", "options"),
    [
        ("Dosis,colour\n3,green\n", "--rename", ["--rename", "Dosis=dose"]),
        ("3,green\n", "--columns", ["--columns", "dose,colour"]),
        ("dose;colour\n3,000;green\n", "--decimal", ["--decimal", ","]),
        ("dose,colour\n3,green\nTotal,\n", "--skip-rows", ["--skip-rows", "3"]),
        ("dose,colour,dose\n1,green,3\n", '--positions, such as "dose"=1', ["--positions=dose=3"]),
        ("dose,colour\n3,green\n".encode("utf-16-le"), "--encoding", ["--encoding", "utf-16-le"]),
    ],
)
def test_an_error_names_the_option_that_settles_it(predict, content, advice, options):
    _, err = predict(content, status=2)
    assert advice in err
    assert "files." not in err
    rows, err = predict(content, *options)
    assert scores(rows) == [GREEN_3]
    assert "files." not in err


def test_more_spellings_of_missing(predict):
    content = "dose,colour\nn.d.,green\nNA,green\n"
    assert "list it in --missing" in predict(content, status=2)[1]
    assert scores(predict(content, "--missing", "n.d.")[0]) == [2 / 3] * 2


def test_a_workbooks_sheet(predict):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for name, colour in [("March", "red"), ("April", "green")]:
        sheet = book.create_sheet(name)
        sheet.append(["dose", "colour"])
        sheet.append([3, colour])
    book.save(file)
    assert "--sheet" in predict(file.getvalue(), status=2)[1]
    assert scores(predict(file.getvalue(), "--sheet", "April")[0]) == [GREEN_3]


def test_a_fault_in_the_last_row_leaves_no_output(predict, monkeypatch):
    monkeypatch.setattr("wardsum.cli.predict.SPOOL_MEMORY", 1000)
    content = "dose,colour\n" + "3,green\n3,red\n" * 5000
    assert scores(predict(content)[0]) == [GREEN_3, RED_3] * 5000
    assert "row 10002: not a number" in predict(content + "lots,red\n", status=2)[1]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--keep", "score"], "--rename score=old_score"),
        (["--keep", "mrn"], '"mrn": it is missing'),
        (["--rename", "dose"], "takes a pair"),
        (["--positions", "dose=0"], "counted from 1"),
    ],
)
def test_bad_options(predict, options, cause):
    assert cause in predict("dose,colour,score\n3,red,9\n", *options, status=2)[1]


def test_a_column_named_as_an_output_can_be_kept_under_another_name(predict):
    options = ["--rename", "score=old_score", "--keep", "old_score"]
    assert predict("dose,colour,score\n1,red,9\n", *options)[0][1] == ["9", "0.0"]


def test_no_text_is_a_formula(predict, train):
    names = {"no": "<=50K", "yes": "=yes()"}
    train(
        ROWS | {"y": [*map(names.get, ROWS["y"])]}, model="naive-bayes", classes=[*names.values()]
    )
    rows, _ = predict("@id,dose,colour\n=1+1,,green\n-1,,red\n", "--keep", "@id")
    assert rows[0] == ["'@id", "predicted", "p_<=50K", "p_=yes()"]
    assert [row[:2] for row in rows[1:]] == [["'=1+1", "'=yes()"], ["-1", "<=50K"]]


def test_a_terminal_gets_no_control_characters(predict, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert predict("id,dose,colour\n\x1b[2J,3,red\n", "--keep", "id")[0][1][0] == "\\x1b[2J"


def test_the_process_writes_utf8_and_loads_nothing_heavy(tmp_path, train):
    (tmp_path / "new.csv").write_bytes("id,dose,colour\nŁódź,1,red\n".encode())
    done = subprocess.run(
        [sys.executable, "-Ximporttime", "-mwardsum", "predict", ".", "new.csv", "--keep", "id"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
        capture_output=True,
    )
    assert done.stdout == "id,score\nŁódź,0.0\n".encode()
    loaded = {line.split("|")[-1].strip() for line in done.stderr.decode().splitlines()}
    assert "wardsum.tables.prediction_file" in loaded
    assert not loaded & {"trio", "gmpy2", "cryptography", "rich", "pyarrow", "pandas", "jinja2"}


@pytest.mark.parametrize("model", ["rimarc", "naive-bayes", "logistic"])
def test_a_row_scores_the_same_in_a_large_file_as_in_a_small_one(tmp_path, capsys, model):
    patients = cohort(20_000).assign(id=lambda frame: "=" + frame.index.astype(str))
    patients.loc[::7, "age"] = None
    run_frames(dealt(cohort(300)), COHORT, "validation.folds=2", model=model).save(tmp_path)

    def lines(frame):
        frame.to_csv(tmp_path / "new.csv", index=False)
        arguments = [str(tmp_path), str(tmp_path / "new.csv"), "--explain", "--keep=id"]
        assert main(["predict", *arguments]) == 0
        return capsys.readouterr().out.splitlines()

    assert lines(patients)[-50:] == lines(patients.iloc[-50:])[1:]
