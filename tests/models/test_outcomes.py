"""Numbers and times to an event, from a scenario's keys to the rows that a site holds."""

import json
import tomllib
from fractions import Fraction
from pathlib import Path

import pandas as pd
import pytest
from studies import SMALL_KEYS
from table_files import saved

import wardsum
from wardsum.actors.party import Observer
from wardsum.audit.evidence.recording import _rows
from wardsum.errors import DataError, InputError, Withheld
from wardsum.models.analysing import analyse_alone
from wardsum.models.data.dictionary import Dictionary
from wardsum.models.data.parts import Parts
from wardsum.models.data.records import Records
from wardsum.models.data.site import LeftOut, Site
from wardsum.models.families import FAMILIES
from wardsum.models.families.naive_bayes.family import NaiveBayesFamily
from wardsum.models.model_format import converter, parse_model
from wardsum.runtime.digests import ColumnDigests
from wardsum.runtime.sites import open_sites
from wardsum.scenario.loading import parse_scenario
from wardsum.scenario.outcomes import outcome_keys
from wardsum.scenario.toml_writing import literal
from wardsum.tables.frame import Frame
from wardsum.tables.options import FileOptions
from wardsum.tables.prediction_file import PredictionFile
from wardsum.tables.reader import DataFile

ONE = 10**9
CLASS = 'column = "y", classes = [0, 1], positive = 1'
NUMBER = 'column = "y", type = "number", unit = "days"'
RATE = 'column = "y", type = "number", exposure = "t"'
TIME = (
    'column = "y", classes = { alive = [0], died = [1], lost = [2] }, positive = "died", '
    'time = "t", unit = "days", horizon = 365.25, missing = [9], competing = []'
)


class AnyOutcome(NaiveBayesFamily):
    name = "any"
    outcomes = ("class", "number", "time")


class Counts(AnyOutcome):
    name = "counts"
    takes_counts = True


@pytest.fixture(autouse=True)
def families(monkeypatch):
    for family in (AnyOutcome(), Counts()):
        monkeypatch.setitem(FAMILIES, family.name, family)


def scenario(outcome, *overrides, model=None, folder=Path()):
    text = f"""
        model = "{model or ("counts" if "exposure" in outcome else "any")}"
        topology = "ring"
        {SMALL_KEYS}
        outcome = {{ {outcome} }}
        features.x = {{ type = "number", cuts = [5], decimals = 0 }}
        parties.site = {{ role = "hospital", data = "data.csv", count = 3 }}
    """
    return parse_scenario(text, overrides, folder)


def data_file(folder, outcome, body, header="y,t,x\n", **options):
    path = saved(folder, header + body)
    return DataFile(path, scenario(outcome).dictionary, FileOptions(**options))


def rows_of(table):
    """Each row as (label, x, *measures), with the measures unscaled."""
    rows = (row for records in table for row in zip(*records.integers, strict=True))
    return [(*row[:2], *(Fraction(each, ONE) for each in row[2:])) for row in rows]


@pytest.mark.parametrize(
    ("outcome", "problem"),
    [
        ('column = "y"', 'outcome.classes: is missing; list them, as in .* or set type = "number"'),
        (f"{NUMBER}, classes = [0, 1]", "outcome.classes: belongs to a class"),
        (f'{NUMBER}, time = "t"', "outcome.time: belongs to a time to an event"),
        (f'{CLASS}, exposure = "t"', 'outcome.exposure: belongs to type = "number"'),
        (f"{CLASS}, horizon = 5", "outcome.horizon: belongs to a time to an event"),
        (f'{CLASS}, time = "t"', "outcome.horizon: is missing"),
        (f'{CLASS}, time = "t", horizon = 0', "outcome.horizon: expected a number above 0"),
        (f'{CLASS}, time = "Y", horizon = 5', "outcome.time: needs a column of its own"),
        (f'{CLASS}, time = "x", horizon = 5', "features.x: names the same column as the outcome"),
        (TIME.replace('positive = "died",', ""), "outcome.positive: is missing; .* the event"),
        (RATE, 'outcome.exposure: belongs to a model of counts, which "any" is not'),
        ('column = "y", type = "numbr"', 'outcome.type: .*did you mean "number"'),
    ],
)
def test_a_wrong_outcome_is_one_problem_that_names_its_key(outcome, problem):
    with pytest.raises(wardsum.ScenarioError, match=problem) as caught:
        scenario(outcome, model="any")
    assert len(str(caught.value).splitlines()) == 2


