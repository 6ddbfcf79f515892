"""Filling the classes of `keys` from parsed TOML with cattrs, and wording what is wrong."""

import re
from collections.abc import Callable, Collection, Iterable
from typing import Annotated, Any, Literal, get_args, get_origin

import attrs
from cattrs import (
    AttributeValidationNote,
    BaseValidationError,
    ClassValidationError,
    Converter,
    ForbiddenExtraKeysError,
    IterableValidationError,
)
from cattrs.gen import make_dict_structure_fn

from wardsum.errors import did_you_mean
from wardsum.scenario import values
from wardsum.scenario.values import Invalid, Reader, T
from wardsum.text import listed

_Hook = Callable[[Any, Any], Any]
_MOST_HINTS = 20


@attrs.frozen
class Place:
    """A table of the file, under whose dotted path problems are reported."""

    table: Any
    """As it was parsed, with None for each value that has been reported."""
    problems: list[str]
    path: str = ""

    def __truediv__(self, key: str | int) -> "Place":
        if isinstance(key, int):
            return Place(self.table[key], self.problems, f"{self.path}[{key + 1}]")
        written = key if re.fullmatch(r"[\w-]{1,80}", key) else values.shown(key)
        path = f"{self.path}.{written}" if self.path else written
        return Place((self.table or {}).get(key), self.problems, path)

    def __contains__(self, key: str) -> bool:
        """Whether the file has the key, be its value right or wrong."""
        return key in (self.table or ())

    def report(self, key: str, text: str) -> None:
        self.problems.append(f"{(self / key).path}: {text}")

    def forbid(self, keys: Iterable[str], reason: str) -> None:
        for key in filter(self.__contains__, keys):
            self.report(key, reason)

    def allow_only(self, keys: Collection[str]) -> None:
        """Report any other key as unknown."""
        for number, key in enumerate(key for key in self.table or () if key not in keys):
            self.report(
                key, f"unknown key{did_you_mean(key, keys) if number < _MOST_HINTS else ''}"
            )

    def resolve(self, key: str, read: Reader[T]) -> T | None:
        """The meaning of a value that refers to other keys. None if it is absent or wrong."""
        try:
            return None if (value := (self / key).table) is None else read(value)
        except Invalid as invalid:
            self.report(key, str(invalid))
            return None

    @property
    def is_sound(self) -> bool:
        """Whether it is there, with no value in it reported as wrong."""
        inner = self.table if isinstance(self.table, dict) else ()
        return self.table is not None and all((self / key).is_sound for key in inner)


def structure(top: Place, kind: type[T], others: Collection[str] = ()) -> T:
    """A table as a `kind`. A wrong value is reported, and reads as its default, or None.

    `others` are keys that were taken out of the table, and that a misspelt one may have meant.
    """
    try:
        return _converter.structure(top.table, kind)
    except BaseValidationError as error:
        _blank_out(error, top, others)
    # cattrs gives all or nothing, and the checks across keys have their own problems to add.
    return _converter.structure(top.table, kind)


def _blank_out(error: BaseValidationError, place: Place, further: Collection[str] = ()) -> None:
    """Report each value that cattrs refused, and put None, which TOML lacks, in its place."""
    assert isinstance(error, ClassValidationError | IterableValidationError)
    by_key, others = error.group_exceptions()
    wrong = {}
    for each, note in by_key:
        key: Any = note.name if isinstance(note, AttributeValidationNote) else note.index
        if isinstance(each, BaseValidationError):
            _blank_out(each, place / key)
        elif isinstance(each, Invalid):
            wrong[key] = str(each)
        elif key not in place:
            wrong[key] = f"is missing; {attrs.fields_dict(error.cl)[key].metadata['hint']()}"
        else:
            raise each
    for each in others:
        if not isinstance(each, ForbiddenExtraKeysError):
            raise each
        for number, key in enumerate(key for key in place.table if key in each.extra_fields):
            hint = (
                did_you_mean(key, [*attrs.fields_dict(error.cl), *further])
                if number < _MOST_HINTS
                else ""
            )
            wrong[key] = f"unknown key{hint}"
    for key, text in wrong.items():
        place.report(key, text)
        place.table[key] = None


def required(hint: str | Collection[str]) -> Any:
    """A key that must be given, with the advice or the choices to offer if it is not."""

    def advice() -> str:
        if isinstance(hint, str):
            return hint
        return "use " + listed([f'"{name}"' for name in hint], joint="or")

    return attrs.field(metadata={"hint": advice})


def tables_by_name(kind: Any, most: int) -> Reader[Any]:
    """Tables such as `[parties.NAME]`, counted before any is read."""

    def read(value: Any) -> Any:
        if len(values.table(value)) > most:
            raise Invalid(f"is past the limit of {most:,} entries")
        kept = {name: each for name, each in value.items() if each is not None}
        return _converter.structure(kept, dict[Any, kind])

    return read


def tables_in_order(kind: Any, most: int) -> Reader[Any]:
    """Tables such as `[[faults]]`, counted before any is read."""
    return lambda value: _converter.structure(values.list_of(values.table, most)(value), list[kind])


def _table_hook(kind: type, converter: Converter) -> _Hook:
    fill: _Hook = make_dict_structure_fn(kind, converter, _cattrs_forbid_extra_keys=True)
    needed = {field.name for field in attrs.fields(kind) if field.default is attrs.NOTHING}
    return lambda value, _: fill(
        {k: v for k, v in values.table(value).items() if v is not None or k in needed}, kind
    )


def _hook(read: Reader[Any]) -> _Hook:
    return lambda value, _: None if value is None else read(value)


def _is(form: object) -> Callable[[Any], bool]:
    return lambda kind: get_origin(kind) is form


_converter = Converter()
_converter.register_structure_hook(str, _hook(values.text))
_converter.register_structure_hook(bool, _hook(values.boolean))
_converter.register_structure_hook_factory(attrs.has, _table_hook)
_converter.register_structure_hook_factory(
    _is(Literal), lambda kind: _hook(values.one_of(get_args(kind)))
)
_converter.register_structure_hook_factory(_is(Annotated), lambda kind: _hook(get_args(kind)[1]))
