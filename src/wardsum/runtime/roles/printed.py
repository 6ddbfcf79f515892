"""The parts that parties play in the papers' protocols as printed."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from wardsum.actors.party import Party
from wardsum.errors import DataError
from wardsum.models.analysing import Analysis
from wardsum.models.data import roc
from wardsum.models.data.exact import VALUE_BOUND
from wardsum.models.data.outcomes import require_two_classes
from wardsum.models.data.schema import Schema
from wardsum.models.data.site import Site
from wardsum.models.disclosure.own_bins import MAX_STATISTICS
from wardsum.protocols.paper import rimarc
from wardsum.protocols.paper.addition import Addition, AdditionPlan, ClassMeans, PooledStatistics
from wardsum.protocols.paper.ring import PrintedRing
from wardsum.protocols.paper.star import FlatStar, RecursiveStar
from wardsum.runtime.local import Local, PartyResult
from wardsum.scenario.settings import Scenario

_ADDITIONS: dict[tuple[str, str], Callable[[Party, AdditionPlan], Addition]] = {
    ("ring", "paper"): PrintedRing,
    ("star", "paper"): RecursiveStar,
    ("star", "paper-flat"): FlatStar,
}


def ranking_plan(scenario: Scenario) -> rimarc.RankingPlan:
    return rimarc.RankingPlan(
        dealer=scenario.dealer,
        owners=scenario.holders,
        cloud=scenario.named("cloud")[0],
        researcher=scenario.named("researcher")[0],
        key_bits=scenario.key_bits,
        mask_bound=scenario.mask_bound,
        features=len(scenario.dictionary.features),
        max_rows=scenario.max_rows,
        max_categories=MAX_STATISTICS // 2,
    )


async def dealer(me: Party, scenario: Scenario, local: Local) -> PartyResult:
    await rimarc.deal_key(me, ranking_plan(scenario))
    return PartyResult()


async def owner(me: Party, scenario: Scenario, local: Local) -> PartyResult:
    site, plan = local.site, ranking_plan(scenario)
    assert site is not None
    categories = tuple(len(bins) for bins in site.schema.bins if bins)
    if sum(categories) > plan.max_categories:
        raise DataError("MAD2C finds too many bins; give the numbers cuts")
    await rimarc.upload(me, plan, rimarc.DatasetShape(site.rows, categories), _one_hot(site))
    return PartyResult()


def _one_hot(site: Site) -> Iterator[int]:
    """Row by row: the label, then a bit for each category of each feature."""
    for records in site.table:
        labels = site.schema.recipe.group(records.labels)
        for label, *values in zip(labels, *records.columns, strict=True):
            yield label
            for bins, value in zip(site.schema.bins, values, strict=True):
                assert bins is not None
                own = None if value is None else bins.find(value)
                yield from (int(category == own) for category in range(len(bins)))


async def cloud(me: Party, scenario: Scenario, local: Local) -> PartyResult:
    await rimarc.rank_as_cloud(me, ranking_plan(scenario))
    return PartyResult()


async def researcher(me: Party, scenario: Scenario, local: Local) -> PartyResult:
    curves = await rimarc.rank_as_researcher(me, ranking_plan(scenario))
    tables = [[(x1 - x0, y1 - y0) for (x0, y0), (x1, y1) in pairwise(each)] for each in curves]
    require_two_classes(roc.pool(map(roc.pool, tables)))
    ranks = {}
    for feature, steps in zip(scenario.dictionary.features, tables, strict=True):
        scores = [roc.score(step) for step in steps if any(step)]
        if scores != sorted(scores, reverse=True):
            empty = len(scores) < len(steps)
            cause = "an empty category zeroes Eq. 2" if empty else "Eq. 2 overflows the key"
            me.observer.note(me.name, f"{feature.name}: {cause}, so its ROC steps were sorted anew")
        if scores:
            ranks[feature.name] = roc.FeatureRank.of(steps)
    return PartyResult((Analysis(parties=scenario.holders, release="curve", ranks=ranks),))


def addition_plan(scenario: Scenario) -> AdditionPlan:
    gaussian = not all(map(scenario.recipe.is_binned, scenario.dictionary.features))
    for_each_row = (2 * VALUE_BOUND) ** 2 if gaussian else 1  # a squared deviation, or a count
    rows = scenario.max_rows * len(scenario.holders)
    return AdditionPlan(scenario.holders, scenario.key_bits, rows * for_each_row)


def _addition(me: Party, scenario: Scenario) -> Addition:
    return _ADDITIONS[scenario.topology.name, scenario.variant](me, addition_plan(scenario))


async def hospital(me: Party, scenario: Scenario, local: Local) -> PartyResult:
    """Counts and sums first, then deviations from the pooled means, then the broadcast."""
    assert local.site is not None
    schema, addition = local.site.schema, _addition(me, scenario)
    rounds, own = TwoRounds(schema), local.site.vector
    await addition.exchange_keys()

    first = await addition.add(rounds.first(own))
    means = rounds.means(first) if first else []
    means = await addition.announce(ClassMeans, means, rounds.gaussians)
    second = await addition.add(rounds.second(own, means))
    pooled = await addition.announce(PooledStatistics, first + second, schema.size)

    fit = partial(Analysis.of_totals, schema, rounds.joined(pooled), scenario.holders)
    return PartyResult((await me.compute.run(fit),))


class _Slots(NamedTuple):
    """Where one class's moments of one number lie in the vector."""

    known: int
    total: int
    squares: int


class TwoRounds:
    """A schema's vector as the paper adds it: the sums of squares wait for the means."""

    def __init__(self, schema: Schema) -> None:
        self._size = schema.size
        shape = schema.shape
        counts = (slot for at in shape.numbers for slot in shape.slots(at)[::3])
        self._moments = [_Slots(slot, slot + 1, slot + 2) for slot in counts]
        later = {at.squares for at in self._moments}
        self._early = [slot for slot in range(schema.size) if slot not in later]
        self.gaussians = len(self._moments)

    def first(self, vector: Sequence[int]) -> list[int]:
        return [vector[slot] for slot in self._early]

    def means(self, first: Sequence[int]) -> list[int]:
        """Rounded down, so that deviations are integers. `joined` takes the rounding out again."""
        vector = dict(zip(self._early, first, strict=True))
        return [vector[at.total] // (vector[at.known] or 1) for at in self._moments]

    def second(self, vector: Sequence[int], means: Sequence[int]) -> list[int]:
        """Σ(x - mean)² for each number and class."""
        return [
            vector[at.squares] - 2 * mean * vector[at.total] + mean**2 * vector[at.known]
            for at, mean in zip(self._moments, means, strict=True)
        ]

    def joined(self, totals: Sequence[int]) -> list[int]:
        """The schema's vector, from the totals of the first round and then of the second."""
        first, second = totals[: len(self._early)], totals[len(self._early) :]
        vector = dict(zip(self._early, first, strict=True))
        for at, mean, deviations in zip(self._moments, self.means(first), second, strict=True):
            vector[at.squares] = (
                deviations + 2 * mean * vector[at.total] - mean**2 * vector[at.known]
            )
        return [vector[slot] for slot in range(self._size)]
