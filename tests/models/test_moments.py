"""Means and standard deviations that are worked out on shares, against exact fractions."""

import random
from fractions import Fraction
from math import sqrt
from statistics import mean, stdev

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from on_shares import on_shares

from wardsum.models.data.totals import Moments
from wardsum.models.disclosure.moments import Group, open_moments
from wardsum.models.questions.running import InTheClear


def sums(values):
    return Moments(len(values), sum(values), sum(x * x for x in values), 1)


def program_for(values, *, is_counted=True):
    return open_moments([Group(sums, 0, len(values), len(values) if is_counted else None)])


def opened(values, **settings):
    sites = [values[at::3] for at in range(3)]
    (found,) = InTheClear(sites).run(program_for(values, **settings))
    return found


def normal_values(count, centre, spread, seed):
    source = random.Random(seed)
    return [centre + round(source.gauss(0, spread)) for _ in range(count)]


SAMPLES = st.builds(
    normal_values,
    st.sampled_from([5, 12, 300, 4000]),
    st.sampled_from([0, -70, 10**6, 1_700_000_000 * 10**6]),
    st.sampled_from([3, 40, 10**5, 10**13]),
    st.integers(0, 2**32),
)


@given(SAMPLES)
def test_every_digit_is_true_and_the_last_is_about_a_tenth_of_a_standard_error(values):
    found = opened(values)
    if found.decimals is None:
        assert set(values) == {found.mean}
        return
    step = Fraction(10) ** -found.decimals
    assert found.mean % step == 0
    assert abs(found.mean - mean(map(Fraction, values))) <= step * Fraction(501, 1000)
    assert abs(sqrt(found.variance) - stdev(values)) <= step * 0.501
    error = stdev(values) / sqrt(len(values))
    assert error / 33 < step < error / 3


@settings(max_examples=4)
@given(SAMPLES)
def test_the_figures_on_shares_are_those_in_the_clear(values):
    results = on_shares(lambda: program_for(values), [values[at::3] for at in range(3)])
    assert results == [[opened(values)]] * 3


@pytest.mark.parametrize("value", [0, 7, -3 * 10**17])
def test_a_constant_has_no_spread(value):
    found = opened([value] * 20)
    assert (found.mean, found.variance) == (value, 0)


def test_the_mean_of_a_flag_does_not_count_its_values_if_their_number_is_hidden():
    """To three places, 31/200 is no share of 197, 198 or 199 patients."""
    values = [1] * 31 + [0] * 169
    assert opened(values).mean == Fraction(155, 1000)
    assert opened(values, is_counted=False).decimals == 2
