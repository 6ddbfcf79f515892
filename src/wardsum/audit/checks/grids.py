"""Judging what a circuit opens: is each figure's step coarse beside its sampling error?

The step is read off the circuit, whose last gate rounds a number of steps. The error is measured
by working that number out again on resampled patients. Bits that compare one hidden number with
several thresholds are a figure too, and its step is the gap between the nearest two.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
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
_LONE_EFFECT = 3
"""Times that of any other patient who was tried."""
_SLIGHT_STEPS = 4
"""Any patient may move a figure so far, since a standard error has ten steps or more."""
_QUARTILE = 0.6745
"""The median size of a normal error, in standard deviations."""


class _Changed(ClearEvaluator):
    """Evaluates circuits on other patients than the study's."""

    def moves(self, found: DeclaredCircuit, gate: Gate) -> Array:
        """Return how far each of a gate's values moves, or NaN if the circuit fails."""
        # The opened bits stay as they were, since a figure may be blanked by one.
        bits = (each for each in found.circuit.outputs if isinstance(each, Negative))
        self._memory.update((each, found.values[each]) for each in bits)
        try:
            (values,) = self.evaluate([gate])
        except (*MISFITS, WardsumError):
            return np.full(found.values[gate].size, np.nan)
        return _real(values - found.values[gate])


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
        return np.array([each.moves(self.found, self.gate) / self.step for each in changes])


class Grids:
    """Judges the outputs of a study's circuits, in their order."""

    def __init__(self, sites: Sequence[Site]) -> None:
        self._sites = sites
        self._patients = patients_of(sites)
        self._min_cell = sites[0].schema.recipe.min_cell
        self._resample = cache(lambda seed: _Changed(resampled(sites, seed)))
        self._other_outcomes = [_Changed(each) for each in lone_patient(sites)]
        self._compared: defaultdict[bytes, list[float]] = defaultdict(list)
        """How far a hidden number lay from each threshold. It is known by its moves."""

    def flaws(self, found: DeclaredCircuit) -> Iterator[Flaw | Doubt]:
        what = f"A figure for {found.purpose}"
        for output in (each for each in found.circuit.outputs if all(each.shape)):
            if not isinstance(output, Floor | Negative):
                yield Flaw(
                    f"{what} that is not rounded.", "read the circuit", found.answer, "a grid"
                )
                continue
            (gate,) = output.inputs
            figure = _Figure(found, gate, 1, _real(found.values[gate]))
            moves = figure.moves(map(self._resample, range(RESAMPLES)))
            moves = moves[~np.isnan(moves[:, 0])]
            if len(moves) <= RESAMPLES // 2:
                yield Doubt(f"{what} could not be worked out on resampled patients.")
                continue
            if isinstance(output, Negative):
                figure = self._told_by_bits(figure, moves)
                moves /= figure.step
            errors = np.median(np.abs(moves), axis=0) / _QUARTILE / sqrt(2 * REPLACED)
            yield from too_fine(what, figure.steps, errors)
            # A search for a quantile compares counts with ranks, and may fix one that way.
            fewest = 1 if isinstance(output, Floor) else self._min_cell
            yield from islice(self._of_few_patients(what, figure, moves, fewest), 1)
            if isinstance(output, Floor) or figure.steps.max() > len(self._patients):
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
        step, steps = np.transpose([told[number] for number in numbers])
        return margins._replace(step=step, steps=steps)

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

    def _of_few_patients(
        self, what: str, figure: _Figure, moves: Array, fewest: int
    ) -> Iterator[Flaw]:
        """Values to which a few patients add `fewest` steps or more, and the others nothing.

        Such a value stays still in some resample, since each of those touches other patients.
        """
        is_still = np.abs(moves) < _NO_MOVE

        @cache
        def moved(patients: tuple[Patient, ...]) -> Array:
            return np.asarray(np.abs(figure.moves([_Changed(only(self._sites, patients))])[0]))

        def suffice(slot: int, patients: tuple[Patient, ...]) -> bool:
            return bool(moved(patients)[slot] < _NO_MOVE)

        for slot in np.flatnonzero(is_still.any(axis=0) & ~is_still.all(axis=0)).tolist():
            few = self._deciding(partial(suffice, slot))
            if few and moved(())[slot] >= fewest:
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


def _bracket(margins: Sequence[float]) -> tuple[float, float]:
    """Return the gap between the thresholds nearest to a number, and how many such steps lead from
    it to the outermost threshold on its shorter side."""
    above = [each for each in margins if each > 0]
    below = [-each for each in margins if each < 0]
    if not (above and below):
        return np.inf, 0
    step = min(above) + min(below)
    return step, min(max(above), max(below)) / step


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
