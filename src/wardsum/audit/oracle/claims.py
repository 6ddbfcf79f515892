"""What a reconstruction claims, and the scorer that holds each claim against the truth."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from fractions import Fraction
from math import prod
from typing import Any

from attrs import field, frozen

from wardsum.audit.findings import Finding, Kind
from wardsum.audit.oracle.ideal import Ideal, Pair, by_risk, pairs
from wardsum.audit.oracle.truth import Roster, Truth
from wardsum.crypto.paillier import PrivateKey
from wardsum.models.dictionary import Number
from wardsum.models.exact import exact_text
from wardsum.models.records import Records
from wardsum.models.statistics import Schema
from wardsum.models.strata import Cohort, Strata

_MOST_SHOWN = 60

Slots = Mapping[int, int]
"""Some of a vector's values, by position."""


@frozen(kw_only=True, repr=False)
class Claim(ABC):
    learns: str
    how: str
    messages: Sequence[int] = ()

    @abstractmethod
    def beside(self, truth: Truth) -> tuple[Any, Any]:
        """The claimed value and the true one, as JSON. The claim is right if they are equal."""

    def follows_from(self, given: Ideal) -> bool:
        return False


def score(claim: Claim, truth: Truth, given: Ideal, *, of_output: bool = False) -> Finding | None:
    """None if the claim is wrong. One made `of_output` alone is never a leak."""
    recovered, true = claim.beside(truth)
    if recovered != true:
        return None
    witness = {"recovered": _cut(recovered), "truth": _cut(true), "how": claim.how}
    if isinstance(true, dict) and len(true) > _MOST_SHOWN:
        witness["shown"] = f"the first {_MOST_SHOWN} of {len(true):,} values, all of them right"
    kind: Kind = "output-disclosure" if of_output or claim.follows_from(given) else "leak"
    return Finding(given.members, kind, claim.learns, tuple(claim.messages), witness)


def _cut(value: Any) -> Any:
    return dict(list(value.items())[:_MOST_SHOWN]) if isinstance(value, dict) else value


@frozen(kw_only=True, repr=False)
class Table(Claim):
    """What some holders' patients add up to."""

    holders: Roster
    values: Slots
    cohort: Cohort = field(factory=dict)
    round: int = 1
    roster: Roster = ()

    def beside(self, truth: Truth) -> tuple[Any, Any]:
        if self.cohort:
            vector = truth.table(self.holders, self.cohort)
        else:
            vector = truth.summed(self.holders, self.round, self.roster)
        true = {slot: vector[slot] for slot in self.values}
        schema = truth.schema if self.round == 1 else None
        return named(schema, self.values), named(schema, true)

    def follows_from(self, given: Ideal) -> bool:
        return any(
            (answer.policy, answer.cohort, answer.round) == ("model", self.cohort, self.round)
            and given.outsiders(answer.holders) == given.outsiders(self.holders)
            for answer in given.answers
        )


@frozen(kw_only=True, repr=False)
class Rows(Claim):
    """A holder's first rows, each as the slots that it sets."""

    holder: str
    rows: Sequence[Slots]

    def beside(self, truth: Truth) -> tuple[Any, Any]:
        true = truth.schema.rows(truth.rows[self.holder][: len(self.rows)])
        recovered, actual = (
            {f"row {at}": patient(truth.schema, row) for at, row in enumerate(rows, 1)}
            for rows in (self.rows, true)
        )
        return recovered, actual


@frozen(kw_only=True, repr=False)
class Difference(Claim):
    """The few patients who are in one cohort and not in another."""

    larger: Cohort
    smaller: Cohort
    values: Slots

    def beside(self, truth: Truth) -> tuple[Any, Any]:
        schema, dictionary = truth.schema, truth.scenario.dictionary
        inside = Records.join([truth.select(name, self.larger) for name in truth.rows])
        cells = Strata(dictionary, list(self.smaller)).locate(inside)
        admitted = self.smaller.values()
        rest = inside.where([not all(map(tuple.__contains__, admitted, cell)) for cell in cells])
        true = {slot: value for slot, value in enumerate(schema.tally([rest])) if value}
        describe = patient if len(rest) == 1 else named
        return describe(schema, self.values), describe(schema, true)


@frozen(kw_only=True, repr=False)
class Labels(Claim):
    """Patients' classes, by their place among all the owners' rows."""

    labels: Slots

    def beside(self, truth: Truth) -> tuple[Any, Any]:
        recipe = truth.scenario.recipe
        rows = [
            (f"{name}, row {at}", label)
            for name, records in truth.rows.items()
            for at, label in enumerate(recipe.group(records.labels), 1)
        ]
        return (
            {rows[at][0]: recipe.classes[label] for at, label in self.labels.items()},
            {rows[at][0]: recipe.classes[rows[at][1]] for at in self.labels},
        )


@frozen(kw_only=True, repr=False)
class Membership(Claim):
    """Whether patients are in a cohort, by their place among all the owners' rows."""

    cohort: Cohort
    members: Mapping[int, bool]

    def beside(self, truth: Truth) -> tuple[Any, Any]:
        pooled = Records.join(list(truth.rows.values()))
        cells = Strata(truth.scenario.dictionary, list(self.cohort)).locate(pooled)
        true = [all(map(tuple.__contains__, self.cohort.values(), cell)) for cell in cells]
        return (
            {f"row {at + 1}": bit for at, bit in self.members.items()},
            {f"row {at + 1}": true[at] for at in self.members},
        )


