"""Attacks on the declared output itself. They take ideal(S), so no protocol could stop them."""

from collections.abc import Iterator, Sequence
from itertools import islice, permutations

from wardsum.audit.oracle.claims import BinsInOrder, Claim, Difference, Table, UnnamedBins
from wardsum.audit.oracle.ideal import Answer, Ideal, pairs
from wardsum.models.bins import Bins
from wardsum.models.dictionary import Number
from wardsum.models.small_cells import DEFAULT_MIN_CELL
from wardsum.models.statistics import Counts, Schema, total
from wardsum.models.strata import Cohort
from wardsum.scenario.settings import Scenario
from wardsum.text import counted, listed

_MOST_ANSWERS = 20
_MOST_DIFFERENCES = 200
_MOST_FEATURES = 3


def disclosures(scenario: Scenario, schema: Schema, given: Ideal) -> Iterator[Claim]:
    """Of `schema`, only the numbers of bins are used. Noisy counts prove nothing of a patient."""
    answers = [answer for answer in given.answers if answer.round == 1]
    yield from _last_holder(scenario, given, answers)
    if scenario.epsilon:
        return
    few = scenario.recipe.min_cell if scenario.recipe.min_cell > 1 else DEFAULT_MIN_CELL
    tables = [each for each in answers if each.policy == "model"]
    yield from islice(_differences(scenario, tables, few), _MOST_DIFFERENCES)
    for answer in answers[:_MOST_ANSWERS]:
        if answer.policy == "model":
            yield from _telling_cells(scenario, schema, answer, few)
        elif answer.policy == "curve":
            yield from _telling_curves(scenario, schema, answer, few)


def _last_holder(scenario: Scenario, given: Ideal, answers: Sequence[Answer]) -> Iterator[Claim]:
    for answer in answers:
        others = given.outsiders(answer.holders)
        own = [given.tables[name] for name in answer.holders if name not in others]
        whole = not (answer.cohort or (scenario.epsilon and scenario.topology == "cloud"))
        if answer.policy == "model" and len(others) == 1 and own and whole:
            yield Table(
                learns=f"The {'noisy ' * bool(scenario.epsilon)}table of {others[0]}, the only "
                "other party whose data is in the total.",
                how="subtracted the coalition's own tables from the total",
                holders=others,
                values=dict(enumerate(map(int.__sub__, answer.values, total(own)))),
            )


def _differences(scenario: Scenario, answers: Sequence[Answer], few: int) -> Iterator[Claim]:
    classes = len(scenario.recipe.classes)
    sized = [(sum(answer.values[:classes]), answer) for answer in answers]
    for (more, larger), (fewer, smaller) in permutations(sized, 2):
        if 0 < (people := more - fewer) < few and _is_within(scenario, smaller, larger):
            gap = enumerate(map(int.__sub__, larger.values, smaller.values))
            what = "whole row of the one patient" if people == 1 else f"table of {people} patients"
            yield Difference(
                learns=f"The {what} by whom two answers differ: for "
                f"{_who(scenario, larger.cohort)}, and for {_who(scenario, smaller.cohort)}.",
                how="subtracted one answer from the other",
                larger=larger.cohort,
                smaller=smaller.cohort,
                values={slot: value for slot, value in gap if value},
            )


def _is_within(scenario: Scenario, smaller: Answer, larger: Answer) -> bool:
    """Whether no count says otherwise. A Gaussian's sum may fall as patients are added."""
    binned = all(map(scenario.recipe.is_binned, scenario.dictionary.features))
    counts = slice(None if binned else len(scenario.recipe.classes))
    return all(map(int.__le__, smaller.values[counts], larger.values[counts]))


def _telling_cells(scenario: Scenario, schema: Schema, answer: Answer, few: int) -> Iterator[Claim]:
    features = schema.read(range(schema.size)).features.values()
    cells = [cell for each in features if isinstance(each, Counts) for cell in each.cells]
    counts = [{slot: answer.values[slot] for slot in cell} for cell in cells]
    small = [cell for cell in counts if 0 < sum(cell.values()) < few]
    pure = [cell for cell in counts if sum(map(bool, cell.values())) == 1]
    for found, what in ((small, f"fewer than {few} people"), (pure, _ONE_CLASS)):
        if found:
            yield Table(
                learns=f"In the pooled table of {_who(scenario, answer.cohort)}: "
                f"{counted(len(found), 'bin')} with {what}.",
                how="read the pooled table",
                holders=answer.holders,
                cohort=answer.cohort,
                values={slot: count for cell in found for slot, count in cell.items()},
            )


_ONE_CLASS = "one class only, so that a member's bin gives their outcome"


def _telling_curves(
    scenario: Scenario, schema: Schema, answer: Answer, few: int
) -> Iterator[Claim]:
    features = zip(scenario.dictionary.features, pairs(schema, answer.values), strict=True)
    cells, orders = list[Claim](), list[Claim]()
    for at, (feature, bins) in enumerate(features):
        if found := [pair for pair in bins if any(pair) and (sum(pair) < few or not all(pair))]:
            cells.append(
                UnnamedBins(
                    learns=f"On the curve of {feature.name}: {counted(len(found), 'bin')} with "
                    f"fewer than {few} people, or with one class only.",
                    how="read the curve",
                    feature=at,
                    cohort=answer.cohort,
                    found=found,
                )
            )
        if isinstance(feature, Number) and feature.name in schema.own_cuts and len(bins) > 2:
            orders.append(
                BinsInOrder(
                    learns=f"Which bin of {feature.name} is which, given whether risk rises or "
                    "falls with it.",
                    how="sorted the curve's bins by risk, which MAD2C makes monotone",
                    feature=at,
                    cohort=answer.cohort,
                    found=bins,
                )
            )
    yield from cells[:_MOST_FEATURES] + orders[:_MOST_FEATURES]


def _who(scenario: Scenario, cohort: Cohort) -> str:
    dictionary, conditions = scenario.dictionary, []
    for name, levels in cohort.items():
        labels = Bins.public(dictionary.features[dictionary.position(name)]).labels
        conditions.append(f"{name} {' or '.join(labels[at] for at in levels)}")
    return f"those with {listed(conditions)}" if cohort else "all patients"
