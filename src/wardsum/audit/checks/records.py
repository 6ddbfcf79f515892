"""Records: which patients does a coalition's declared output give away, less its own?

These are what the threat model lists as remaining, and so are output disclosures.
"""

from collections.abc import Iterator
from itertools import chain, islice

from attrs import evolve

from wardsum.audit.checks.remaining import remaining
from wardsum.audit.coalitions import against_one
from wardsum.audit.findings import Coverage, Finding, Remark
from wardsum.audit.oracle.ideal import Ideal, ideal
from wardsum.audit.oracle.naming import cohort_in_words
from wardsum.audit.oracle.truth import Query, Truth, is_allowed
from wardsum.audit.reconstructions.patients import differences, isolated
from wardsum.audit.scope import Scope
from wardsum.models.data.recipe import DEFAULT_MIN_CELL

_MOST_ANSWERS = 20
_MOST_DIFFERENCES = 200


def records(scope: Scope) -> Iterator[Remark]:
    run, scenario = scope.run, scope.run.scenario
    truth = _with_approved(run.truth)
    coalitions = sorted(scope.coalitions, key=len)
    if scenario.named("hospital") and len(coalitions) > 1:
        coalitions.append(against_one(scenario, scenario.holders))
    # An owner who reads the files has what the researchers were given.
    researchers = scenario.named("researcher")
    readers = [each for each in scope.readers if each[1:] and researchers and scenario.holders[1:]]
    told: dict[str, list[set[str]]] = {}
    for members in [*coalitions, *readers]:
        knowing = (*members[1:], *researchers) if members in readers else members
        given = ideal(truth, knowing)
        answers = tuple(x.message for x in truth.queries if x.message and x.researcher in members)
        for finding in chain(_in_the_output(truth, given), remaining(truth, given)):
            smaller = told.setdefault(finding.learns, [])
            if not any(each <= set(knowing) for each in smaller):  # the smallest coalitions will do
                smaller.append(set(knowing))
                yield evolve(finding, coalition=members, messages=answers)
    yield Coverage(
        "Every table that a coalition is given, less its own patients: small counts, a class of "
        "one, sums over one or two values, groups of one class, and differences between answers."
    )


def _with_approved(truth: Truth) -> Truth:
    """A researcher may ask for any approved cohort and for everyone, whether or not it did."""
    scenario, queries = truth.scenario, list(truth.queries)
    if not scenario.approved or scenario.epsilon:
        return truth
    for name in scenario.named("researcher"):
        asked = [each.cohort for each in queries if each.researcher == name]
        cohorts = [
            x for x in ({}, *scenario.approved) if x not in asked and is_allowed(scenario, x)
        ]
        queries += [Query(name, cohort) for cohort in cohorts]
    return evolve(truth, queries=queries)


def _in_the_output(truth: Truth, given: Ideal) -> Iterator[Finding]:
    scenario, t = truth.scenario, truth.scenario.recipe.min_cell
    if scenario.epsilon:
        return
    tables = [x for x in given.answers if x.is_table and x.release.gives_model]
    for answer in tables[:_MOST_ANSWERS]:
        outside = list(map(int.__sub__, answer.values, answer.own))
        rows = [truth.select(name, answer.cohort) for name in given.outsiders(answer.holders)]
        who = cohort_in_words(scenario.dictionary, answer.cohort)
        for finding in isolated(truth, given.members, outside, rows, f"among {who}"):
            yield evolve(finding, kind="output-disclosure")
    few = t if t > 1 else DEFAULT_MIN_CELL
    yield from islice(differences(truth, given.members, tables, few), _MOST_DIFFERENCES)
