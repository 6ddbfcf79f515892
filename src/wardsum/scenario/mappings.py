"""A scenario that Python holds as a mapping, written as the TOML file that says the same.

The file is then read like any other. So a mapping gets the same checks and messages, and a full
trace can carry its text.
"""

import os
from collections.abc import Iterable, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from wardsum.scenario.toml_writing import literal
from wardsum.scenario.values import Invalid


def as_toml(keys: Mapping[str, Any]) -> str:
    """Return the TOML for a scenario's keys. Raises Invalid for a value that TOML cannot hold."""
    try:
        return "".join(f"{entry}\n" for entry in _entries(keys, ""))
    except RecursionError:
        raise Invalid("a value is nested too deeply, or holds itself") from None


def _entries(table: Mapping[Any, Any], prefix: str) -> Iterable[str]:
    """Yield each `key = value`. A key whose value is None is left out, and so has its default."""
    for key, value in table.items():
        if value is not None:
            # A key may be a number, as in `recode = {"smoker": {1: "no"}}`.
            name = key if isinstance(key, str) else _value(key, f"{prefix}{key}")
            yield f"{literal(name)} = {_value(value, prefix + name)}"


def _value(value: Any, place: str) -> str:
    """Return one value as TOML. `place` is its dotted key, for a message."""
    match value:
        case bool() | np.bool_():
            return "true" if value else "false"
        case str():
            return literal(value)
        case os.PathLike():
            return literal(os.fsdecode(value))
        case int() | np.integer():
            return _number(Decimal(int(value)))
        case float() | np.floating() | Decimal():
            return _number(Decimal(str(value)))  # a float's shortest digits, so 0.1 is 1/10
        case Fraction():
            return _number(Decimal(value.numerator) / value.denominator)
        case Mapping():
            return f"{{ {', '.join(_entries(value, f'{place}.'))} }}"
        case np.ndarray() if not value.shape:
            return _value(value[()], place)
        case set() | frozenset():
            raise Invalid(f"{place}: a set has no order; give a list")
        case Iterable() if not isinstance(value, bytes):
            items = (_value(each, f"{place}[{at}]") for at, each in enumerate(value, 1))
            return f"[{', '.join(items)}]"
    kind = "None" if value is None else f"a value of type {type(value).__name__}"
    raise Invalid(f"{place}: expected text, a number, a bool, a list or a mapping, not {kind}")


def _number(number: Decimal) -> str:
    """A whole number is written as an integer, since R and numpy often pass 5 as 5.0."""
    if not number.is_finite():
        return "nan" if number.is_nan() else str(float(number))
    whole = number.to_integral_value()
    return f"{whole:f}" if number == whole else str(number)
