"""Judging what a circuit opens: is each figure's step coarse beside its sampling error?

The step is read off the circuit, whose last gate rounds a number of steps. The error is measured
by working that number out again on resampled patients. Bits that compare one hidden number with
several thresholds are a figure too, and its step is the gap between the nearest two.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice
from math import sqrt

import numpy as np
from numpy.typing import NDArray

from wardsum.audit.checks.few_patients import FewPatients
from wardsum.audit.findings import Doubt, Flaw
from wardsum.audit.oracle.figures import NO_MOVE, Changed, HiddenFigure, as_real
from wardsum.audit.oracle.rounds import DeclaredCircuit
from wardsum.audit.oracle.sites import REPLACED, RESAMPLES, resampled
from wardsum.circuits.gates import Floor, Gate, Negative
from wardsum.circuits.schedule import Circuit
from wardsum.models.data.site import Site
from wardsum.models.questions.kinds import Array

_MOST_STEPS = 2**11
"""In a standard error, for the median value of a figure. A coefficient has up to 128 in its error
with the other terms fixed, and its whole error is a few times that."""
_MOST_STEPS_OF_ANY = 2**15
"""Two terms that are nearly the same have far wider errors than the rest. A figure that is one
number, such as a log-likelihood, may have this many too."""
_MOST_STEPS_IF_ROUGH = 12
_RESAMPLES_IF_EXACT = 25
_QUARTILE = 0.6745
"""The median size of a normal error, in standard deviations."""


class Grids:
    """Judges the outputs of a study's circuits, in their order."""

    def __init__(self, sites: Sequence[Site], *, fits_a_model: bool) -> None:
        self._patients = sum(site.rows for site in sites)
        self._resample = cache(lambda seed: Changed(resampled(sites, seed)))
        self._few = FewPatients(sites, fits_a_model=fits_a_model)
        self._compared: defaultdict[bytes, list[float]] = defaultdict(list)
        """How far a hidden number lay from each threshold. It is known by its moves."""
        self.rough: set[Gate] = set()
        """The figures so far that have only a few steps in their standard errors."""

    def flaws(self, found: DeclaredCircuit) -> Iterator[Flaw | Doubt]:
        what = found.what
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
            figure = HiddenFigure(found, gates[at], 1, as_real(found.values[gates[at]]))
            moves = np.array([each[at] for each in by_resample])
            if isinstance(output, Negative):
                figure = self._told_by_bits(figure, moves)
                moves /= figure.step
            errors = np.median(np.abs(moves), axis=0) / _QUARTILE / sqrt(2 * REPLACED)
            if np.median(errors) <= _MOST_STEPS_IF_ROUGH:
                self.rough.add(output)
            yield from too_fine(what, figure.steps, errors)
            yield from self._exact(figure, moves)
            yield from islice(self._few.from_few_alone(figure, moves), 1)
            if isinstance(output, Floor):
                yield from self._few.decided_by_one(figure)
                yield from self._few.kept_apart(figure)

    def _told_by_bits(self, margins: HiddenFigure, moves: Array) -> HiddenFigure:
        """The figure that these comparisons give, with the earlier ones of the same numbers."""
        # "x < c" and "x > c" move in opposite ways.
        signs = np.sign(moves[np.abs(moves).argmax(axis=0), range(moves.shape[1])])
        # Adding 0 turns -0.0 into 0.0, and single precision drops the errors of truncation.
        numbers = [np.float32(each + 0).tobytes() for each in (signs * moves).T]
        for number, margin in zip(numbers, signs * margins.steps, strict=True):
            self._compared[number].append(margin)
        told = {number: _bracket(self._compared[number]) for number in set(numbers)}
        step, steps = np.transpose([told[number] for number in numbers])
        # The search for a quantile compares counts with ranks, which are public.
        is_count = _are_whole(moves) & (steps <= self._patients / step)
        return margins._replace(step=np.where(is_count, np.inf, step), steps=steps)

    def _exact(self, figure: HiddenFigure, moves: Array) -> Iterator[Flaw]:
        """What the circuit has multiplied, compared or rounded is no longer a sum."""
        is_whole = _are_whole(moves)
        if not is_whole.any() or any(gate.exchanges for gate in Circuit([figure.gate], ()).gates):
            return
        more = figure.moves(map(self._resample, range(_RESAMPLES_IF_EXACT)))
        if (is_whole & _are_whole(more)).any():
            yield Flaw(
                f"{figure.found.what} that is an exact sum, since its grid loses nothing.",
                "resampled the patients, and it moved by whole steps alone",
                figure.found.answer,
                "a rounded figure, or tested counts",
            )


def _are_whole(moves: Array) -> NDArray[np.bool_]:
    """For each value, whether it moves, and by whole steps alone."""
    whole = np.rint(moves)
    return np.asarray(whole.any(axis=0) & (np.abs(moves - whole).max(axis=0) < NO_MOVE))


def _bracket(margins: Sequence[float]) -> tuple[float, float]:
    """Return the gap between the thresholds nearest to a number, and how many such steps lead to
    the outermost threshold on its shorter side."""
    above = [each for each in margins if each > 0]
    below = [-each for each in margins if each < 0]
    if not (above and below):
        return np.inf, 0
    step = min(above) + min(below)
    return step, min(max(above), max(below)) / step


def too_fine(what: str, steps: Array, errors: Array) -> Iterator[Flaw]:
    """Both are in steps. A value of only a few steps says little, however far it could move."""
    told = np.minimum(errors, np.abs(steps))
    most = _MOST_STEPS if len(told) > 1 else _MOST_STEPS_OF_ANY
    told = told[told >= 1]
    if len(told) and (np.median(told) > most or told.max() > _MOST_STEPS_OF_ANY):
        yield Flaw(
            f"{what} on too fine a grid, which encodes its patients.",
            "resampled the patients, and counted the steps in the figure's standard error",
            f"up to {told.max():,.0f} steps in a standard error",
            f"at most {most:,}",
        )
