"""One row for each patient, by the column that `files.id` names."""

from collections.abc import Iterable, Iterator, Sequence

from attrs import frozen

from wardsum.models.data.dictionary import fold_text
from wardsum.tables.options import FileOptions
from wardsum.tables.problems import Cause, Problems, RowTally


@frozen(repr=False)
class Ids:
    """Some rows' cells in that column, and their numbers."""

    cells: Sequence[str]
    rows: Sequence[int]
    sites: Sequence[int | None] | None = None
    """Each row's site, if the file has several. Two sites may use the same identifier."""

    def patients(self) -> Iterator[str]:
        folded = map(fold_text, self.cells)
        return folded if self.sites is None else map("{} {}".format, self.sites, folded)


class Repeats:
    """One pass over the rows that have an outcome. `ahead` is another, read only for "last"."""

    def __init__(self, options: FileOptions, ahead: Iterable[Ids] = ()) -> None:
        self.dropped = RowTally()
        self._options = options
        self._kept: dict[str, int] = {}
        for ids in ahead if options.repeats == "last" else ():
            self._kept.update(zip(ids.patients(), ids.rows, strict=True))
        key = options.key("repeats")
        self._repeated = Cause(
            "a patient who has another row, and would count twice",
            f'Keep one row for each patient, or set {key} to "first" or "last".',
        )
        self._no_id = Cause("no identifier", "Give each patient one.")

    def keep(self, ids: Ids, problems: Problems) -> list[bool]:
        keep, column = [], self._options.id
        for cell, row, patient in zip(ids.cells, ids.rows, ids.patients(), strict=True):
            if is_blank := not cell.strip():
                problems.add_row(row, self._no_id, column)
            keep.append(is_blank or self._kept.setdefault(patient, row) == row)
            if not keep[-1]:
                self.dropped.add([row])
                if self._options.repeats is None:
                    problems.add_row(row, self._repeated, column, cell)
        return keep

    @property
    def notes(self) -> list[str]:
        return [f"left out {self.dropped}: the patient has another row"] if self.dropped else []
