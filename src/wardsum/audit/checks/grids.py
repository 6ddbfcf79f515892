"""Judging what a circuit opens: is each figure's step coarse beside its sampling error?

The step is read off the circuit, whose last gate rounds a number of steps. The error is measured
by working that number out again on resampled patients. Bits that compare one hidden number with
several thresholds are a figure too, and its step is the gap between the nearest two.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache, partial
from itertools import islice
from math import sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wardsum.audit.findings import Doubt, Flaw
from wardsum.audit.oracle.rounds import DeclaredCircuit
from wardsum.audit.oracle.sites import (
    MISFITS,
    REPLACED,
    RESAMPLES,
    Patient,
    lone_patient,
    only,
    patients_of,
    resampled,
)
from wardsum.circuits.clear import ClearEvaluator
from wardsum.circuits.fixed_point import FRACTION_BITS, Fixed
from wardsum.circuits.gates import Floor, Gate, Negative
from wardsum.circuits.schedule import Circuit
from wardsum.errors import WardsumError
from wardsum.models.data.site import Site
from wardsum.models.questions.kinds import Array
from wardsum.text import counted

_MOST_STEPS = 2**11
"""In a standard error, for the median value of a figure. A coefficient has up to 128 in its error
with the other terms fixed, and its whole error is a few times that."""
_MOST_STEPS_OF_ANY = 2**15
"""Two terms that are nearly the same have far wider errors than the rest."""
_NO_MOVE = 2**-20
"""In steps. Sums of floats differ by less if they are added in another order."""
_RESAMPLES_IF_EXACT = 25
_KEPT_COPIES = 32
_LONE_EFFECT = 3
"""Times that of any other patient who was tried."""
_SLIGHT_STEPS = 4
"""Any patient may move a figure so far, since a standard error has ten steps or more."""
_QUARTILE = 0.6745
"""The median size of a normal error, in standard deviations."""


class _Changed(ClearEvaluator):
    """Evaluates circuits on other patients than the study's."""

    def moves(self, found: DeclaredCircuit, gates: Sequence[Gate]) -> list[Array]:
        """Return how far each gate's values move. They are NaN if the circuit fails."""
        # The opened bits stay as they were, since a figure may be blanked by one.
        bits = (each for each in found.circuit.outputs if isinstance(each, Negative))
        self._memory.update((each, found.values[each]) for each in bits)
        try:
            again = self.evaluate(gates)
        except (*MISFITS, WardsumError):
            return [np.full(found.values[gate].size, np.nan) for gate in gates]
        return [_real(x - found.values[gate]) for x, gate in zip(again, gates, strict=True)]


class _Figure(NamedTuple):
    """Some hidden values of a circuit, and how closely they are told."""

    found: DeclaredCircuit
    gate: Gate
    step: Array | float
    """It is infinite for a value of which only one side is told."""
    steps: Array
    """How many steps each value has."""

    def moves(self, changes: Iterable[_Changed]) -> Array:
        """Return a row for each change, with the steps by which each value moves."""
        return np.array([each.moves(self.found, [self.gate])[0] / self.step for each in changes])


