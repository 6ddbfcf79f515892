"""Records: can a coalition find patients in all that it opened, once it subtracts its own?

With `min_cell` on, a small pooled count that one party opens is a leak, and so is a record that one
party can isolate. The rest is what the threat model lists as remaining: an output disclosure.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import islice, permutations
from math import isqrt

from attrs import evolve

from wardsum.audit.audited_run import AuditedRun
from wardsum.audit.checks.remaining import remaining
from wardsum.audit.coalitions import against_one
from wardsum.audit.evidence.attempts import attempts
from wardsum.audit.evidence.observations import as_counts, slots
from wardsum.audit.evidence.recording import Message
from wardsum.audit.findings import Coalition, Coverage, Finding, Kind, Remark, leak
from wardsum.audit.oracle.ideal import Answer, Ideal, ideal
from wardsum.audit.oracle.naming import cohort_in_words, named, patient
from wardsum.audit.oracle.truth import Query, Truth, is_allowed
from wardsum.audit.scope import Scope
from wardsum.crypto.packing import Packing
from wardsum.models.dictionary import Number
from wardsum.models.exact import exact_text
from wardsum.models.recipe import DEFAULT_MIN_CELL
from wardsum.models.records import Records
from wardsum.protocols.cloud import messages as m
from wardsum.protocols.sum.encrypted import SumTotals
from wardsum.text import counted

_MOST_ANSWERS = 20
_MOST_DIFFERENCES = 200


def records(scope: Scope) -> Iterator[Remark]:
    run, scenario = scope.run, scope.run.scenario
    yield from scope.in_both(_small_counts)
    truth, coalitions = _with_approved(run.truth), sorted(scope.coalitions, key=len)
    if scenario.named("hospital") and len(coalitions) > 1:
        coalitions.append(against_one(scenario, scenario.holders))
    told: dict[str, list[set[str]]] = {}
    for members in coalitions:
        given = ideal(truth, members)
        for finding in (*_patients(truth, given, run.recording.min_cell), *remaining(truth, given)):
            smaller = told.setdefault(finding.learns, [])
            if not any(each <= set(members) for each in smaller):  # the smallest coalitions will do
                smaller.append(set(members))
                answers = [
                    q.message for q in truth.queries if q.message and q.researcher in members
                ]
                yield evolve(finding, messages=tuple(answers))
    yield Coverage(
        "Every total that a coalition opened, less its own patients: small counts, a class of one, "
        "sums over one or two values, groups of one class, and differences between answers."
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


def _small_counts(run: AuditedRun, coalitions: Sequence[Coalition]) -> Iterator[Finding]:
    """From the messages themselves, whatever they were meant to hold."""
    t = run.recording.min_cell
    for members in coalitions if t > 1 else ():
        if len(members) > 1 and any((name,) in coalitions for name in members):
            continue
        for message in run.view(members).of_kind(SumTotals, m.Release, m.RoundTotal):
            small = {k: x for k, x in _counts(run, members, message).items() if 0 < x < t}
            if small:
                yield leak(
                    members,
                    f"{counted(len(small), 'pooled count')} of fewer than {t} patients, which "
                    "privacy.min_cell forbids.",
                    [message.id],
                    recovered=dict(islice(small.items(), 60)),
                    truth=f"no count from 1 to {t - 1}",
                    how="read the total",
                )
                break


def _counts(run: AuditedRun, members: Coalition, message: Message) -> dict[str, int]:
    """The counts in an opened total, by name, if it is a table or has nothing but counts."""
    scenario, truth, view = run.scenario, run.truth, run.view(members)
    schema, shape = truth.schema, truth.schema.shape
    roster = next(
        (x.roster for x in attempts(scenario, view.messages) if x.totals.get(message.round)),
        scenario.holders,
    )
    everyone = sum(len(truth.rows[name]) for name in roster)
    packing = Packing(scenario.key_bits, shape.bounds(scenario.count_bound), len(scenario.holders))
    is_release = isinstance(message.content, m.Release)
    policy = scenario.release_to(message.receiver) if is_release else None
    if policy and not policy.opens_groups:
        return dict(zip(schema.recipe.classes, as_counts(view, message), strict=False))
    table = slots(view, packing, message)
    if table and (is_release or table[: shape.columns] == truth.table(roster, {})[: shape.columns]):
        counts = {slot: table[slot] for slot, x in enumerate(shape.bounds(1)) if x == 1}
        found = {name: int(count) for name, count in named(schema, counts).items()}
        for at, feature in enumerate(scenario.dictionary.features):
            for column, name in enumerate(schema.recipe.classes):
                known = sum(table[slot] for slot in shape.counts(at, column))
                if shape.features[at].kind != "moments" and known:
                    found[f"{feature.name} missing, {name}"] = table[column] - known
        return found
    values = as_counts(view, message)
    declared = [
        answer
        for answer in run.ideal(members).answers
        if set(answer.bounds) == {scenario.max_rows}
        and answer.values == values[: len(answer.values)]
    ]
    if sum(values) == everyone or (declared and not any(values[len(declared[0].values) :])):
        return {f"slot {at}": count for at, count in enumerate(values)}
    return {}


def _patients(truth: Truth, given: Ideal, min_cell: int) -> Iterator[Finding]:
    """Noisy counts prove nothing of a patient."""
    tables = [x for x in given.answers if x.is_table and x.release.gives_model]
    if truth.scenario.epsilon:
        return
    for answer in tables[:_MOST_ANSWERS]:
        outside = list(map(int.__sub__, answer.values, answer.own))
        rows = Records.join(
            [truth.select(x, answer.cohort) for x in given.outsiders(answer.holders)]
            or [Records([], [])]
        )
        who = cohort_in_words(truth.scenario.dictionary, answer.cohort)
        # The rule is meant to keep any one party from these.
        kind: Kind = "leak" if min_cell > 1 and len(given.members) == 1 else "output-disclosure"
        for finding in _isolated(truth, given.members, outside, rows, f"among {who}"):
            yield evolve(finding, kind=kind)
    few = min_cell if min_cell > 1 else DEFAULT_MIN_CELL
    yield from islice(_differences(truth, given.members, tables, few), _MOST_DIFFERENCES)


def _isolated(
    truth: Truth, members: Coalition, table: Sequence[int], rows: Records, where: str
) -> Iterator[Finding]:
    """The patients that a table of these `rows` gives away."""
    schema, shape = truth.schema, truth.schema.shape
    labels = schema.recipe.group(rows.labels)
    for column, name in enumerate(schema.recipe.classes):
        own = rows.where([label == column for label in labels])
        if table[column] == 1:
            found = {column: 1} | {
                slot: table[slot]
                for at, feature in enumerate(shape.features)
                for first in shape.counts(at, column)
                for slot in range(first, first + feature.slots_per_column // feature.bins)
                if table[first]
            }
            yield leak(
                members,
                f"The record of the one other patient of the class {name}, {where}.",
                (),
                recovered=patient(schema, found),
                truth=patient(schema, next(schema.rows(own))),
                how="subtracted the coalition's own patients from the total. Where groups were "
                "joined, a value is named by its group's first bin",
            )
            continue
        for at, feature in enumerate(schema.recipe.dictionary.features):
            slots_ = shape.counts(at, column)
            if shape.features[at].kind == "moments" and slots_ and table[slots_[0]] in (1, 2):
                assert isinstance(feature, Number)
                found_values = _roots(*table[slots_[0] : slots_[0] + 3])
                true = sorted(value for value in own.columns[at] if value is not None)
                yield leak(
                    members,
                    f"The {feature.name} of {counted(len(true), 'other patient')} of the class "
                    f"{name}, {where}.",
                    (),
                    recovered=[exact_text(Fraction(x, feature.scale)) for x in found_values],
                    truth=[exact_text(Fraction(x, feature.scale)) for x in true],
                    how="solved their sum and their sum of squares",
                )
                break


def _roots(count: int, total: int, squares: int) -> list[int]:
    gap = isqrt(max(0, 2 * squares - total**2))
    return [total] if count == 1 else [(total - gap) // 2, (total + gap) // 2]


def _differences(
    truth: Truth, members: Coalition, answers: Sequence[Answer], few: int
) -> Iterator[Finding]:
    """Two approved cohorts, of which one is the other and a few more patients."""
    schema, dictionary, pooled = (
        truth.schema,
        truth.scenario.dictionary,
        Records.join([*truth.rows.values()]),
    )
    columns = schema.shape.columns
    for larger, smaller in permutations(answers, 2):
        people = sum(larger.values[:columns]) - sum(smaller.values[:columns])
        if not 0 < people < few:
            continue
        inside = [truth.admits(answer.cohort, pooled) for answer in (larger, smaller)]
        rest = pooled.where([x and not y for x, y in zip(*inside, strict=True)])
        if len(rest) != people:
            continue
        gap = {at: x for at, x in enumerate(map(int.__sub__, larger.values, smaller.values)) if x}
        true = {at: x for at, x in enumerate(schema.tally([rest])) if x}
        describe = patient if people == 1 and gap == true else named
        what = "whole row of the one patient" if people == 1 else f"table of {people} patients"
        yield Finding(
            members,
            "output-disclosure",
            f"The {what} by whom two answers differ: for "
            f"{cohort_in_words(dictionary, larger.cohort)}, and for "
            f"{cohort_in_words(dictionary, smaller.cohort)}.",
            (),
            {
                "recovered": describe(schema, gap),
                "truth": describe(schema, true),
                "how": "subtracted one answer from the other",
            },
        )
