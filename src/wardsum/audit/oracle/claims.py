"""What a reconstruction claims, and the scorer that holds each claim against the truth."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from fractions import Fraction
from math import prod
from typing import Any

from attrs import field, frozen

from wardsum.audit.findings import Finding, Flaw
from wardsum.audit.oracle.ideal import TESTED_SUMS, Answer, Ideal, Pair, by_risk, pairs
from wardsum.audit.oracle.naming import Slots, named, patient
from wardsum.audit.oracle.rounds import DeclaredTest
from wardsum.audit.oracle.rule import joined
from wardsum.audit.oracle.truth import Roster, Truth
from wardsum.crypto.paillier import PrivateKey
from wardsum.models.data.strata import Cohort


@frozen(kw_only=True, repr=False)
class Claim(ABC):
    """Something that an attack says it has learned."""

    learns: str
    how: str
    messages: Sequence[int] = ()

    @abstractmethod
    def beside(self, truth: Truth) -> tuple[Any, Any]:
        """The claimed value and the true one, as JSON. The claim is right if they are equal."""

    def follows_from(self, given: Ideal) -> bool:
        return False


def score(claim: Claim, truth: Truth, given: Ideal) -> Finding | None:
    """None if the claim is wrong."""
    recovered, true = claim.beside(truth)
    if recovered != true:
        return None
    flaw = Flaw(claim.learns, claim.how, recovered, true, is_leak=not claim.follows_from(given))
    return flaw.to(given.members, claim.messages)


@frozen(kw_only=True, repr=False)
class Table(Claim):
    """What some holders' patients add up to."""

    holders: Roster
    values: Slots
    cohort: Cohort = field(factory=dict)
    round: int = 0
    """Among hospitals, the number of the sum. With 0 it is their table as they tally it."""
    roster: Roster = ()
    is_table: bool = True

    def beside(self, truth: Truth) -> tuple[Any, Any]:
        vector: Sequence[int] | None = truth.table(self.holders, self.cohort)
        if self.round:
            vector = truth.summed(self.holders, self.round, self.roster)
        true = {slot: vector[slot] for slot in self.values} if vector else {}
        schema = truth.schema if self.is_table else None
        return named(schema, self.values), named(schema, true)

    def follows_from(self, given: Ideal) -> bool:
        def is_the_same_sum(answer: Answer) -> bool:
            if self.round:
                return answer.round == self.round
            return answer.is_table and answer.release.gives_model and not given.joins

        return any(
            is_the_same_sum(answer)
            and answer.cohort == self.cohort
            and given.outsiders(answer.holders) == given.outsiders(self.holders)
            for answer in given.answers
        )


@frozen(kw_only=True, repr=False)
class TestedSums(Claim):
    """The sums of a blind test, as the differences x - v of its slots."""

    roster: Roster
    round: int
    gaps: Sequence[int]

    def beside(self, truth: Truth) -> tuple[Any, Any]:
        test = truth.sent_rounds(self.roster).get(self.round)
        true = [x for each in test.gaps for x in each] if isinstance(test, DeclaredTest) else []
        return sorted(self.gaps), sorted(true)

    def follows_from(self, given: Ideal) -> bool:
        return given.has(TESTED_SUMS)


@frozen(kw_only=True, repr=False)
class TestedRatio(Claim):
    """The ratio between the x - v of two slots, each given by its round."""

    roster: Roster
    rounds: tuple[int, int]
    ratio: Fraction

    def beside(self, truth: Truth) -> tuple[Any, Any]:
        tests = map(truth.sent_rounds(self.roster).get, self.rounds)
        above, below = (
            {x for each in test.gaps for x in each if x}
            if isinstance(test, DeclaredTest)
            else set()
            for test in tests
        )
        true = next((self.ratio for y in below if y * self.ratio in above), None)
        return str(self.ratio), str(true)

    def follows_from(self, given: Ideal) -> bool:
        return given.has(TESTED_SUMS)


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
class OfFeature(Claim):
    """A claim about one feature's bins."""

    feature: int
    cohort: Cohort = field(factory=dict)

    def bins(self, truth: Truth) -> list[Pair]:
        grouping = truth.stored(self.cohort, joins=True).grouping
        table = truth.table(truth.rows, self.cohort)
        return pairs(truth.schema, joined(grouping, table) if grouping else table)[self.feature]

    def follows_from(self, given: Ideal) -> bool:
        return any(
            a.is_table and a.release.opens_groups and a.cohort == self.cohort for a in given.answers
        )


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
        return any(
            a.is_table and a.release.gives_model and a.cohort == self.cohort for a in given.answers
        )


@frozen(kw_only=True, repr=False)
class UnnamedBins(OfFeature):
    """Some of a feature's bins, as (negatives, positives) with no names."""

    found: Sequence[Pair]

    def beside(self, truth: Truth) -> tuple[Any, Any]:
        true = [pair for pair in self.bins(truth) if pair in self.found]
        return sorted(map(list, self.found)), sorted(map(list, true))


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