@pytest.mark.parametrize("model", ["rimarc", "naive-bayes"])
@pytest.mark.parametrize(("outcome", "kind"), [(NUMBER, "a number"), (TIME, "a time to an event")])
def test_a_classifier_refuses_the_other_kinds_by_name(model, outcome, kind):
    with pytest.raises(wardsum.ScenarioError, match=f'"{model}" needs .* a class, .* is {kind}'):
        scenario(outcome, model=model)


def test_the_groups_are_the_columns_of_the_table():
    assert scenario(NUMBER).recipe.classes == ("all patients",)
    recipe = scenario(TIME).recipe
    assert recipe.classes == ("not died", "died")
    assert recipe.group([0, 1, 2]) == [0, 1, 0]


@pytest.mark.parametrize("outcome", [CLASS, NUMBER, RATE, TIME])
def test_each_kind_comes_back_from_json_and_from_its_keys(outcome):
    dictionary = scenario(outcome).dictionary
    stored = json.loads(json.dumps(converter.unstructure(dictionary)))
    assert converter.structure(stored, Dictionary) == dictionary
    keys = literal(outcome_keys(dictionary.outcome)).strip("{}")
    model = "counts" if tomllib.loads(f"y = {{{keys}}}")["y"].get("exposure") else "any"
    assert scenario(keys, model=model).dictionary == dictionary


@pytest.mark.parametrize(
    "outcome", [{"type": "number", "column": "y"}, {"type": "rank"}, {"type": []}, "y"]
)
def test_a_model_whose_outcome_does_not_fit_is_refused(outcome):
    model = json.loads(
        next((Path(__file__).parents[1] / "formats").rglob("model.json")).read_text()
    )
    model["dictionary"]["outcome"] = outcome
    with pytest.raises(InputError, match="is not a wardsum model"):
        parse_model(json.dumps(model), "it")


def test_a_row_with_no_value_or_no_exposure_is_left_out_and_counted(tmp_path):
    file = data_file(tmp_path, RATE, "3,0.5,1\n,2,2\n4,NA,3\n0,2,\n")
    assert rows_of(file) == [(0, 1, 3, 0.5), (0, None, 0, 2)]
    assert file.summary.all_left_out == LeftOut(no_outcome=1, no_exposure=1)
    assert file.summary.notes == ("left out row 3: no outcome", "left out row 4: no exposure")


def test_a_time_may_be_zero_or_equal_the_code_for_no_status(tmp_path):
    file = data_file(tmp_path, TIME, "1,0,1\n0,9,2\n9,5,3\n,,4\n2,1.5,5\n")
    assert rows_of(file) == [(1, 1, 0), (0, 2, 9), (2, 5, 1.5)]
    assert file.summary.all_left_out == LeftOut(no_outcome=2)


def test_a_plain_number_may_be_negative_or_a_code_for_no_value(tmp_path):
    file = data_file(tmp_path, f"{NUMBER}, missing = [999]", "-2.5,,1\n999.0,,2\n")
    assert rows_of(file) == [(0, 1, -2.5)]


@pytest.mark.parametrize(
    ("outcome", "row", "problem"),
    [
        (TIME, "0,-1,1", 'column "t", row 3: a negative time'),
        (TIME, "1,,1", 'column "t", row 3: a patient with a status, but no time'),
        (TIME, "0,,1", 'column "t", row 3: .*but no time.*files.without_time = "skip"'),
        (TIME, "1,soon,1", 'column "t", row 3: not a number.*files.missing'),
        (RATE, "1,0,1", 'column "t", row 3: an exposure of zero or less'),
        (RATE, "-1,1,1", 'column "y", row 3: a count that is negative or not whole'),
        (f"{RATE}, decimals = 0", "1.5,1,1", 'column "y", row 3: a count that is negative or not'),
        (NUMBER, "many,1,1", 'column "y", row 3: not a number.*outcome.missing'),
        (NUMBER, "1e12,1,1", 'column "y", row 3: .*lower outcome.decimals'),
    ],
)
def test_an_impossible_value_names_its_row(tmp_path, outcome, row, problem):
    with pytest.raises(DataError, match=problem):
        list(data_file(tmp_path, outcome, f"1,2,3\n{row}\n"))


