"""Reading a model's own options, as the class that its family names declares them."""

from collections.abc import Sequence
from fractions import Fraction
from itertools import chain
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from wardsum.models.data.dictionary import Dictionary
from wardsum.models.data.options import (
    ColumnName,
    FeatureName,
    FeaturePairs,
    FurtherFeatures,
    NumberColumn,
    Propensity,
)
from wardsum.models.fits.family import Family
from wardsum.scenario import values
from wardsum.scenario.references import feature_of, features_of, interactions_of, propensity_of
from wardsum.scenario.structuring import Place
from wardsum.scenario.values import Reader


def option_keys(family: Family) -> dict[str, Any]:
    """The type of each of a family's options."""
    return get_type_hints(family.options, include_extras=True) if family.options else {}


def read_options(family: Family, places: Sequence[Place], dictionary: Dictionary | None) -> Any:
    """A family's options, or None if it has none. A key is taken from the last place that has it.

    With no dictionary, the names of features are not checked.
    """
    if family.options is None:
        return None
    given = {}
    for key, kind in option_keys(family).items():
        for place in [each for each in places if key in each][-1:]:
            if (value := place.resolve(key, _reader(kind, dictionary))) is not None:
                given[key] = value
    return family.options(**given)


def further_features(family: Family, places: Sequence[Place]) -> list[str]:
    """The features that some option brings into an analysis. Their names are not checked here."""
    named = _written(family, places, FurtherFeatures)
    for table in (x for x in _written(family, places, Propensity) if isinstance(x, dict)):
        named += [table.get("treatment"), table.get("features")]
    names = chain.from_iterable(each if isinstance(each, list) else [each] for each in named)
    return [each for each in names if isinstance(each, str)]


def number_columns(family: Family, places: Sequence[Place]) -> list[str]:
    """The columns that any option of the kind `NumberColumn` names."""
    return [x for x in _written(family, places, NumberColumn) if isinstance(x, str) and x.strip()]


def _written(family: Family, places: Sequence[Place], kind: object) -> list[Any]:
    """The values of all the options of one kind, as the scenario has them."""
    keys = (key for key, own in option_keys(family).items() if kind in (own, *get_args(own)))
    return [place.table[key] for key in keys for place in [x for x in places if key in x][-1:]]


def _reader(kind: Any, dictionary: Dictionary | None) -> Reader[Any]:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        (kind,) = (each for each in arguments if each is not NoneType)
        return _reader(kind, dictionary)
    if origin is Literal:
        return values.one_of(arguments)
    if origin is Annotated:
        number, limits = arguments
        if number is int:
            return values.whole(int(limits.low), int(limits.high))
        return lambda value: number(values.between(limits.low, limits.high)(value))
    readers: dict[object, Reader[Any]] = {
        bool: values.boolean,
        str: values.text,
        int: values.whole(-(2**63), 2**63 - 1),
        float: lambda value: float(values.number(value)),
        Fraction: values.number,
        ColumnName: values.column,
        NumberColumn: values.column,
        Propensity: propensity_of(dictionary),
        FeatureName: feature_of(dictionary),
        FurtherFeatures: features_of(dictionary),
        FeaturePairs: interactions_of(dictionary),
    }
    return readers[kind]
