"""The ground truth of a run. The scorer and the ledger have it; reconstructions never do."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from operator import add

from attrs import field, frozen

from wardsum.audit.evidence.attempts import attempts
from wardsum.audit.evidence.recording import Recording
from wardsum.crypto.packing import Packing
from wardsum.errors import Refused
from wardsum.models.mad2c import own_cuts
from wardsum.models.records import Records
from wardsum.models.statistics import Schema, total
from wardsum.models.strata import Cohort, Strata
from wardsum.models.validation.coordinator import Coordinator
from wardsum.models.validation.respondent import Respondent
from wardsum.protocols.cloud import messages as m
from wardsum.protocols.cloud.plan import Where
from wardsum.runtime import folds
from wardsum.scenario.settings import Scenario

Roster = tuple[str, ...]


@frozen
class Query:
    """One that was answered."""

    researcher: str
    cohort: Cohort
    message: int | None = None
    """The answer's id in the trace."""


@frozen(repr=False)
class Survey:
    """One of the further sums of a cross-validation."""

    question: bytes
    answers: Mapping[str, Sequence[int]]


@frozen(repr=False, eq=False)
class Truth:
    """The rows and the noise, and the public course of the run: who summed, and who asked what."""

    scenario: Scenario
    rows: Mapping[str, Records]
    rosters: Sequence[tuple[Roster, frozenset[str]]]
    """Those that tried a sum, in order, each with its members who never committed to it."""
    queries: Sequence[Query]
    noise: Mapping[str, Sequence[Sequence[int]]] = field(factory=dict)
    _tables: dict[object, list[int]] = field(factory=dict, init=False)
    _surveys: dict[Roster, list[Survey]] = field(factory=dict, init=False)

    @classmethod
    def planned(cls, scenario: Scenario, rows: Mapping[str, Records]) -> "Truth":
        """Of a run in which nobody drops out and nothing is refused."""
        researchers = [scenario.parties[name] for name in scenario.named("researcher")]
        queries = [Query(each.name, cohort) for each in researchers for cohort in each.cohorts]
        return cls(scenario, rows, [(scenario.holders, frozenset())], queries)

    @classmethod
    def of(cls, recording: Recording) -> "Truth":
        scenario, messages = recording.scenario, recording.messages
        planned = cls.planned(scenario, recording.rows)
        rosters, queries = planned.rosters, planned.queries
        if tried := attempts(scenario, messages):
            rosters = [(attempt.roster, attempt.uncommitted(scenario)) for attempt in tried]
        if any(isinstance(message.content, m.KeyRequest) for message in messages):
            queries = list(_answered(recording))
        return cls(scenario, recording.rows, rosters, queries, recording.noise)

    @cached_property
    def schema(self) -> Schema:
        recipe = self.scenario.recipe
        return Schema(recipe, own_cuts(recipe, self.rows.values()))

    def select(self, holder: str, cohort: Cohort) -> Records:
        rows = self.rows[holder]
        return Strata(self.scenario.dictionary, list(cohort)).select(rows, cohort)

    def table(self, holders: Iterable[str], cohort: Cohort) -> list[int]:
        vectors = [[0] * self.schema.size]
        for holder in holders:
            key = holder, tuple(cohort.items())
            if key not in self._tables:
                rows = self.select(holder, cohort) if cohort else self.rows[holder]
                self._tables[key] = self.schema.tally([rows])
            vectors.append(self._tables[key])
        return total(vectors)

    def summed(self, holders: Sequence[str], number: int, roster: Roster) -> list[int]:
        """What `holders` put into a round: first their tables and noise, then the surveys."""
        if number > 1:
            return total(map(self.surveys(roster)[number - 2].answers.__getitem__, holders))
        noise = [each for name in holders for each in self.noise.get(name, ())]
        return total([self.table(holders, {}), *noise])

    def released(self, query: Query) -> list[int]:
        """The pooled table of a query's cohort, with any noise that was first drawn for it."""
        scenario = self.scenario
        table = self.table(scenario.holders, query.cohort)
        first = [each.cohort for each in self.queries].index(query.cohort)
        noise = self.noise.get(scenario.named("cloud")[0], ())[first:]
        return list(map(add, table, noise[0])) if noise else table

    @cached_property
    def has_small_stratum(self) -> bool:
        strata = Strata(self.scenario.dictionary, self.scenario.strata)
        pooled = Records.join(list(self.rows.values()))
        sizes = map(len, pooled.split(strata.locate(pooled)).values())
        return any(size < self.scenario.recipe.min_cell for size in sizes)

    def surveys(self, roster: Roster) -> list[Survey]:
        if roster not in self._surveys:
            self._surveys[roster] = list(self._cross_validate(roster))
        return self._surveys[roster]

    def _cross_validate(self, roster: Roster) -> Iterator[Survey]:
        if not self.scenario.folds:
            return
        design, holders = folds.design(self.scenario), self.scenario.holders
        sites = {
            name: Respondent(design, [self.rows[name]], holders.index(name)) for name in roster
        }
        coordinator = Coordinator(design)
        try:
            for step in design.steps:
                question = coordinator.ask(step)
                answers = {name: site.answer(step, question) for name, site in sites.items()}
                yield Survey(design.encode(question, step), answers)
                coordinator.hear(step, total(answers.values()))
        except Refused:
            return


def cohort_of(where: Where) -> Cohort:
    return {each.feature: each.levels for each in where}


def _answered(recording: Recording) -> Iterator[Query]:
    asked: dict[str, Cohort] = {}
    for message in recording.messages:
        if isinstance(message.content, m.Query):
            asked[message.sender] = cohort_of(message.content.where)
        elif isinstance(message.content, m.Release) and message.receiver in asked:
            yield Query(message.receiver, asked.pop(message.receiver), message.id)


def round_packing(scenario: Scenario, number: int) -> Packing:
    """The public layout of a round: the table's, then each survey's."""
    if number == 1:
        bounds = Schema(scenario.recipe).bounds(scenario.count_bound)
    else:
        design = folds.design(scenario)
        bounds = design.bounds(design.steps[number - 2])
    return Packing(scenario.key_bits, bounds, len(scenario.holders))
