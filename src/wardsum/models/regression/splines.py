"""Harrell's restricted cubic splines: cubic between the knots, and straight beyond them."""

from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise
from math import fsum, sqrt
from typing import Any

import numpy as np

from wardsum.models.questions.kinds import Array

_PERCENTILES = {
    3: "10 50 90",
    4: "5 35 65 95",
    5: "5 27.5 50 72.5 95",
    6: "5 23 41 59 77 95",
    7: "2.5 18.33 34.17 50 65.83 81.67 97.5",
}
_POINTS_BETWEEN_KNOTS = 8


def knot_shares(count: int) -> list[Fraction]:
    """The share of the patients below each knot, as Harrell places so many knots."""
    return [Fraction(percent) / 100 for percent in _PERCENTILES[count].split()]


def spline_term(x: Any, knots: Sequence[float], term: int) -> Any:
    """One term at x, a number or an array. Term 0 is x itself, and k knots give k - 2 more."""
    if term == 0:
        return x
    knot = knots[term - 1]
    before, last = knots[-2:]
    # Past the last knot the cubes cancel, and would leave only their rounding error.
    inside = last - _above(last - x)
    curve = _cube(inside - knot) - _cube(inside - before) * ((last - knot) / (last - before))
    line = 3 * (last - knot) * (before - knot) * _above(x - last)
    return (curve + line) / ((last - knots[0]) * (last - knots[0]))


def orthonormal_weights(knots: Sequence[float], mean: float, deviation: float) -> Array:
    """Row k weighs a constant and terms 0 to k, so that the sums are about orthonormal.

    Harrell's terms are nearly collinear. They are made orthonormal, by Gram and Schmidt, over
    points that are spread roughly as the patients must be: evenly between neighbouring knots.

    A skewed number has most of its variance in a long tail beyond them, where every term is a
    straight line. One far point stands for that tail, or the terms would still be alike there.
    """
    places = (np.arange(_POINTS_BETWEEN_KNOTS) + 0.5) / _POINTS_BETWEEN_KNOTS
    between = [low + (high - low) * places for low, high in pairwise(knots)]
    points = np.concatenate([*between, mean + deviation * np.array([-1, 1])])
    in_the_tail = len(points) * deviation * deviation - fsum(np.square(points - mean))
    if in_the_tail > 0:
        side = 1 if mean >= np.median(knots) else -1
        points = np.append(points, mean + side * sqrt(in_the_tail))
    columns = [
        np.ones(len(points)),
        *(spline_term(points, knots, at) for at in range(len(knots) - 1)),
    ]
    weights = np.eye(len(columns))
    for at in range(1, len(columns)):
        for earlier in range(at):
            overlap = fsum(columns[at] * columns[earlier]) / len(points)
            columns[at] = columns[at] - overlap * columns[earlier]
            weights[at] -= overlap * weights[earlier]
        length = sqrt(fsum(columns[at] * columns[at]) / len(points))
        columns[at] = columns[at] / length
        weights[at] /= length
    return weights[1:]


def _above(x: Any) -> Any:
    return (x + abs(x)) / 2


def _cube(x: Any) -> Any:
    part = _above(x)
    return part * part * part
