"""Hypothesis strategies, and small seeded keys, that several test files share."""

from functools import cache

from hypothesis import strategies as st

from wardsum.crypto.paillier import PrivateKey
from wardsum.crypto.randomness import Randomness
from wardsum.models.data.exact import VALUE_BOUND


@cache
def small_key(bits=256, seed="tests"):
    return PrivateKey.generate(bits, Randomness(seed))


keys = st.builds(small_key, st.sampled_from([256, 257, 320]), st.sampled_from("ab"))
randomness = st.integers(0, 2**32).map(lambda seed: Randomness(str(seed)))
signed = st.integers(-(2**100), 2**100)

values = st.integers(-3, 8) | st.sampled_from([-VALUE_BOUND, VALUE_BOUND])


def rows(classes=2, most=12):
    """Rows for `studies.FEATURES`: a class, a colour and a dose, either of which may be missing."""
    row = st.tuples(st.integers(0, classes - 1), st.none() | st.integers(0, 2), st.none() | values)
    return st.lists(row, max_size=most)


@st.composite
def sites(draw, classes=2, fewest=3, most=6):
    """Any split of any table, empty hospitals included, in which two classes appear."""
    tables = draw(st.lists(rows(classes), min_size=fewest, max_size=most))
    for label in (0, classes - 1):
        draw(st.sampled_from(tables)).append((label, None, draw(values)))
    return {f"h{number}": table for number, table in enumerate(tables, 1)}


groups = st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6)), min_size=1, max_size=12)
"""Negatives and positives in each of some bins."""
