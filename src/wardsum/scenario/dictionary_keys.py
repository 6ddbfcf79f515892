"""The scenario's `[outcome]`, `[features]` and `[files]`, and cohorts in the dictionary's terms."""

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise
from typing import Any, get_args

from wardsum.errors import did_you_mean
from wardsum.models import dictionary as d
from wardsum.models.bins import Bins
from wardsum.models.exact import DEFAULT_DECIMALS, MAX_DECIMALS
from wardsum.models.strata import Cohort
from wardsum.scenario import section as toml
from wardsum.scenario.section import Invalid, Reader, Section, shown
from wardsum.tables.options import FileOptions

_NUMBER_KEYS = ("cuts", "range", "bins", "shape", "decimals")
_spellings = toml.list_of(toml.spelling)
_row_number = toml.integer(1, 2**40)


def read_dictionary(top: Section) -> d.Dictionary | None:
    """None if any part of it is wrong."""
    before = len(top.problems)
    with top.section("outcome") as section:
        outcome = _outcome(section)
    with top.section("features") as section:
        if not 0 < len(section.table) <= d.MAX_FEATURES:
            section.problem(None, f"declare from 1 to {d.MAX_FEATURES:,} features")
            section.table = {}
        features = [_feature(name, entry) for name, entry in section.sections()]
    names = Counter(map(d.fold_text, [outcome.column, *section.table]))
    for name in section.table:
        if names[d.fold_text(name)] > 1:
            section.problem(name, "names the same column as the outcome or another feature")
        elif not name.strip() or len(name) > 1000:
            section.problem(name, "a feature's name has from 1 to 1,000 characters")
    return d.Dictionary(outcome, tuple(features)) if len(top.problems) == before else None


def _outcome(section: Section) -> d.Outcome:
    column = section.require("column", toml.text, "name the column to predict")
    classes = section.require(
        "classes", _levels(2, d.MAX_CLASSES), 'list them, as in ["no", "yes"]'
    )
    positive = section.get("positive", _level_of(classes) if classes else toml.spelling, None)
    name = classes[positive].name if classes and isinstance(positive, int) else None
    return d.Outcome(column or "", classes or (), name, section.get("missing", _spellings, ()))


def _feature(name: str, section: Section) -> d.Feature:
    kind = section.require(
        "type", toml.one_of(["number", "category"]), 'use "number" or "category"'
    )
    missing = section.get("missing", _spellings, ())
    if kind == "category" or (kind is None and "levels" in section.table):
        section.forbid(_NUMBER_KEYS, "belongs to a number, and this is a category")
        levels = section.require("levels", _levels(1, d.MAX_LEVELS), "list every level")
        return d.Category(name, levels or (), missing)
    section.forbid(["levels"], 'belongs to type = "category"')
    if "cuts" in section.table and "range" in section.table:
        section.problem(None, "give cuts or range, not both")
    if "bins" in section.table and "range" not in section.table:
        section.problem("bins", "needs a range to divide")
    return d.Number(
        name,
        cuts=section.get("cuts", _rising, None),
        range=section.get("range", _range, None),
        bins=section.get("bins", toml.integer(1, d.MAX_LEVELS), 10),
        shape=section.get("shape", toml.one_of(get_args(d.Shape)), "monotone"),
        decimals=section.get("decimals", toml.integer(0, MAX_DECIMALS), DEFAULT_DECIMALS),
        missing=missing,
    )


def _rising(value: Any) -> tuple[Fraction, ...]:
    numbers = toml.list_of(toml.number, d.MAX_LEVELS - 1)(value)
    if any(low >= high for low, high in pairwise(numbers)):
        raise Invalid("each number must be larger than the one before")
    return numbers


def _range(value: Any) -> tuple[Fraction, Fraction]:
    ends = _rising(value)
    if len(ends) != 2:
        raise Invalid("expected two numbers, [low, high]")
    return ends[0], ends[1]


def _levels(fewest: int, most: int) -> Reader[tuple[d.Level, ...]]:
    def read(value: Any) -> tuple[d.Level, ...]:
        if isinstance(value, dict):
            named = toml.table_of(toml.one_or_more(toml.spelling))(value)
            levels = tuple(d.Level(name, spellings) for name, spellings in named.items())
        else:
            levels = tuple(d.Level(each, (each,)) for each in _spellings(value))
        if not fewest <= len(levels) <= most:
            raise Invalid(f"expected from {fewest} to {most:,} of them, not {len(levels):,}")
        index = d.level_index(levels)
        for position, level in enumerate(levels):
            for each in level.spellings:
                if index[d.match_key(each)] != position:
                    raise Invalid(f"{shown(each)} is listed twice (case and spaces do not count)")
        return levels

    return read


def _level_of(levels: Sequence[d.Level]) -> Reader[int]:
    """A level's position, from its name or any of its spellings."""
    names = [level.name for level in levels]
    index = d.level_index(levels) | {d.match_key(name): at for at, name in enumerate(names)}

    def read(value: Any) -> int:
        written = toml.spelling(value)
        if written in names or d.match_key(written) not in index:
            return names.index(toml.one_of(names)(written))
        return index[d.match_key(written)]

    return read


def cohort_reader(dictionary: d.Dictionary | None) -> Reader[Cohort]:
    def read(value: Any) -> Cohort:
        conditions = toml.table(value)
        if dictionary is None:
            return {}
        features = {feature.name: feature for feature in dictionary.features}
        cohort = {}
        for name, values in sorted(conditions.items()):
            if name not in features:
                raise Invalid(f"{shown(name)} is not a feature{did_you_mean(name, features)}")
            try:
                cohort[name] = tuple(
                    sorted(set(toml.one_or_more(_cell_of(features[name]))(values)))
                )
            except Invalid as invalid:
                raise Invalid(f"for {shown(name)}, {invalid}") from None
        return cohort

    return read


def _cell_of(feature: d.Feature) -> Reader[int]:
    if isinstance(feature, d.Category):
        return _level_of(feature.levels)
    if feature.public_cuts is None:
        raise Invalid("a cohort needs the feature to have cuts or a range")
    return _level_of([d.Level(label, ()) for label in Bins.public(feature).labels])


def read_file_options(section: Section, inherited: FileOptions) -> FileOptions:
    return FileOptions(
        columns=section.get("columns", _columns, inherited.columns) or None,
        missing=section.get("missing", _spellings, inherited.missing),
        sheet=section.get("sheet", toml.spelling, inherited.sheet),
        rename=section.get("rename", toml.table_of(toml.text), inherited.rename),
        encoding=section.get("encoding", _encoding, inherited.encoding),
        separator=section.get("separator", _separator, inherited.separator),
        decimal=section.get("decimal", toml.one_of((".", ",")), inherited.decimal),
        header_row=section.get("header_row", _row_number, inherited.header_row),
        skip_rows=section.get("skip_rows", toml.list_of(_row_number), inherited.skip_rows),
        positions=section.get("positions", toml.table_of(_row_number), inherited.positions),
    )


def _columns(value: Any) -> tuple[str, ...]:
    return toml.list_of(toml.text)(value)


def _encoding(value: Any) -> str:
    try:
        b"\0\0\0\0".decode(name := toml.text(value), "ignore")
    except (LookupError, ValueError):
        raise Invalid(f'{shown(value)} is no known encoding; try "utf-8" or "cp1250"') from None
    return name


def _separator(value: Any) -> str:
    if len(separator := toml.text(value)) != 1 or separator in '"\r\n':
        raise Invalid(f'expected one character, such as ";" or "\\t", not {shown(value)}')
    return separator
