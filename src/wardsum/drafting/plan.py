"""Drafting the analyses of a paper about one exposure: Table 1, a crude and an adjusted effect."""

from collections.abc import Iterator, Mapping, Sequence, Sized
from typing import cast

from attrs import frozen

from wardsum.drafting.guess import Guess, OutcomeGuess
from wardsum.errors import DataError
from wardsum.models.disclosure.differencing.terms import MAX_COLUMNS
from wardsum.models.regression.formula import MAX_TERMS
from wardsum.models.survival.comparing import MAX_CURVES
from wardsum.scenario.toml_writing import comment, entry, literal
from wardsum.tables.column_profile import Column
from wardsum.tables.problems import quoted
from wardsum.text import listed

_EVENTS_PER_TERM = 5
"""With fewer, an adjusted estimate is often biased, or cannot be found at all."""

_ABOUT_CONFOUNDERS = (
    "A guess: keep only the confounders, which come before the exposure and may affect both it and "
    "the outcome. Never adjust for something that the exposure causes."
)
_ABOUT_MISSING_VALUES = (
    "Some of these features have missing values. An indicator keeps those patients, which suits a "
    'randomised trial. In an observational study it can leave confounding, so prefer "impute".'
)
_ABOUT_PUBLISHING = (
    "An exposure group with under five events gets no estimate. A trial must print its results by "
    "arm all the same. If every site agrees to release those in full, uncomment these lines:"
)


