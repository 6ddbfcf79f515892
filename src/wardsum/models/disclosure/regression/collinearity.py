"""Taking nearly collinear terms apart, so that their estimates are not opened to too many digits.

Newton's method rounds each estimate to a part of its standard error *with the other terms fixed*.
If a term nearly follows from others, its whole error is far larger than that, and so many digits of
it would encode the patients. So its column is replaced by what is left of it after a regression on
the earlier columns. The model is the same, but its columns are no longer alike.

That regression need only be rough. Its coefficients are opened in steps of about √(n/p)/2 of their
own standard errors, for n patients and p terms, and so tell next to nothing of any patient.
"""

from math import isqrt

import numpy as np
from numpy.typing import NDArray

from wardsum.circuits.algebra import inverse
from wardsum.circuits.secret import Condition, Secret
from wardsum.models.questions.kinds import Array, Figure, Program
from wardsum.models.questions.revealing import Powers, reveal

_PURPOSE = "checking the terms"
_MOST_INFLATION = 128
"""Of a variance, by the other terms. Up to this, an error is at most about 1,500 steps long."""
_SHARES_LEFT = Powers(range(-36, 1, 2))
"""What can be left of a column's sum of squares. These are powers of four, with exact roots."""


def are_inflated(matrix: Secret, inverted: Secret) -> Condition:
    """Which columns nearly follow from the others, given X'X and its inverse."""
    return inverted.diagonal() * matrix.diagonal() > _MOST_INFLATION


def find_mixing(
    matrix: Secret, scales: Array, inflated: NDArray[np.bool_], fixed: NDArray[np.bool_]
) -> Program[Array]:
    """Return the weights of the old columns in each new one, whose sum of squares is as before.

    `matrix` is X'X once the columns are multiplied by their `scales`. The columns that are marked
    as `fixed` stay as they are, though they may be taken out of later ones.
    """
    mixing = np.eye(len(scales))
    # Taking the earlier columns out of the last inflated one may mend the others too.
    while last := int(np.flatnonzero(inflated & ~fixed[: len(inflated)]).max(initial=0)):
        earlier, products = matrix[:last, :last], matrix[last, :last]
        inverted = inverse(earlier).kept()
        slopes = (inverted @ products).kept()
        left = matrix[last, last] - products @ slopes
        below, bits = yield from reveal(
            _PURPOSE, _SHARES_LEFT.below(left), are_inflated(earlier, inverted)
        )
        length = float(np.sqrt(_SHARES_LEFT.next_above(below)))
        # The slopes' rounding errors add up, and must together be shorter than what is left. In
        # steps of a power of two, a slope of exactly 1, as between flags, has no error at all.
        step = length / 2 ** (isqrt(last) + 1).bit_length()
        (opened,) = yield from reveal(_PURPOSE, Figure(slopes, step))
        in_scales = np.append(-opened, 1) / length
        mixing[: last + 1, last] = in_scales * scales[: last + 1] / scales[last]
        inflated = bits > 0
    return mixing
