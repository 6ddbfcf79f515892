"""Records: can a coalition find patients in all that it opened, once it subtracts its own?

With `min_cell` on, a small pooled count that one party opens is a leak, and so is a record that one
party can isolate. The rest is what the threat model lists as remaining: an output disclosure.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from operator import sub

from attrs import evolve, frozen

from wardsum.audit.audited_run import AuditedRun
from wardsum.audit.checks.remaining import remaining
from wardsum.audit.coalitions import against_one
from wardsum.audit.evidence.attempts import attempts
from wardsum.audit.evidence.masks import Masks, isolate
from wardsum.audit.evidence.observations import as_counts, opened_blocks
from wardsum.audit.evidence.recording import Message
from wardsum.audit.findings import MOST_SHOWN, Coalition, Coverage, Finding, Kind, Remark, leak
from wardsum.audit.oracle.ideal import Ideal, ideal
from wardsum.audit.oracle.naming import cohort_in_words, named
from wardsum.audit.oracle.truth import Query, Roster, Truth, is_allowed
from wardsum.audit.reconstructions.patients import differences, isolated
from wardsum.audit.reconstructions.regression import with_leverage_one
from wardsum.audit.scope import Scope
from wardsum.crypto.packing import Packing
from wardsum.models.data.recipe import DEFAULT_MIN_CELL
from wardsum.protocols.cloud import messages as m

_MOST_ANSWERS = 20
_MOST_DIFFERENCES = 200


def records(scope: Scope) -> Iterator[Remark]:
    run, scenario = scope.run, scope.run.scenario
    yield from scope.in_both(_in_the_messages)
    truth, coalitions = _with_approved(run.truth), sorted(scope.coalitions, key=len)
    if scenario.named("hospital") and len(coalitions) > 1:
        coalitions.append(against_one(scenario, scenario.holders))
    told: dict[str, list[set[str]]] = {}
    for members in coalitions:
        given = ideal(truth, members)
        found = (
            _in_the_output(truth, given),
            with_leverage_one(truth, given),
            remaining(truth, given),
        )
        for finding in chain(*found):
            smaller = told.setdefault(finding.learns, [])
            if not any(each <= set(members) for each in smaller):  # the smallest coalitions will do
                smaller.append(set(members))
                answers = [
                    q.message for q in truth.queries if q.message and q.researcher in members
                ]
                yield evolve(finding, messages=tuple(answers))
    yield Coverage(
        "Every total that a coalition opened, less its own patients: small counts, a class of one, "
        "sums over one or two values, a leverage of 1, groups of one class, and differences "
        "between answers."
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


@frozen(repr=False)
class _Opened:
    """A total as it really was opened, whatever it was meant to hold."""

    message: Message
    holders: Roster
    blocks: Sequence[int]
    outside: Sequence[int] | None = None
    """Among hospitals: its blocks less the coalition's own, if the masks are the right ones."""


def _opened(run: AuditedRun, members: Coalition) -> Iterator[_Opened]:
    view, everyone = run.view(members), run.everyone
    for message in view.of_kind(m.Release, m.RoundTotal):
        if found := opened_blocks(view, message):
            yield _Opened(message, run.scenario.holders, found[1])
    seen = {attempt.roster: attempt.totals for attempt in attempts(run.scenario, view.messages)}
    for attempt in attempts(run.scenario, everyone.messages):
        for number, message in seen.get(attempt.roster, {}).items():
            key, blocks = opened_blocks(view, message) or (None, [])
            parts = list(isolate(everyone, Masks(everyone, attempt), number))
            # A hub sends no part, so its own is whatever the others leave.
            has_hub = not set(members) <= {part.hospitals[0] for part in parts}
            chosen = [part for part in parts if (part.hospitals[0] in members) != has_hub]
            sums = [
                sum(x.value(at) - sum(x.shared(at)) for x in chosen) for at in range(len(blocks))
            ]
            outside = sums if has_hub else map(sub, blocks, sums)
            assert key is not None
            yield _Opened(message, attempt.roster, blocks, list(map(key.centred, outside)))


