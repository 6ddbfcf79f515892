"""The patients' rows of a table, with blank rows set aside and misshapen ones reported."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import compress

from attrs import frozen

from wardsum.models.data.columns import distinct, kept
from wardsum.models.data.dictionary import fold_text
from wardsum.tables.column_names import Wanted
from wardsum.tables.grid import Even, Row, filled, used_width
from wardsum.tables.layout import Layout
from wardsum.tables.options import FileOptions
from wardsum.tables.problems import Cause, Problems, RowTally

_SUMMARY_WORDS = (
    r"(?:(?:grand|sub|column)[ -]?)?totals?|sum|mean|average|median|overall"
    r"|summe|gesamt|insgesamt|mittelwert|totale|totaal|totalt|somme|suma|toplam"
)
_SUMMARY = re.compile(rf"(?:{_SUMMARY_WORDS})(?: ?\(.*\))? ?:?")
_BLANK_LINE = re.compile(r"\n[^\S\n]*\n")
_SUMMARY_LINE = re.compile(rf"\n[^\S\n]*(?:{_SUMMARY_WORDS})")
_FOOT_ROWS = 5

_SKIP_IT = "list it in files.skip_rows if it is not a patient's."
_TOTALS = Cause("it looks like a totals row", f"Delete it, or {_SKIP_IT}")
_OPEN_QUOTE = Cause(
    "a quotation mark opens a cell that swallows the rows after it", "Close it or delete it."
)


@frozen(repr=False)
class Block:
    """Some rows by column, and their numbers in the file."""

    rows: Sequence[int]
    columns: Sequence[Sequence[str]]

    def where(self, keep: Sequence[bool]) -> "Block":
        if False not in keep:
            return self
        return Block(list(compress(self.rows, keep)), kept(self.columns, keep))


class Rows:
    """One pass over a table.

    With `keep_blank`, a row of empty cells is a patient's. With `keep_all`, so is any even row.
    """

    def __init__(
        self,
        layout: Layout,
        wanted: Sequence[Wanted],
        options: FileOptions,
        problems: Problems,
        *,
        keep_blank: bool = False,
        keep_all: bool = False,
    ) -> None:
        self._layout = layout
        self._problems = problems
        self._keep_blank = keep_blank or layout.is_partial  # an unread cell may be filled
        self._keep_all = keep_all
        self._skip_rows = frozenset(options.skip_rows)
        self._checks = {
            layout.positions[each.name]: each.recognises
            for each in wanted
            if each.recognises and each.name in layout.positions
        }
        self._names = [*map(fold_text, layout.names)]
        self._first = next((at for at, name in enumerate(self._names) if name), 0)
        self._blank, self._headers = RowTally(), RowTally()
        self.skipped = RowTally()
        """The rows below the header that `files.skip_rows` lists."""
        self._held: list[int] = []
        source = "the header" if layout.has_header else "files.columns"
        self._ragged = {
            longer: Cause(
                f"a ragged row, with {'more' if longer else 'fewer'} cells than the "
                f"{len(layout.names)} that {source} names",
                f"Correct it, check files.separator, or {_SKIP_IT}",
            )
            for longer in (False, True)
        }

    def __iter__(self) -> Iterator[Block]:
        done = self._layout.skip
        for chunk in self._layout.grid.chunks(done, self._layout.width):
            size = len(chunk.columns[0] if isinstance(chunk, Even) else chunk)
            numbers = range(done + 1, done + size + 1)
            done += size
            if not isinstance(chunk, Even):
                block = self._sift(numbers, chunk)
            elif self._keep_all or self._is_plain(numbers, chunk):
                block = Block(numbers, chunk.columns)
            else:
                block = self._sift(numbers, list(zip(*chunk.columns, strict=True)))
            if block.rows:
                yield block
        self._blank.add(self._held)

    @property
    def notes(self) -> list[str]:
        tallies = {
            "blank": self._blank,
            "the header again": self._headers,
            "listed in files.skip_rows": self.skipped,
        }
        return [f"skipped {rows}: {why}" for why, rows in tallies.items() if rows]

    def _is_plain(self, numbers: range, chunk: Even) -> bool:
        """Whether one look at the first column shows that no row needs a closer one."""
        firsts = (
            "\n".join(["", *distinct(chunk.columns[self._first]), ""])
            .casefold()
            .replace("\ufeff", "")
        )
        name = self._names[self._first].partition(" ")[0]
        return not (
            self._held
            or (self._skip_rows and not self._skip_rows.isdisjoint(numbers))
            or (not self._keep_blank and _BLANK_LINE.search(firsts))
            or _SUMMARY_LINE.search(firsts)
            or (name in firsts and self._names[self._first] in map(fold_text, firsts.split("\n")))
        )

    def _sift(self, numbers: range, rows: Sequence[Row]) -> Block:
        named, width = len(self._names), self._layout.width
        patients: dict[int, Row] = {}
        for number, row in zip(numbers, rows, strict=True):
            text = "".join(row)
            if number in self._skip_rows:
                self.skipped.add([number])
            elif not text.strip() and not (self._keep_blank and len(row) >= named):
                # In a single column a blank line is a missing value, unless no row follows it.
                if self._keep_blank and named == 1:
                    self._held.append(number)
                else:
                    self._blank.add([number])
            elif "\n" in text and self._swallows_rows(row):
                self._problems.add_row(number, _OPEN_QUOTE)
            elif len(row) < named or (len(row) > width and used_width(row) > named):
                label = filled(row)[0]
                cause = _TOTALS if _is_summary(label) else self._ragged[len(row) > named]
                self._problems.add_row(number, cause, cell=label if cause is _TOTALS else "")
            elif self._is_header(row):
                self._headers.add([number])
            else:
                patients.update(dict.fromkeys(self._held, ("",)))
                self._held.clear()
                patients[number] = row
        self._drop_totals(patients)
        return Block(list(patients), list(zip(*patients.values(), strict=False)))

    def _is_header(self, row: Row) -> bool:
        """Files that were joined end to end repeat their header."""
        pairs = zip(row, self._names, strict=False)
        same = all(fold_text(cell.lstrip("\ufeff")) == name for cell, name in pairs)
        return same and not self._is_patient(row)

    def _is_patient(self, row: Row) -> bool:
        checks = self._checks.items()
        return bool(checks) and all(recognises(row[at]) for at, recognises in checks)

    def _swallows_rows(self, row: Row) -> bool:
        """Tells a stray quotation mark from a remark that runs over several lines."""
        separator = self._layout.grid.separator
        if separator is None:
            return False
        lines = [line.split(separator) for line in separator.join(row).split("\n")]
        whole = (line for line in lines if len(line) >= len(self._names))
        return sum(self._is_patient([cell.strip('" ') for cell in line]) for line in whole) > 1

    def _drop_totals(self, patients: dict[int, Row]) -> None:
        labelled = defaultdict(list)
        for number, row in patients.items():
            if _is_summary(label := next(filter(str.strip, row), "")):
                labelled[row.index(label), label].append(number)
        foot = list(patients)[-_FOOT_ROWS:]
        for (column, label), numbers in labelled.items():
            if column in self._checks and self._checks[column](label):
                continue  # A declared level.
            # "Total" may be a kind of hip replacement, in a column that the study ignores.
            alone_at_foot = len(numbers) == 1 and numbers[0] in foot
            if alone_at_foot or not any(self._is_complete(patients[number]) for number in numbers):
                for number in numbers:
                    self._problems.add_row(number, _TOTALS, cell=label)
                    del patients[number]

    def _is_complete(self, row: Row) -> bool:
        return all(
            row[at].strip() and recognises(row[at]) for at, recognises in self._checks.items()
        )


def _is_summary(cell: str) -> bool:
    return _SUMMARY.fullmatch(cell.strip().casefold()) is not None
