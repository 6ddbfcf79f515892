import random
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st
from table_files import ONE_NUMBER, levels, read, refusal, saved, study

from wardsum.models.data.dictionary import Category, Number
from wardsum.tables import cells as cells_module
from wardsum.tables import number_cells
from wardsum.tables.arrow import split_text
from wardsum.tables.column_names import Wanted
from wardsum.tables.frame import Frame
from wardsum.tables.options import FileOptions
from wardsum.tables.problems import Problems
from wardsum.tables.reader import DataFile
from wardsum.tables.source import Source


@pytest.fixture
def column(tmp_path):
    return lambda *cells: saved(tmp_path, "x\tdied\n" + "".join(f"{cell}\t0\n" for cell in cells))


def values(path, dictionary=ONE_NUMBER, **options):
    return [row[1] for row in read(path, dictionary, **options)[0]]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([".7", "+2", "1e-3", "\u22124", "\uff17\uff11"], "0.7 2 0.001 -4 71"),
        (["0,123", "1,234"], "0.123 1.234"),
        (["1,234", "2.5"], "1234 2.5"),
        (["1,234", "1,234,567"], "1234 1234567"),
        (["1.234", "2,5"], "1234 2.5"),
        (["1.234", "12"], "1.234 12"),
        (["1.234,5", "1\u00a0234,5", "1 234"], "1234.5 1234.5 1234"),
        (["1'234.5", "1,23,456"], "1234.5 123456"),
        (["1,5", "2.5"], "1.5 2.5"),
        (["0.0000000025", "0.0000000035", "1"], "0.000000002 0.000000004 1"),
    ],
)
def test_spellings_of_numbers(column, cells, expected):
    assert values(column(*cells)) == [*map(Fraction, expected.split())]


@pytest.mark.parametrize("cell", ["inf", "1_000", "12%", "1,2,3", "1 2", "<5", "10²", "9" * 300])
def test_what_is_not_a_number(column, cell):
    assert 'column "x", row 3: not a number' in refusal(column("1", cell), ONE_NUMBER)


def test_nothing_in_the_column_settles_the_mark(column):
    path = column("1,234", "12")
    assert "row 2: ambiguous" in refusal(path, ONE_NUMBER)
    assert "files.decimal" in refusal(path, ONE_NUMBER)
    assert values(path, decimal=".") == [1234, 12]
    assert values(path, decimal=",") == [Fraction("1.234"), 12]


@pytest.mark.parametrize(
    ("early", "late", "first"),
    [("1,234", "2,5", "1.234"), ("1.234", "2,5", "1234"), ("1,234", "2.5", "1234")],
)
def test_the_last_row_may_settle_the_first(column, early, late, first):
    assert values(column(early, *["7"] * 5000, late))[0] == Fraction(first)


@pytest.mark.parametrize("cells", [["2,5", "1,234", *["7"] * 5000, "2.5"], ["2.5", "2,5", "1.234"]])
def test_a_column_with_both_marks_settles_nothing(column, cells):
    assert "ambiguous" in refusal(column(*cells), ONE_NUMBER)


@pytest.mark.parametrize("text", ["x;z;died\n1.234;5;0\n", "x|z|died\n1.234|2,5|0\n"])
def test_a_point_is_doubted_where_the_file_hints_at_commas(tmp_path, text):
    assert "files.decimal" in refusal(saved(tmp_path, text), study(Number("x"), Number("z")))


def test_a_given_mark_is_held_to(column):
    assert 'not a number with files.decimal = ","' in refusal(
        column("1.5"), ONE_NUMBER, decimal=","
    )


def test_missing_values_match_by_value(column):
    dictionary = study(Number("x", missing=("0", "n.d.")))
    assert values(column("0.0", "0,0", "N.D.", " na", "", "3"), dictionary) == [None] * 5 + [3]


def test_a_declared_level_wins_over_the_missing_list(column):
    dictionary = study(Category("x", levels("NA", "None", "0.5"), missing=("9",)))
    assert values(column("na", "None", "0,50", "?", "9.0"), dictionary) == [0, 1, 2, None, None]


def test_a_level_that_depends_on_the_mark(column):
    doses = study(Category("x", levels("1", "1000")))
    assert "files.decimal" in refusal(column("1,000"), doses)
    assert values(column("1,000", "1.000"), doses, decimal=",") == [0, 1]


