"""The public data dictionary: what every party agrees on before it looks at its rows."""

import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise
from typing import Literal

from attrs import frozen

from wardsum.models.exact import DEFAULT_DECIMALS, exact_text, parse_decimal

MAX_FEATURES = 5_000
MAX_LEVELS = 10_000
"""Levels of a category, or bins of a number."""
MAX_CLASSES = 100

DEFAULT_MISSING = ("", "?", "NA", "N/A", "NaN", "NULL")

MIN_KNOTS, MAX_KNOTS = 3, 7

Shape = Literal["monotone", "any"]


def fold_text(text: str) -> str:
    """Text with stray spaces, letter case, curled apostrophes and composition taken out."""
    straight = text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return unicodedata.normalize("NFC", " ".join(straight.split()).casefold())


def match_key(text: str) -> str | Decimal:
    """Two spellings name the same level when their keys are equal: ` Yes`/`yes`, `1.0`/`1`."""
    folded = fold_text(text)
    number = parse_decimal(folded)
    return folded if number is None else number


@frozen
class Level:
    """A level of a category, or a class of the outcome, with each way that files spell it."""

    name: str
    spellings: tuple[str, ...]


def level_index(levels: Sequence[Level]) -> dict[str | Decimal, int]:
    """Each spelling's match key, and the position of its level."""
    return {
        match_key(spelling): position
        for position, level in enumerate(levels)
        for spelling in level.spellings
    }


@frozen
class Category:
    name: str
    levels: tuple[Level, ...]
    missing: tuple[str, ...] = ()
    """Spellings of "missing" in this column, besides the file's."""
    type: Literal["category"] = "category"


@frozen
class Number:
    name: str
    cuts: tuple[Fraction, ...] | None = None
    range: tuple[Fraction, Fraction] | None = None
    bins: int = 10
    shape: Shape = "monotone"
    decimals: int = DEFAULT_DECIMALS
    missing: tuple[str, ...] = ()
    type: Literal["number"] = "number"
    knots: tuple[Fraction, ...] | None = None

    @property
    def terms(self) -> int:
        """How many coefficients it has in a regression."""
        return len(self.knots) - 1 if self.knots else 1

    @property
    def scale(self) -> int:
        return int(10**self.decimals)

    @property
    def public_cuts(self) -> tuple[Fraction, ...] | None:
        """The declared cuts, or the inner edges of the declared grid."""
        if self.cuts is not None or self.range is None:
            return self.cuts
        low, high = self.range
        return tuple(low + (high - low) * step / self.bins for step in range(1, self.bins))


Feature = Category | Number


def are_knots(knots: Sequence[Fraction] | None) -> bool:
    """Whether they will do for a spline, or there are none."""
    if knots is None:
        return True
    apart = all(high - low > (1 + abs(high)) / 10**12 for low, high in pairwise(knots))
    return MIN_KNOTS <= len(knots) <= MAX_KNOTS and max(map(abs, knots)) < 2**64 and apart


def bin_labels(cuts: Sequence[Fraction]) -> list[str]:
    """Names for the bins `[cut, next cut)`: `<45`, `45..55`, `>=55`."""
    if not cuts:
        return ["all"]
    edges = [exact_text(cut) for cut in cuts]
    inner = [f"{low}..{high}" for low, high in pairwise(edges)]
    return [f"<{edges[0]}", *inner, f">={edges[-1]}"]


@frozen
class Outcome:
    column: str
    classes: tuple[Level, ...]
    positive: str | None = None
    missing: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(level.name for level in self.classes)


@frozen
class Dictionary:
    outcome: Outcome
    features: tuple[Feature, ...]

    @property
    def by_name(self) -> dict[str, Feature]:
        return {each.name: each for each in self.features}

    def position(self, feature: str) -> int:
        return [each.name for each in self.features].index(feature)
