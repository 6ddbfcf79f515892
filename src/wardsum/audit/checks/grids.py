"""Judging the figures that are opened on a grid: is a step coarse beside the sampling error?

The step is read off the circuit, whose last gate rounds a number of steps. The error is measured
by working that number out again on resampled patients.
"""

import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import permutations
from math import sqrt

import numpy as np

from wardsum.audit.checks.exact_sums import exact_sum
from wardsum.audit.findings import Doubt, Flaw
from wardsum.audit.oracle.rounds import DeclaredCircuit, DeclaredTotal
from wardsum.audit.oracle.sites import MISFITS, REPLACED, lone_patient, picked, resampled, tried
from wardsum.circuits.clear import ClearEvaluator
from wardsum.circuits.fixed_point import FRACTION_BITS, Fixed
from wardsum.circuits.gates import Floor, Gate, Negative
from wardsum.circuits.schedule import Circuit
from wardsum.errors import WardsumError
from wardsum.models.data.site import Site
from wardsum.models.questions.kinds import Array

RESAMPLES = 5

_MOST_STEPS = 2**11
"""In a standard error, for the median value of a figure. A coefficient has up to 128 in its error
with the other terms fixed, and its whole error is a few times that."""
_MOST_STEPS_OF_ANY = 2**15
"""Two terms that are nearly the same have far wider errors than the rest."""
_RESAMPLES_IF_EXACT = 25
_LONE_EFFECT = 3
"""Times that of any other patient who was tried."""
_SLIGHT_STEPS = 4
"""Any patient may move a figure so far, since a standard error has ten steps or more."""
_QUARTILE = 0.6745
"""The median size of a normal error, in standard deviations."""
_SUBSAMPLES = 24
_FEWEST_EVENT_COUNTS = 8
_WIDENING = 1.05
"""Half of the step to which a published interval is to be widened."""


class _Changed(ClearEvaluator):
    """Evaluates circuits on other patients than the study's."""

    def given(self, bits: Mapping[Negative, Fixed], wanted: Sequence[Gate]) -> list[Fixed] | None:
        """The opened `bits` stay as they were, since a figure may be blanked by one."""
        self._memory.update(bits.items())
        try:
            return self.evaluate(wanted)
        except (*MISFITS, WardsumError):
            return None


class Grids:
    """Judges the outputs of a study's circuits."""

    def __init__(self, sites: Sequence[Site]) -> None:
        self._resample = cache(lambda seed: _Changed(resampled(sites, seed)))
        self._other_outcomes = [_Changed(each) for each in lone_patient(sites)]

    def flaws(self, found: DeclaredCircuit) -> Iterator[Flaw | Doubt]:
        outputs = found.circuit.outputs
        what = f"A figure for {found.purpose}"
        if not all(isinstance(gate, Floor | Negative) for gate in outputs):
            yield Flaw(f"{what} that is not rounded.", "read the circuit", found.answer, "a grid")
        figures = [x.inputs[0] for x in outputs if isinstance(x, Floor) and all(x.shape)]
        if not figures:
            return
        moves = _moves(found, figures, map(self._resample, range(RESAMPLES)))
        if len(moves[0]) <= RESAMPLES // 2:
            yield Doubt(f"{what} could not be worked out on resampled patients.")
            return
        for gate, moved in zip(figures, moves, strict=True):
            steps = _real(found.values[gate])
            errors = np.median(np.abs(moved), axis=0) / _QUARTILE / sqrt(2 * REPLACED)
            yield from _too_fine(what, steps, errors)
            more = map(self._resample, range(_RESAMPLES_IF_EXACT))
            if _is_exact(gate, moved) and _is_exact(gate, _moves(found, [gate], more)[0]):
                yield Flaw(
                    f"{what} that is an exact sum, since its grid loses nothing.",
                    "resampled the patients, and it moved by whole steps alone",
                    np.floor(steps).tolist(),
                    "a rounded figure, or tested counts",
                )
        for moved in _moves(found, figures, self._other_outcomes) if self._other_outcomes else ():
            if len(moved) < len(self._other_outcomes):
                continue
            lone, *others = np.abs(moved).max(axis=1)
            if lone > _LONE_EFFECT * max(_SLIGHT_STEPS, *others):
                yield Flaw(
                    f"{what} that one patient decides, and so that patient's outcome.",
                    "changed the outcome of a patient whom the features set apart, and of others",
                    f"it moves by {lone:,.0f} steps",
                    f"about {max(others):,.0f}, as for the others",
                )


