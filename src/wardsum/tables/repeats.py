"""One row for each patient, by the column that `files.id` names, or one that is named like it."""

import re
from collections.abc import Hashable, Iterable, Iterator, Sequence

from attrs import frozen

from wardsum.models.data.columns import distinct
from wardsum.models.data.dictionary import fold_text, match_key
from wardsum.tables.column_names import in_words
from wardsum.tables.layout import Layout
from wardsum.tables.options import FileOptions
from wardsum.tables.problems import Cause, Problems, quoted

PATIENT_NAME = re.compile(
    r"((patient|subject|participant|person|record|study|case|pat|pt) ?(id|no|nr|nbr|number)?"
    r"|p?id|mrn|u?subjid)"
)
"""How a column of patients' identifiers is named, `in_words`."""
FEWEST_PATIENTS = 11
"""A column with fewer different values is of codes, such as CDISC's STUDYID, whatever its name."""
_WATCHED_ROWS = 20_000


@frozen(repr=False)
class Ids:
    """Some rows' cells in the columns that identify a patient, and the rows' numbers."""

    columns: Sequence[Sequence[str]]
    rows: Sequence[int]
    sites: Sequence[int | None] | None = None
    """Each row's site, if the file has several. Two sites may use the same identifier."""

    @property
    def cells(self) -> Sequence[str]:
        """Those of the last column, which tells the patients of one centre apart."""
        return self.columns[-1]

    def patients(self) -> Iterator[Hashable]:
        parts: list[Iterable[Hashable]] = [map(fold_text, column) for column in self.columns]
        parts += [] if self.sites is None else [self.sites]
        return zip(*parts, strict=True) if parts[1:] else iter(parts[0])


class Repeats:
    """One pass over the rows that have an outcome. `ahead` is another, read only for "last"."""

    def __init__(self, options: FileOptions, ahead: Iterable[Ids] = ()) -> None:
        self._options = options
        self._kept: dict[Hashable, int] = {}
        for ids in ahead if options.repeats == "last" else ():
            self._kept.update(zip(ids.patients(), ids.rows, strict=True))
        key = options.key("repeats")
        self._repeated = Cause(
            "a patient who has another row, and would count twice",
            f'Keep one row for each patient, or set {key} to "first" or "last". To analyse all the '
            "rows, name the column in patient, and not in id.",
        )
        self._no_id = Cause("no identifier", "Give each patient one.")

    def keep(self, ids: Ids, problems: Problems) -> list[bool]:
        keep, column = [], self._options.id[-1]
        for cell, row, patient in zip(ids.cells, ids.rows, ids.patients(), strict=True):
            if is_blank := not cell.strip():
                problems.add_row(row, self._no_id, column)
            keep.append(is_blank or self._kept.setdefault(patient, row) == row)
            if not keep[-1] and self._options.repeats is None:
                problems.add_row(row, self._repeated, column, cell)
        return keep


def likely_id(layout: Layout, groups: Sequence[str]) -> tuple[str, int] | None:
    """The name and position of a column that is named like the patients' identifier. The study
    must not use it, except perhaps for its `groups`."""
    used = {at for name, at in layout.positions.items() if name not in groups}
    names = {at: name for name, at in layout.positions.items()}
    named = [
        (names.get(at, name.strip()), at)
        for at, name in enumerate(layout.names)
        if at not in used and PATIENT_NAME.fullmatch(in_words(name))
    ]
    return min(named, key=lambda each: id_rank(each[0]), default=None)


def id_rank(name: str) -> int:
    """Lowest for the best of several identifiers. CDISC's USUBJID is unique across the sites, and
    a study's or a case's may not be a patient's at all."""
    words = in_words(name)
    return 0 if words == "usubjid" else 2 if words.startswith(("study", "case", "record")) else 1


class RepeatWatch:
    """Notices that a `likely_id` repeats. To keep memory flat it remembers only the first rows'
    identifiers, which is enough to see a second visit or endpoint for each patient."""

    def __init__(self, column: Sequence[str], options: FileOptions) -> None:
        self._column = column
        self._options = options
        self._missing = set(map(match_key, options.missing))
        self._seen: set[Hashable] = set()
        self._cells: set[str] = set()
        self._watched = 0
        self._row: int | None = None

    def add(self, ids: Ids) -> None:
        if self._is_sure:
            return
        # Past the first rows, only a block that has one of their identifiers needs a look.
        if self._watched >= _WATCHED_ROWS and (
            len(self._cells) < FEWEST_PATIENTS or self._cells.isdisjoint(distinct(ids.cells))
        ):
            return
        for row, patient, cell in zip(ids.rows, ids.patients(), ids.cells, strict=True):
            if patient in self._seen:
                self._row = self._row or row
            elif self._watched < _WATCHED_ROWS and match_key(cell) not in self._missing:
                self._seen.add(patient)
                self._cells.add(cell)
            self._watched += 1

    def doubts(self) -> Iterator[str]:
        if self._is_sure:
            yield (
                f"{quoted(self._column[0])} repeats, first in row {self._row}, and each row "
                "counts as another patient. If it identifies the patients, set "
                f"patient = {quoted(self._column[0])} to analyse all their rows. To keep one row "
                f"for each, name it in {self._options.key('id')} and set "
                f"{self._options.key('repeats')}"
            )

    @property
    def _is_sure(self) -> bool:
        return self._row is not None and len(self._cells) >= FEWEST_PATIENTS
