from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from wardsum.models.data.columns import Integers, as_array, between, counted, moments, with_values
from wardsum.models.data.exact import VALUE_BOUND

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
