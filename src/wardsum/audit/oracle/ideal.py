"""ideal(S): what a coalition would have if a trusted party did the computing.

That is its own rows, its declared output and the public facts. A leak is what a view yields and
this does not.
"""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import chain
from math import floor

from attrs import field, frozen

from wardsum.audit.evidence.attempts import testers
from wardsum.audit.findings import Coalition
from wardsum.audit.oracle import rule
from wardsum.audit.oracle.rounds import TABLE, DeclaredCircuit, DeclaredTest, DeclaredTotal, Round
from wardsum.audit.oracle.truth import Query, Roster, Truth
from wardsum.models.data import roc
from wardsum.models.data.records import Records
from wardsum.models.data.schema import Schema
from wardsum.models.data.strata import Cohort
from wardsum.releases.curve import CurveRelease
from wardsum.releases.policies import RELEASES
from wardsum.releases.release import Release
from wardsum.scenario.settings import Scenario
from wardsum.text import listed

WEIGHT_STEPS = 128
_CUT_PLACES = 20

Pair = tuple[int, int]
"""A bin's negatives and positives."""


@frozen(kw_only=True, repr=False)
class Answer:
    """One total, or one release, that a coalition is meant to see."""

    what: str = TABLE
    release: Release = RELEASES["model"]
    holders: Roster
    values: Sequence[int]
    """Laid out as such a release is, with each feature's bins sorted under `curve`."""
    own: Sequence[int]
    """The part that the coalition's own patients have in it, if it gives the model."""
    cohort: Cohort = field(factory=dict)
    round: int = 0
    """Its number among hospitals."""

    @property
    def is_table(self) -> bool:
        return self.what == TABLE


@frozen(repr=False)
class Fact:
    """Something else that a study declares, such as how many rows an owner has."""

    what: str
    values: Sequence[int]
    is_linear: bool = False
    """It is a sum over patients, of the same length in every run."""


@frozen(repr=False)
class Ideal:
    """All that one coalition is meant to have."""

    members: Coalition
    rows: Mapping[str, Records]
    tables: Mapping[str, Sequence[int]]
    """Each member's own table."""
    answers: Sequence[Answer]
    facts: Sequence[Fact]
    joins: bool
    """Whether its tables are opened only in groups."""

    def numbers(self) -> list[int]:
        """Those that can be linear in the sites' tables."""
        vectors = [*self.tables.values(), *(each.values for each in self.answers if each.is_table)]
        vectors += (each.values for each in self.facts if each.is_linear)
        return [value for vector in vectors for value in vector]

    def outsiders(self, holders: Sequence[str]) -> Roster:
        return tuple(name for name in holders if name not in self.members)

    def has(self, what: str) -> bool:
        return any(each.what == what for each in self.facts)


TESTED_SUMS = "the pooled counts that were tested, the small ones too"
_BITS = "which counts were too few"


def ideal(truth: Truth, members: Coalition) -> Ideal:
    scenario = truth.scenario
    holders = [name for name in scenario.holders if name in members]
    found: list[Answer | Fact] = []
    if holders and scenario.holders_get_totals:
        found += _among_hospitals(truth, members)
    if scenario.named("cloud"):
        found += _through_the_cloud(truth, members)
    return Ideal(
        members,
        {name: truth.rows[name] for name in holders},
        {name: truth.table([name], {}) for name in holders},
        [each for each in found if isinstance(each, Answer)],
        [each for each in found if isinstance(each, Fact)],
        joins=scenario.recipe.min_cell > 1 and not scenario.design.sole,
    )


def _among_hospitals(truth: Truth, members: Coalition) -> Iterator[Answer | Fact]:
    """A hospital's data may be in the totals of one roster only: the first that it commits to.

    Owners who hold a study's rounds are such hospitals.
    """
    scenario, committed = truth.scenario, set[str]()
    if not (scenario.epsilon or scenario.printed):
        yield _who_has_patients(truth)
    for roster, uncommitted in truth.rosters:
        others = set(roster).difference(members)
        if not others.isdisjoint(uncommitted | committed):
            continue
        committed |= others
        if len(others) == len(roster):
            continue
        computing = [name in members for name in testers(scenario, roster)]
        rounds = truth.sent_rounds(roster)
        yield from _of_rounds(rounds, roster, members, referee=computing[0])
        tests = [each for each in rounds.values() if isinstance(each, DeclaredTest)]
        if tests and sum(computing) > 1:
            yield Fact(TESTED_SUMS, [x for each in tests for x in each.sums])
            yield Fact(TESTED_SUMS, truth.table(roster, {}), is_linear=True)
        if sum(computing) > 1 and any(isinstance(x, DeclaredCircuit) for x in rounds.values()):
            yield Fact("the pooled sums that are on shares", ())


def _of_rounds(
    rounds: Mapping[int, Round], roster: Roster, members: Coalition, *, referee: bool
) -> Iterator[Answer | Fact]:
    for number, each in rounds.items():
        if isinstance(each, DeclaredTotal):
            own = [x for name, x in zip(roster, each.shares, strict=True) if name in members]
            yield Answer(
                what=each.what,
                holders=roster,
                values=each.answer,
                own=[sum(slot) for slot in zip([0] * len(each.bounds), *own, strict=True)],
                round=number,
            )
        elif isinstance(each, DeclaredTest):
            yield Fact(_BITS, each.hits if referee else each.answer)
        else:
            yield Fact("the bits and rounded figures that are worked out on shares", each.answer)


