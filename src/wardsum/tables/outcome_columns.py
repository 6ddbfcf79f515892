"""Reading an outcome's columns: its class, its numbers, and which rows have no outcome."""

from collections.abc import Callable, Sequence
from itertools import compress

from wardsum.models.data.columns import distinct, mapped
from wardsum.models.data.dictionary import Measure, MeasureRole, Outcome
from wardsum.models.data.records import Value
from wardsum.tables.cells import Cells, NumberCells
from wardsum.tables.options import FileOptions
from wardsum.tables.parsers import class_cells
from wardsum.tables.problems import Cause, Problems, quoted
from wardsum.tables.rows import Block
from wardsum.tables.source import Source

_IMPOSSIBLE: dict[MeasureRole, tuple[str, Callable[[int, int], bool]]] = {
    "count": ("a count that is negative or not whole", lambda x, one: x < 0 or x % one != 0),
    "exposure": ("an exposure of zero or less", lambda x, one: x <= 0),
    "time": ("a negative time", lambda x, one: x < 0),
}
"""What no patient can have, in words and as a test of a scaled value, given the scaled 1."""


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
        self._fix = (
            f"Correct it or, if it means that there is no value, list it in {missing_key}. "
            "A row that is no patient's belongs in files.skip_rows."
        )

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
        self.parsers: list[Cells] = [class_cells(outcome, options)] if outcome.classes else []
        self.parsers += [MeasureCells(each, options) for each in outcome.measures]
        self._no_time = Cause(
            "an event with no time",
            "Give its time, or list the row in files.skip_rows to leave the patient out.",
        )

    @property
    def lack(self) -> str:
        """Why a row was left out."""
        return " or no ".join(["no outcome", *map(quoted, self._outcome.columns[1:])])

    def parted(
        self, source: Source, block: Block, problems: Problems
    ) -> tuple[Block, Block | None]:
        """The rows that have an outcome, and any others. A faulty one counts, to be checked too."""
        lacking = []
        for parser in self.parsers:
            cells = source.cells(block, parser.name) or ()
            if absent := parser.absent_among(cells):
                lacking.append(mapped(absent.__contains__, cells))
        if not lacking:
            return block, None
        lacks = lacking[0] if len(lacking) == 1 else list(map(any, zip(*lacking, strict=True)))
        others = block.where(lacks)
        if self._outcome.classes and self._outcome.measures:
            self._check_events(source, others, problems)
        return block.where(mapped(lambda each: not each, lacks)), others

    def _check_events(self, source: Source, left_out: Block, problems: Problems) -> None:
        """A row that is left out though it has a status lacks its time, as no event may."""
        status, time = self.parsers
        if (cells := source.cells(left_out, status.name)) is None:
            return
        event = self._outcome.names.index(self._outcome.positive or "")
        are_events = (each == event for each in status.read(cells, left_out.rows, problems))
        for row in compress(left_out.rows, are_events):
            problems.add_row(row, self._no_time, time.name)

    def labels_and_measures(
        self, columns: Sequence[Sequence[int]]
    ) -> tuple[Sequence[int], Sequence[Sequence[int]]]:
        """Those fields of `Records`, from what the parsers read."""
        if self._outcome.classes:
            return columns[0], columns[1:]
        return mapped(lambda _: 0, columns[0]), columns
