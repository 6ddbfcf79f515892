import pytest
from table_files import (
    BODY,
    CLEAN,
    COLUMNS,
    ONE_NUMBER,
    ROWS,
    STUDY,
    WARD,
    read,
    refusal,
    saved,
    study,
    unscaled,
)

from wardsum.errors import DataError
from wardsum.models.data.dictionary import Number
from wardsum.models.data.site import LeftOut
from wardsum.tables.options import FileOptions
from wardsum.tables.prediction_file import PredictionFile
from wardsum.tables.reader import DataFile, FileSummary

FEATURES = [row[1:] for row in ROWS]


def test_the_summary_accounts_for_every_row(tmp_path):
    rows, summary = read(saved(tmp_path, CLEAN + "d,unchecked,,Ost,?\n"))
    assert rows == ROWS
    notes = ("left out row 5: no outcome",)
    assert summary == FileSummary(
        4, {0: LeftOut(no_outcome=1)}, {"age": 0, "cost": 1, "ward": 0}, notes
    )


def test_a_second_pass_repeats_the_first(tmp_path, monkeypatch):
    monkeypatch.setattr("wardsum.tables.delimited.CHUNK_PER_COLUMN", 1000)
    text = "x;died\n1,234;0\n" + "?;1\n" * 9000 + "2,5;1\n"
    file = DataFile(saved(tmp_path, text), ONE_NUMBER, FileOptions())
    next(iter(file))
    first, summary = list(file), file.summary
    assert len(first) > 1
    assert (list(file), file.summary) == (first, summary)
    assert summary.missing == {"x": 9000}
    assert summary.notes == ('read a comma as the decimal mark in "x"',)


def test_a_file_may_not_change_between_passes(tmp_path):
    file = DataFile(saved(tmp_path, CLEAN), STUDY, FileOptions())
    list(file)
    saved(tmp_path, CLEAN + BODY)
    with pytest.raises(DataError, match="changed"):
        list(file)


def test_all_problems_are_listed_by_column_and_cause(tmp_path):
    path = saved(tmp_path, CLEAN + "d,old,1,Ost,0\n" * 7 + "e,1e12,1,Nord,2\nf,1\n")
    heading, *lines = refusal(path).splitlines()
    assert str(path) in heading
    assert sorted(line.split(". ")[0].strip() for line in lines) == [
        'column "age", row 12: the value is past the bound of ±9223372036.854775807 for '
        'decimals = 9 ("1e12")',
        'column "age", rows 5, 6, 7, 8, 9 and 2 more: not a number ("old")',
        'column "died", row 12: not a declared class ("2")',
        'column "ward", rows 5, 6, 7, 8, 9 and 2 more: not a declared level ("Ost")',
        "row 13: a ragged row, with fewer cells than the 5 that the header names",
    ]


def test_a_cell_cannot_drive_the_terminal(tmp_path):
    message = refusal(saved(tmp_path, "x,died\n\x1b[2J" + "a" * 5000 + ",0\n"), ONE_NUMBER)
    assert "\\x1b[2J" in message
    assert "\x1b" not in message
    assert len(message) < 500


def to_score(path, dictionary=STUDY, keep=(), **options):
    file = PredictionFile(path, dictionary, FileOptions(**options), keep)
    batches = list(file)
    rows = [
        row
        for batch in batches
        for row in zip(*batch.kept, *unscaled(dictionary, batch.columns), strict=True)
    ]
    assert sum(batch.size for batch in batches) == len(rows)
    return rows, file.notes


@pytest.mark.parametrize("outcome", [",junk", ",", ""])
@pytest.mark.parametrize("has_header", [True, False])
def test_scoring_ignores_the_outcome(tmp_path, outcome, has_header):
    header = "id,age,cost,ward" + ",died" * bool(outcome) + "\n"
    body = "".join(line[:-2] + outcome + "\n" for line in BODY.splitlines())
    assert to_score(saved(tmp_path, header * has_header + body), columns=COLUMNS)[0] == FEATURES


@pytest.mark.parametrize("text", ["1,5,Süd\n", "5,Süd\n", "5,Süd,\n"])
def test_a_leading_outcome_may_be_absent(tmp_path, text):
    rows, _ = to_score(
        saved(tmp_path, text), study(Number("x"), WARD), columns=("died", "x", "ward")
    )
    assert rows == [(5, 1)]


def test_kept_columns_are_text(tmp_path):
    path = saved(tmp_path, "ID,x\n007,1.50\n")
    assert to_score(path, ONE_NUMBER, keep=["id", "x"])[0] == [("007", "1.50", 1.5)]
    with pytest.raises(DataError, match='"mrn": it is missing'):
        to_score(path, ONE_NUMBER, keep=["mrn"])


def test_an_undeclared_level_is_noted_but_a_bad_number_is_refused(tmp_path):
    rows, notes = to_score(saved(tmp_path, "age,cost,ward\n1,2,Ost\n"))
    assert rows == [(1, 2, None)]
    assert notes[0].startswith('column "ward", row 2: not a declared level ("Ost")')
    with pytest.raises(DataError, match="not a number"):
        to_score(saved(tmp_path, "age,cost,ward\nold,2,Süd\n"))


@pytest.mark.parametrize(
    ("text", "columns", "expected"),
    [
        ("x\n1\n\n3\n", None, [1, None, 3]),
        ('x\n\n1\n""\n\n\n', None, [None, 1, None]),
        ("\n1\n\n3\n", ("x", "died"), [None, 1, None, 3]),
        ("x\n1,5\n2\n", None, [1.5, 2]),
        ("x\n1.125\n", None, [1.125]),
        ("x\n1\n" + "\n" * 4000 + "2\n", None, [1, *[None] * 4000, 2]),
    ],
)
def test_a_single_column_keeps_its_gaps(tmp_path, text, columns, expected):
    rows, _ = to_score(saved(tmp_path, text), ONE_NUMBER, columns=columns)
    assert [value for (value,) in rows] == expected


def test_empty_cells_are_a_patient_only_in_a_file_of_features_alone(tmp_path):
    assert to_score(saved(tmp_path, "age,cost,ward\n,,\n\n1,2,Süd\n"))[0] == [
        (None,) * 3,
        (1, 2, 1),
    ]
    assert to_score(saved(tmp_path, CLEAN + ",,,,\n"))[0] == FEATURES
