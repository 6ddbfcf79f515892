"""Checking the rows of an outcome that has an `entry`, each of which is an interval of time.

An interval must end after it starts. The intervals of one patient may leave gaps, but must not
overlap, or that patient would be at risk twice at once.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from wardsum.models.data.columns import as_array
from wardsum.models.data.outcomes import TimeOutcome
from wardsum.models.data.records import Records
from wardsum.tables.problems import Cause, Problems, quoted


class IntervalCheck:
    """The check of one outcome, over one pass of a file. A patient's rows may lie anywhere."""

    def __init__(self, outcome: TimeOutcome, patient: str | None) -> None:
        self._patient = patient
        self._seen: list[list[NDArray[Any]]] = []
        time, entry = quoted(outcome.time), quoted(outcome.entry or "")
        self._backwards = Cause(
            f"follow-up whose end ({time}) is not after its start ({entry})",
            "Check that both are on one scale of time. For an event on the day of entry, add half "
            "a day to its time.",
        )
        self._overlapping = Cause(
            f"an interval that starts ({entry}) before another of that patient has ended ({time})",
            "Give each stretch of a patient's follow-up one row. If two patients share an "
            "identifier, give them one each.",
        )

    def add(self, records: Records, sites: NDArray[np.intp]) -> None:
        """Take note of some rows, with each one's site, since two sites may use one identifier."""
        rows = as_array(records.row_numbers, int)
        patients = as_array(records.identifiers[self._patient], int) if self._patient else rows
        times, entries = (as_array(each, float) for each in records.measures)
        self._seen.append([rows, times, entries, patients, sites])

    def report(self, problems: Problems) -> None:
        if not self._seen:
            return
        columns = list(map(np.concatenate, zip(*self._seen, strict=True)))
        order = np.lexsort(columns[2:])  # by site, then by patient, and then by entry
        rows, times, entries, patients, sites = (each[order] for each in columns)
        is_same_patient = (np.diff(patients) == 0) & (np.diff(sites) == 0)
        for cause, wrong in [
            (self._backwards, rows[times <= entries]),
            (self._overlapping, rows[1:][is_same_patient & (entries[1:] < times[:-1])]),
        ]:
            for row in np.sort(wrong).tolist():
                problems.add_row(row, cause)
