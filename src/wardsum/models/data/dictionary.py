"""The public data dictionary: what every party agrees on before it looks at its rows."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from typing import ClassVar, Literal, Protocol, TypeVar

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
Transform = Literal["log", "log1p", "log2", "log10", "sqrt"]
OutcomeKind = Literal["class", "number", "time"]
MeasureRole = Literal["value", "count", "exposure", "time", "entry"]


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


def are_spelt(levels: Sequence[Level]) -> bool:
    """Whether there are levels, and a file could name each."""
    return bool(levels) and all(level.spellings for level in levels)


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
    column: str | None = None
    """The column of the file that it is read from, if that is not its name."""
    cuts: tuple[Fraction, ...] | None = None
    """If the column holds numbers: where each level after the first begins."""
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
    knot_count: int | None = None
    """How many knots a regression is to place, at the pooled percentiles."""
    limits: tuple[Fraction, Fraction] | None = None
    """A value outside these is an error."""
    cap: Fraction | None = None
    """A higher value is held at this, as it is read."""
    transform: Transform | None = None
    """It is applied next. Cuts, a range and knots are then on its scale."""
    column: str | None = None
    """The column of the file that it is read from, if that is not its name."""
    label: Label = field(default=Label(), eq=False)

    @property
    def terms(self) -> int:
        """How many coefficients it has in a regression."""
        return (self.knot_count or len(self.knots or ()) or 2) - 1

    @property
    def scale(self) -> int:
        """Its values are multiplied by this, to make them whole numbers."""
        return int(10**self.kept_decimals)

    @property
    def kept_decimals(self) -> int:
        """A cell is read to `decimals` places, but a logarithm or a root needs its own."""
        return DEFAULT_DECIMALS if self.transform else self.decimals

    @property
    def shown_label(self) -> Label:
        """Its label, with what `cap` and `transform` have made of the column."""
        if self.cap is None and self.transform is None:
            return self.label
        text = self.label.title(self.name)
        text += "" if self.cap is None else f" capped at {exact_text(self.cap)}"
        return Label(f"{self.transform} of {text}" if self.transform else text)

    @property
    def public_cuts(self) -> tuple[Fraction, ...] | None:
        """The declared cuts, or the inner edges of the declared grid."""
        if self.cuts is not None or self.range is None:
            return self.cuts
        low, high = self.range
        return tuple(low + (high - low) * step / self.bins for step in range(1, self.bins))


Feature = Category | Number


def column_of(feature: Feature) -> str:
    """The column of a file that a feature is read from."""
    return feature.column or feature.name


def holds_numbers(feature: Feature) -> bool:
    """Whether its column is read as numbers, as that of a category with cuts is too."""
    return isinstance(feature, Number) or feature.cuts is not None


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
class Measure:
    """One of an outcome's numeric columns. It is read and scaled like any other number."""

    role: MeasureRole
    number: Number


class Outcome(Protocol):
    """What a study predicts. `outcomes` has the kinds.

    Every outcome sorts patients into groups, which are the columns of the opened table.
    """

    kind: ClassVar[OutcomeKind]

    @property
    def column(self) -> str: ...

    @property
    def label(self) -> Label: ...

    @property
    def missing(self) -> tuple[str, ...]:
        """Spellings of "no outcome" in `column`, besides the file's."""

    @property
    def classes(self) -> tuple[Level, ...]:
        """What `column` can hold. A number has none."""

    @property
    def positive(self) -> str | None:
        """The class to rank first, or the event."""

    @property
    def names(self) -> tuple[str, ...]:
        """What each of `Records.labels` stands for."""

    @property
    def measures(self) -> tuple[Measure, ...]:
        """What each of `Records.measures` holds."""

    @property
    def columns(self) -> tuple[str, ...]:
        """Every column that it is read from, with `column` first."""

    @property
    def description(self) -> str:
        """What a study must declare to validate a model of it, to follow "the model has"."""

    def as_count(self) -> "Outcome":
        """The same outcome for a model of counts, whose number is whole and not negative."""

    def has_two_groups(self, *, wanted: bool) -> bool:
        """Whether the positive class is set against the rest, given whether the model wants it."""

    def require_enough(self, sizes: Sequence[int]) -> None:
        """Raise Withheld if groups of these pooled sizes leave nothing to estimate."""

    def flaws(self) -> Iterator[str]:
        """The entries that are out of range, for one that was read from a model's file."""


@frozen
class Dictionary:
    """An outcome, and the features that go with it."""

    outcome: Outcome
    features: tuple[Feature, ...]

    @property
    def by_name(self) -> dict[str, Feature]:
        return {each.name: each for each in self.features}

    @property
    def columns(self) -> tuple[str, ...]:
        """Every column that is read: the outcome's, and then one for each feature."""
        return (*self.outcome.columns, *map(column_of, self.features))

    @property
    def names(self) -> tuple[str, ...]:
        """The same, but with each feature under its own name, as a result has it."""
        return (*self.outcome.columns, *self.by_name)

    @property
    def labels(self) -> dict[str, Label]:
        """By column, for those that have a label or a unit."""
        found = {self.outcome.column: self.outcome.label} | {x.name: x.label for x in self.features}
        values = (each.number for each in self.outcome.measures if each.role in ("value", "count"))
        found |= {x.name: x.shown_label for x in (*values, *self.features) if isinstance(x, Number)}
        return {name: label for name, label in found.items() if label != Label()}

    def position(self, feature: str) -> int:
        return self._positions[feature]

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {each.name: at for at, each in enumerate(self.features)}


@frozen
class Codebook:
    """All that one pass over a file reads: every outcome of a study, and all its features."""

    outcomes: tuple[Outcome, ...]
    features: tuple[Feature, ...]

    @property
    def dictionaries(self) -> list[Dictionary]:
        return [Dictionary(outcome, self.features) for outcome in self.outcomes]

    @property
    def columns(self) -> list[str]:
        """Each column that is read, once."""
        return list(dict.fromkeys(x for each in self.dictionaries for x in each.columns))
