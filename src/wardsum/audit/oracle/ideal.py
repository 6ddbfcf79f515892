"""ideal(S): what a coalition would have if a trusted party did the computing.

That is its own rows, its declared output and the public facts. It is plaintext throughout, and
shares no code with the protocols. A leak is what a view yields and this does not.
"""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import islice
from math import floor

from attrs import field, frozen

from wardsum.audit.findings import Coalition
from wardsum.audit.oracle.truth import Query, Roster, Truth
from wardsum.models import roc
from wardsum.models.records import Records
from wardsum.models.statistics import Schema, total
from wardsum.models.strata import Cohort
from wardsum.protocols.cloud.plan import Policy
from wardsum.scenario.settings import Scenario
from wardsum.text import listed

WEIGHT_STEPS = 128
_CUT_PLACES = 20

Pair = tuple[int, int]
"""A bin's negatives and positives."""


@frozen(repr=False)
class Answer:
    policy: Policy
    holders: Roster
    values: Sequence[int]
    """Laid out as a release of this policy is, with each feature's bins sorted under `curve`."""
    cohort: Cohort = field(factory=dict)
    round: int = 1
    """After the first come the fold tables and the histograms of scores."""


@frozen(repr=False)
class Ideal:
    members: Coalition
    rows: Mapping[str, Records]
    tables: Mapping[str, Sequence[int]]
    """What each member that holds data puts into the first sum."""
    answers: Sequence[Answer]
    facts: Mapping[str, int]
    """Numbers that the study declares besides, such as how many rows an owner has."""

    def numbers(self) -> list[int]:
        vectors = [*self.tables.values(), *(answer.values for answer in self.answers)]
        return [*self.facts.values(), *(value for vector in vectors for value in vector)]

    def outsiders(self, holders: Sequence[str]) -> Roster:
        return tuple(name for name in holders if name not in self.members)


def ideal(truth: Truth, members: Coalition) -> Ideal:
    scenario = truth.scenario
    holders = [name for name in scenario.holders if name in members]
    answers = _through_the_cloud if scenario.topology == "cloud" else _among_hospitals
    return Ideal(
        members,
        {name: truth.rows[name] for name in holders},
        {name: truth.summed([name], 1, ()) for name in holders},
        list(answers(truth, members)),
        dict(_facts(truth, members)),
    )


def promised(scenario: Scenario, researcher: str) -> tuple[Policy, bool]:
    """A researcher's declared release, and whether the store has a record for each patient.

    This is what the study promises, as `check` prints it. The first paper promises a curve, so
    the variant says here what was promised. Nowhere does it say whether the promise was kept.
    """
    if scenario.variant == "hardened":
        return scenario.parties[researcher].release, scenario.layout == "rows"
    return "curve", True


def _among_hospitals(truth: Truth, members: Coalition) -> Iterator[Answer]:
    """A hospital's data may be in the total of one roster only: the first that it commits to."""
    committed: set[str] = set()
    for roster, uncommitted in truth.rosters:
        others = set(roster).difference(members)
        if others.isdisjoint(uncommitted | committed):
            committed |= others
            if len(others) < len(roster):
                yield Answer("model", roster, truth.summed(roster, 1, roster))
                yield from _surveys(truth, roster)


def _through_the_cloud(truth: Truth, members: Coalition) -> Iterator[Answer]:
    for query in truth.queries:
        if query.researcher in members and is_allowed(truth, query.cohort):
            yield answer_to(truth, query)
    if truth.queries and truth.scenario.validator in members:
        yield from _surveys(truth, truth.scenario.holders)


def _surveys(truth: Truth, roster: Roster) -> Iterator[Answer]:
    for number, survey in enumerate(truth.surveys(roster), 2):
        yield Answer("model", roster, total(survey.answers.values()), round=number)


