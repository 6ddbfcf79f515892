import csv
import random
import tomllib
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from table_files import saved

from wardsum.cli.init import init
from wardsum.drafting.draft import draft_scenario
from wardsum.errors import DataError, InputError
from wardsum.scenario.loading import parse_scenario
from wardsum.tables.column_profile import Column
from wardsum.tables.options import FileOptions
from wardsum.tables.profile import profile_file
from wardsum.tables.reader import DataFile

ROWS = 40


def table(folder, **columns):
    """A file of 40 patients. Each column repeats the cells given for it."""
    columns.setdefault("died", ["no", "no", "yes"])
    with (folder / "ward.csv").open("w", newline="", encoding="utf-8") as file:
        cells = [[each[row % len(each)] for each in columns.values()] for row in range(ROWS)]
        csv.writer(file).writerows([columns, *cells])
    return folder / "ward.csv"


def drafted(path, outcome="died", **options):
    """The draft's keys, once it has loaded as a scenario and has read its own file."""
    text = draft_scenario(path, outcome, FileOptions(**options)).text
    scenario = parse_scenario(text)
    source = scenario.parties["hospital-1"].data
    assert sum(map(len, DataFile(source.path, scenario.dictionary, source.options))) > 0
    return tomllib.loads(text, parse_float=Decimal)


def test_types_levels_and_ranges(tmp_path):
    path = table(
        tmp_path,
        age=[str(age) for age in range(30, 90, 3)] + ["?"],
        sex=["M", " f", "F", "m"],
        grade=["1.0", "2", "1", "3"],
        temp=["36,6", "39,25", "n.d.", "37"],
    )
    draft = drafted(path)
    assert (draft["model"], draft["topology"]) == ("logistic", "star")
    assert draft["outcome"] == {"column": "died", "classes": ["no", "yes"], "positive": "yes"}
    assert draft["features"] == {
        "age": {"type": "number", "range": [35, 85], "bins": 10},
        "sex": {"type": "category", "levels": ["M", "f"]},
        "grade": {"type": "category", "levels": [1, 2, 3]},
        "temp": {"type": "number", "cuts": [37, 39.25], "missing": ["n.d."]},
    }
    assert draft["parties"] == {
        "hospital": {"role": "hospital", "data": path.as_posix(), "count": 3}
    }


@pytest.mark.parametrize("sign", [1, -1])
def test_a_few_far_values_do_not_crowd_the_rest_into_one_bin(tmp_path, sign):
    visits = [0] * 250 + [1] * 80 + [2] * 40 + [3] * 21 + [*range(12, 84, 8)]
    path = saved(tmp_path, "x,died\n" + "".join(f"{sign * n},{n % 2}\n" for n in visits))
    assert drafted(path)["features"]["x"]["cuts"] == ([1, 2, 3] if sign == 1 else [-2, -1, 0])
    assert "far outside" in draft_scenario(path, "died", FileOptions()).text


def test_levels_are_in_reading_order(tmp_path):
    levels = drafted(table(tmp_path, kg=["100-125", "75-100", "0-75"]))["features"]["kg"]["levels"]
    assert levels == ["0-75", "75-100", "100-125"]


def test_three_classes_get_naive_bayes(tmp_path):
    draft = drafted(table(tmp_path, sex="MF", died="abc"))
    assert draft["model"] == "naive-bayes"
    assert "positive" not in draft["outcome"]


@pytest.mark.parametrize(
    ("name", "cells", "why"),
    [
        ("n", [str(n + 7001) for n in range(ROWS)], "an identifier"),
        ("PatientID", [str(7001 + n * n * 13) for n in range(30)], "an identifier"),
        ("Last name", ["Okafor", "Lindqvist"], "an identifier"),
        ("seen", ["2021-03-04", "5.3.2021", "6 Mar 2021"], "a date"),
        ("admission_date", ["44259", "44260", "44300"], "a date"),
        ("story", [f"fell on day {n}" for n in range(ROWS)], "free text"),
        ("site", ["Rotterdam"], "only one value"),
        ("spare", ["NULL"], "empty"),
        ("cost", ["1,234", "5,678", "911"], "--decimal"),
    ],
)
def test_columns_left_out_give_a_reason_and_no_cell(tmp_path, name, cells, why):
    text = draft_scenario(table(tmp_path, sex="MF", **{name: cells}), "died", FileOptions()).text
    assert [*tomllib.loads(text)["features"]] == ["sex"]
    assert why in next(
        line for line in text.splitlines() if line.startswith(f'# Left out "{name}"')
    )
    assert cells[0] not in text.replace(str(tmp_path), "")