@frozen(kw_only=True, repr=False)
class OfFeature(Claim):
    feature: int
    cohort: Cohort = field(factory=dict)

    def bins(self, truth: Truth) -> list[Pair]:
        return pairs(truth.schema, truth.table(truth.rows, self.cohort))[self.feature]

    def follows_from(self, given: Ideal) -> bool:
        return any(a.policy != "weights" and a.cohort == self.cohort for a in given.answers)


@frozen(kw_only=True, repr=False)
class Order(OfFeature):
    """A feature's bins, highest risk first."""

    order: Sequence[int]

    def beside(self, truth: Truth) -> tuple[Any, Any]:
        bins, schema_bins = self.bins(truth), truth.schema.bins[self.feature]
        assert schema_bins is not None
        risks = [by_risk(pair)[0] for pair in bins]
        # Any order is right among equals, and one could be right by luck where a bin is empty.
        says_something = len(set(risks)) > 1 and all(map(any, bins))
        true = sorted(self.order, key=risks.__getitem__) if says_something else []
        return [schema_bins.labels[at] for at in self.order], [schema_bins.labels[j] for j in true]

    def follows_from(self, given: Ideal) -> bool:
        return any(a.policy == "model" and a.cohort == self.cohort for a in given.answers)


@frozen(kw_only=True, repr=False)
class UnnamedBins(OfFeature):
    """Some of a feature's bins, as (negatives, positives) with no names."""

    found: Sequence[Pair]

    def beside(self, truth: Truth) -> tuple[Any, Any]:
        true = [pair for pair in self.bins(truth) if pair in self.found]
        return sorted(map(list, self.found)), sorted(map(list, true))


@frozen(kw_only=True, repr=False)
class BinsInOrder(OfFeature):
    """A number's bins from one end of its range to the other. Which end is which is not claimed."""

    found: Sequence[Pair]

    def beside(self, truth: Truth) -> tuple[Any, Any]:
        true = self.bins(truth)
        found = self.found if self.found[0] == true[0] else self.found[::-1]
        return list(map(list, found)), list(map(list, true))


@frozen(kw_only=True, repr=False)
class ScoreGaps(OfFeature):
    """How far each of Eq. 2's scores lies above the lowest."""

    gaps: Sequence[int]

    def beside(self, truth: Truth) -> tuple[Any, Any]:
        sizes = list(map(sum, bins := self.bins(truth)))
        scores = [p * prod(sizes[:j] + sizes[j + 1 :]) for j, (_, p) in enumerate(bins)]
        true = [each - min(scores) for each in scores]
        return list(map(str, sorted(self.gaps))), list(map(str, sorted(true)))


@frozen(kw_only=True, repr=False)
class Key(Claim):
    """The factors of a modulus, which prove themselves."""

    key: PrivateKey

    def beside(self, truth: Truth) -> tuple[Any, Any]:
        return f"p·q = {self.key.p * self.key.q}", f"p·q = {self.key.public.n}"


def slot_meanings(schema: Schema) -> list[tuple[str, str, str, int]]:
    """For each slot: a column, what is said of it, a class, and the scale of the slot's value."""
    recipe = schema.recipe
    meanings = [(recipe.dictionary.outcome.column, "", name, 1) for name in recipe.classes]
    for feature, bins in zip(recipe.dictionary.features, schema.bins, strict=True):
        if bins is not None:
            meanings += [(feature.name, x, y, 1) for x in bins.labels for y in recipe.classes]
        elif isinstance(feature, Number):
            moments = list(enumerate(["count", "sum", "sum of squares"]))
            meanings += [
                (feature.name, moment, name, feature.scale**power)
                for name in recipe.classes
                for power, moment in moments
            ]
    return meanings


def named(schema: Schema | None, values: Slots) -> dict[str, int | str]:
    """Values by what they count. What JavaScript could not read exactly is text."""
    meanings, result = slot_meanings(schema) if schema else None, dict[str, int | str]()
    for slot, value in values.items():
        column, part, group, scale = meanings[slot] if meanings else ("", "", "", 1)
        name = f"{column} {part}, {group}" if part else f"{column} {group}"
        exact = value if scale == 1 and abs(value) < 2**53 else exact_text(Fraction(value, scale))
        result[f"slot {slot}" if name in result or not meanings else name] = exact
    return result


def patient(schema: Schema, values: Slots) -> dict[str, str]:
    """One row's class, and its bin or value in each feature."""
    meanings, row = slot_meanings(schema), {}
    gaussian = {
        feature.name
        for feature, bins in zip(schema.recipe.dictionary.features, schema.bins, strict=True)
        if bins is None
    }
    for slot in sorted(filter(values.__getitem__, values)):
        column, part, group, scale = meanings[slot]
        if column not in gaussian:
            row[column] = part or group
        elif part != "sum of squares":
            row[column] = exact_text(Fraction(values[slot], scale)) if part == "sum" else "0"
    return row
