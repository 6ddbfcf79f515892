"""What a study's declared output itself discloses, in the words of the threat model."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from wardsum.audit.findings import Flaw
from wardsum.audit.oracle import rule
from wardsum.audit.oracle.ideal import Answer, Ideal, pairs
from wardsum.audit.oracle.naming import cohort_in_words, named
from wardsum.audit.oracle.truth import Truth
from wardsum.audit.reconstructions.patients import differences, isolated
from wardsum.models.data.recipe import DEFAULT_MIN_CELL
from wardsum.text import counted, listed

_MOST_ANSWERS = 20
_MOST_DIFFERENCES = 200
_MOST_FEATURES = 3

Disclosed = tuple[str, str, object]
"""What is learned, how, and the values."""


def remaining(truth: Truth, given: Ideal) -> Iterator[Flaw]:
    scenario = truth.scenario
    few = scenario.recipe.min_cell if scenario.recipe.min_cell > 1 else DEFAULT_MIN_CELL
    tables = [each for each in given.answers if each.is_table]
    exact = [each for each in tables if each.release.gives_model and not scenario.epsilon]
    for answer in exact[:_MOST_ANSWERS]:
        outside = list(map(int.__sub__, answer.values, answer.own))
        rows = [truth.select(name, answer.cohort) for name in given.outsiders(answer.holders)]
        who = cohort_in_words(scenario.dictionary, answer.cohort)
        yield from isolated(truth, outside, rows, f"among {who}")
    yield from islice(differences(truth, exact, few), _MOST_DIFFERENCES)
    for answer in tables[:_MOST_ANSWERS]:
        # These are read off the oracle's own output, so the recovered values are the true ones.
        for learns, how, values in _disclosed(truth, given, answer, few):
            yield Flaw(learns, how, values, values)


def _disclosed(truth: Truth, given: Ideal, answer: Answer, few: int) -> Iterator[Disclosed]:
    scenario, others = truth.scenario, given.outsiders(answer.holders)
    t = scenario.recipe.min_cell
    if not answer.release.gives_model:
        if answer.release.opens_groups:
            yield from _on_curves(truth, answer, few)
        return
    outside = list(map(int.__sub__, answer.values, answer.own))
    if len(others) == 1 and given.rows and not (scenario.epsilon and scenario.named("cloud")):
        table = "noisy table" if scenario.epsilon else "table"
        yield (
            f"The {table} of {others[0]}, the only other party whose data is in the total.",
            "subtracted the coalition's own tables from the total",
            named(truth.schema, dict(enumerate(outside))),
        )
    if scenario.epsilon:  # noisy counts prove nothing of a patient
        return
    where = f"In the pooled table of {cohort_in_words(scenario.dictionary, answer.cohort)}"
    cells = _cells(truth, answer.values)
    yield from _count(
        truth,
        [cell for cell in cells if 0 < sum(cell.values()) < few],
        f"{where}: {{}} with fewer than {few} people.",
    )
    yield from _count(
        truth,
        [cell for cell in cells if len(cell) > 1 and sum(map(bool, cell.values())) == 1],
        f"{where}: {{}} with one class only. Such a group tells its members' outcome.",
    )
    if given.rows and others and t > 1 and len(given.members) == 1:
        small = [x for x in _cells(truth, outside) if any(0 < n < t for n in x.values())]
        text = "A site can find a small count of one feature by subtracting its own patients"
        yield from _count(truth, small, f"{text}: here in {{}}.", "subtracted its own table")
    yield from _of_the_groups(truth, given, answer)


def _cells(truth: Truth, values: Sequence[int]) -> list[dict[int, int]]:
    shape = truth.schema.shape
    return [
        {slot: values[slot] for slot in range(first, first + shape.columns)}
        for at, feature in enumerate(shape.features)
        if feature.kind != "moments"
        for first in shape.counts(at, 0)
    ]


def _count(
    truth: Truth, cells: Sequence[Mapping[int, int]], text: str, how: str = "read the pooled table"
) -> Iterator[Disclosed]:
    if cells:
        before, _, after = text.rpartition("{}")
        values = {slot: count for cell in cells for slot, count in cell.items()}
        yield f"{before}{counted(len(cells), 'group')}{after}", how, named(truth.schema, values)


def _of_the_groups(truth: Truth, given: Ideal, answer: Answer) -> Iterator[Disclosed]:
    schema, shape, t = truth.schema, truth.schema.shape, truth.scenario.recipe.min_cell
    features = schema.recipe.dictionary.features
    tested = [rule.tested(schema, truth.rows[x], truth.rows[x]) for x in answer.holders]
    _, grouping = rule.for_a_study(schema, tested, truth.insiders)
    if t > 1 and grouping and not answer.cohort:
        public = zip(features, grouping.widen(schema).shape.features, shape.features, strict=True)
        if joined := [feature.name for feature, now, before in public if now.bins < before.bins]:
            text = f'A "too few" bounds a count, and can at the edges fix it: in {listed(joined)}.'
            yield text, "read which groups were joined", joined
    cuts = {name: [float(cut) for cut in each] for name, each in schema.own_cuts.items() if each}
    if cuts and not given.rows:
        where = "lie midway between patients' values" if t == 1 else "were chosen from its outcomes"
        yield f"A sole owner's cut points {where}.", "read the model", cuts


def _on_curves(truth: Truth, answer: Answer, few: int) -> Iterator[Disclosed]:
    schema = truth.schema
    features = list(
        zip(schema.recipe.dictionary.features, pairs(schema, answer.values), strict=True)
    )
    telling = [
        (feature.name, found)
        for feature, bins in features
        if (found := [x for x in bins if any(x) and (sum(x) < few or not all(x))])
    ]
    for name, found in telling[:_MOST_FEATURES]:
        yield (
            f"On the curve of {name}: {counted(len(found), 'group')} with fewer than {few} people, "
            "or with one class only.",
            "read the curve",
            sorted(map(list, found)),
        )
    true = pairs(schema, truth.table(answer.holders, answer.cohort))
    ordered = [
        (feature.name, bins)
        for (feature, found), bins in zip(features, true, strict=True)
        if feature.name in schema.own_cuts and len(bins) > 2 and bins in (found, found[::-1])
    ]
    for name, bins in ordered[:_MOST_FEATURES]:
        yield (
            f"Which bin of {name} is which, given whether risk rises or falls with it.",
            "sorted the curve's bins by risk, which MAD2C makes monotone",
            list(map(list, bins)),
        )
