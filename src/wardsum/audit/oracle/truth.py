"""The ground truth of a run. The checks have it; reconstructions never do."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from attrs import evolve, field, frozen

from wardsum.audit.evidence.attempts import attempts
from wardsum.audit.evidence.recording import Recording
from wardsum.audit.oracle import rule
from wardsum.audit.oracle.rounds import (
    DeclaredTest,
    DeclaredTotal,
    Round,
    Rounds,
    StoredRounds,
    add,
    numbered,
)
from wardsum.audit.oracle.sites import site_of
from wardsum.audit.program import course, own_schema
from wardsum.models.data.analysis import PlannedAnalysis
from wardsum.models.data.dictionary import Dictionary
from wardsum.models.data.records import Records
from wardsum.models.data.schema import Schema
from wardsum.models.data.site import LeftOut, Reading, Site
from wardsum.models.data.strata import Cohort, Strata
from wardsum.models.disclosure.grouping import Grouping
from wardsum.models.questions.kinds import Question
from wardsum.protocols.cloud import messages as m
from wardsum.protocols.cloud.plan import Where
from wardsum.scenario.settings import Scenario

Roster = tuple[str, ...]


@frozen
class Query:
    """One that a researcher put to the cloud."""

    researcher: str
    cohort: Cohort
    message: int | None = None
    """The answer's id in the trace, if there was one."""


@frozen(repr=False)
class Stored:
    """What the cloud is meant to do for one cohort."""

    tests: Mapping[str, Sequence[DeclaredTest]]
    """By what they are of. The cloud makes each only once."""
    grouping: Grouping | None
    """None if a class is too small, so that nothing may be opened."""