def test_a_large_file_is_read_and_checked_like_a_small_one(tmp_path):
    rows = [(at % 2, at % 7, Fraction(at, 8)) for at in range(120_000)]
    body = "".join(f"{y},{float(t)},{x}\n" for y, x, t in rows) + ",,1\n"
    assert rows_of(data_file(tmp_path, TIME, body)) == rows
    with pytest.raises(DataError, match="row 120003: a negative time"):
        list(data_file(tmp_path, TIME, body + "0,-0.5,1\n"))


def test_a_site_can_rename_recode_and_scale_its_time(tmp_path):
    keys = ["files.rename.weeks=t", "files.scale.t=7", 'files.recode.t={ "<1" = 0.5, "-9" = "" }']
    study = scenario(TIME, *keys, "files.without_time=skip")
    frame = pd.DataFrame({"y": [1, 1, 0], "weeks": ["2", "<1", "-9"], "x": [1, 2, 3]})
    frame.to_csv(tmp_path / "data.csv", index=False)
    for origin in (tmp_path / "data.csv", Frame.of(frame)):
        file = DataFile(origin, study.dictionary, study.parties["site-1"].data.options)
        assert rows_of(file) == [(1, 1, 14), (1, 2, 3.5)]


@pytest.mark.parametrize(
    ("text", "columns", "exposures"),
    [
        ("x\n1\n2\n", None, [ONE, ONE]),
        ("T,x\n0.5,1\n2,2\n", None, [ONE // 2, 2 * ONE]),
        ("3,1\n4,2\n", ("y", "t", "x"), [3 * ONE, 4 * ONE]),
        ("1\n2\n", ("y", "t", "x"), [ONE, ONE]),
    ],
)
def test_scoring_needs_no_exposure_but_takes_one(tmp_path, text, columns, exposures):
    options = FileOptions(columns=columns)
    file = PredictionFile(saved(tmp_path, text), scenario(RATE).dictionary, options)
    assert [each.columns for each in file] == [[[1, 2], exposures]]
    assert any("an exposure of 1" in note for note in file.notes) == (exposures == [ONE, ONE])


def test_measures_stay_with_their_rows_through_dealing_and_the_spool(tmp_path):
    saved(tmp_path, "y,t,x\n" + "".join(f"{at},{at + 1},{at}\n" for at in range(30)))
    study = scenario(RATE, folder=tmp_path)
    with open_sites(study, study.holders, Observer(), keep_rows=True) as sites:
        parts = Parts.deal(sites["site-2"], 3, holds_all=False)
        found = rows_of(records for _, records in parts)
    assert sorted(found) == [(0, at, at, at + 1) for at in range(1, 30, 3)]


def test_measures_stay_with_complete_rows_and_come_back_from_a_trace():
    records = Records([0, 0], [[None, 4]], measures=[[1, 2], [7, 8]]).complete([0])
    assert records.integers == [[0], [4], [2], [8]]
    assert _rows([["0", "4", "2", "8"]], scenario(RATE).dictionary).integers == records.integers


@pytest.mark.parametrize("rows", [6, 300])
@pytest.mark.parametrize("outcome", [RATE, TIME])
def test_digests_ignore_order_and_notice_two_patients_who_swap_times(tmp_path, outcome, rows):
    def digests(patients):
        file = data_file(tmp_path, outcome, "".join(f"{y},{t},{x}\n" for y, t, x in patients))
        file.keeps_cells = True
        found = ColumnDigests(scenario(outcome).dictionary)
        for records in file:
            found.add(records)
            found.add(records[:0])
        return found.sums()

    patients = [(1, at + 1, at) for at in range(rows)]
    assert digests(patients) == digests(patients[::-1])
    swapped = digests([(1, 2, 0), (1, 1, 1), *patients[2:]])
    assert swapped["t"][""] == digests(patients)["t"][""]
    assert swapped["x"]["t"] != digests(patients)["x"]["t"]


def site(outcome, labels, values):
    records = Records(labels, [[0] * len(labels)], measures=[values])
    return Site.of("a", scenario(outcome).recipe, [records[:3], records[3:]])


def test_each_kind_has_its_own_opening_check():
    with pytest.raises(Withheld, match="holds no event"):
        analyse_alone(site(TIME, [0, 2] * 5, list(range(10))))
    number, time = (scenario(each).dictionary.outcome for each in (NUMBER, TIME))
    with pytest.raises(Withheld, match="fewer than two patients"):
        number.require_enough([1])
    assert number.require_enough([2]) is None
    assert time.require_enough([0, 1]) is None
