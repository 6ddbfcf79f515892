"""Reading a model's own options, as the class that its family names declares them."""

from collections.abc import Sequence
from fractions import Fraction
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from wardsum.models.data.dictionary import Dictionary
from wardsum.models.data.options import ColumnName, FeatureName, FeaturePairs, FurtherFeatures
from wardsum.models.fits.family import Family
from wardsum.scenario import values
from wardsum.scenario.references import feature_of, features_of, interactions_of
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
    """The names that any option of the kind `FurtherFeatures` gives. They are not checked here."""
    names = []
    for key, kind in option_keys(family).items():
        for place in [each for each in places if key in each][-1:]:
            if FurtherFeatures in (kind, *get_args(kind)):
                given = (place.table or {})[key]
                names += given if isinstance(given, list) else [given]
    return [each for each in names if isinstance(each, str)]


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
        FeatureName: feature_of(dictionary),
        FurtherFeatures: features_of(dictionary),
        FeaturePairs: interactions_of(dictionary),
    }
    return readers[kind]
