from fractions import Fraction
from itertools import product
from statistics import mean, stdev

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from wardsum.models.baseline import baseline
from wardsum.models.bins import Bins
from wardsum.models.dictionary import Category, Level, Number
from wardsum.models.small_cells import without_small_cells
from wardsum.models.statistics import Counts, Moments, Totals


def lines_of(cells, missing, min_cell, *, number=False):
    """Levels are named a, b, ...; a number is cut at 1, 2, ..."""
    if number:
        bins = Bins(Number("x"), tuple(map(Fraction, range(1, len(cells)))))
    else:
        bins = Bins(Category("x", tuple(Level(name, (name,)) for name in "abcdef"[: len(cells)])))
    sizes = tuple(map(sum, zip(*cells, missing, strict=True)))
    released = without_small_cells(Counts(bins, tuple(cells)), min_cell)
    if released is None or any(0 < size < min_cell for size in sizes):
        return sizes, None  # there would be no such model
    return sizes, baseline(Totals(sizes, {"x": released}), min_cell)["x"].lines


def completions(lines, left):
    """Every table of whole numbers that agrees with the lines and the classes' totals."""
    if not lines:
        yield from [] if any(left) else [()]
        return
    line, *rest = lines
    guesses = product(*(range(min(n, line.people) + 1) for n in left[1:]))
    for others in [line.by_class[1:]] if line.by_class else guesses:
        cell = (line.people - sum(others), *others)
        after = [total - n for total, n in zip(left, cell, strict=True)]
        if min(*cell, *after) >= 0:
            yield from ((*cell, *below) for below in completions(rest, after))


@st.composite
def tables(draw):
    classes = draw(st.integers(2, 3))
    cell = st.tuples(*[st.sampled_from([0, 0, 1, 2, 3, 4, 5])] * classes)
    return draw(st.lists(cell, min_size=1, max_size=6 - classes)), draw(cell)


@settings(max_examples=250)
@given(tables(), st.integers(2, 4), st.booleans())
def test_a_reader_can_confine_no_group_to_a_few_people(table, min_cell, number):
    sizes, lines = lines_of(*table, min_cell, number=number)
    assume(lines)
    possible = list(completions(sorted(lines, key=lambda line: not line.by_class), sizes))
    assert possible
    # If each cell is surely empty or may be large, then so is every union of cells.
    assert not any(0 < max(values) < min_cell for values in zip(*possible, strict=True))


@given(tables(), st.integers(1, 4))
def test_a_numbers_lines_count_the_people_between_their_edges(table, min_cell):
    cells, missing = table
    _, lines = lines_of(cells, missing, min_cell, number=True)
    assume(lines)
    for line in lines:
        inside = cells[int(line.low or 0) : int(line.high or len(cells))] if line.label else []
        truth = tuple(map(sum, zip(*inside, *[missing] * line.missing, strict=True)))
        assert line.people == sum(truth)
        assert line.by_class in (None, truth)


@given(tables())
def test_min_cell_1_hides_nothing(table):
    cells, missing = table
    _, lines = lines_of(cells, missing, 1)
    assume(lines)
    assert [line.by_class for line in lines] == [*filter(any, cells), missing]


def test_one_missing_person_joins_a_level():
    _, lines = lines_of([(5, 5), (5, 4)], (0, 1), 3)
    shown = [(line.label, line.missing, line.people) for line in lines]
    assert shown == [("a", False, 10), ("b", True, 10)]


def test_a_small_count_takes_only_the_smallest_line_that_covers_it():
    _, lines = lines_of([(20, 1), (6, 0), (9, 9), (30, 30)], (0, 0), 5)
    assert [line.by_class for line in lines] == [None, (6, 0), None, (30, 30), (0, 0)]


def test_a_numbers_bins_are_joined_and_not_hidden():
    _, lines = lines_of([(40, 0), (9, 1), (6, 4), (2, 8), (3, 30)], (0, 0), 5, number=True)
    shown = [(line.label, line.by_class) for line in lines[:-1]]
    assert shown == [("<1", (40, 0)), ("1..3", (15, 5)), (">=3", (5, 38))]


def test_noisy_counts_above_their_class_leave_nobody_missing():
    counts = Counts(Bins(Number("x"), (Fraction(1),)), ((9, 8), (7, 9)))
    assert baseline(Totals((12, 15), {"x": counts}), 5)["x"].lines[-1].by_class == (0, 0)


@pytest.mark.parametrize(
    ("missing", "shown", "exact"),
    [((0, 0), 0, True), ((0, 1), None, False), ((6, 1), 7, False), ((6, 0), 6, True)],
)
def test_a_means_digits_do_not_give_a_small_count_of_missing(missing, shown, exact):
    classes = [[41, 52, 67, 70, 38, 45, 59], [61, 72, 55, 80, 66, 49, 58]]
    moments = tuple(Moments(7, sum(xs), sum(x * x for x in xs), 1) for xs in classes)
    summary = baseline(Totals((7 + missing[0], 7 + missing[1]), {"x": moments}), 5)["x"]
    assert summary.missing == shown
    for found, statistic in [(summary.means, mean), (summary.deviations, stdev)]:
        truth = [statistic(xs) if exact else round(statistic(xs)) for xs in classes]
        assert found == pytest.approx(truth)
