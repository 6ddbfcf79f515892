"""A file of patients to score."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from attrs import evolve, frozen

from wardsum.models.data.columns import mapped
from wardsum.models.data.dictionary import Dictionary, fold_text
from wardsum.models.data.records import Value
from wardsum.tables.column_names import Wanted
from wardsum.tables.frame import Frame
from wardsum.tables.options import FileOptions
from wardsum.tables.outcome_columns import MeasureCells
from wardsum.tables.parsers import feature_cells, is_level, wanted_for
from wardsum.tables.plausibility import Outliers, Spans
from wardsum.tables.problems import Cause, Problems, quoted, reporting
from wardsum.tables.rows import Block
from wardsum.tables.source import Piece, Source, gathered
from wardsum.text import counted

_SCORED_CELLS = 2_000_000
"""In a batch to score, times the classes: explaining holds a float for each."""


@frozen(repr=False)
class PredictionBatch:
    size: int
    columns: Sequence[Sequence[Value]]
    """The features, and then the exposure if the outcome has one. It is 1 if the file lacks it."""
    kept: Sequence[Sequence[str]]


class PredictionFile:
    """Patients to score: one entry for every data row, in order, whatever its outcome."""

    notes: tuple[str, ...] = ()
    """Set by each full pass. Unlike a `FileSummary`'s notes, these may quote cells."""

    def __init__(
        self,
        origin: Path | Frame,
        dictionary: Dictionary,
        options: FileOptions,
        keep: Sequence[str] = (),
        usual: Spans | None = None,
    ) -> None:
        self._outliers = partial(Outliers, dictionary, usual or {})
        self._origin = origin
        self._options = options
        self._outcome = dictionary.outcome.columns
        self._cells = _SCORED_CELLS // len(dictionary.outcome.names)
        features = {fold_text(name): name for name in dictionary.columns[1:]}
        self._keep = [features.get(fold_text(name), name) for name in keep]
        self._features = [
            feature_cells(each, options, scoring=True) for each in dictionary.features
        ]
        exposures = [each for each in dictionary.outcome.measures if each.role == "exposure"]
        self._exposures = [MeasureCells(each, options, scoring=True) for each in exposures]
        self._source: Source | None = None

    def __iter__(self) -> Iterator[PredictionBatch]:
        count = len(self._features) + len(self._exposures)
        for piece in gathered(self._pieces(), self._cells):
            step = max(1, self._cells // len(piece))
            for first in range(0, len(piece[0]), step):
                columns = [each[first : first + step] for each in piece]
                yield PredictionBatch(len(columns[0]), columns[:count], columns[count:])

    def _pieces(self) -> Iterator[Piece]:
        undeclared, outliers = Problems(), self._outliers()
        with reporting(self._origin) as problems:
            source = self._source = self._source or self._open()
            # A patient's row can be all blank only if the file holds nothing but features.
            bare = bool(
                source.layout and len(source.layout.names) == len({x.name for x in self._features})
            )
            in_memory = isinstance(self._origin, Frame)
            for block in source.blocks(problems, keep_blank=bare, keep_all=in_memory):
                columns: Piece = [
                    each.read(cells, block.rows, undeclared if is_level(each) else problems)
                    for each in self._features
                    if (cells := source.cells(block, each.name)) is not None
                ]
                columns += (_exposure(each, source, block, problems) for each in self._exposures)
                if not problems:
                    kept = [mapped(str.strip, source.cells(block, x) or ()) for x in self._keep]
                    outliers.add(columns)
                    yield [*columns, *kept]
        far = (
            f"column {quoted(name)}: {counted(count, 'value')} far from the training data. Check "
            "the unit, since such a score cannot be trusted."
            for name, count in outliers.outside.items()
        )
        assumed = (
            f"there is no column {quoted(each.name)}, so each row is scored for an exposure of 1"
            for each in self._exposures
            if source.layout and each.name not in source.layout.positions
        )
        self.notes = (*source.notes, *assumed, *undeclared.lines(), *far)

    def _open(self) -> Source:
        wanted = {name: Wanted(name) for name in self._keep}
        wanted |= {each.name: wanted_for(each) for each in self._features}
        for each in self._exposures:
            wanted[each.name] = evolve(wanted_for(each), optional=each.name not in wanted)
        parsers = [*self._features, *self._exposures]
        return Source(self._origin, self._options, parsers, [*wanted.values()], self._outcome)


def _exposure(
    parser: MeasureCells, source: Source, block: Block, problems: Problems
) -> Sequence[Value]:
    if (cells := source.cells(block, parser.name)) is None:
        return [parser.one] * len(block.rows)
    values = parser.read(cells, block.rows, problems)
    if not problems and None in values:
        cause = Cause("no exposure", "Give one, or remove the column to score every row for 1.")
        for row, cell, value in zip(block.rows, cells, values, strict=True):
            if value is None:
                problems.add_row(row, cause, parser.name, cell)
    return values
