"""Reading an outcome's columns: its class, its numbers, and which rows have no outcome."""

from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from operator import not_
from typing import Any

from wardsum.models.data.columns import distinct, mapped
from wardsum.models.data.dictionary import Measure, MeasureRole, Outcome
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
}
"""What no patient can have, in words and as a test of a scaled value, given the scaled 1."""
_CAUSES = {"time": "no_time", "exposure": "no_exposure"}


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

    def _of_duration(self, cell: Duration) -> Decimal | Cause:
        """A time of follow-up is converted to the study's unit."""
        if self._role != "time":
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
            "Give the time of the event or of the last contact. Those who lack one are seldom "
            "typical, so leaving them out biases the result. To do that all the same, set "
            f'{options.key("without_time")} = "skip".',
        )

    def parted(
        self, source: Source, block: Block, problems: Problems
    ) -> tuple[Block, dict[str, Block]]:
        """The rows that have an outcome, and the others by the field of `LeftOut` that counts them.

        A row with a faulty outcome counts as having one, so that its other cells are checked too.
        """
        left_out = {}
        for cause, column, find in self._ways_to_lack_one():
            cells = source.cells(block, column) or ()
            if lacking := find(cells):
                lacks = mapped(lacking.__contains__, cells)
                left_out[cause] = block.where(lacks)
                block = block.where(mapped(not_, lacks))
        if "no_time" in left_out and self._options.without_time == "refuse":
            for row in left_out["no_time"].rows:
                problems.add_row(row, self._no_time, self._measures[0].name)
        return block, left_out

    def _ways_to_lack_one(self) -> Iterator[tuple[str, str, Callable[[Sequence[str]], set[str]]]]:
        """Each cause, its column, and the function that picks out the cells with that cause."""
        if self._classes is not None:
            yield "no_outcome", self._classes.name, self._classes.absent_among
            if self._options.other_classes == "skip":
                yield "other_class", self._classes.name, self._classes.undeclared_among
        for measure, parser in zip(self._outcome.measures, self._measures, strict=True):
            yield _CAUSES.get(measure.role, "no_outcome"), parser.name, parser.absent_among

    def read(self, source: Source, block: Block, problems: Problems) -> list[Sequence[Any]]:
        """The values of rows that have the outcome. A column that the file lacks is left out."""
        found = ((parser, source.cells(block, parser.name)) for parser in self.parsers)
        return [x.read(cells, block.rows, problems) for x, cells in found if cells is not None]

    def labels_and_measures(
        self, columns: Sequence[Sequence[int]]
    ) -> tuple[Sequence[int], Sequence[Sequence[int]]]:
        """Those fields of `Records`, from what the parsers read."""
        if self._outcome.classes:
            return columns[0], columns[1:]
        return mapped(lambda _: 0, columns[0]), columns