@frozen
class PlanDraft:
    """The part of a draft that makes it a plan."""

    outcome: Column
    target: OutcomeGuess
    exposure: Column
    features: Mapping[Column, Guess]
    """The columns that the draft declares, including the exposure."""

    @classmethod
    def of(
        cls, outcome: Column, target: OutcomeGuess, name: str, guesses: Mapping[Column, Guess]
    ) -> "PlanDraft":
        """Raises DataError if the column of that name can be no feature."""
        exposure = next((each for each in guesses if each.name == name), None)
        guess = guesses[exposure] if exposure else Guess(left_out="it is too far to the right")
        if exposure is None or guess.left_out:
            rows = f" Its rare values are in {guess.rare_rows}." if guess.rare_rows else ""
            raise DataError(f"--exposure: cannot use {quoted(name)}: {guess.left_out}.{rows}")
        kept = {column: each for column, each in guesses.items() if not each.left_out}
        return cls(outcome, target, exposure, kept)

    def sections(self) -> list[list[str]]:
        """Return its TOML tables, each as a list of lines."""
        tables = (self._groups(), self._baseline(), self._crude(), self._adjusted())
        return [list(lines) for lines in (*tables, self._subgroups(), self._publishing())]

    def cautions(self) -> list[str]:
        """Return what the terminal is to say of it."""
        cautions = ["Check analyses.adjusted.features, which should list only the confounders."]
        return cautions + self._about_the_unadjusted()

    @property
    def _is_grouped(self) -> bool:
        """Whether the exposure is a category, and so divides the patients into groups."""
        return bool(self._levels(self.exposure))

    @property
    def _is_survival(self) -> bool:
        return self.target.has_classes and self.target.time is not None

    @property
    def _others(self) -> list[Column]:
        return [each for each in self.features if each is not self.exposure]

    def _groups(self) -> Iterator[str]:
        if self._is_grouped:
            yield "[outcomes.exposure]  # Table 1 has a column for each of these classes"
            yield entry("column", self.exposure.name)
            yield entry("classes", self._keys(self.exposure)["levels"])

    def _baseline(self) -> Iterator[str]:
        described = self._others if self._is_grouped else [self.exposure, *self._others]
        if not described:
            return
        yield from _analysis("baseline", "The patients at baseline")
        yield 'model = "describe"  # Table 1'
        if self._is_grouped:
            yield 'outcome = "exposure"'
        # The limit counts each level or number, and each feature's having no value.
        sizes = {each: (self._levels(each) or 1) + 1 for each in described}
        if (fitting := _within(MAX_COLUMNS, sizes)) != described:
            yield from comment("A table has no room for more features than these.")
            yield entry("features", [each.name for each in fitting])

    def _crude(self) -> Iterator[str]:
        yield from _analysis("crude", f"The crude effect of {self.exposure.name}")
        yield entry("features", [self.exposure.name])
        if self._is_survival and 0 < self._levels(self.exposure) <= MAX_CURVES:
            yield entry("curves", self.exposure.name)

    def _adjusted(self) -> Iterator[str]:
        confounders = self._confounders()
        yield from _analysis("adjusted", f"The adjusted effect of {self.exposure.name}")
        yield from comment(" ".join([_ABOUT_CONFOUNDERS, *self._about_the_unadjusted()]))
        yield entry("features", [each.name for each in (self.exposure, *confounders)])
        if not self._is_survival:  # Cox regression always compares patients within their site
            yield 'site = "adjusted"  # or "clustered", if whole sites were exposed or not'
        yield "crude = true  # also fits each feature alone, to the same patients"
        if any(map(self._has_gaps, confounders)):
            yield from comment(_ABOUT_MISSING_VALUES)
            yield 'missing = "indicator"'
            yield entry("complete", [self.exposure.name])

    def _subgroups(self) -> Iterator[str]:
        """Subgroups must be chosen before the data is seen, so this one is only an example."""
        if categories := list(filter(self._levels, self._others)):
            pair = [self.exposure.name, min(categories, key=self._levels).name]
            yield from comment("For each subgroup analysis that you planned, add one like this:")
            lines = [
                *_analysis("subgroups", f"The effect by {pair[1]}"),
                f"features = {literal(pair)}",
                f"interactions = {literal([pair])}",
            ]
            yield from (f"# {line}" for line in lines)

    def _publishing(self) -> Iterator[str]:
        if self._is_grouped and self.target.has_classes:
            yield from comment(_ABOUT_PUBLISHING)
            yield from ("# [privacy]", f"# publish = {literal([self.exposure.name])}")

    def _confounders(self) -> list[Column]:
        """Return the other features, in the file's order, as far as its events can bear them."""
        room = min(MAX_TERMS, self._events() // _EVENTS_PER_TERM) - self._terms(self.exposure)
        return _within(room, {each: self._terms(each) for each in self._others})

    def _about_the_unadjusted(self) -> list[str]:
        confounders = set(self._confounders())
        if rest := [quoted(each.name) for each in self._others if each not in confounders]:
            return [
                f"This file is too small to adjust for {listed(rest)} as well. A model needs "
                f"about {_EVENTS_PER_TERM} events for each term, and the whole study may have them."
            ]
        return []

    def _events(self) -> int:
        """Return the size that limits a model: its events, or its patients if it has no event."""
        if self.target.event is None:
            return self.outcome.known
        events = self.outcome.levels().shared.get(self.target.event, 0)
        return events if self._is_survival else min(events, self.outcome.known - events)

    def _keys(self, column: Column) -> Mapping[str, object]:
        return self.features[column].keys or {}

    def _levels(self, column: Column) -> int:
        """Return how many levels a feature has, which is 0 for a number."""
        return len(cast("Sized", self._keys(column).get("levels", ())))

    def _terms(self, column: Column) -> int:
        return max(self._levels(column) - 1, 1) + self._has_gaps(column)

    def _has_gaps(self, column: Column) -> bool:
        keys = self._keys(column)
        is_a_tick_box = isinstance(keys.get("levels"), Mapping)  # whose empty cell is a level
        return "missing" in keys or bool(column.missing - ({""} if is_a_tick_box else set()))


def _analysis(name: str, label: str) -> Sequence[str]:
    return [f"[analyses.{name}]", entry("label", label)]


def _within(room: int, sizes: Mapping[Column, int]) -> list[Column]:
    """Take each column in turn, if its size fits in the room that is left."""
    taken = []
    for column, size in sizes.items():
        if size <= room:
            taken.append(column)
            room -= size
    return taken
