"""Reading an outcome's columns: its class, its numbers, and which rows have no outcome."""

from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from functools import partial
from operator import not_
from typing import Any

import numpy as np

from wardsum.models.data.columns import Encoded, as_array, distinct, mapped
from wardsum.models.data.dictionary import Measure, MeasureRole, Outcome
from wardsum.models.data.outcomes import TimeOutcome
from wardsum.models.data.records import Value
from wardsum.models.data.time_units import SECONDS_IN, time_unit
from wardsum.tables.cells import Cells
from wardsum.tables.grid import Duration
from wardsum.tables.number_cells import NumberCells
from wardsum.tables.options import FileOptions
from wardsum.tables.parsers import class_cells
from wardsum.tables.problems import Cause, Problems
from wardsum.tables.rows import Block
from wardsum.tables.source import Source
from wardsum.text import listed

_IMPOSSIBLE: dict[MeasureRole, tuple[str, Callable[[int, int], bool]]] = {
    "count": ("a count that is negative or not whole", lambda x, one: x < 0 or x % one != 0),
    "exposure": ("an exposure of zero or less", lambda x, one: x <= 0),
    "time": ("a negative time", lambda x, one: x < 0),
    "entry": ("a negative time", lambda x, one: x < 0),
}
"""What no patient can have, in words and as a test of a scaled value, given the scaled 1."""
_CAUSES = {"time": "no_time", "entry": "no_time", "exposure": "no_exposure"}


class MeasureCells(NumberCells):
    """The parser of one of an outcome's numbers, which also refuses an impossible value."""

    def __init__(self, measure: Measure, options: FileOptions, *, scoring: bool = False) -> None:
        is_own = measure.role in ("value", "count") and not options.site
        missing_key = "outcome.missing" if is_own else options.key("missing")
        super().__init__(
            measure.number, options, scoring=scoring, key="outcome", missing_key=missing_key
        )
        self.one = measure.number.scale
        """The value of a cell that holds 1."""
        self._role = measure.role
        self._unit = time_unit(measure.number.label.unit)
        self._scale_key = options.key("scale")
        self._fix = (
            f"Correct it or, if it means that there is no value, list it in {missing_key}. "
            "A row that is no patient's belongs in files.skip_rows."
        )

    def reaching(self, least: int, cells: Sequence[str]) -> set[str]:
        """The cells whose scaled value is at least this."""
        values = self._value_of_each(cells).items()
        return {cell for cell, value in values if value is not None and value >= least}

    def _of_duration(self, cell: Duration) -> Decimal | Cause:
        """A time of follow-up is converted to the study's unit."""
        if self._role not in ("time", "entry"):
            return super()._of_duration(cell)
        if self._unit is None:
            units = listed([f'"{each}s"' for each in SECONDS_IN], joint="or")
            return Cause("a duration, in a study with no unit", f"Set outcome.unit to {units}.")
        if self._factor != 1:
            what = "a duration, which is converted to the study's unit by itself"
            return Cause(what, f"Remove the column from {self._scale_key}.")
        value = cell.seconds / SECONDS_IN[self._unit]
        return Decimal(value.numerator) / value.denominator

    def _check(
        self, values: Sequence[Value], cells: Sequence[str], rows: Sequence[int], problems: Problems
    ) -> None:
        super()._check(values, cells, rows, problems)
        if self._role not in _IMPOSSIBLE:
            return
        what, is_impossible = _IMPOSSIBLE[self._role]
        wrong = {x for x in set(distinct(values)) if x is not None and is_impossible(x, self.one)}
        if wrong:
            for row, cell, value in zip(rows, cells, values, strict=True):
                if value in wrong:
                    problems.add_row(row, Cause(what, self._fix), self.name, cell)


