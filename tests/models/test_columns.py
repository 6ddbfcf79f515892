from bisect import bisect_right
from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from wardsum.models.data.arrays import numbered, places_among
from wardsum.models.data.columns import (
    Encoded,
    Integers,
    as_array,
    between,
    counted,
    moments,
    positions,
    with_values,
)
from wardsum.models.data.exact import VALUE_BOUND
from wardsum.models.data.patients import first_rows
from wardsum.models.data.records import Records

VALUES = st.integers(-VALUE_BOUND, VALUE_BOUND) | st.sampled_from([None, VALUE_BOUND, -VALUE_BOUND])


@given(st.lists(VALUES, min_size=1), st.lists(st.integers(-(2**64), 2**64), max_size=4).map(sorted))
def test_integers_in_an_array_are_summed_and_binned_exactly(values, thresholds):
    array = np.array([Integers.MISSING if each is None else each for each in values])
    column = with_values(values, Integers(array))
    known = [each for each in values if each is not None]
    assert list(column) == values
    assert list(column[1::2]) == values[1::2]
    assert column.count(None) == values.count(None)
    assert np.array_equal(as_array(column, float), np.array(values, float), equal_nan=True)
    ((found, people),) = counted([column])
    assert moments(found, people) == (len(known), sum(known), sum(x * x for x in known))
    places = (None if x is None else sum(x >= each for each in thresholds) for x in values)
    assert Counter(dict(between(found, people, thresholds))) == Counter(places)


CODES = st.lists(st.integers(0, 4), max_size=40)
"""Of a column that lists five values, although its rows need not have them all."""


@given(CODES)
def test_an_encoded_columns_rows_are_found_by_value_and_not_by_code(codes):
    column = Encoded(["b", "a", None, "b", "c"], np.array(codes, np.uint8))
    cells = list(column)
    expected = [(x, [at for at, y in enumerate(cells) if y == x]) for x in dict.fromkeys(cells)]
    for each in (column, cells):
        assert [(value, list(rows)) for value, rows in positions(each).items()] == expected


@given(CODES, st.data())
def test_a_row_is_complete_if_no_kind_of_column_lacks_its_value(codes, data):
    size = len(codes)
    listed = data.draw(st.lists(VALUES, min_size=size, max_size=size))
    values = Integers(np.array([0, Integers.MISSING, VALUE_BOUND, -VALUE_BOUND, 7]))
    columns = [Encoded(values, np.array(codes, np.uint8)), listed]
    kept = Records([0] * size, columns, row_numbers=range(1, size + 1)).complete(
        range(len(columns))
    )
    rows = zip(range(1, size + 1), *columns, strict=True)
    found = zip(kept.row_numbers, *kept.columns, strict=True)
    assert list(found) == [row for row in rows if None not in row]


@given(st.integers(0, 80), st.lists(st.integers(-2, 90).map(lambda x: x / 2) | st.just(np.nan)))
def test_values_are_placed_among_few_edges_and_among_many(count, values):
    edges = [at // 2 for at in range(count)]
    expected = [bisect_right(edges, value) for value in values]
    assert places_among(edges, np.array(values)).tolist() == expected


@given(st.lists(st.sampled_from([2**62, 5, 0, 17, 2**40])))
def test_patients_are_numbered_as_they_first_appear(identifiers):
    array, in_order = np.array(identifiers, np.int64), list(dict.fromkeys(identifiers))
    assert numbered(array).tolist() == [*map(in_order.index, identifiers)]
    assert first_rows(array).nonzero()[0].tolist() == [*map(identifiers.index, in_order)]
