"""What is wrong with a file, gathered so that its owner sees everything at once."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from attrs import define, field, frozen

from wardsum.errors import DataError
from wardsum.text import plain

_EXAMPLES = 5
_QUOTED_LENGTH = 60


def quoted(text: str) -> str:
    text = text.strip()
    return f'"{plain(text[:_QUOTED_LENGTH])}{"..." if len(text) > _QUOTED_LENGTH else ""}"'


def first_few(items: Sequence[object], total: int | None = None, most: int = _EXAMPLES) -> str:
    """The first few items, and how many more there are."""
    shown = items[:most]
    more = (len(items) if total is None else total) - len(shown)
    return ", ".join(map(str, shown)) + (f" and {more:,} more" if more else "")


@define
class RowTally:
    """How many rows have something in common, and the first few of them."""

    count: int = 0
    first: list[int] = field(factory=list)

    def add(self, rows: Iterable[int]) -> None:
        for row in rows:
            self.count += 1
            if len(self.first) < _EXAMPLES:
                self.first.append(row)

    def __bool__(self) -> bool:
        return self.count > 0

    def __str__(self) -> str:
        return f"{'row' if self.count == 1 else 'rows'} {first_few(self.first, self.count)}"


@frozen
class Cause:
    what: str
    fix: str
    """What to do about it, with the scenario key that settles it."""


class Problems:
    """Problems grouped by column and cause, in memory that does not grow with the file."""

    def __init__(self) -> None:
        self._general: list[str] = []
        self._groups: dict[tuple[str | None, Cause], tuple[RowTally, dict[str, None]]] = {}

    def add(self, problem: str) -> None:
        self._general.append(problem)

    def add_row(self, row: int, cause: Cause, column: str | None = None, cell: str = "") -> None:
        if (column, cause) not in self._groups:
            self._groups[column, cause] = RowTally(), {}
        rows, examples = self._groups[column, cause]
        rows.add([row])
        if (cell or column is not None) and len(examples) <= _EXAMPLES:
            examples[cell.strip()] = None

    def __bool__(self) -> bool:
        return bool(self._general or self._groups)

    def lines(self) -> list[str]:
        by_column: dict[str | None, list[str]] = {None: list(self._general)}
        for (column, cause), (rows, examples) in self._groups.items():
            place = str(rows) if column is None else f"column {quoted(column)}, {rows}"
            cells = [*map(quoted, examples)]
            if len(cells) > _EXAMPLES:
                cells[_EXAMPLES:] = ["..."]
            found = f" ({', '.join(cells)})" if cells else ""
            by_column.setdefault(column, []).append(f"{place}: {cause.what}{found}. {cause.fix}")
        return [line for lines in by_column.values() for line in lines]


@contextmanager
def reporting(origin: object) -> Iterator[Problems]:
    """Gathers a file's problems, with any that stops the reading, and raises them as one."""
    problems = Problems()
    try:
        yield problems
    except OSError as error:
        problems.add(f"it cannot be read: {error.strerror or error}.")
    except DataError as error:
        problems.add(str(error))
    if problems:
        heading = f"{plain(str(origin))} cannot be used:"
        raise DataError("\n  ".join([heading, *problems.lines()]))