@frozen(repr=False, eq=False)
class Truth:
    """The rows and the noise, and the public course of the run: who summed, and who asked what."""

    scenario: Scenario
    rows: Mapping[str, Records]
    rosters: Sequence[tuple[Roster, frozenset[str]]]
    """Those that tried a sum, in order, each with its members who never committed to it."""
    queries: Sequence[Query]
    noise: Mapping[str, Sequence[Sequence[int]]] = field(factory=dict)
    left_out: Mapping[str, LeftOut] = field(factory=dict)
    readings: Mapping[str, Mapping[Dictionary, Reading]] = field(factory=dict)
    consenting: frozenset[str] = frozenset()
    earlier: str = ""
    """These three are as a `Recording` has them."""
    _tables: dict[object, list[int]] = field(factory=dict, init=False)
    _sites: dict[str, Site] = field(factory=dict, init=False)
    _courses: dict[Roster, list[tuple[Question, Round]]] = field(factory=dict, init=False)
    _sent: dict[Roster, dict[int, Round]] = field(factory=dict, init=False)
    _stored: dict[object, Stored] = field(factory=dict, init=False)

    @classmethod
    def planned(cls, scenario: Scenario, rows: Mapping[str, Records]) -> "Truth":
        """Of a run in which nobody drops out."""
        researchers = [scenario.parties[name] for name in scenario.named("researcher")]
        queries = [Query(each.name, cohort) for each in researchers for cohort in each.cohorts]
        return cls(scenario, rows, [(scenario.holders, frozenset())], queries)

    @classmethod
    def of(cls, recording: Recording) -> "Truth":
        scenario, messages = recording.scenario, recording.messages
        planned = cls.planned(scenario, recording.rows)
        rosters, queries = planned.rosters, planned.queries
        if tried := attempts(scenario, messages):
            rosters = [(attempt.roster, attempt.uncommitted) for attempt in tried]
        if any(isinstance(message.content, m.KeyRequest) for message in messages):
            queries = _asked(recording)
        return cls(
            scenario,
            recording.rows,
            rosters,
            queries,
            recording.noise,
            recording.left_out,
            recording.readings,
            recording.consenting,
            recording.earlier,
        )

    def of_analysis(self, analysis: PlannedAnalysis, roster: Roster) -> "Truth":
        """The truth of one of a plan's analyses, as if it were a study by itself."""
        sites = [analysis.at(site) for site in self.sites(roster)]
        dictionary = analysis.recipe.dictionary
        nobody = Records(
            [],
            [[] for _ in dictionary.features],
            measures=[[] for _ in dictionary.outcome.measures],
        )
        return Truth(
            self.scenario.of(analysis),
            {site.name: Records.join([nobody, *site.table]) for site in sites},
            self.rosters,
            queries=[],
            left_out={site.name: site.left_out for site in sites},
        )

    @cached_property
    def schema(self) -> Schema:
        """Of the table that is summed or stored. A sole owner has joined its own groups in it."""
        recipe = self.scenario.recipe
        schema = own_schema(recipe, self.rows.values())
        if self.insiders or self.scenario.is_part_of_a_plan:
            return schema
        (rows,) = self.rows.values()
        vector = rule.tested(schema, rows, rows)
        return rule.alone(schema, vector).widen(schema)

    @property
    def insiders(self) -> int:
        """How many data holders could subtract their own patients from a result."""
        holders = len(self.scenario.holders)
        return holders if holders > 1 else 0

    def admits(self, cohort: Cohort, rows: Records) -> list[bool]:
        cells = Strata(self.scenario.dictionary, list(cohort)).locate(rows)
        return [all(map(tuple.__contains__, cohort.values(), cell)) for cell in cells]

    def select(self, holder: str, cohort: Cohort) -> Records:
        return self.rows[holder].where(self.admits(cohort, self.rows[holder]))

    def table(self, holders: Iterable[str], cohort: Cohort) -> list[int]:
        """Some holders' patients in a cohort, with no noise and no further joining."""
        vectors = [[0] * self.schema.size]
        for holder in holders:
            key = holder, tuple(cohort.items())
            if key not in self._tables:
                rows = self.select(holder, cohort) if cohort else self.rows[holder]
                self._tables[key] = self.schema.tally([rows])
            vectors.append(self._tables[key])
        return add(vectors)

    def sites(self, roster: Roster) -> list[Site]:
        """As the study's program sees them. A hospital's table has its noise in it."""
        for name in set(roster).difference(self._sites):
            site = site_of(name, self.schema, self.rows[name])
            vector = add([site.vector, *self.noise.get(name, ())])
            left_out = self.left_out.get(name, LeftOut())
            self._sites[name] = evolve(
                site,
                vector=vector,
                left_out=left_out,
                readings=self.readings.get(name, {}),
                consents=name in self.consenting,
            )
        return [self._sites[name] for name in roster]

    def course(self, roster: Roster) -> list[tuple[Question, Round]]:
        if roster not in self._courses:
            self._courses[roster] = list(course(self.scenario, self.sites(roster), self.earlier))
        return self._courses[roster]

    def sent_rounds(self, roster: Roster) -> dict[int, Round]:
        """Among hospitals: each round as it travels, by its number."""
        if roster not in self._sent:
            self._sent[roster] = dict(numbered(each for _, each in self.course(roster)))
        return self._sent[roster]

    def summed(self, holders: Sequence[str], number: int, roster: Roster) -> list[int] | None:
        """What `holders` are meant to put into a total. None if that round is meant to be none."""
        found = self.sent_rounds(roster).get(number)
        if not isinstance(found, DeclaredTotal):
            return None
        own = (found.shares[roster.index(name)] for name in holders)
        return add([[0] * len(found.bounds), *own])

    def stored(self, cohort: Cohort, *, joins: bool) -> Stored:
        key = tuple(cohort.items()), joins
        if key not in self._stored:
            self._stored[key] = self._apply_the_rule(cohort, joins=joins)
        return self._stored[key]

    def _apply_the_rule(self, cohort: Cohort, *, joins: bool) -> Stored:
        scenario, shape, tests = self.scenario, self.schema.shape, dict[str, list[DeclaredTest]]()

        def rounds(subject: str) -> Rounds:
            record = StoredRounds(scenario.recipe.min_cell)
            tests[subject] = record.all
            return record

        insiders = self.insiders
        everyone = [[rule.tested(self.schema, rows, rows) for rows in self.rows.values()]]
        name, parts = self._partition(cohort) if cohort else ("everyone", everyone)
        classes = rule.tallies(parts, range(shape.columns))
        grouping = None
        if not any(rounds(f"classes of {name}").too_few([(classes, True)], insiders)):
            grouping = Grouping.finest(shape)
            if joins and insiders:
                grouping = rule.find_groups(
                    grouping, everyone, rounds("everyone"), insiders, stored=True
                )
            if joins and cohort:
                grouping = rule.find_groups(grouping, parts, rounds(name), insiders, stored=True)
        return Stored(tests, grouping)

    def _partition(self, cohort: Cohort) -> tuple[str, rule.Tables]:
        scenario, strata = self.scenario, Strata(self.scenario.dictionary, self.scenario.strata)
        by_patient = scenario.layout.by_patient
        parts: Sequence[object] = [True, False] if by_patient else strata.cells()
        by_owner = []
        for rows in self.rows.values():
            places: Sequence[object] = (
                self.admits(cohort, rows) if by_patient else strata.locate(rows)
            )
            members = (rows.where([place == part for place in places]) for part in parts)
            by_owner.append([rule.tested(self.schema, rows, each) for each in members])
        return str(cohort) if by_patient else "strata", list(zip(*by_owner, strict=True))

    def stored_tests(self) -> Iterator[tuple[Query, DeclaredTest]]:
        """The tests that the cloud is to make on its store, with the query that needs each."""
        done: set[str] = set()
        for query in self.queries:
            joins = self.scenario.release_to(query.researcher).opens_groups
            for subject, tests in self.stored(query.cohort, joins=joins).tests.items():
                if subject not in done:
                    done.add(subject)
                    yield from ((query, test) for test in tests)

    def released(self, query: Query) -> list[int] | None:
        """The table that a query's release is to be computed from. None if there may be none."""
        scenario, cohort = self.scenario, query.cohort
        joins = scenario.release_to(query.researcher).opens_groups
        if not is_allowed(scenario, cohort):
            return None
        if (grouping := self.stored(cohort, joins=joins).grouping) is None:
            return None
        table = rule.joined(grouping, self.table(self.rows, cohort))
        # Noise is drawn when a cohort is first asked for.
        cohorts = list({str(each.cohort): each.cohort for each in self.queries}.values())
        noise = self.noise.get(scenario.named("cloud")[0], ())[cohorts.index(cohort) :]
        return add([table, *noise[:1]])


def is_allowed(scenario: Scenario, cohort: Cohort) -> bool:
    """The scenario's rules on cohorts. An answer that breaks them is no declared output."""
    if not set(cohort) <= set(scenario.strata):
        return False
    exact_rows = cohort and scenario.layout.by_patient and not scenario.epsilon
    return not exact_rows or cohort in scenario.approved


def cohort_of(where: Where) -> Cohort:
    return {each.feature: each.levels for each in where}


def _asked(recording: Recording) -> list[Query]:
    """In the order in which the cloud dealt with them."""
    waiting: dict[str, Cohort] = {}
    queries = []
    for message in recording.messages:
        if isinstance(message.content, m.Query):
            waiting[message.sender] = cohort_of(message.content.where)
        elif isinstance(message.content, m.Release | m.Refusal) and message.receiver in waiting:
            answer = message.id if isinstance(message.content, m.Release) else None
            queries.append(Query(message.receiver, waiting.pop(message.receiver), answer))
    return [*queries, *(Query(name, cohort) for name, cohort in waiting.items())]
