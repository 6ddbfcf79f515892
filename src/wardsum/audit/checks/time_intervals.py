"""Tests of a short interval of time.

A site with many events in an interval learns from a blind test whether the others have just a few
there. If the interval is a day, that is the day of each of their events. So no count that is tested
may be of an interval much shorter than a tenth of the horizon.

The check gives some patients one time of follow-up, moves that time along, and sees where each
count rises from zero and where it falls back.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np
from attrs import evolve

from wardsum.audit.findings import Flaw
from wardsum.audit.oracle.rounds import DeclaredCircuit
from wardsum.audit.oracle.sites import MISFITS, picked, rows_of, site_of
from wardsum.circuits.gates import Negative
from wardsum.circuits.schedule import Circuit
from wardsum.errors import WardsumError
from wardsum.models.data.outcomes import TimeOutcome
from wardsum.models.data.records import Records
from wardsum.models.data.site import Site

Tally = Callable[[Site], Sequence[int]]

_SHORTEST = 1 / 10
"""Of the horizon."""
_EVEN_TIMES = 100
_PATIENTS = 60
"""Of each status. Their own times are tried too, so that the shortest intervals are found."""


class TimeIntervals:
    """Judges the tested counts of one study. It finds nothing unless the outcome is a time."""

    def __init__(self, sites: Sequence[Site]) -> None:
        self._sites = sites
        self._outcome = sites[0].schema.recipe.dictionary.outcome

    def of_bits(self, found: DeclaredCircuit) -> Iterator[Flaw]:
        """Judge the counts that a circuit compares with a threshold directly."""
        if not isinstance(self._outcome, TimeOutcome):
            return
        for bit in (each for each in found.circuit.outputs if isinstance(each, Negative)):
            circuit = Circuit(bit.inputs, ())
            if not any(each.exchanges for each in circuit.gates):
                for gate in circuit.sums:
                    yield from self.of_counts(gate.tally)

    def of_counts(self, tally: Tally) -> Iterator[Flaw]:
        outcome = self._outcome
        if not isinstance(outcome, TimeOutcome):
            return
        times, sites = self._at_each_time
        try:
            # Most tests take no notice of time, which three tries and the true times show.
            some = [self._sample, sites[0], sites[len(sites) // 2], sites[-1]]
            if len({tuple(tally(site)) for site in some}) == 1:
                return
            is_counted = np.array([tally(site) for site in sites]) != 0
        except (*MISFITS, WardsumError):
            return
        # An interval lies strictly between the last time before it and the first time after it.
        bounds = np.array([0, *times, np.inf])
        starts = bounds[is_counted.argmax(axis=0)]
        ends = bounds[len(times) + 1 - is_counted[::-1].argmax(axis=0)]
        lengths = np.where(is_counted.any(axis=0), ends - starts, np.inf)
        horizon = float(outcome.horizon)
        if lengths.min(initial=np.inf) < _SHORTEST * horizon:
            at = lengths.argmin()
            yield Flaw(
                "When other sites' events happened, since a short interval of time is tested.",
                "moved some patients' times, to find the interval that each tested count covers",
                f"an interval between {starts[at]:.6g} and {ends[at]:.6g}",
                f"no interval shorter than {_SHORTEST * horizon:.6g}",
            )

    @cached_property
    def _sample(self) -> Site:
        """One site with some patients of each status, from all over the study."""
        first = self._sites[0]
        everyone = site_of(first.name, first.schema, Records.join([*map(rows_of, self._sites)]))
        groups = np.array(first.schema.recipe.group(rows_of(everyone).labels))
        by_status = (np.flatnonzero(groups == group).tolist() for group in (0, 1))
        return picked(everyone, (x for own in by_status for x in own[:: 1 + len(own) // _PATIENTS]))

    @cached_property
    def _at_each_time(self) -> tuple[list[float], list[Site]]:
        """Rising times, and for each the sample with all its follow-up ending then."""
        assert isinstance(self._outcome, TimeOutcome)
        sample = self._sample
        rows = rows_of(sample)
        scale = self._outcome.measures[0].number.scale
        horizon = self._outcome.horizon * scale
        even = (round(horizon * at / _EVEN_TIMES) for at in range(_EVEN_TIMES + 1))
        real = (each for each in rows.measures[0] if each < horizon)
        ticks = sorted({*even, *real, round(2 * horizon)})
        entries = [[0] * len(rows) for _ in rows.measures[1:]]
        tables = ([evolve(rows, measures=[[tick] * len(rows), *entries])] for tick in ticks)
        sites = [evolve(sample, table=table) for table in tables]
        return [tick / scale for tick in ticks], sites
