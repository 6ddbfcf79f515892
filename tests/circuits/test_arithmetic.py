"""Circuits in the clear and on shares, against exact fractions."""

import random
from fractions import Fraction
from math import floor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from on_shares import on_shares

from wardsum.circuits import fixed_point
from wardsum.circuits.algebra import (
    EPSILON,
    divide,
    inverse,
    inverse_root,
    inverse_square_root,
    refined,
    short_solve,
    solve,
)
from wardsum.circuits.secret import Secret
from wardsum.models.questions.kinds import Figure, Reveal, Total
from wardsum.models.questions.revealing import reveal, reveal_significant, shared
from wardsum.models.questions.running import InTheClear
from wardsum.models.questions.together import side_by_side
from wardsum.protocols.shares import circuit_round
from wardsum.protocols.sum.routes import Ring, Star

ROUTES = st.sampled_from([Ring, Star])
SEEDS = st.integers(0, 2**32)


def split(values, seed, count):
    """Sites whose vectors add up to these integers."""
    source = random.Random(seed)
    others = [[source.randrange(-(2**70), 2**70) for _ in values] for _ in range(count - 1)]
    return [[x - sum(parts) for x, *parts in zip(values, *others, strict=True)], *others]


def evaluated(program, values, bits, route=Ring, seed=0):
    """The one result that every hospital has, and that the clear evaluation has too."""
    sites = split(values, seed, 3 + seed % 3)

    def fresh():
        return program(shared(lambda site: site, len(values), bits))

    clear = InTheClear(sites).run(fresh())
    for found in on_shares(fresh, sites, route, seed):
        np.testing.assert_equal(found, clear)
    return clear


def nearest(value, step):
    return float(floor(Fraction(value) / Fraction(step) + Fraction(1, 2)) * Fraction(step))


@settings(max_examples=25)
@given(st.lists(st.integers(-3, 3) | st.integers(-(2**120), 2**120), min_size=1), ROUTES, SEEDS)
def test_a_sign_is_right_down_to_one_unit_and_zero_is_neither(values, route, seed):
    below, above = evaluated(lambda x: reveal("", x < 0, x > 0), values, 48, route, seed)
    assert below.tolist() == [value < 0 for value in values]
    assert above.tolist() == [value > 0 for value in values]


@settings(max_examples=25)
@given(st.lists(st.integers(0, 230), min_size=1, max_size=8), ROUTES, SEEDS)
def test_a_sign_is_right_whichever_digit_decides_it(powers, route, seed):
    """A lone number takes larger groups of digits than several do."""
    values = [(-1) ** at * 2**power for at, power in enumerate(powers)]

    def program(x):
        return reveal("", x < 0, *(x[at] < 0 for at in range(len(x))))

    together, *singly = evaluated(program, values, 48, route, seed)
    assert together.tolist() == singly == [value < 0 for value in values]


@settings(max_examples=25)
@given(*[st.lists(st.integers(-4, 4) | st.integers(-(2**50), 2**50), max_size=12)] * 2, ROUTES)
def test_one_number_against_a_row_of_thresholds(values, thresholds, route):
    def program(x):
        return reveal("", x[:, None] < thresholds, x[:, None] > thresholds)

    below, above = evaluated(program, values, 0, route)
    assert below.tolist() == [[x < limit for limit in thresholds] for x in values]
    assert above.tolist() == [[x > limit for limit in thresholds] for x in values]


@settings(max_examples=25)
@given(
    st.lists(st.integers(-9, 9) | st.integers(-(2**40), 2**40), min_size=1),
    st.sampled_from([0.125, 0.25, 1, 4, 1024]),
    ROUTES,
    SEEDS,
)
def test_rounding_is_exact_and_a_tie_goes_up_even_after_a_product(values, step, route, seed):
    def program(x):
        return reveal("", Figure(x, step), Figure(x * Secret.of(1.0) / 3 * 3.0, step))

    plain, after_truncations = evaluated(program, values, 3, route, seed)
    expected = [nearest(Fraction(value, 8), step) for value in values]
    assert plain.tolist() == expected
    small = np.abs(values) < 10  # a third is not exact, and its error grows with the value
    assert after_truncations[small].tolist() == np.array(expected)[small].tolist()