class OutcomeColumns:
    """The parsers of an outcome's columns, in the order of `Outcome.columns`."""

    def __init__(self, outcome: Outcome, options: FileOptions) -> None:
        self._outcome = outcome
        self._options = options
        self._classes = class_cells(outcome, options) if outcome.classes else None
        self._measures = [MeasureCells(each, options) for each in outcome.measures]
        self.parsers: list[Cells] = [*self._measures]
        if self._classes is not None:
            self.parsers.insert(0, self._classes)
        self.width = len(self.parsers)
        """How many columns `read` gives."""
        self._no_time = Cause(
            "a patient with a status, but no time",
            "Give the time of the event or of the last contact, and that of any entry. Those who "
            "lack one are seldom typical, so leaving them out biases the result. To do that all "
            f'the same, set {options.key("without_time")} = "skip".',
        )
        self._censor_at = None
        """`outcome.censor_at`, scaled as the times are."""
        if isinstance(outcome, TimeOutcome) and outcome.censor_at:
            self._censor_at = int(outcome.censor_at * self._measures[0].one)

    def parted(
        self, source: Source, block: Block, problems: Problems
    ) -> tuple[Block, dict[str, Block]]:
        """The rows that have an outcome, and the others by the field of `LeftOut` that counts them.

        A row with a faulty outcome counts as having one, so that its other cells are checked too.
        """
        whole = block
        left_out: dict[str, Block] = {}
        for cause, column, find in self._ways_to_lack_one():
            cells = source.cells(block, column) or ()
            if lacking := find(cells):
                lacks = mapped(lacking.__contains__, cells)
                own = block.where(lacks)
                block = block.where(mapped(not_, lacks))
                if cause == "no_time" and self._options.without_time == "refuse":
                    for row in own.rows:
                        problems.add_row(row, self._no_time, column)
                if cause in left_out:  # some rows lack a time, and others an entry
                    own = whole.where(
                        np.isin(whole.rows, [*left_out[cause].rows, *own.rows]).tolist()
                    )
                left_out[cause] = own
        return block, left_out

    def _ways_to_lack_one(self) -> Iterator[tuple[str, str, Callable[[Sequence[str]], set[str]]]]:
        """Each cause, its column, and the function that picks out the cells with that cause."""
        if self._classes is not None:
            yield "no_outcome", self._classes.name, self._classes.absent_among
            if self._options.other_classes == "skip":
                yield "other_class", self._classes.name, self._classes.undeclared_among
        for measure, parser in zip(self._outcome.measures, self._measures, strict=True):
            yield _CAUSES.get(measure.role, "no_outcome"), parser.name, parser.absent_among
        for entry in self._measures[1:] if self._censor_at else ():
            yield "too_late", entry.name, partial(entry.reaching, self._censor_at or 0)

    def read(self, source: Source, block: Block, problems: Problems) -> list[Sequence[Any]]:
        """The values of rows that have the outcome. A column that the file lacks is left out."""
        found = ((parser, source.cells(block, parser.name)) for parser in self.parsers)
        return [x.read(cells, block.rows, problems) for x, cells in found if cells is not None]

    def labels_and_measures(
        self, columns: Sequence[Sequence[int]]
    ) -> tuple[Sequence[int], Sequence[Sequence[int]]]:
        """Those fields of `Records`, from what the parsers read."""
        if not self._outcome.classes:
            return mapped(lambda _: 0, columns[0]), columns
        labels, *measures = columns
        if self._censor_at:
            labels, measures[0] = self._censored(labels, measures[0], self._censor_at)
        return labels, measures

    def _censored(
        self, labels: Sequence[int], times: Sequence[int], end: int
    ) -> tuple[Sequence[int], Sequence[int]]:
        """The same rows with any follow-up past `end` cut off. An event at that very time stays."""
        outcome = self._outcome
        assert isinstance(outcome, TimeOutcome)
        is_past = as_array(mapped(end.__lt__, times), bool)
        censored = outcome.names.index(outcome.censoring[0])
        codes = np.where(is_past, censored, as_array(labels, int))
        return Encoded(range(len(outcome.names)), codes), mapped(partial(min, end), times)