@given(
    st.lists(st.integers(-(10**6), 10**6), min_size=2, max_size=9, unique=True), st.integers(-20, 8)
)
@example([62497, 0], 0)  # the values differ only past their third digit
def test_a_range_is_round_and_no_patient_is_its_end(tmp_path_factory, digits, exponent):
    values = [Decimal(10 * each + 5).scaleb(exponent - 1) for each in digits]
    values += [values[0] + n * Decimal(1).scaleb(exponent) for n in range(12)]
    path = table(tmp_path_factory.getbasetemp(), sex="MF", x=[f"{each:f}" for each in values])
    feature = drafted(path)["features"]["x"]
    patients = sorted(values[row % len(values)] for row in range(ROWS))
    if "cuts" in feature:
        assert all(patients.count(cut) >= 5 for cut in feature["cuts"])
        return
    low, high = map(Fraction, feature["range"])
    assert low < patients[4] < patients[-5] < high
    step = (high - low) / feature["bins"]
    assert low % step == 0
    assert f"{Decimal(step.numerator) / step.denominator:f}".strip("0.") in ("1", "2", "5")
    assert max(map(abs, values)).scaleb(feature.get("decimals", 9)) < 2**63
    assert step * 10 ** feature.get("decimals", 9) >= 1


def test_users_text_stays_text(tmp_path):
    name, levels = 'a.b "c" \\ = [x] #', ["\x1b[2J", '"]}\\', "x\u202ey", "😀"]
    path = table(tmp_path, **{name: levels, "x\n[privacy]\nmin_cell=1": ["same"]})
    text = draft_scenario(path, "died", FileOptions()).text
    assert all(line.isprintable() for line in text.splitlines())
    draft = drafted(path)
    assert draft["features"] == {name: {"type": "category", "levels": levels}}
    assert "privacy" not in draft


def test_a_repeated_name_gets_a_position(tmp_path):
    draft = drafted(saved(tmp_path, "x,x,died\n" + "a,c,0\nb,d,1\n" * 5))
    assert draft["features"] == {"x": {"type": "category", "levels": ["a", "b"]}}
    assert draft["files"] == {"positions": {"x": 1}}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "it is empty"),
        ("x,dead\n1,0\n", 'no header row names "died". The likeliest is row 1; .* its column 2'),
        ("x,died\n1,0\n2,0\n", "an outcome needs 2"),
        ("x,died\n" + "1,0\n1,1\n" * 5, "no column can serve"),
        ("x,died\n" + "a,0\n" * 9 + "b,1\n" * 2, "rarer values in rows 11, 12"),
        ("x,died\n1,0\n2,1\nTotal,1\n", "totals row"),
    ],
)
def test_what_cannot_be_drafted(tmp_path, text, cause):
    with pytest.raises(DataError, match=cause):
        drafted(saved(tmp_path, text))


def test_the_command_writes_its_options_into_the_draft(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    saved(tmp_path, ("35,5\tno\n41,0\tyes\n" * 6 + "Mean\t\n").encode("utf-16"))
    with pytest.raises(InputError, match="--columns"):
        init(Path("data.csv"), outcome="ill")
    with pytest.raises(InputError, match="--skip-rows takes row numbers"):
        init(Path("data.csv"), outcome="ill", skip_rows="last")
    init(Path("data.csv"), outcome="ill", columns="temp, ill", skip_rows="13")
    out, err = capsys.readouterr()
    assert tomllib.loads(out)["files"] == {"columns": ["temp", "ill"], "skip_rows": [13]}
    assert "dictionary is public" in out
    assert "dictionary is public" in err


def test_the_command_has_the_options_that_its_errors_name(tmp_path, capsys):
    path = saved(tmp_path, "Typ,died,died\n" + "a,,0\nb,,1\nnk,,1\n" * 5)
    with pytest.raises(InputError, match="--positions"):
        init(path, outcome="died")
    init(path, outcome="died", positions=("died=3",), missing=("nk",), rename=("Typ=kind",))
    draft = tomllib.loads(capsys.readouterr().out)
    assert draft["features"] == {"kind": {"type": "category", "levels": ["a", "b"]}}
    assert draft["files"]["positions"] == {"died": 3}
    assert draft["files"]["rename"] == {"Typ": "kind"}
    assert draft["files"]["missing"][-2:] == ["NULL", "nk"]


@pytest.mark.parametrize("places", [0, 2, 3, 6])
def test_numbers_that_are_added_in_bulk_give_the_same_profile(tmp_path, monkeypatch, places):
    source, path = random.Random(0), tmp_path / "fine.csv"
    cells = [f"{source.gauss(5000, 2000):.{places}f}" for _ in range(3000)] + ["-999", "NA"] * 9
    path.write_text("x,y\n" + "".join(f"{cell},{at % 2}\n" for at, cell in enumerate(cells)))

    def profile():
        (column,) = profile_file(path, "y", FileOptions(missing=("NA", "-999"))).others
        return column.known, column.numeric, column.whole, column.ends, column.rough[::40]

    in_bulk = profile()
    monkeypatch.setattr(Column, "_plain_pattern", lambda _: None)
    assert in_bulk == profile()