@settings(max_examples=15)
@given(st.integers(1, 10), ROUTES, SEEDS)
def test_products_by_element_and_of_matrices(size, route, seed):
    source = random.Random(seed)
    values = [source.randrange(-(2**30), 2**30) for _ in range(2 * size * size)]

    def program(x):
        a, b = x.reshape(2, size, size)[0], x.reshape(2, size, size)[1]
        return reveal("", Figure(a * b, 2.0**-20), Figure(a @ b.T - b[0], 2.0**-20))

    a, b = np.array([Fraction(value, 2**20) for value in values]).reshape(2, size, size)
    found = evaluated(program, values, 20, route, seed)
    for opened, exact in zip(found, [a * b, a @ b.T - b[0]], strict=True):
        assert opened == pytest.approx(exact.astype(float), abs=2.0**-21 * 1.001, rel=0)


@given(st.integers(8, 20), st.integers(8, 20), st.integers(8, 20), SEEDS)
def test_the_product_by_limbs_is_that_of_the_integers(rows, inner, columns, seed):
    source = random.Random(seed)

    def matrix(*shape):
        entries = (source.choice([-1, source.getrandbits(260)]) for _ in range(shape[0] * shape[1]))
        return np.array(list(entries), dtype=object).reshape(shape)

    left, right = matrix(rows, inner), matrix(inner, columns)
    assert (fixed_point.matmul(left, right) == (left @ right) % 2**256).all()


def solved_exactly(matrix, right):
    rows = [[*row, value] for row, value in zip(matrix.tolist(), right, strict=True)]
    for at in range(len(rows)):
        rows[at] = [x / rows[at][at] for x in rows[at]]
        for other in set(range(len(rows))) - {at}:
            rows[other] = [
                x - rows[other][at] * y for x, y in zip(rows[other], rows[at], strict=True)
            ]
    return [row[-1] for row in rows]


def conditioned(size, condition, scale, seed):
    """A symmetric matrix with this condition number and a vector, as integers over 2⁶⁴."""
    source = np.random.default_rng(seed)
    turn = np.linalg.qr(source.normal(size=(size, size)))[0]
    matrix = turn * np.geomspace(scale, scale / condition, size) @ turn.T
    right = matrix @ source.normal(size=size)
    return [round(x * 2.0**64) for x in [*(matrix + matrix.T).ravel() / 2, *right]]


@settings(max_examples=25)
@given(
    st.integers(1, 6), st.sampled_from([1, 1e3, 1e6, 1e9]), st.sampled_from([1e-3, 1, 1e6]), SEEDS
)
def test_a_solve_is_the_rounded_exact_solution(size, condition, scale, seed):
    values = conditioned(size, condition, scale, seed)
    step = 2.0**-14

    def program(x):
        return reveal("", Figure(solve(x[:-size].reshape(size, size), x[-size:]), step))

    (found,) = evaluated(program, values, 64, [Ring, Star][seed % 2], seed)
    exact = np.array([Fraction(value, 2**64) for value in values])
    matrix = exact[:-size].reshape(size, size)
    power = next(Fraction(4) ** k for k in range(-16, 25) if matrix.trace() <= 0.999 * 4.0**k)
    ridged = matrix + Fraction(EPSILON) * power * np.eye(size, dtype=int)
    assert found.tolist() == [nearest(x, step) for x in solved_exactly(ridged, exact[-size:])]


@pytest.mark.parametrize("condition", [1, 1e3, 1e4, 1e5, 1e6, 1e12])
def test_a_short_solve_knows_its_own_error(condition):
    values = conditioned(5, condition, 1, seed=1)

    def program(x):
        solution, error = short_solve(x[:-5].reshape(5, 5), x[-5:])
        return reveal("", Figure(solution, 2.0**-40), Figure(error, 2.0**-40))

    found, bound = evaluated(program, values, 64)
    exact = np.array([Fraction(value, 2**64) for value in values])
    expected = np.array(solved_exactly(exact[:-5].reshape(5, 5), exact[-5:]), dtype=float)
    assert np.linalg.norm(found - expected) <= bound * np.linalg.norm(expected) + 1e-6
    assert (bound < 5e-6) == (condition <= 1e4)


