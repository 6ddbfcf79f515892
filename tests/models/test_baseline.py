from fractions import Fraction
from statistics import mean, stdev

import pytest
from attrs import evolve
from hypothesis import assume, given
from hypothesis import strategies as st
from studies import run_rows, table

from wardsum.models.analysing import analyse_alone
from wardsum.models.data.bins import Bins
from wardsum.models.data.dictionary import Category, Dictionary, Level, Number
from wardsum.models.data.outcomes import ClassOutcome
from wardsum.models.data.site import Site
from wardsum.models.data.totals import Counts
from wardsum.models.description import baseline
from wardsum.models.families import FAMILIES
from wardsum.runtime.options import RunOptions


def levels(names):
    return tuple(Level(name, (name,)) for name in names)


def lines_of(cells, missing, min_cell, *, number=False):
    """Levels are named a, b, ...; a number is cut at 1, 2, ... None if there is no such table."""
    feature = Category("x", levels("abcdef"[: len(cells)]))
    if number:
        feature = Number("x", cuts=tuple(map(Fraction, range(1, len(cells)))), decimals=0)
    sizes = [size for size in map(sum, zip(*cells, missing, strict=True)) if size]
    if len(sizes) < 2 or min(sizes) < min_cell:
        return None
    dictionary = Dictionary(ClassOutcome("y", levels("pqr"[: len(missing)])), (feature,))
    recipe = evolve(FAMILIES["naive-bayes"].recipe(dictionary, min_cell), bins_numbers=True)
    by_value = [*enumerate(cells), (None, missing)]
    rows = [(y, x) for x, cell in by_value for y, people in enumerate(cell) for _ in range(people)]
    found = analyse_alone(Site.of("pooled", recipe, table(rows)))
    entry = found.baseline.entries.get("x")
    return entry and entry.lines


@st.composite
def tables(draw):
    classes = draw(st.integers(2, 3))
    cell = st.tuples(*[st.sampled_from([0, 0, 1, 2, 3, 4, 5, 6, 9])] * classes)
    return draw(st.lists(cell, min_size=2, max_size=6)), draw(cell)


@given(tables(), st.integers(2, 4), st.booleans())
def test_the_lines_hold_everyone_and_no_small_count(counts, min_cell, number):
    cells, missing = counts
    lines = lines_of(cells, missing, min_cell, number=number)
    assume(lines)
    shown = list(zip(*(line.by_class for line in lines), strict=True))
    assert list(map(sum, shown)) == list(map(sum, zip(*cells, missing, strict=True)))
    assert not any(0 < count < min_cell for column in shown for count in column)


@given(tables(), st.integers(1, 4))
def test_a_numbers_lines_count_the_people_between_their_edges(counts, min_cell):
    cells, missing = counts
    lines = lines_of(cells, missing, min_cell, number=True)
    assume(lines)
    for line in lines:
        inside = cells[int(line.low or 0) : int(line.high or len(cells))] if line.label else []
        truth = tuple(map(sum, zip(*inside, *[missing] * line.missing, strict=True)))
        assert line.people == sum(truth)
        assert line.by_class == truth


@given(tables())
def test_min_cell_1_hides_nothing(counts):
    cells, missing = counts
    lines = lines_of(cells, missing, 1)
    assume(lines)
    assert [line.by_class for line in lines] == [*filter(any, cells), missing]


def test_one_missing_person_joins_the_first_level():
    lines = lines_of([(5, 5), (5, 4)], (0, 1), 3)
    shown = [(line.label, line.missing, line.people) for line in lines]
    assert shown == [("a", True, 11), ("b", False, 9)]


def test_joined_levels_share_a_line_that_names_them_all():
    lines = lines_of([(20, 1), (6, 4), (9, 9), (30, 30)], (0, 0), 5)
    shown = [(line.label, line.by_class) for line in lines]
    assert shown == [("a or b", (26, 5)), ("c", (9, 9)), ("d", (30, 30)), (None, (0, 0))]


def test_a_numbers_bins_are_joined_and_not_hidden():
    lines = lines_of([(40, 0), (9, 1), (6, 4), (2, 8), (3, 30)], (0, 0), 5, number=True)
    shown = [(line.label, line.by_class) for line in lines[:-1]]
    assert shown == [("<1", (40, 0)), ("1..3", (15, 5)), (">=3", (5, 38))]


def test_noisy_counts_above_their_class_leave_nobody_missing():
    counts = Counts(Bins(Number("x"), (Fraction(1),)), ((9, 8), (7, 9)))
    assert baseline._counted(counts, (12, 15)).lines[-1].by_class == (0, 0)


@pytest.mark.parametrize(
    ("missing", "shown", "known"),
    [((0, 0), 0, (7, 7)), ((0, 1), None, None), ((6, 1), 7, None), ((6, 0), 6, (7, 7))],
)
def test_no_small_count_of_missing_values_is_shown(missing, shown, known):
    classes = [[41, 52, 67, 70, 38, 45, 59], [61, 72, 55, 80, 66, 49, 58]]
    rows = [(y, x) for y in (0, 1) for x in classes[y] + [None] * missing[y]]
    result = run_rows(
        {"all": rows},
        "privacy.min_cell=5",
        options=RunOptions(transport="plaintext"),
        model="describe",
        topology="cloud",
        features={"x": '{ type = "number", decimals = 0 }'},
    )
    summary = result.answers[0].summary.baseline["x"]
    assert (summary.missing, summary.known) == (shown, known)
    for found, statistic in [(summary.means, mean), (summary.deviations, stdev)]:
        assert list(found) == list(map(round, map(statistic, classes), summary.decimals))
