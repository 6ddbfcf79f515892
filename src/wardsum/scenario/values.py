"""Readers of single TOML values. Each returns what the value means, or raises Invalid."""

import json
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise
from typing import Any, TypeVar
from urllib.parse import urlsplit

from wardsum.errors import did_you_mean
from wardsum.models.data.dictionary import (
    MAX_KNOTS,
    MAX_LEVELS,
    MIN_KNOTS,
    Level,
    are_knots,
    fold_text,
    level_index,
    match_key,
)

T = TypeVar("T")
Reader = Callable[[Any], T]

_LONGEST_TEXT = 1000
_ADDRESS = re.compile(r"(?:\[([0-9A-Fa-f:.]+)\]|([\w.-]+)):(\d{1,5})", re.ASCII)


class Invalid(Exception):
    """A value is wrong. The text says why, and leaves the key to whoever catches it."""


def shown(value: Any) -> str:
    """A value as TOML would write it, cut short and with no control characters."""
    if isinstance(value, dict | list):
        return "a table" if isinstance(value, dict) else "a list" if value else "an empty list"
    written = json.dumps(value, ensure_ascii=False) if isinstance(value, str | bool) else str(value)
    return written if len(written) <= 60 else f"{written[:57]}..."


def _typed(kind: type[T], description: str) -> Reader[T]:
    def read(value: Any) -> T:
        if type(value) is not kind:
            raise Invalid(f"expected {description}, not {shown(value)}")
        return value

    return read


table: Reader[dict[str, Any]] = _typed(dict, "a table")
boolean = _typed(bool, "true or false")


def text(value: Any) -> str:
    if len(written := _typed(str, "text in quotes")(value)) > _LONGEST_TEXT:
        raise Invalid(f"is past the limit of {_LONGEST_TEXT} characters")
    return written


def column(value: Any) -> str:
    if not (name := text(value)).strip():
        raise Invalid("is empty; name a column of the files")
    return name


def spelling(value: Any) -> str:
    """How a cell is written: text, a number, or true or false."""
    if isinstance(value, bool):
        return shown(value)
    return text(str(value) if isinstance(value, int | Decimal) else value)


def whole(low: int, high: int) -> Reader[int]:
    def read(value: Any) -> int:
        if type(value) is not int or not low <= value <= high:
            raise Invalid(f"expected a whole number from {low:,} to {high:,}, not {shown(value)}")
        return value

    return read


def number(value: Any) -> Fraction:
    if type(value) not in (int, Decimal) or not Decimal(value).is_finite():
        raise Invalid(f"expected a number, not {shown(value)}")
    if abs(Decimal(value).adjusted()) > 40 or len(Decimal(value).as_tuple().digits) > 60:
        raise Invalid(f"{shown(value)} is past the limit of 60 digits and exponents of ±40")
    return Fraction(value)


def between(low: str, high: str) -> Reader[Fraction]:
    def read(value: Any) -> Fraction:
        if not Fraction(low) <= (exact := number(value)) <= Fraction(high):
            raise Invalid(f"expected a number from {low} to {high}, not {shown(value)}")
        return exact

    return read


def one_of(names: Collection[str]) -> Reader[str]:
    def read(value: Any) -> str:
        if isinstance(value, str) and value in names:
            return value
        listed = ", ".join(map(shown, [*names][:10])) + (", ..." if len(names) > 10 else "")
        hint = did_you_mean(value, names) if isinstance(value, str) else ""
        raise Invalid(f"expected one of {listed}, not {shown(value)}{hint}")

    return read


def named(entries: Mapping[str, T]) -> Reader[T]:
    """An entry of a table such as FAMILIES, as that stands when the scenario is loaded."""
    return lambda value: entries[one_of(entries)(value)]


def list_of(read: Reader[T], most: int = 20_000) -> Reader[tuple[T, ...]]:
    def read_all(value: Any) -> tuple[T, ...]:
        if len(items := _typed(list, "a list in [brackets]")(value)) > most:
            raise Invalid(f"is past the limit of {most:,} items")
        return tuple(map(read, items))

    return read_all


