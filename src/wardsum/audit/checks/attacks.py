"""The checks that run known attacks: on each view, and on the declared output itself."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from attrs import evolve

from wardsum.audit.audited_run import AuditedRun
from wardsum.audit.coalitions import against_one
from wardsum.audit.evidence.view import View
from wardsum.audit.findings import Coalition, Coverage, Finding, Remark
from wardsum.audit.oracle.claims import Claim, Table, score
from wardsum.audit.oracle.ideal import ideal, is_allowed
from wardsum.audit.oracle.truth import Query, Truth
from wardsum.audit.reconstructions import cloud, printed, sums
from wardsum.audit.reconstructions.output import disclosures
from wardsum.audit.scope import Scope

RECONSTRUCTIONS: Sequence[Callable[[View], Iterable[Claim]]] = (
    sums.tables,
    cloud.stored_records,
    cloud.short_key_share,
    cloud.parity_bits,
    printed.broadcast,
    printed.ring_prefixes,
    printed.star_inputs,
    printed.stored_bits,
    printed.labels,
    printed.sort_order,
    printed.sorted_scores,
    printed.roc_counts,
)


def claims(view: View) -> Iterator[Claim]:
    """Every attack is tried on every view. One that finds none of its messages claims nothing."""
    return (claim for attack in RECONSTRUCTIONS for claim in attack(view))


def beyond_the_output(
    run: AuditedRun, members: Coalition, made: Iterable[Claim]
) -> Iterator[Finding]:
    """Reading a table that is the declared output is no finding of any kind."""
    given = run.ideal(members)
    news = (x for x in made if not (isinstance(x, Table) and x.follows_from(given)))
    return run.confirmed(members, news)


def reconstructions(scope: Scope) -> Iterator[Remark]:
    def examine(run: AuditedRun, coalitions: Sequence[Coalition]) -> Iterator[Finding]:
        for members in coalitions:
            yield from beyond_the_output(run, members, claims(run.view(members)))

    for remark in scope.in_both(examine):
        if isinstance(remark, Finding) and remark.kind == "leak":
            scope.exposed.add(remark.coalition)
        yield remark
    yield Coverage(
        f"{len(RECONSTRUCTIONS)} known attacks on each coalition's view of the run, and of "
        f"{scope.with_folds}. Each result was compared with the truth."
    )


def output_disclosures(scope: Scope) -> Iterator[Remark]:
    """Each is reported for the smallest coalitions that have it."""
    truth, scenario = _with_approved(scope.run.truth), scope.run.scenario
    coalitions = sorted(scope.coalitions, key=len)
    if scenario.topology != "cloud" and len(coalitions) > 1:
        coalitions.append(against_one(scenario, scenario.holders))
    told: dict[str, list[set[str]]] = {}
    for members in coalitions:
        given = ideal(truth, members)
        for claim in disclosures(scenario, truth.schema, given):
            smaller = told.setdefault(claim.learns, [])
            if any(each <= set(members) for each in smaller):
                continue
            if finding := score(claim, truth, given, of_output=True):
                smaller.append(set(members))
                yield evolve(finding, messages=_answers(truth, members))
    yield Coverage("Small bins, bins of one class, and differences between answers.")


def _with_approved(truth: Truth) -> Truth:
    """A researcher may ask for any approved cohort and for everyone, whether or not it did."""
    scenario, queries = truth.scenario, list(truth.queries)
    if not scenario.approved or scenario.epsilon:
        return truth
    for name in scenario.named("researcher"):
        asked = [each.cohort for each in queries if each.researcher == name]
        cohorts = [x for x in ({}, *scenario.approved) if x not in asked and is_allowed(truth, x)]
        queries += [Query(name, cohort) for cohort in cohorts]
    return evolve(truth, queries=queries)


def _answers(truth: Truth, members: Coalition) -> tuple[int, ...]:
    return tuple(q.message for q in truth.queries if q.message and q.researcher in members)