def _moves(
    found: DeclaredCircuit, figures: Sequence[Gate], changes: Iterable[_Changed]
) -> list[Array]:
    """For each figure: by how many steps each of its values moves, with each change."""
    bits = {x: found.values[x] for x in found.circuit.outputs if isinstance(x, Negative)}
    again = list(filter(None, (each.given(bits, figures) for each in changes)))
    return [
        np.array([_real(each[at] - found.values[gate]) for each in again])
        for at, gate in enumerate(figures)
    ]


def _real(values: Fixed) -> Array:
    return np.asarray(np.ravel(values).astype(float) / 2.0**FRACTION_BITS)


def _is_exact(figure: Gate, moves: Array) -> bool:
    """A figure that the circuit has already made of bits or of rounded values is no exact sum."""
    return bool(np.rint(moves).any() and np.abs(moves - np.rint(moves)).max() < 2**-20) and not any(
        isinstance(x, Floor | Negative) for x in Circuit([figure], ()).gates
    )


def _too_fine(what: str, steps: Array, errors: Array) -> Iterator[Flaw]:
    """Both are in steps. A value of only a few steps says little, however far it could move."""
    told = np.minimum(errors, np.abs(steps))
    told = told[told >= 1]
    if len(told) and (np.median(told) > _MOST_STEPS or told.max() > _MOST_STEPS_OF_ANY):
        yield Flaw(
            f"{what} on too fine a grid, which encodes its patients.",
            "resampled the patients, and counted the steps in the figure's standard error",
            f"up to {told.max():,.0f} steps in a standard error",
            f"at most {_MOST_STEPS:,}",
        )


def of_own_figures(total: DeclaredTotal, sites: Sequence[Site], t: int) -> Iterator[Flaw]:
    """A site needs enough patients to publish. Its figures must be coarse, and count no events."""
    if any(sum(map(bool, slot)) > 1 for slot in zip(*total.shares, strict=True)):
        yield exact_sum(total, "several sites add to one of its slots")
        return
    for site, share in zip(sites, total.shares, strict=True):
        own = [at for at, value in enumerate(share) if value]
        if not own:
            continue
        if (fewest := min(_groups(site))) < t:
            yield Flaw(
                f"The own figures of {site.name}, which rest on fewer than {t} patients.",
                "read the total",
                [share[at] for at in own],
                f"nothing from a site with a group of {fewest}",
            )
            continue
        source = random.Random(0)
        shares = (source.uniform(0.4, 1) for _ in range(_SUBSAMPLES))
        subsamples = [
            picked(site, [x for x in range(site.rows) if source.random() < p]) for p in shares
        ]
        parts = [(site, share), *((x, tried(total.statistic, x)) for x in subsamples)]
        published = [(x, [part[at] for at in own]) for x, part in parts if part]
        published = [(x, figures) for x, figures in published if all(figures)]
        values = np.array([figures for _, figures in published], dtype=object)
        steps = np.maximum(1, np.gcd.reduce(values - values[0], axis=0))
        in_steps = (values / steps).astype(float)
        yield from _too_fine(f"An own figure of {site.name}", in_steps[0], in_steps.std(axis=0))
        yield from _counting_events([x for x, _ in published], values.astype(float))


def _groups(site: Site) -> list[int]:
    """The events, and for a class the other patients too. Failing those, all the patients."""
    recipe = site.schema.recipe
    if recipe.positive is None:
        return [site.rows]
    events = site.class_counts[recipe.positive]
    return [events, site.rows - events] if recipe.dictionary.outcome.kind == "class" else [events]


def _counting_events(sites: Sequence[Site], figures: Array) -> Iterator[Flaw]:
    """Two figures whose ratio keeps step with the error of a count, as an interval's ends do.

    `sites` are the true one and then its subsamples, and `figures` has a row for each.
    """
    site = sites[0]
    events = np.array([_groups(each)[0] for each in sites])
    errors = np.sqrt(1 / events - 1 / np.array([each.rows for each in sites]))
    if len(set(events)) < _FEWEST_EVENT_COUNTS or not errors.all() or figures.min() <= 0:
        return
    for high, low in permutations(figures.T, 2):
        widths = np.log(high / low)
        factors = widths / errors
        if factors.min() > 0 and factors.max() < _WIDENING * factors.min():
            error = widths[0] / np.median(factors[1:])
            yield Flaw(
                f"The number of events at {site.name}, from the width of its interval.",
                "fitted the interval's width to the events in subsamples, and solved for them",
                round(1 / (error**2 + 1 / site.rows)),
                int(events[0]),
            )