def _in_the_messages(run: AuditedRun, coalitions: Sequence[Coalition]) -> Iterator[Finding]:
    """The first small count and the first records that each party can read. If none is examined
    alone, the same for coalitions."""
    t, truth = run.scenario.recipe.min_cell, run.truth
    if run.scenario.epsilon:  # noisy counts prove nothing of a patient
        return
    for members in coalitions:
        if t > 1 and len(members) > 1 and any((name,) in coalitions for name in members):
            continue
        guarded, small = t > 1 and len(members) == 1, list[Finding]()
        for opened in _opened(run, members):
            table = _as_table(run, opened)
            counts = _of_a_table(truth, table) if table else _of_another_sum(run, members, opened)
            small += _too_small(members, opened, counts, t, "pooled count")
            if opened.outside is None:
                continue
            if table and (outside := _unpacked(run, opened.outside)):
                rows = [truth.rows[name] for name in opened.holders if name not in members]
                for found in isolated(truth, members, outside, rows, "among all patients"):
                    kind: Kind = "leak" if guarded else "output-disclosure"
                    yield evolve(found, kind=kind, messages=(opened.message.id,))
            elif guarded and _is_by_patient(run, opened):
                # A score crosses all the features, so these are as telling as a record.
                others = _by_slot(as_counts(run.scenario, opened.outside))
                small += _too_small(members, opened, others, t, "count, outside its own site,")
        yield from small[:1]


def _too_small(
    members: Coalition, opened: _Opened, counts: Mapping[str, int], t: int, what: str
) -> Iterator[Finding]:
    if small := {name: count for name, count in counts.items() if 0 < count < t}:
        yield leak(
            members,
            f"A {what} of fewer than {t} patients, which privacy.min_cell forbids: "
            f"{len(small):,} in one total.",
            [opened.message.id],
            recovered=dict(islice(small.items(), MOST_SHOWN)),
            truth=f"no count from 1 to {t - 1}",
            how="read the total",
        )


def _unpacked(run: AuditedRun, blocks: Sequence[int]) -> list[int] | None:
    scenario, shape = run.scenario, run.truth.schema.shape
    packing = Packing(scenario.key_bits, shape.bounds(scenario.count_bound), len(scenario.holders))
    try:
        return packing.unpack(blocks)
    except OverflowError:
        return None


def _as_table(run: AuditedRun, opened: _Opened) -> list[int] | None:
    """None unless it is laid out as the model's table is."""
    table, columns = _unpacked(run, opened.blocks), run.truth.schema.shape.columns
    if isinstance(opened.message.content, m.Release):
        return table if run.scenario.release_to(opened.message.receiver).opens_groups else None
    classes = run.truth.table(opened.holders, {})[:columns]
    return (
        table if table and table[:columns] == classes and not _is_by_patient(run, opened) else None
    )


def _is_by_patient(run: AuditedRun, opened: _Opened) -> bool:
    """Whether it counts each patient once, and holds nothing else."""
    patients = sum(len(run.truth.rows[name]) for name in opened.holders)
    return sum(as_counts(run.scenario, opened.blocks)) == patients


def _of_a_table(truth: Truth, table: Sequence[int]) -> dict[str, int]:
    """Its counts by name, and those of the missing values, which follow by subtraction."""
    schema, shape = truth.schema, truth.schema.shape
    counts = {slot: table[slot] for slot, x in enumerate(shape.bounds(1)) if x == 1}
    found = {name: int(count) for name, count in named(schema, counts).items()}
    for at, feature in enumerate(schema.recipe.dictionary.features):
        for column, name in enumerate(schema.recipe.classes):
            known = sum(table[slot] for slot in shape.counts(at, column))
            if shape.features[at].kind != "moments" and known and table[column]:
                found[f"{feature.name} missing, {name}"] = table[column] - known
    return found


def _of_another_sum(run: AuditedRun, members: Coalition, opened: _Opened) -> dict[str, int]:
    """Its slots, if they are counts of patients."""
    scenario, values = run.scenario, as_counts(run.scenario, opened.blocks)
    if isinstance(opened.message.content, m.Release):  # of weights, after the class totals
        return dict(zip(scenario.recipe.classes, values, strict=False))
    is_declared_count = any(
        set(each.bounds) == {scenario.max_rows} and values[: len(each.values)] == each.values
        for each in run.ideal(members).answers
        if not any(values[len(each.values) :])
    )
    return _by_slot(values) if is_declared_count or _is_by_patient(run, opened) else {}


def _by_slot(values: Sequence[int]) -> dict[str, int]:
    return {f"slot {at}": value for at, value in enumerate(values)}


def _in_the_output(truth: Truth, given: Ideal) -> Iterator[Finding]:
    """Through a cloud, the patients that its declared answers give away."""
    scenario, t = truth.scenario, truth.scenario.recipe.min_cell
    if scenario.epsilon or scenario.named("hospital"):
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
