"""Reading a TOML table key by key, and collecting every problem instead of stopping at one."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from decimal import Decimal
from fractions import Fraction
from typing import Any, TypeVar

from wardsum.errors import did_you_mean

T = TypeVar("T")
D = TypeVar("D")

Reader = Callable[[Any], T]
"""Converts a TOML value, or raises Invalid."""

_LONGEST_TEXT = 1000


class Invalid(Exception):
    pass


def shown(value: Any) -> str:
    """A value as TOML would write it, cut short and with no control characters."""
    if isinstance(value, dict | list):
        return "a table" if isinstance(value, dict) else "a list" if value else "an empty list"
    written = json.dumps(value, ensure_ascii=False) if isinstance(value, str | bool) else str(value)
    return written if len(written) <= 60 else f"{written[:57]}..."


class Section:
    def __init__(self, table: dict[str, Any], path: str, problems: list[str]) -> None:
        self.table = table
        self.problems = problems
        self._path = path
        self._known: list[str] = []

    def key(self, name: str) -> str:
        written = name if re.fullmatch(r"[\w-]{1,80}", name) else shown(name)
        return f"{self._path}.{written}" if self._path else written

    def problem(self, name: str | None, text: str) -> None:
        self.problems.append(f"{self._path if name is None else self.key(name)}: {text}")

    def get(self, name: str, read: Reader[T], default: D) -> T | D:
        """A value that is wrong is reported, and gives the default."""
        self._known.append(name)
        if name not in self.table:
            return default
        try:
            return read(self.table[name])
        except Invalid as invalid:
            self.problem(name, str(invalid))
            return default

    def require(self, name: str, read: Reader[T], hint: str) -> T | None:
        if name not in self.table:
            self.problem(name, f"is missing; {hint}")
        return self.get(name, read, None)

    def forbid(self, names: Sequence[str], reason: str) -> None:
        for name in names:
            self._known.append(name)
            if name in self.table:
                self.problem(name, reason)

    @contextmanager
    def section(self, name: str) -> Iterator["Section"]:
        """A nested table, empty if it is absent. Its unknown keys are reported on leaving."""
        nested = Section(self.get(name, table, {}), self.key(name), self.problems)
        yield nested
        nested.close()

    def sections(self) -> Iterator[tuple[str, "Section"]]:
        """Each of this table's values, which must be tables."""
        for name in self.table:
            if self.get(name, table, None) is not None:
                with self.section(name) as nested:
                    yield name, nested

    def close(self) -> None:
        known = set(self._known)
        for number, name in enumerate(name for name in self.table if name not in known):
            hint = did_you_mean(name, self._known[:50]) if number < 20 else ""
            self.problem(name, f"unknown key{hint}")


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


def spelling(value: Any) -> str:
    """How a cell is written: text, a number, or true or false."""
    if isinstance(value, bool):
        return shown(value)
    return text(str(value) if isinstance(value, int | Decimal) else value)


def integer(low: int, high: int) -> Reader[int]:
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


def one_of(choices: Sequence[T]) -> Reader[T]:
    def read(value: Any) -> T:
        if value not in choices:
            names = [str(choice) for choice in choices]
            listed = ", ".join(map(shown, names[:8])) + (", ..." if names[8:] else "")
            hint = did_you_mean(value, names) if isinstance(value, str) else ""
            raise Invalid(f"expected one of {listed}, not {shown(value)}{hint}")
        return choices[choices.index(value)]

    return read


def named(choices: Mapping[str, T]) -> Reader[T]:
    """One entry of a table such as that of the topologies, by its name."""
    return lambda value: choices[one_of(list(choices))(value)]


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
