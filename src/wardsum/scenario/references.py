"""Readers of values that refer to the dictionary: a level, a feature's name or a cohort."""

from collections.abc import Mapping, Sequence
from typing import Any, get_args

from attrs import fields

from wardsum.errors import did_you_mean
from wardsum.models.data.analysis import Criterion
from wardsum.models.data.bins import Bins
from wardsum.models.data.dictionary import (
    Category,
    Dictionary,
    Feature,
    Level,
    find_level,
    level_index,
)
from wardsum.models.data.exact import VALUE_BOUND
from wardsum.models.data.options import Propensity
from wardsum.models.data.strata import Cohort
from wardsum.models.data.transforms import TRANSFORMS
from wardsum.scenario import values
from wardsum.scenario.values import Invalid, Reader, shown
from wardsum.text import listed


def level_of(levels: Sequence[Level]) -> Reader[int]:
    """A level's position, from its name or any of its spellings."""
    names = [level.name for level in levels]
    index = level_index(levels) | level_index([Level(name, (name,)) for name in names])

    def read(value: Any) -> int:
        written = values.spelling(value)
        if written in names or (found := find_level(index, written, -1)) < 0:
            return names.index(values.one_of(names)(written))
        return found

    return read


def feature_of(dictionary: Dictionary | None) -> Reader[str]:
    """A feature's name. With no dictionary to check it against, any text passes."""
    return values.one_of(dictionary.by_name) if dictionary else values.text


def features_of(dictionary: Dictionary | None) -> Reader[tuple[str, ...]]:
    """One feature's name, or a list of them, which may be empty. Each is given once."""
    read = values.one_or_more(feature_of(dictionary))
    return lambda value: () if value == [] else tuple(dict.fromkeys(read(value)))


def interactions_of(dictionary: Dictionary | None) -> Reader[tuple[tuple[str, str], ...]]:
    """Pairs of features."""

    def pair(value: Any) -> tuple[str, str]:
        if not isinstance(value, list) or len(value) != 2:
            raise Invalid('expected pairs of features, as in [["arm", "age"]]')
        first, second = map(feature_of(dictionary), value)
        if first == second:
            raise Invalid(f"{shown(first)} cannot interact with itself; for a curve, give it knots")
        return first, second

    def read(value: Any) -> tuple[tuple[str, str], ...]:
        pairs = values.list_of(pair, 1000)(value)
        if len(set(map(frozenset, pairs))) < len(pairs):
            raise Invalid("lists a pair of features twice")
        return pairs

    return read


def propensity_of(dictionary: Dictionary | None) -> Reader[Propensity]:
    """A table with a treatment, the features that predict it, and perhaps an estimand."""
    readers: dict[str, Reader[Any]] = {
        "treatment": feature_of(dictionary),
        "features": features_of(dictionary),
        "estimand": values.one_of(get_args(fields(Propensity).estimand.type)),
    }

    def read(value: Any) -> Propensity:
        given = {}
        for key, written in values.table(value).items():
            if key not in readers:
                raise Invalid(f"{shown(key)} is an unknown key{did_you_mean(key, readers)}")
            try:
                given[key] = readers[key](written)
            except Invalid as invalid:
                raise Invalid(f"for {key}, {invalid}") from None
        if not (given.get("treatment") and given.get("features")):
            raise Invalid('expected a table such as { treatment = "arm", features = ["age"] }')
        if given["treatment"] in given["features"]:
            raise Invalid("the treatment cannot be among the features that predict it")
        return Propensity(**given)

    return read


def cohort_of(dictionary: Dictionary | None) -> Reader[Cohort]:
    """A table of features, each with the levels or bins to keep."""
    if dictionary is None:
        return values.table
    features = dictionary.by_name

    def read(value: Any) -> Cohort:
        cohort = {}
        for name, kept in sorted(values.table(value).items()):
            if name not in features:
                raise Invalid(f"{shown(name)} is not a feature{did_you_mean(name, features)}")
            try:
                positions = values.one_or_more(level_of(_levels(features[name])))(kept)
            except Invalid as invalid:
                raise Invalid(f"for {shown(name)}, {invalid}") from None
            cohort[name] = tuple(sorted(set(positions)))
        return cohort

    return read


def criteria_of(features: Mapping[str, Feature]) -> Reader[tuple[Criterion, ...]]:
    """An analysis's `where`: a table of features, each with its levels or its range."""

    def read(value: Any) -> tuple[Criterion, ...]:
        criteria = []
        for name, kept in sorted(values.table(value).items()):
            if name not in features:
                hint = did_you_mean(name, features) or "; declare it under [features]"
                raise Invalid(f"{shown(name)} is not a feature{hint}")
            try:
                criteria.append(_criterion(features[name], kept))
            except Invalid as invalid:
                raise Invalid(f"for {shown(name)}, {invalid}") from None
        return tuple(criteria)

    return read


def _criterion(feature: Feature, kept: Any) -> Criterion:
    if isinstance(feature, Category):
        if isinstance(kept, dict):
            names = listed([shown(level.name) for level in feature.levels])
            raise Invalid(f"it is a category, and has no range. List some of its levels: {names}")
        positions = values.one_or_more(level_of(feature.levels))(kept)
        return Criterion(feature, levels=tuple(sorted(set(positions))))
    if not (isinstance(kept, dict) and kept and kept.keys() <= {"from", "below"}):
        raise Invalid("expected a range, as in { from = 18, below = 65 }, with one end or both")
    ends = {key: values.number(end) for key, end in kept.items()}
    for key, end in ends.items():
        scaled = end * 10**feature.decimals
        if scaled % 1 or abs(scaled) > VALUE_BOUND:
            raise Invalid(
                f"{key} is not a value that can be read with decimals = {feature.decimals}"
            )
        if feature.cap is not None and end > feature.cap:
            raise Invalid(f"{key} lies above its cap, where no value is left")
        if feature.transform and not TRANSFORMS[feature.transform].takes(float(end)):
            raise Invalid(f"{key} has no {feature.transform}; give it in the column's own unit")
    if len(ends) == 2 and ends["from"] >= ends["below"]:
        raise Invalid("from must be less than below")
    return Criterion(feature, start=ends.get("from"), below=ends.get("below"))


def _levels(feature: Feature) -> Sequence[Level]:
    if isinstance(feature, Category):
        return feature.levels
    if feature.public_cuts is None:
        raise Invalid("a cohort needs the feature to have cuts or a range")
    return [Level(label, ()) for label in Bins.public(feature).labels]