def _who_has_patients(truth: Truth) -> Fact:
    return Fact("which sites have no patients", [bool(rows) for rows in truth.rows.values()])


def _through_the_cloud(truth: Truth, members: Coalition) -> Iterator[Answer | Fact]:
    scenario = truth.scenario
    is_cloud = scenario.named("cloud")[0] in members
    for query in truth.queries:
        if query.researcher in members and (answer := answer_to(truth, query, members)):
            yield answer
        # Whoever asks first referees a test, and is not told which check a bit is for.
        joins = scenario.release_to(query.researcher).opens_groups
        for test in chain(*truth.stored(query.cohort, joins=joins).tests.values()):
            if is_cloud:
                yield Fact(_BITS, test.answer)
            if query.researcher in members:
                yield Fact(_BITS, sorted(test.hits))
    yield from _of_the_store(truth, members, is_cloud=is_cloud)
    if scenario.coordinator in members:
        rounds = truth.sent_rounds(scenario.holders)
        yield from _of_rounds(rounds, scenario.holders, members, referee=False)
        yield _who_has_patients(truth)
    if scenario.holders_get_totals and is_cloud:
        lengths = [len(each.answer) for _, each in truth.course(scenario.holders)]
        yield Fact("how many rounds there were, and how long", lengths)


def _of_the_store(truth: Truth, members: Coalition, *, is_cloud: bool) -> Iterator[Fact]:
    scenario, schema = truth.scenario, truth.schema
    asked = [query for query in truth.queries if query.researcher in members]
    if not (asked or is_cloud):
        return
    if not scenario.printed and (is_cloud or not scenario.epsilon):
        yield _who_has_patients(truth)
    sizes = [len(rows) for rows in truth.rows.values()]
    guarded = scenario.recipe.min_cell > 1
    filters_by_owner = guarded and any(query.cohort for query in asked)
    if scenario.stores_rows and (is_cloud or filters_by_owner):
        yield Fact("how many rows each owner has", sizes, is_linear=True)
    elif scenario.stores_rows and (scenario.printed or any(query.cohort for query in asked)):
        yield Fact("how many rows there are", [sum(sizes)], is_linear=True)  # it helps with each
    if scenario.design.sole and (guarded or schema.own_cuts):
        yield Fact("how many groups each feature has", [x.bins for x in schema.shape.features])
    for query in asked:
        if scenario.release_to(query.researcher).gives_model:
            cuts = [cut for each in schema.own_cuts.values() for cut in each]
            if cuts:
                yield Fact("the owner's cut points", [floor(x * 10**_CUT_PLACES) for x in cuts])
            if guarded:
                yield Fact(_BITS, _groups(truth, query))


def _groups(truth: Truth, query: Query) -> bytes:
    """Which bins were joined, by the owner or by the cloud."""
    grouping = truth.stored(query.cohort, joins=True).grouping
    named = grouping.widen(truth.schema).bins if grouping else ()
    return repr([bins and (bins.members, bins.missing_bin) for bins in named]).encode()


def answer_to(truth: Truth, query: Query, members: Coalition = ()) -> Answer | None:
    """None if the query is to be refused."""
    scenario, release = truth.scenario, truth.scenario.release_to(query.researcher)
    if (values := truth.released(query)) is None:
        return None
    own: Sequence[int] = ()
    if release.gives_model:
        grouping = truth.stored(query.cohort, joins=True).grouping
        assert grouping is not None
        own = rule.joined(grouping, truth.table(set(members) & set(truth.rows), query.cohort))
    elif isinstance(release, CurveRelease):
        features = [sorted(bins, key=by_risk) for bins in pairs(truth.schema, values)]
        values = [0, 0, *(count for bins in features for pair in bins for count in pair)]
    else:
        values = [*values[:2], *map(rounded_weight, pairs(truth.schema, values))]
    holders = scenario.holders
    return Answer(release=release, holders=holders, values=values, own=own, cohort=query.cohort)


def pairs(schema: Schema, values: Sequence[int]) -> list[list[Pair]]:
    """Each feature's bins, from a table of two classes."""
    slots = map(schema.shape.slots, range(len(schema.bins)))
    return [[(values[at], values[at + 1]) for at in each[::2]] for each in slots]


def by_risk(pair: Pair) -> tuple[Fraction, Pair]:
    return -Fraction(pair[1], sum(pair) or 1), pair


def rounded_weight(bins: Sequence[Pair]) -> int:
    return min(WEIGHT_STEPS - 1, floor(WEIGHT_STEPS * (2 * roc.area(roc.rank(bins)) - 1)))


def in_words(scenario: Scenario, given: Ideal) -> str:
    """What the study means a coalition to learn."""
    table = f"{TABLE}, with noise" if scenario.epsilon else TABLE
    table += ", once small groups are joined" if scenario.recipe.min_cell > 1 else ""
    parts = []
    for answer in sorted(given.answers, key=lambda each: not each.is_table):
        others = given.outsiders(answer.holders)
        if not answer.release.gives_model:
            parts.append(answer.release.shows.partition(".")[0].lower())
        elif not answer.is_table:
            parts.append("the further totals of the study")
        elif given.rows and len(others) == 1:
            parts += [table, f"by subtraction, the table of {listed(others)}"]
        else:
            parts.append(table)
    if set(given.members) & set(scenario.named("cloud")):
        parts.append("the dictionary and the queries")
    text = "; ".join(dict.fromkeys([*parts, *(each.what for each in given.facts)]))
    return f"Its declared output: {text}." if text else "Nothing about other parties' patients."
