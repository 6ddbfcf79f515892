"""What `init` drafts for a number."""

import tomllib

import pytest
from table_files import saved

from wardsum.drafting.draft import draft_scenario
from wardsum.errors import DataError, ScenarioError
from wardsum.scenario.loading import parse_scenario
from wardsum.tables.options import FileOptions
from wardsum.tables.reader import DataFile

ROWS = 120
TIMES = range(7, 7 * ROWS + 1, 7)


def draft(folder, outcome, **columns):
    """The draft for a file in which each column repeats the cells given for it."""
    columns["arm"] = "aab"
    rows = [[each[row % len(each)] for each in columns.values()] for row in range(ROWS)]
    text = "".join(",".join(map(str, row)) + "\n" for row in [columns, *rows])
    return draft_scenario(saved(folder, text), outcome, FileOptions())


def patients_read(text, *overrides):
    scenario = parse_scenario(text, overrides)
    source = scenario.parties["hospital-1"].data
    return sum(map(len, DataFile(source.path, scenario.dictionary, source.options)))


def test_a_stay_is_a_number_and_not_many_classes(tmp_path):
    text = draft(tmp_path, "stay", stay=[*range(1, 15), "n.d."]).text
    assert tomllib.loads(text)["model"] == "linear"
    assert tomllib.loads(text)["outcome"] == {
        "column": "stay",
        "type": "number",
        "missing": ["n.d."],
    }
    assert patients_read(text) == 112


def test_a_rare_word_among_the_numbers_is_named_by_its_row_alone(tmp_path):
    with pytest.raises(DataError, match="row 121: it has text") as caught:
        draft(tmp_path, "stay", stay=[*range(119), "Ms Smith"])
    assert "Smith" not in str(caught.value)


@pytest.mark.parametrize(("cells", "event"), [((0, 1), 1), (("alive", "dead"), "dead")])
def test_a_status_beside_a_time_is_survival(tmp_path, cells, event):
    text = draft(tmp_path, "status", status=cells, time=TIMES).text
    keys = tomllib.loads(text)
    assert (keys["model"], list(keys["features"])) == ("cox", ["arm"])
    assert keys["outcome"].items() >= {"positive": event, "time": "time", "horizon": 700}.items()
    assert patients_read(text) == ROWS


@pytest.mark.parametrize(("name", "cells"), [("status", (1, 2)), ("censored", (0, 1))])
def test_it_asks_which_is_the_event_where_that_is_not_plain(tmp_path, name, cells):
    found = draft(tmp_path, name, time=TIMES, **{name: cells})
    assert any("is the event" in each for each in found.cautions)
    with pytest.raises(ScenarioError, match=r"outcome\.positive: is missing"):
        parse_scenario(found.text)
    assert patients_read(found.text, f"outcome.positive={cells[1]}") == ROWS


def test_a_time_given_as_the_outcome_gets_advice_to_name_its_status(tmp_path):
    found = draft(tmp_path, "time", status=(0, 1), time=TIMES)
    assert any('--outcome "status"' in each for each in found.cautions)
