"""Finding the table in a file: its sheet or separator, its header, and each wanted column.

Nothing is sniffed from the look of the text. The layout is the one under which the study's own
column names appear, or, in a file with no header, under which its own values do.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from attrs import evolve, frozen

from wardsum.errors import DataError, did_you_mean
from wardsum.models.data.dictionary import fold_text
from wardsum.tables.column_names import IN_MEMORY, ColumnNames, Wanted
from wardsum.tables.formats import open_table
from wardsum.tables.frame import Frame
from wardsum.tables.grid import (
    MAX_COLUMNS,
    Grid,
    Head,
    NamedColumns,
    Row,
    Selection,
    filled,
    read_head,
    used_width,
)
from wardsum.tables.numbers import readings
from wardsum.tables.options import FileOptions
from wardsum.tables.problems import RowTally, first_few, quoted
from wardsum.text import plain

_SAMPLE_ROWS = 20
_SERIAL_NAME = re.compile(r"(id|no|nr|num|number|#|row|index|case|record|patient|subject)\W*$")


@frozen(repr=False)
class Layout:
    grid: Grid | Selection
    skip: int
    """How many rows come before the patients'."""
    names: Row
    """The columns as the file, or `files.columns`, names them."""
    width: int
    """A row's usual length, which takes in any empty trailing columns."""
    positions: Mapping[str, int]
    """Where each wanted column is, from 0."""
    has_header: bool
    notes: tuple[str, ...]
    problems: tuple[str, ...]
    """Such as wanted columns that were not found. The others can still be checked."""

    @property
    def has_semicolons(self) -> bool:
        return self.grid.separator == ";" and len(self.names) > 1

    @property
    def is_partial(self) -> bool:
        """Whether the table has further columns, which are not read."""
        return isinstance(self.grid, Selection) and self.width < len(self.grid.table.names)

    def narrowed(self) -> "Layout":
        """With only the wanted columns, where the format can leave the others unread."""
        if not isinstance(self.grid, Selection):
            return self
        # In memory the first column costs little, and it is where a totals row has its label.
        first = [0] if isinstance(self.grid.table, Frame) else []
        kept = sorted({*first, *self.positions.values()})
        places = {old: new for new, old in enumerate(kept)}
        return evolve(
            self,
            grid=Selection(self.grid.table, kept),
            names=[self.names[at] for at in kept],
            width=len(kept),
            positions={name: places[at] for name, at in self.positions.items()},
        )


@frozen
class _Candidate:
    layout: Layout
    score: tuple[int, ...]
    plausible: bool
    """Whether it has patients' rows and every wanted column."""


def find_layout(
    origin: Path | Frame,
    wanted: Sequence[Wanted],
    options: FileOptions,
    optional: Sequence[str] = (),
) -> Layout | None:
    """None for an empty file. A file with no header may lack the first few of `optional`."""
    if isinstance(origin, Frame):
        return _named_layout(origin, wanted, options)
    if not origin.is_file():
        origin.stat()
        raise DataError("it is not an ordinary file.")
    grids = open_table(origin, options)
    if isinstance(grids, NamedColumns):
        return _named_layout(grids, wanted, options)
    search = _Search(wanted, options, optional)
    candidates = [each for grid, head in _heads(grids, options) for each in search.of(grid, head)]
    if not candidates:
        if options.header_row not in (None, 1):
            raise DataError(f"files.header_row: there is nothing in row {options.header_row}.")
        return None
    best = _choose(candidates)
    if len(best.names) > MAX_COLUMNS:
        raise DataError(f"it has more columns than the limit of {MAX_COLUMNS:,}.")
    if best.grid.sheet is not None and len(grids) > 1:
        others = _sheet_list(grid.sheet for grid in grids if grid is not best.grid)
        note = f"read the sheet {quoted(best.grid.sheet)}, not {others}; files.sheet changes that"
        # An error comes without the notes, and the wrong sheet may be its cause.
        aside = (f"That is the sheet {quoted(best.grid.sheet)}; files.sheet can name {others}.",)
        problems = best.problems and best.problems + aside
        best = evolve(best, notes=(note, *best.notes), problems=problems)
    return best


