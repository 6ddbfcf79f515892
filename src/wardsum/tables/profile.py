"""A file's columns, described for drafting a dictionary. No note or error quotes a cell."""

from collections.abc import Sequence
from difflib import get_close_matches
from itertools import compress
from pathlib import Path

from attrs import evolve, frozen

from wardsum.errors import DataError
from wardsum.models.data.columns import distinct, mapped
from wardsum.models.data.dictionary import MAX_FEATURES, fold_text
from wardsum.tables.column_names import Wanted
from wardsum.tables.column_profile import Column
from wardsum.tables.layout import Layout, find_layout
from wardsum.tables.numbers import readings, settled_mark
from wardsum.tables.options import FileOptions
from wardsum.tables.problems import Cause, Problems, RowTally, first_few, quoted, reporting
from wardsum.tables.repeats import Ids, Repeats
from wardsum.tables.rows import Rows

PROFILED_COLUMNS = MAX_FEATURES + 500
"""Later columns could hardly be among a study's features, so their cells are not read."""


class _Unquoted(Problems):
    """Problems that name their rows and none of the cells."""

    def add_row(self, row: int, cause: Cause, column: str | None = None, cell: str = "") -> None:
        super().add_row(row, cause)


@frozen(repr=False)
class Profile:
    """A file's columns, with what the reader noted on the way."""

    outcome: Column
    others: Sequence[Column]
    options: FileOptions
    """Those given, and the sheet that was chosen."""
    notes: Sequence[str]


def profile_file(path: Path, outcome: str, options: FileOptions) -> Profile:
    """Describes the rows that have an outcome."""
    others = [name for name in options.columns or () if fold_text(name) != fold_text(outcome)]
    wanted = [Wanted(name) for name in dict.fromkeys(filter(None, (outcome, *others, *options.id)))]
    unlabelled = RowTally()
    problems = _Unquoted()
    with reporting(path):
        layout = find_layout(path, wanted, options)
        if layout is None:
            raise DataError("it is empty.")
        renamed = {fold_text(old): new for old, new in options.rename.items()}
        columns = [
            Column(renamed.get(fold_text(name), " ".join(name.split())), position, options)
            for position, name in enumerate(layout.names, 1)
        ]
        if layout.problems:
            raise DataError("\n  ".join(_header_problems(layout, columns, wanted)))
        labels = columns[layout.positions[outcome]]
        read = dict.fromkeys([*columns[:PROFILED_COLUMNS], labels])
        rows, repeats = Rows(layout, wanted, options, problems), Repeats(options)
        for block in rows:
            cells = block.columns[labels.position - 1]
            if absent := set(filter(labels.is_missing, set(distinct(cells)))):
                unlabelled.add(compress(block.rows, mapped(absent.__contains__, cells)))
                block = block.where([cell not in absent for cell in cells])
            if options.id:
                ids = Ids([block.columns[layout.positions[x]] for x in options.id], block.rows)
                block = block.where(repeats.keep(ids, problems))
            for column in read:
                column.add(block.columns[column.position - 1], block.rows)
        if problems:
            raise DataError("\n  ".join(problems.lines()))
        if layout.has_header and not options.header_row and _named_by_cells(labels, columns):
            raise DataError(
                f"row {layout.skip} looks like a patient's, not a header. Name the columns in "
                "files.columns if there is no header, or give its row in files.header_row."
            )
    shown = [column.shown for column in columns]
    for column in columns:
        if cell := column.ambiguous:
            column.mark = settled_mark(cell, column.shown, shown, semicolons=layout.has_semicolons)
    notes = [*layout.notes, *rows.notes]
    if unlabelled:
        notes.append(f"left out {unlabelled}: no outcome")
    if len(columns) > len(read):
        notes.append(f"looked at the first {PROFILED_COLUMNS:,} of {len(columns):,} columns")
    columns.remove(labels)
    return Profile(labels, columns, evolve(options, sheet=layout.grid.sheet), notes)


def _header_problems(
    layout: Layout, columns: Sequence[Column], wanted: Sequence[Wanted]
) -> Sequence[str]:
    """The layout's own words for an absent name quote the row, which may be a patient's."""
    names = [fold_text(column.name) for column in columns]
    known = {*names, *map(fold_text, layout.names)}
    absent = [each.name for each in wanted if fold_text(each.name) not in known]
    if not (layout.has_header and absent):
        return layout.problems
    place = f"row {layout.skip}"
    if layout.grid.sheet is not None:
        place += f" of the sheet {quoted(layout.grid.sheet)} (files.sheet chooses another)"
    nearest = get_close_matches(fold_text(absent[0])[:100], names, n=1)
    hint = f"; did you mean its column {names.index(nearest[0]) + 1}?" if nearest else "."
    return [
        f"no header row names {first_few([*map(quoted, absent)])}. The likeliest is {place}{hint} "
        "Name the columns in files.columns if there is no header."
    ]


def _named_by_cells(outcome: Column, columns: Sequence[Column]) -> bool:
    """Whether the header is a patient's row, in which one cell was taken for the outcome's name."""
    like_cells = [
        column
        for column in columns
        if (column.numeric and readings(column.name))
        or fold_text(column.name) in map(fold_text, column.counts)
    ]
    # One such name is no sign: a column "died" may hold "died" and "survived".
    return outcome in like_cells and (len(like_cells) > 1 or outcome.numeric > 0)
