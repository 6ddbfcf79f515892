"""Records: which patients does a coalition's declared output give away, less its own?

These are what the threat model lists as remaining, and so are output disclosures.
"""

from collections.abc import Iterator

from attrs import evolve

from wardsum.audit.checks.remaining import remaining
from wardsum.audit.coalitions import against_one
from wardsum.audit.findings import Coverage, Remark
from wardsum.audit.oracle.ideal import ideal
from wardsum.audit.oracle.truth import Query, Truth, is_allowed
from wardsum.audit.scope import Scope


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
        for flaw in remaining(truth, given):
            smaller = told.setdefault(flaw.learns, [])
            if not any(each <= set(knowing) for each in smaller):  # the smallest coalitions will do
                smaller.append(set(knowing))
                yield flaw._replace(is_leak=False).to(members, answers)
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
