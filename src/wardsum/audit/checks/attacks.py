"""The check that tries every known attack on each coalition's view."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from wardsum.audit.audited_run import AuditedRun
from wardsum.audit.evidence.view import View
from wardsum.audit.findings import Coalition, Coverage, Finding, Remark
from wardsum.audit.oracle.claims import Claim, Table
from wardsum.audit.reconstructions import blind_tests, cloud, printed, sums
from wardsum.audit.scope import Scope

RECONSTRUCTIONS: Sequence[Callable[[View], Iterable[Claim]]] = (
    sums.tables,
    blind_tests.tested_sums,
    blind_tests.slot_ratios,
    cloud.stored_records,
    cloud.short_key_share,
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
        f"{scope.reruns}. Each result was compared with the truth."
    )