def one_or_more(read: Reader[T]) -> Reader[tuple[T, ...]]:
    def read_all(value: Any) -> tuple[T, ...]:
        if value == []:
            raise Invalid("expected at least one value")
        return list_of(read)(value if isinstance(value, list) else [value])

    return read_all


def table_of(read: Reader[T]) -> Reader[dict[str, T]]:
    return lambda value: {text(name): read(each) for name, each in table(value).items()}


def rising(value: Any) -> tuple[Fraction, ...]:
    numbers = list_of(number, MAX_LEVELS - 1)(value)
    if any(low >= high for low, high in pairwise(numbers)):
        raise Invalid("each number must be larger than the one before")
    return numbers


def knots(value: Any) -> tuple[Fraction, ...] | int:
    """Their values, or only their number."""
    if not isinstance(value, list):
        return whole(MIN_KNOTS, MAX_KNOTS)(value)
    if not are_knots(numbers := rising(value)):
        raise Invalid(f"expected {MIN_KNOTS} to {MAX_KNOTS} well separated values of the feature")
    return numbers


def factor(value: Any) -> Fraction:
    if (exact := number(value)) <= 0:
        raise Invalid(f"expected a number above 0, not {shown(value)}")
    return exact


def interval(value: Any) -> tuple[Fraction, ...]:
    if len(ends := rising(value)) != 2:
        raise Invalid("expected two numbers, [low, high]")
    return ends


def levels(fewest: int, most: int) -> Reader[tuple[Level, ...]]:
    """A list of spellings, or a table of names with the spellings of each."""

    def read(value: Any) -> tuple[Level, ...]:
        if isinstance(value, dict):
            found = tuple(Level(*each) for each in table_of(one_or_more(spelling))(value).items())
        else:
            found = tuple(Level(each, (each,)) for each in list_of(spelling)(value))
        if not fewest <= len(found) <= most:
            raise Invalid(f"expected from {fewest} to {most:,} of them, not {len(found):,}")
        index = level_index(found)
        given = value.values() if isinstance(value, dict) else value
        items = (x for each in given for x in (each if isinstance(each, list) else [each]))
        # Only quoted codes, such as "8.1" and "8.10", can differ in their text alone.
        numbers = {match_key(spelling(each)) for each in items if not isinstance(each, str)}
        for position, level in enumerate(found):
            for each in level.spellings:
                key = match_key(each) if match_key(each) in numbers else fold_text(each)
                if index.get(key) != position:
                    raise Invalid(f"{shown(each)} is listed twice (case and spaces do not count)")
        return found

    return read


def encoding(value: Any) -> str:
    try:
        b"\0\0\0\0".decode(name := text(value), "ignore")
    except (LookupError, ValueError):
        raise Invalid(f'{shown(value)} is no known encoding; try "utf-8" or "cp1250"') from None
    return name


def separator(value: Any) -> str:
    if len(mark := text(value)) != 1 or mark in '"\r\n':
        raise Invalid(f'expected one character, such as ";" or "\\t", not {shown(value)}')
    return mark


def path(value: Any) -> str:
    if not (written := text(value)) or not written.isprintable():
        raise Invalid(f"{shown(written)} is no path; write it with / or in 'single quotes'")
    return written


def address(value: Any) -> tuple[str, int]:
    match = _ADDRESS.fullmatch(text(value))
    if not match or not 0 < int(match[3]) < 2**16:
        raise Invalid(f'expected "host:port", not {shown(value)}')
    return match[1] or match[2], int(match[3])


def proxy(value: Any) -> str:
    """A URL. It may hold a password, so the error does not quote it."""
    with suppress(ValueError):
        url = urlsplit(value if isinstance(value, str) else "")
        if url.scheme in ("http", "socks5", "socks5h") and url.hostname and url.port:
            return url._replace(scheme=url.scheme.removesuffix("h")).geturl()
    raise Invalid(
        'expected "http://host:port" or "socks5://host:port", with any user:password@ first'
    )