def _named_layout(
    table: NamedColumns, wanted: Sequence[Wanted], options: FileOptions
) -> Layout | None:
    """None if it has no columns, as an empty list has none."""
    names, study = table.names, ColumnNames(wanted, options)
    if not names:
        return None
    in_memory = isinstance(table, Frame)
    positions, problems = study.locate(names, IN_MEMORY if in_memory else "the file")
    if not positions and options.columns and len(options.columns) == len(names):
        names = options.columns
        positions, problems = study.locate(names, "files.columns")
    return Layout(
        grid=Selection(table, range(len(names))),
        skip=0 if in_memory else 1,  # a file's rows are numbered as they would be in its CSV
        names=names,
        width=len(names),
        positions=positions,
        has_header=True,
        notes=(),
        problems=tuple(problems),
    )


def _choose(candidates: Sequence[_Candidate]) -> Layout:
    sheets = dict.fromkeys(each.layout.grid.sheet for each in candidates if each.plausible)
    if len(sheets) > 1:
        raise DataError(
            f"the sheets {_sheet_list(sheets)} each have the study's columns. "
            "Name one in files.sheet."
        )
    return max(candidates, key=lambda each: (each.plausible, each.score)).layout


def _sheet_list(names: Iterable[str | None]) -> str:
    return first_few([quoted(name) for name in names if name], most=20)


def _heads(grids: Sequence[Grid], options: FileOptions) -> Iterator[tuple[Grid, Head]]:
    failures = []
    for grid in grids:
        head: Head = []
        start = options.header_row or 1 + grid.has_hint
        try:
            head.extend(read_head(grid.rows(), start, frozenset(options.skip_rows)))
        except DataError as error:
            # The wrong separator may be to blame. If not, the pass over the rows meets it again.
            failures += [] if head else [error]
        if head:
            yield grid, head
    if failures and len(failures) == len(grids):
        raise failures[0]


