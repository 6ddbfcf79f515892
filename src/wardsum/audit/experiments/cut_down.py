"""A cut-down study: the same protocol and rules, with small keys and a few made-up patients.

It opens its table and no more, whatever the study's model and outcome. Further rounds would make
each of its hundreds of runs slow, and accounting works out every byte of those.
"""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations, product
from typing import NamedTuple

from wardsum.audit.findings import Coalition
from wardsum.audit.oracle.ideal import Pair, rounded_weight
from wardsum.models.data import roc
from wardsum.models.data.records import Records
from wardsum.protocols.sum.roster import FEWEST_HOSPITALS
from wardsum.scenario.loading import parse_scenario
from wardsum.scenario.settings import Scenario

_HOSPITALS = 4
"""The three that run a blind test, and one that does not."""
_MOST_OWNERS = _MOST_RESEARCHERS = 3
_NO_NOISE = 10_000
"""An ε at which the code for noise still runs, but hides nothing from a detector."""

_MIN_CELL = 3
_RARE = 3
"""Under `min_cell`, a further kind of which there are too few."""

LOW, HIGH = 10, 90
_KINDS = ((2, 2), (4, 4), (14, 6))
"""Negatives and positives. They are even, so that two folds are alike wherever the rows lie."""
_LOW_DOSES = (14, 4)


class Patient(NamedTuple):
    """A made-up row."""

    label: int
    kind: int
    dose: int
    arm: int = 0


World = Mapping[str, Sequence[Patient]]
"""Each data holder's patients."""


def cast(scenario: Scenario, first: Coalition) -> list[str]:
    """The parties that stay: those that lead, and some in and out of the `first` coalition."""
    holders, researchers = scenario.holders, scenario.named("researcher")
    outside = [name for name in holders if name not in first]
    inside = [name for name in holders if name in first]
    if scenario.named("cloud"):
        ranked, most = [holders[0], *inside[:1], *outside[:2], *holders], _MOST_OWNERS
    else:
        ranked = [holders[0], holders[-1], *outside[:2], *inside, *holders]
        most = _HOSPITALS + (len(inside) > 1)
    by_steps = {_steps_of(scenario, name): name for name in reversed(researchers)}
    asking = [*researchers[:1], *(n for n in first if n in researchers), *by_steps.values()]
    kept = {*list(dict.fromkeys(ranked))[:most], *list(dict.fromkeys(asking))[:_MOST_RESEARCHERS]}
    kept.update(scenario.named("cloud", "dealer"))
    return [name for name in scenario.parties if name in kept]


def _steps_of(scenario: Scenario, researcher: str) -> tuple[str, int]:
    """Its release, and how many conditions its cohorts have, as far as that changes the steps."""
    party = scenario.parties[researcher]
    return party.release.name, min(max(map(len, party.cohorts)), 1 + scenario.layout.by_patient)


def scenario_for(
    scenario: Scenario, names: Sequence[str], *, epsilon: float = _NO_NOISE
) -> Scenario:
    cohorts = ["{}", "{ arm = [0] }", "{ arm = [0], kind = [0, 1, 2] }"]
    conditions = {name: _steps_of(scenario, name)[1] for name in scenario.named("researcher")}
    strata = ["arm", "kind"][: max(conditions.values(), default=0)]
    guarded = scenario.recipe.min_cell > 1
    # Guarded hospitals keep a number's sums out of the table, and would need rounds for them.
    gaussian = not scenario.recipe.bins_numbers and bool(scenario.named("cloud") or not guarded)
    lines = [
        f'model = "{"naive-bayes" if gaussian else "rimarc"}"',
        f'topology = "{scenario.topology.name}"',
        f'variant = "{scenario.variant}"',
        f"key_bits = {384 if gaussian else 256}",
        "insecure_keys = true",
        "" if scenario.named("cloud") else f"min_hospitals = {FEWEST_HOSPITALS}",  # to try dropouts
        # Comparisons want a tight bound. Hospitals get a loose one, so that a sum has two blocks.
        f"max_rows = {100 if scenario.named('cloud') else 20_000}",
        f"paper.mask_bound = {scenario.mask_bound}",
        f"privacy.min_cell = {_MIN_CELL if guarded else 1}",
        f"privacy.epsilon = {epsilon}" if scenario.epsilon else "",
        "validation.folds = 0",
        f'cloud.layout = "{scenario.layout.name}"',
        f"cloud.strata = {json.dumps(strata)}",
        f"cloud.approved = [{', '.join(cohorts[1 : 1 + len(strata)])}]",
        'outcome = { column = "outcome", classes = ["no", "yes"], positive = "yes" }',
        f'features.kind = {{ type = "category", levels = {[*range(_RARE + guarded)]} }}',
        'features.dose.type = "number"',
        "features.dose.decimals = 0",
        "" if scenario.recipe.without_public_bins else "features.dose.cuts = [50]",
        'features.arm = { type = "category", levels = [0, 1] }' if strata else "",
    ]
    for name in names:
        party = scenario.parties[name]
        lines += [f'[parties."{name}"]', f'role = "{party.role}"']
        if name in conditions:
            lines += [f'release = "{party.release.name}"', f"where = {cohorts[conditions[name]]}"]
    return parse_scenario("\n".join(lines))