def test_a_value_past_the_bound_names_it(column):
    assert "±9223372036.854775807" in refusal(column("1e10"), ONE_NUMBER)
    assert values(column("1e10"), study(Number("x", decimals=0))) == [10**10]


@pytest.mark.parametrize("cells", [["1e-12", "3e-12"], ["2e-12"], ["1.0000000001", "1.0000000002"]])
def test_rounding_may_not_flatten_a_column(column, cells):
    assert "features.x.decimals" in refusal(column(*cells), ONE_NUMBER)
    assert values(column(*cells), study(Number("x", decimals=12))) == [*map(Fraction, cells)]


@pytest.mark.parametrize(
    "cells", [["0.3", "0.30000000000000004"], ["5", "5"], ["0"], ["1e-17", "2"]]
)
def test_noise_and_constants_are_not_flattening(column, cells):
    assert values(column(*cells)) == [round(Fraction(cell), 9) for cell in cells]


@pytest.mark.parametrize("mark", ".,")
@pytest.mark.parametrize("given", [False, True])
def test_fine_measurements_are_exact_in_bulk(column, mark, given):
    draw = random.Random(0)
    texts = [f"{draw.uniform(-999, 999):.{draw.randrange(7)}f}" for _ in range(4000)]
    texts += ["99.9", "99.90001", "0.00005", "0.00015", "1.2e1"]
    path = column(*(text.replace(".", mark) for text in texts))
    dictionary = study(Number("x", decimals=4, missing=("99.9",)))
    exact = [*map(Fraction, texts)]
    expected = [None if each == Fraction("99.9") else round(each, 4) for each in exact]
    assert values(path, dictionary, decimal=mark if given else None) == expected


NEARLY_PLAIN = st.from_regex(r" ?-?[0-9]{0,20}([.,][0-9]{0,6}5?)?", fullmatch=True) | st.text(
    "0159.,- +e\u0660\u0130", max_size=5
)


@given(
    cells=st.lists(NEARLY_PLAIN | st.sampled_from(["99", "9.99", "-50.0004", "500"]), max_size=30),
    mark=st.sampled_from(".,"),
    decimals=st.sampled_from([0, 3, 9, 16]),
    limits=st.sampled_from([None, (Fraction(-50), Fraction(500))]),
    factor=st.sampled_from([1, Fraction("2.54"), 1000]),
    given_mark=st.booleans(),
    from_bytes=st.booleans(),
)
def test_numbers_in_bulk_are_read_as_they_are_one_by_one(
    cells, mark, decimals, limits, factor, given_mark, from_bytes
):
    cells = [f"0{mark}1", f"0{mark}9", *cells]
    frame = Frame.of({"x": cells, "died": [0] * len(cells)})
    if from_bytes:  # as a large text file has them
        cells, _ = split_text("".join(f"{cell}\t0\n" for cell in cells), "\t", 2).columns
    dictionary = study(Number("x", decimals=decimals, limits=limits, missing=("99",)))
    options = {"scale": {"x": factor}, "recode": {"x": {"9.99": "1"}}}
    options["decimal"] = mark if given_mark else None
    found = []
    for few in (0, 10**9):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(number_cells, "_FEW_CELLS", few)
            patch.setattr(number_cells, "_FIRST_CELLS", 2)
            parser = number_cells.NumberCells(dictionary.features[0], FileOptions(**options))
            source = Source(frame, FileOptions(**options), [parser], [Wanted("x")])
            problems = Problems()
            (block,) = source.blocks(problems, keep_all=True)
            found.append(([*parser.read(cells, block.rows, problems)], problems.lines()))
    assert found[0] == found[1]


def test_the_bound_holds_in_bulk(column):
    assert "row 3002: the value is past" in refusal(column(*range(3000), 10**10), ONE_NUMBER)


def test_remembered_cells_are_bounded(column, monkeypatch):
    monkeypatch.setattr(cells_module, "REMEMBERED_CELLS", 100)
    remembered = []

    def forget_and_count(parsers):
        cells_module.forget_excess(parsers)
        remembered.append(sum(map(len, parsers)))

    monkeypatch.setattr("wardsum.tables.source.forget_excess", forget_and_count)
    file = DataFile(column(*range(9000)), ONE_NUMBER, FileOptions())
    assert [value for batch in file for value in batch.columns[0]] == [
        n * 10**9 for n in range(9000)
    ]
    assert max(remembered) <= 100