@pytest.mark.parametrize("condition", [1, 1e5, 1e9])
def test_two_refinements_take_the_ridge_out_of_an_inverse(condition):
    values = conditioned(4, condition, 1, seed=3)[:16]

    def program(x):
        matrix = x.reshape(4, 4)
        return reveal_significant(
            "", refined(matrix, refined(matrix, inverse(matrix))).diagonal(), 20
        )

    matrix = np.array([Fraction(value, 2**64) for value in values]).reshape(4, 4)
    exact = [
        float(solved_exactly(matrix, np.eye(4, dtype=int)[at].tolist())[at]) for at in range(4)
    ]
    assert evaluated(program, values, 64) == pytest.approx(
        exact, rel=2e-5 if condition > 1e8 else 2e-6
    )


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(-1000, 1000), st.integers(1, 2**40)), min_size=1), SEEDS)
def test_division_by_a_secret(pairs, seed):
    values = [*(x for pair in pairs for x in pair), 0, 0]
    (found,) = evaluated(
        lambda x: reveal("", Figure(divide(x[::2], x[1::2]), 2.0**-30)), values, 10, seed=seed
    )
    assert found.tolist() == pytest.approx([*(a / b for a, b in pairs), 0], abs=2.0**-30, rel=1e-12)


@pytest.mark.parametrize("route", [Ring, Star])
def test_long_messages_go_in_pieces(route, monkeypatch):
    monkeypatch.setattr(circuit_round, "PIECE_BYTES", 64)
    values = list(range(-40, 40))
    (found,) = evaluated(lambda x: reveal("", x * x < 99.5), values, 0, route, seed=2)
    assert found.tolist() == [abs(value) < 10 for value in values]


def test_programs_side_by_side_share_their_questions():
    def count_down(x, steps):
        found = []
        for at in range(steps):
            found += yield from reveal("", Figure(x[steps] - at, 1))
        return [float(each) for each in found]

    def program(x):
        return side_by_side([count_down(x, steps) for steps in (1, 0, 3)])

    assert evaluated(program, [10, 20, 30, 40], 0) == [[20], [], [40, 39, 38]]


def test_nothing_is_opened_by_accident():
    secret = shared(lambda site: site, 1)
    with pytest.raises(TypeError, match="Figure"):
        Reveal([secret], "an unrounded sum")
    with pytest.raises(TypeError, match="Openable"):
        Total(secret.gate)
    with pytest.raises(TypeError, match="no truth value"):
        bool(secret < 0)


@pytest.mark.parametrize("lowest", [1, 0.3, 1e-9])
def test_an_inverse_root_is_right_over_its_whole_range(lowest):
    values = [round(x * 2**60) for x in np.geomspace(lowest, 1, 9)]
    found = evaluated(lambda x: reveal("", Figure(inverse_root(x, lowest), 2.0**-24)), values, 60)
    assert found[0] == pytest.approx([(x / 2**60) ** -0.5 for x in values], rel=1e-7)


def test_an_inverse_square_root_is_that_of_the_eigenvalues():
    vectors = np.linalg.qr(np.random.default_rng(0).normal(size=(4, 4)))[0]
    eigenvalues = np.array([1e-6, 0.003, 0.4, 0.999])
    values = [round(x * 2**60) for x in ((vectors * eigenvalues) @ vectors.T).ravel()]

    def program(hidden):
        return reveal("", Figure(inverse_square_root(hidden.reshape(4, 4), 1e-6), 2.0**-20))

    (found,) = evaluated(program, values, 60)
    assert found == pytest.approx((vectors / np.sqrt(eigenvalues)) @ vectors.T, abs=1e-5)


def test_a_matrix_product_is_exact_past_the_inner_size_that_floats_can_sum():
    inner, largest = 140_001, 2**256 - 1  # every limb is as large as it can be
    left = np.full((8, inner), largest, dtype=object)
    assert (fixed_point.matmul(left, left.T) % 2**256 == inner).all()