def records(scenario: Scenario, world: World) -> dict[str, Records]:
    features = range(1, 1 + len(scenario.dictionary.features))
    return {
        name: Records([row.label for row in rows], [[row[at] for row in rows] for at in features])
        for name, rows in world.items()
    }


def base_world(scenario: Scenario, kinds: Sequence[Pair] = _KINDS) -> World:
    """The patients are dealt in order, so that no two holders are alike."""
    patients = []
    for arm, label in product(range(1 + bool(scenario.strata)), range(2)):
        levels = [kind for kind, counts in enumerate(kinds) for _ in range(counts[label])]
        for at, kind in enumerate(levels):
            patients.append(Patient(label, kind, LOW if at < _LOW_DOSES[label] else HIGH, arm))
    patients.sort(key=lambda patient: (patient.arm, patient.kind))
    holders = scenario.holders
    each = len(patients) // len(holders) // 2 * 2
    world = {
        name: patients[at * each : None if name == holders[-1] else (at + 1) * each]
        for at, name in enumerate(holders)
    }
    if scenario.recipe.min_cell > 1:  # every site gets enough of each class, and one a rare patient
        for rows in world.values():
            # Twice in each arm, so that no world leaves a stratum thin.
            sorts = product(range(2), range(_RARE), [0, 0, 1, 1] if scenario.strata else [0])
            rows += (Patient(y, kind, HIGH if kind else LOW, arm) for y, kind, arm in sorts)
        # Its dose is the lowest, or every site would have the same range, and could tell it unseen.
        world[holders[0]].append(Patient(0, _RARE, LOW - 1))
    return world


def other_worlds(scenario: Scenario) -> Iterator[tuple[str, World]]:
    """How each differs from the base. A detector uses those that a coalition's ideal permits."""
    base, holders = base_world(scenario), scenario.holders

    def changed(change: Callable[[Patient], Patient], names: Sequence[str] = holders) -> World:
        return {**base, **{name: list(map(change, base[name])) for name in names}}

    for one, other in combinations(holders, 2):
        swapped = {**base, one: base[other], other: base[one]}
        yield f"{one} and {other} hold each other's patients", swapped
    yield "the rows are in reverse order", {name: rows[::-1] for name, rows in base.items()}
    yield "a number's values move within their bins", changed(lambda p: p._replace(dose=p.dose + 7))
    yield (
        "two categories swap names",
        changed(lambda p: p._replace(kind=2 - p.kind if p.kind < _RARE else p.kind)),
    )
    yield "a weight differs by less than its rounding", base_world(scenario, _nearly_as_good())
    for name in dict.fromkeys([holders[-1], holders[0]]) if scenario.recipe.min_cell > 1 else ():
        rows = list(base[name])
        at = next(at for at, row in enumerate(rows) if (row.label, row.kind) == (0, _RARE - 1))
        rows[at] = rows[at]._replace(kind=_RARE)
        yield f"a rare level has a second patient, at {name}", {**base, name: rows}
    for name in dict.fromkeys([holders[-1], holders[0]]):
        yield f"{name} has other patients", changed(_another, [name])


def _another(patient: Patient) -> Patient:
    label, kind, dose, arm = patient
    return Patient(label if kind else 1, (kind + 1) % 3, LOW + HIGH - dose, arm)


def _nearly_as_good() -> Sequence[Pair]:
    """A table with the same class totals and rounded weight, but another exact weight."""
    negatives, positives = roc.pool(_KINDS)
    tables = (
        [(a, b), (c, d), (negatives - a - c, positives - b - d)]
        for a, b, c, d in product(range(1, 6), repeat=4)
    )
    return next(
        table
        for table in tables
        if rounded_weight(table) == rounded_weight(_KINDS)
        and roc.area(roc.rank(table)) != roc.area(roc.rank(_KINDS))
    )