class _Search:
    """Proposes layouts, and scores each by how well the study's names and values fit it."""

    def __init__(self, wanted: Sequence[Wanted], options: FileOptions, optional: Sequence[str]):
        self._names = ColumnNames(wanted, options)
        self._wanted = self._names.wanted
        self._options = options
        self._optional = optional

    def of(self, grid: Grid, head: Head) -> Iterator[_Candidate]:
        """The ways to read one grid."""
        columns = self._options.columns
        at = self._likeliest_header(head)
        if columns is None or self._is_header(head[at][1], columns):
            yield self._with_header(grid, head, at)
            return
        yield self._without_header(grid, head, columns)
        rest: Row = columns
        for lacking in map(fold_text, self._optional):
            rest = [name for name in rest if self._names.key(name) != lacking]
            if rest:
                yield self._without_header(grid, head, rest)

    def _likeliest_header(self, head: Head) -> int:
        if self._options.header_row is not None:
            return 0
        # A title may hold a name or two, but only a header holds them all and spans the table.
        span = max(len(filled(row)) for _, row in head)
        best, most = 0, (0, False)
        for at, (_, row) in enumerate(head):
            matches = self._names.matches(row)
            if matches and (score := (matches, 2 * len(filled(row)) > span)) > most:
                best, most = at, score
            if most == (len(self._names.keys), True):
                break
        if most[0] == 0:
            return next(at for at, (_, row) in enumerate(head) if 2 * len(filled(row)) > span)
        return best

    def _is_header(self, row: Row, columns: Row) -> bool:
        """Whether a row's own names must be used, though `files.columns` gives others."""
        positions, _ = self._names.locate(columns)
        matches = self._names.matches(row)
        if matches == len(self._names.keys):
            return self._recognised(row, positions) < matches
        declared = {self._names.key(name): at for at, name in enumerate(columns)}
        moved = any(declared.get(self._names.key(cell), at) != at for at, cell in enumerate(row))
        return 2 * matches >= len(self._names.keys) and moved and not any(map(readings, row))

    def _with_header(self, grid: Grid, head: Head, at: int) -> _Candidate:
        number, row = head[at]
        names = row[: used_width(row)]
        matches, body = self._names.matches(names), head[at + 1 :]
        notes: tuple[str, ...] = ()
        if grid.separator and len(names) == len(row) and self._has_row_names(names, body):
            row = names = ["", *names]
            notes = ("took the first cell of each row for a row name, as R writes them",)
        positions, problems = self._names.locate(names)
        if not matches:
            hint = did_you_mean(next(iter(self._wanted)), names) if len(self._wanted) == 1 else ""
            problems = [
                f"no header row names {first_few([*map(quoted, self._wanted)])}"
                f"{plain(hint) or '.'} Row {number} holds {first_few([*map(quoted, names)])}. "
                "Name the columns in files.columns if there is no header, or match its names to "
                "the study's in files.rename."
            ]
        above = RowTally()
        above.add(n for n, each in head[:at] if self._is_mostly_recognised(each, positions))
        if above and not problems:
            problems.append(
                f"{above}: a patient's row above the header, which is row {number}. Move the "
                "header to the top, or set files.header_row to leave out what is above it."
            )
        layout = Layout(
            grid=grid,
            skip=number,
            names=names,
            width=max(len(row), _padded_width(body, len(names))),
            positions=positions,
            has_header=True,
            notes=(*_skipped(head[:at], "above the header"), *notes),
            problems=tuple(problems),
        )
        even = sum(used_width(each) <= len(row) and len(names) <= len(each) for _, each in body)
        spread = len(names) if not matches and grid.separator != " " else 0
        score = (matches, spread, even * 1000 // len(body) if body else 0)
        return _Candidate(layout, score, matches == len(self._names.keys) and even > 0)

    def _has_row_names(self, names: Row, body: Head) -> bool:
        """R's header is one name short. So is that of a file whose rows end in a separator."""
        rows = [row for _, row in body]
        firsts = [row[0].strip() for row in rows]
        if {*map(len, rows)} != {len(names) + 1} or len(set(firsts)) < len(rows):
            return False
        as_named, shifted = (
            sum(self._recognised(row, positions) for row in rows[:_SAMPLE_ROWS])
            for positions, _ in map(self._names.locate, (names, ["", *names]))
        )
        are_numbered = len(rows) > 2 and firsts == [str(at + 1) for at in range(len(rows))]
        if as_named == shifted:
            return are_numbered and not _SERIAL_NAME.search(fold_text(names[0]))
        return shifted > as_named

    def _without_header(self, grid: Grid, head: Head, names: Row) -> _Candidate:
        positions, problems = self._names.locate(names, "files.columns")
        if self._options.header_row is not None:
            at = 1
        else:
            titles = (self._is_title(row, len(names), positions) for _, row in head)
            at = next((at for at, is_title in enumerate(titles) if not is_title), 0)
        body = head[at:]
        fitting = [row for _, row in body if used_width(row) <= len(names) <= len(row)]
        sample = fitting[:_SAMPLE_ROWS]
        notes = _skipped(head[:at], "as a title or header; files.columns names the columns")
        if names is not self._options.columns:
            notes += ("took the file to have the study's columns, less the outcome",)
        layout = Layout(
            grid=grid,
            skip=head[at - 1][0] if at else int(grid.has_hint),
            names=names,
            width=_padded_width(body, len(names)),
            positions=positions,
            has_header=False,
            notes=notes,
            problems=tuple(problems),
        )
        unchecked = not any(each.recognises for each in self._wanted.values())
        plausible = any(unchecked or self._is_mostly_recognised(row, positions) for row in sample)
        known = sum(self._recognised(row, positions) for row in sample)
        return _Candidate(layout, (0, known, len(fitting)), plausible)

    def _is_mostly_recognised(self, row: Row, positions: Mapping[str, int]) -> bool:
        checked = sum(self._wanted[name].recognises is not None for name in positions)
        return 2 * self._recognised(row, positions) > checked

    def _recognised(self, row: Row, positions: Mapping[str, int]) -> int:
        return sum(
            bool(row[at].strip() and recognises(row[at]))
            for name, at in positions.items()
            if at < len(row) and (recognises := self._wanted[name].recognises)
        )

    def _is_title(self, row: Row, width: int, positions: Mapping[str, int]) -> bool:
        """Only what cannot be a patient's row, even a damaged one, is a title."""
        cells, known = filled(row), self._recognised(row, positions)
        if width == 1 or readings(cells[0]):
            return False
        if len(row) < width and 2 * len(cells) <= width:
            leading = {name: at for name, at in positions.items() if at == 0}
            return not known or (bool(leading) and not self._recognised(row, leading))
        if len(cells) == 1 and row[0].strip() and (width > 2 or " " in cells[0]):
            return not known
        wrong = any(
            self._wanted[name].strict and filled(row[at : at + 1]) for name, at in positions.items()
        )
        return wrong and not known and not any(map(readings, cells))


def _padded_width(body: Head, named: int) -> int:
    """The first row's length, if all that it adds to the named columns is empty cells."""
    return max(named, len(body[0][1])) if body and used_width(body[0][1]) <= named else named


def _skipped(rows: Head, why: str) -> tuple[str, ...]:
    tally = RowTally()
    tally.add(number for number, _ in rows)
    return (f"skipped {tally} {why}",) if tally else ()
