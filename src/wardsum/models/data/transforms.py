"""A number's `cap` and `transform`, which are applied to its values as they are read."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from wardsum.models.data.columns import Integers, as_array, distinct, mapped, with_values
from wardsum.models.data.dictionary import Number, Transform
from wardsum.models.data.records import Value


class Function(NamedTuple):
    """A transform. Both parts take a number or an array."""

    apply: Callable[[Any], Any]
    takes: Callable[[Any], Any]
    """Whether it is defined at each value."""


TRANSFORMS: dict[Transform, Function] = {
    "log": Function(np.log, lambda x: x > 0),
    "log1p": Function(np.log1p, lambda x: x > -1),
    "log2": Function(np.log2, lambda x: x > 0),
    "log10": Function(np.log10, lambda x: x > 0),
    "sqrt": Function(np.sqrt, lambda x: x >= 0),
}


def capped_and_transformed(column: Sequence[Value], number: Number) -> Sequence[Value]:
    """A column that was read to the number's `decimals`, as the study is to use it.

    A value that the transform cannot take becomes a missing one. Its reader has reported it.
    """
    if number.cap is not None:
        cap = int(number.cap * 10**number.decimals)
        values = distinct(column)
        if isinstance(values, Integers):  # whose mark for no value is below any cap
            column = with_values(column, Integers(np.minimum(values.array, cap)))
        else:
            column = mapped(lambda x: None if x is None else min(x, cap), column)
    if number.transform is None:
        return column
    function = TRANSFORMS[number.transform]
    given = as_array(distinct(column), float) / 10**number.decimals
    is_taken = function.takes(given)
    scaled = np.full(len(given), Integers.MISSING)
    scaled[is_taken] = np.rint(function.apply(given[is_taken]) * number.scale)
    return with_values(column, Integers(scaled))