class Grids:
    """Judges the outputs of a study's circuits, in their order."""

    def __init__(self, sites: Sequence[Site]) -> None:
        self._patients = patients_of(sites)
        self._min_cell = sites[0].schema.recipe.min_cell
        self._resample = cache(lambda seed: _Changed(resampled(sites, seed)))
        self._only = lru_cache(_KEPT_COPIES)(lambda patients: _Changed(only(sites, patients)))
        self._other_outcomes = [_Changed(each) for each in lone_patient(sites)]
        self._compared: defaultdict[bytes, list[float]] = defaultdict(list)
        """How far a hidden number lay from each threshold. It is known by its moves."""

    def flaws(self, found: DeclaredCircuit) -> Iterator[Flaw | Doubt]:
        what = f"A figure for {found.purpose}"
        outputs = [each for each in found.circuit.outputs if all(each.shape)]
        if not all(isinstance(each, Floor | Negative) for each in outputs):
            yield Flaw(f"{what} that is not rounded.", "read the circuit", found.answer, "a grid")
            return
        gates = [each.inputs[0] for each in outputs]
        tries = (self._resample(seed).moves(found, gates) for seed in range(RESAMPLES))
        by_resample = [each for each in tries if not np.isnan(each[0]).any()]
        if len(by_resample) <= RESAMPLES // 2:
            yield Doubt(f"{what} could not be worked out on resampled patients.")
            return
        for at, output in enumerate(outputs):
            figure = _Figure(found, gates[at], 1, _real(found.values[gates[at]]))
            moves = np.array([each[at] for each in by_resample])
            if isinstance(output, Negative):
                figure = self._told_by_bits(figure, moves)
                moves /= figure.step
            errors = np.median(np.abs(moves), axis=0) / _QUARTILE / sqrt(2 * REPLACED)
            yield from too_fine(what, figure.steps, errors)
            yield from islice(self._of_few_patients(what, figure, moves), 1)
            yield from self._exact(what, figure, moves)
            if isinstance(output, Floor) and self._other_outcomes:
                yield from self._decided_by_one(what, figure)

    def _told_by_bits(self, margins: _Figure, moves: Array) -> _Figure:
        """The figure that these comparisons give, with the earlier ones of the same numbers."""
        # "x < c" and "x > c" move in opposite ways.
        signs = np.sign(moves[np.abs(moves).argmax(axis=0), range(moves.shape[1])])
        numbers = [np.float32(each + 0).tobytes() for each in (signs * moves).T]
        for number, margin in zip(numbers, signs * margins.steps, strict=True):
            self._compared[number].append(margin)
        told = {number: _bracket(self._compared[number]) for number in set(numbers)}
        step, steps, farthest = np.transpose([told[number] for number in numbers])
        # The search for a quantile compares counts with ranks, which are public.
        is_count = _are_whole(moves) & (farthest <= len(self._patients))
        return margins._replace(step=np.where(is_count, np.inf, step), steps=steps)

    def _exact(self, what: str, figure: _Figure, moves: Array) -> Iterator[Flaw]:
        """A figure that the circuit has already made of bits or of rounded values is no sum."""
        is_whole = _are_whole(moves)
        if not is_whole.any() or any(
            isinstance(gate, Floor | Negative) for gate in Circuit([figure.gate], ()).gates
        ):
            return
        more = figure.moves(map(self._resample, range(_RESAMPLES_IF_EXACT)))
        if (is_whole & _are_whole(more)).any():
            yield Flaw(
                f"{what} that is an exact sum, since its grid loses nothing.",
                "resampled the patients, and it moved by whole steps alone",
                figure.found.answer,
                "a rounded figure, or tested counts",
            )

    def _of_few_patients(self, what: str, figure: _Figure, moves: Array) -> Iterator[Flaw]:
        """Values to which a few patients add a step or more, and the others nothing.

        Such a value stays still in some resample, since each of those touches other patients.
        """
        is_still = np.abs(moves) < _NO_MOVE

        @cache
        def moved(patients: tuple[Patient, ...]) -> Array:
            return np.asarray(np.abs(figure.moves([self._only(patients)])[0]))

        def suffice(slot: int, patients: tuple[Patient, ...]) -> bool:
            return bool(moved(patients)[slot] < _NO_MOVE)

        for slot in np.flatnonzero(is_still.any(axis=0) & ~is_still.all(axis=0)).tolist():
            few = self._deciding(partial(suffice, slot))
            if few and moved(())[slot] >= 1:
                yield Flaw(
                    f"{what} that comes from {counted(len(few), 'patient')} alone.",
                    "left out all the other patients, and it did not move",
                    [f"{site}, row {row + 1}" for site, row in few],
                    f"{self._min_cell} patients or more",
                )

    def _deciding(self, suffice: Callable[[tuple[Patient, ...]], bool]) -> tuple[Patient, ...]:
        """Return fewer than `min_cell` patients who suffice for a value, or none."""
        patients = self._patients
        t = self._min_cell
        while len(patients) >= t:
            pieces = (set(patients[at :: 2 * t]) for at in range(2 * t))
            needed = (x for x in pieces if not suffice(tuple(y for y in patients if y not in x)))
            kept = list(islice(needed, t))
            if len(kept) == t:
                return ()
            patients = tuple(sorted(each for piece in kept for each in piece))
        return patients if suffice(patients) else ()

    def _decided_by_one(self, what: str, figure: _Figure) -> Iterator[Flaw]:
        lone, *others = np.abs(figure.moves(self._other_outcomes)).max(axis=1)
        if lone > _LONE_EFFECT * np.max([_SLIGHT_STEPS, *others]):
            yield Flaw(
                f"{what} that one patient decides, and so that patient's outcome.",
                "changed the outcome of a patient whom the features set apart, and of others",
                f"it moves by {lone:,.0f} steps",
                f"about {max(others):,.0f}, as for the others",
            )


def _real(values: Fixed) -> Array:
    return np.asarray(np.ravel(values).astype(float) / 2.0**FRACTION_BITS)


def _are_whole(moves: Array) -> NDArray[np.bool_]:
    """For each value, whether it moves, and by whole steps alone."""
    whole = np.rint(moves)
    return np.asarray(whole.any(axis=0) & (np.abs(moves - whole).max(axis=0) < _NO_MOVE))


def _bracket(margins: Sequence[float]) -> tuple[float, float, float]:
    """Return the gap between the thresholds nearest to a number, how many such steps lead to the
    outermost threshold on its shorter side, and how far away the farthest lies."""
    above = [each for each in margins if each > 0]
    below = [-each for each in margins if each < 0]
    if not (above and below):
        return np.inf, 0, 0
    step = min(above) + min(below)
    return step, min(max(above), max(below)) / step, max(*above, *below)


def too_fine(what: str, steps: Array, errors: Array) -> Iterator[Flaw]:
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
