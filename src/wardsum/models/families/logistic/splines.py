"""Harrell's restricted cubic splines: cubic between the knots, and straight beyond them."""

from collections.abc import Sequence
from typing import Any


def basis(x: Any, knots: Sequence[float], term: int) -> Any:
    """Term 0 is x itself, and k knots give k - 2 more. x is a number or an array."""
    if term == 0:
        return x
    knot, before, last = knots[term - 1], knots[-2], knots[-1]
    # Past the last knot the cubes cancel, and would leave only their rounding error.
    inside = last - _above(last - x)
    curve = _cube(inside - knot) - _cube(inside - before) * ((last - knot) / (last - before))
    line = 3 * (last - knot) * (before - knot) * _above(x - last)
    return (curve + line) / ((last - knots[0]) * (last - knots[0]))


def _above(x: Any) -> Any:
    return (x + abs(x)) / 2


def _cube(x: Any) -> Any:
    part = _above(x)
    return part * part * part
