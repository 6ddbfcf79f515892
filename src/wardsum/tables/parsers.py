"""A parser for each column of the dictionary, with its advice on a cell that it cannot read."""

from collections.abc import Sequence

from attrs import evolve

from wardsum.models.data.bins import Bins
from wardsum.models.data.columns import mapped
from wardsum.models.data.dictionary import Feature, Number, Outcome, column_of
from wardsum.models.data.records import Value
from wardsum.tables.cells import Cells, LevelCells
from wardsum.tables.column_names import Wanted
from wardsum.tables.number_cells import NumberCells
from wardsum.tables.options import FileOptions
from wardsum.tables.problems import Cause, Problems, first_few, quoted
from wardsum.text import plain


class _BinnedCells(NumberCells):
    """The parser of a category whose levels are the bins of a number."""

    def read(
        self, cells: Sequence[str], rows: Sequence[int], problems: Problems
    ) -> Sequence[Value]:
        bins = Bins.public(self._feature)
        return mapped(
            lambda x: None if x is None else bins.find(x), super().read(cells, rows, problems)
        )


def is_level(parser: Cells) -> bool:
    return isinstance(parser, LevelCells)


def wanted_for(parser: Cells, *, strict: bool = False) -> Wanted:
    return Wanted(parser.name, parser.recognises, strict or not is_level(parser))


def _own_codes(options: FileOptions, names: str) -> str | None:
    """One site's odd code says that its others may differ too, and the dictionary is everyone's."""
    if options.site is None:
        return None
    return (
        f"Correct it, or say in {options.key('recode')} what each of this site's codes means "
        f'({names}, or "" for no value).'
    )


def feature_cells(feature: Feature, options: FileOptions, *, scoring: bool = False) -> Cells:
    key, column = f"features.{plain(feature.name)}", column_of(feature)
    if isinstance(feature, Number):
        return NumberCells(evolve(feature, name=column), options, scoring=scoring, key=key)
    if feature.cuts is not None:
        number = Number(column, cuts=feature.cuts, missing=feature.missing)
        return _BinnedCells(number, options, scoring=scoring, key=key)
    names = first_few([quoted(level.spellings[0]) for level in feature.levels], most=10)
    fix = f"Correct it, or add it to {key}.levels ({names}) or to {key}.missing."
    fix = _own_codes(options, names) or fix
    cause = Cause("not a declared level", "It was scored as a missing value." if scoring else fix)
    return LevelCells(column, feature.levels, feature.missing, options, cause)


def class_cells(outcome: Outcome, options: FileOptions) -> LevelCells:
    names = first_few([quoted(each.spellings[0]) for each in outcome.classes])
    fix = f"Correct it, or add it to outcome.classes ({names}) or to outcome.missing."
    fix = f"{_own_codes(options, names) or fix} A totals row belongs in files.skip_rows."
    cause = Cause("not a declared class", fix)
    return LevelCells(outcome.column, outcome.classes, outcome.missing, options, cause)