def is_allowed(truth: Truth, cohort: Cohort) -> bool:
    """The rules on cohorts. An answer that breaks them is no declared output."""
    scenario = truth.scenario
    if not set(cohort) <= set(scenario.strata):
        return False
    if not cohort or scenario.epsilon:
        return True
    return cohort in scenario.approved if scenario.layout == "rows" else not truth.has_small_stratum


def answer_to(truth: Truth, query: Query) -> Answer:
    policy, _ = promised(truth.scenario, query.researcher)
    values = truth.released(query)
    if policy == "curve":
        features = [sorted(bins, key=by_risk) for bins in pairs(truth.schema, values)]
        values = [0, 0, *(count for bins in features for pair in bins for count in pair)]
    elif policy == "weights":
        values = [*values[:2], *map(rounded_weight, pairs(truth.schema, values))]
    return Answer(policy, truth.scenario.holders, values, query.cohort)


def pairs(schema: Schema, values: Sequence[int]) -> list[list[Pair]]:
    """Each feature's bins, from a RIMARC table."""
    rest = zip(values[2::2], values[3::2], strict=True)
    return [list(islice(rest, len(bins or ()))) for bins in schema.bins]


def by_risk(pair: Pair) -> tuple[Fraction, Pair]:
    return -Fraction(pair[1], sum(pair) or 1), pair


def rounded_weight(bins: Sequence[Pair]) -> int:
    return min(WEIGHT_STEPS - 1, floor(WEIGHT_STEPS * (2 * roc.area(roc.rank(bins)) - 1)))


def _facts(truth: Truth, members: Coalition) -> Iterator[tuple[str, int]]:
    scenario = truth.scenario
    for name in set(members).intersection(scenario.named("cloud", "researcher")):
        is_cloud = scenario.parties[name].role == "cloud"
        policy, by_rows = promised(scenario, scenario.named("researcher")[0] if is_cloud else name)
        cohorts = any(q.cohort for q in truth.queries if is_cloud or q.researcher == name)
        if by_rows and is_cloud:
            yield from ((f"rows of {owner}", len(rows)) for owner, rows in truth.rows.items())
        elif by_rows and (cohorts or policy != scenario.parties[name].release):
            yield "rows", sum(map(len, truth.rows.values()))  # it helps with each row in turn
        if cohorts and not by_rows and not scenario.epsilon and scenario.recipe.min_cell > 1:
            yield "a stratum is small", truth.has_small_stratum
        for feature, cuts in truth.schema.own_cuts.items():
            yield f"bins of {feature}", len(cuts) + 1
            if policy == "model" and not is_cloud:
                for at, cut in enumerate(cuts):
                    yield f"cut {at} of {feature}", floor(cut * 10**_CUT_PLACES)


def in_words(scenario: Scenario, given: Ideal) -> str:
    """What the study means a coalition to learn."""
    more = ", with noise" * bool(scenario.epsilon)
    validates = any(answer.round > 1 for answer in given.answers)
    more += " and fold" * (validates and len(scenario.holders) > 1)
    outputs = {
        "model": f"the pooled table before merging, for every grid cell{more}",
        "curve": "each feature's counts by bin, without the bins' names",
        "weights": "the rounded weights and the class totals",
    }
    parts = [outputs[answer.policy] for answer in given.answers if answer.round == 1]
    if validates:
        parts.append("the pooled histogram of held-out scores")
    elif scenario.validator and len(scenario.holders) > 1 and given.rows:
        parts.append("the model of each fold")
    for answer in given.answers:
        others = given.outsiders(answer.holders)
        if answer.policy == "model" and given.rows and len(others) == 1:
            parts.append(f"by subtraction, the table of {listed(others)}")
    if set(given.members) & set(scenario.named("cloud")):
        parts.append("the dictionary and the queries")
    facts = {
        "rows": "how many rows there are",
        "bins": "how many bins each number has",
        "cut": "the owner's cut points",
        "a": "whether a stratum is small",
    }
    parts += [facts[name.split()[0]] for name in given.facts]
    text = "; ".join(dict.fromkeys(parts))
    return f"Its declared output: {text}." if text else "Nothing about other parties' patients."
