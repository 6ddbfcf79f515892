"""A parser for each column of the dictionary, with its advice on a cell that it cannot read."""

from wardsum.models.data.dictionary import Feature, Number, Outcome
from wardsum.tables.cells import Cells, LevelCells
from wardsum.tables.column_names import Wanted
from wardsum.tables.number_cells import NumberCells
from wardsum.tables.options import FileOptions
from wardsum.tables.problems import Cause, first_few, quoted
from wardsum.text import plain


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
    if isinstance(feature, Number):
        return NumberCells(feature, options, scoring=scoring)
    key = f"features.{plain(feature.name)}"
    names = first_few([quoted(level.spellings[0]) for level in feature.levels], most=10)
    fix = f"Correct it, or add it to {key}.levels ({names}) or to {key}.missing."
    fix = _own_codes(options, names) or fix
    cause = Cause("not a declared level", "It was scored as a missing value." if scoring else fix)
    return LevelCells(feature.name, feature.levels, feature.missing, options, cause)


def class_cells(outcome: Outcome, options: FileOptions) -> LevelCells:
    names = first_few([quoted(each.spellings[0]) for each in outcome.classes])
    fix = f"Correct it, or add it to outcome.classes ({names}) or to outcome.missing."
    fix = f"{_own_codes(options, names) or fix} A totals row belongs in files.skip_rows."
    cause = Cause("not a declared class", fix)
    return LevelCells(outcome.column, outcome.classes, outcome.missing, options, cause)
