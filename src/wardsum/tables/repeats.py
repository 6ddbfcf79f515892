"""One row for each patient, by the column that `files.id` names."""

from collections.abc import Iterable, Sequence

from wardsum.models.data.dictionary import fold_text
from wardsum.tables.options import FileOptions
from wardsum.tables.problems import Cause, Problems, RowTally

Ids = tuple[Sequence[str], Sequence[int]]
"""Some rows' cells in that column, and their numbers."""


class Repeats:
    """One pass over the rows that have an outcome. `ahead` is another, read only for "last"."""

    def __init__(self, options: FileOptions, ahead: Iterable[Ids] = ()) -> None:
        self.dropped = RowTally()
        self._options = options
        self._kept: dict[str, int] = {}
        for cells, rows in ahead if options.repeats == "last" else ():
            self._kept.update(zip(map(fold_text, cells), rows, strict=True))
        key = options.key("repeats")
        self._repeated = Cause(
            "a patient who has another row, and would count twice",
            f'Keep one row for each patient, or set {key} to "first" or "last".',
        )
        self._no_id = Cause("no identifier", "Give each patient one.")

    def keep(self, cells: Sequence[str], rows: Sequence[int], problems: Problems) -> list[bool]:
        keep, column = [], self._options.id
        for cell, row in zip(cells, rows, strict=True):
            if not (key := fold_text(cell)):
                problems.add_row(row, self._no_id, column)
            keep.append(not key or self._kept.setdefault(key, row) == row)
            if not keep[-1]:
                self.dropped.add([row])
                if self._options.repeats is None:
                    problems.add_row(row, self._repeated, column, cell)
        return keep

    @property
    def notes(self) -> list[str]:
        return [f"left out {self.dropped}: the patient has another row"] if self.dropped else []
