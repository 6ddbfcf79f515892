"""The public data dictionary: what every party agrees on before it looks at its rows."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise
from typing import Literal, TypeVar

from attrs import field, frozen

from wardsum.models.data.exact import DEFAULT_DECIMALS, exact_text, parse_decimal

T = TypeVar("T")

MAX_FEATURES = 5_000
MAX_LEVELS = 10_000
"""Levels of a category, or bins of a number."""
MAX_CLASSES = 100

DEFAULT_MISSING = ("", "?", "NA", "N/A", "NaN", "NULL")

_PADDED = re.compile(r"\s*0\d")

MIN_KNOTS, MAX_KNOTS = 3, 7

Shape = Literal["monotone", "any"]


def fold_text(text: str) -> str:
    """Text with stray spaces, letter case, curled apostrophes and composition taken out."""
    straight = text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return unicodedata.normalize("NFC", " ".join(straight.split()).casefold())


def is_padded(text: str) -> bool:
    """Whether it starts like the code `0117`, which is not the number 117."""
    return _PADDED.match(text) is not None


def match_key(text: str) -> str | Decimal:
    """Two spellings name the same level when their keys are equal: ` Yes`/`yes`, `1.0`/`1`."""
    folded = fold_text(text)
    number = None if is_padded(folded) else parse_decimal(folded)
    return folded if number is None else number


@frozen
class Level:
    """A level of a category, or a class of the outcome, with each way that files spell it."""

    name: str
    spellings: tuple[str, ...]


def level_index(levels: Sequence[Level]) -> dict[str | Decimal, int]:
    """Each level's position, by its spellings as text, and by value where no other has that."""
    index: dict[str | Decimal, int] = {}
    shared = set()
    for position, level in enumerate(levels):
        for spelling in level.spellings:
            if index.setdefault(key := match_key(spelling), position) != position:
                shared.add(key)
            index[fold_text(spelling)] = position
    return {k: at for k, at in index.items() if isinstance(k, str) or k not in shared}


def find_level(index: Mapping[str | Decimal, T], text: str, otherwise: T) -> T:
    """A spelling matches its own text first, so that `250.1` and `250.10` can be two codes."""
    return index.get(fold_text(text), index.get(match_key(text), otherwise))


@frozen
class Label:
    """What a column means, for people. No model, store or fingerprint depends on it."""

    text: str | None = None
    unit: str | None = None

    def title(self, name: str) -> str:
        """As a table shows the column of this name."""
        return f"{self.text or name} ({self.unit})" if self.unit else self.text or name


@frozen
class Category:
    name: str
    levels: tuple[Level, ...]
    missing: tuple[str, ...] = ()
    """Spellings of "missing" in this column, besides the file's."""
    type: Literal["category"] = "category"
    label: Label = field(default=Label(), eq=False)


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
    limits: tuple[Fraction, Fraction] | None = None
    """A value outside these is an error."""
    label: Label = field(default=Label(), eq=False)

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


def mention(feature: Feature) -> str:
    """For a note, whose reader may want to find the feature in the scenario too."""
    return f"{feature.label.text} ({feature.name})" if feature.label.text else feature.name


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
    label: Label = field(default=Label(), eq=False)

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

    @property
    def labels(self) -> dict[str, Label]:
        """By column, for those that have a label or a unit."""
        found = {self.outcome.column: self.outcome.label} | {x.name: x.label for x in self.features}
        return {name: label for name, label in found.items() if label != Label()}

    def position(self, feature: str) -> int:
        return [each.name for each in self.features].index(feature)
