"""Parsing a scenario's TOML, and its `--set` overrides, into plain tables."""

import re
import tomllib
import unicodedata
from decimal import Decimal
from typing import Any

from wardsum.errors import InputError
from wardsum.scenario.values import Invalid, shown

_MOST_PARTS = 10
_LONGEST_WORD = 2_000
_LIMITS = {
    "deep": f"a dotted key is past the limit of {_MOST_PARTS} parts",
    "long": f"a number or key is past the limit of {_LONGEST_WORD:,} characters",
}

# Comments and quoted text are matched too, so that nothing in them is taken for a key or number.
_PART = rf"""(?:[\w-]{{1,{_LONGEST_WORD}}}|"(?:[^"\\\n]|\\.)*+"?|'[^'\n]*'?)"""
_TOKEN = re.compile(
    r"#.*"
    r'|"""(?:[^"\\]|\\[\s\S]|"(?!""))*+"{0,5}'
    r"|'''(?:[^']|'(?!''))*+'{0,5}"
    rf"|{_PART}(?:[ \t]*\.[ \t]*{_PART}){{0,{_MOST_PARTS - 1}}}"
    r"(?:(?P<deep>[ \t]*\.[ \t]*[\w\"'-])|(?P<long>(?<=[\w-])[\w-]))?"
)


def parse_toml(text: str) -> dict[str, Any]:
    """Its tables, with exact decimals for floats. Raises Invalid."""
    text = re.sub(r"\r\n?", "\n", text)
    _check_sizes(text)
    try:
        return tomllib.loads(text, parse_float=Decimal)
    except (RecursionError, ArithmeticError):
        raise Invalid("a value is nested too deeply, or is too large") from None
    except ValueError as error:
        raise Invalid(f"it is not valid TOML: {error}{_culprit(str(error), text)}") from None


def _check_sizes(text: str) -> None:
    """tomllib's memory grows with the square of a key's parts, and Python prints no huge int."""
    for token in _TOKEN.finditer(text):
        if token.lastgroup:
            line = text.count("\n", 0, token.start()) + 1
            raise Invalid(f"line {line}: {_LIMITS[token.lastgroup]}")


def _culprit(error: str, text: str) -> str:
    """Text pasted from a document brings characters that look right and are not."""
    # Before Python 3.14, tomllib gives the place in its message alone.
    place = re.search(r"line (\d+), column (\d+)\)$", error)
    if not place:
        return ""
    line, column = text.split("\n")[int(place[1]) - 1], int(place[2]) - 1
    found = line[column : column + 1]
    if found.isascii():
        return f"; that line is {shown(line)}"
    return f"; it has a {unicodedata.name(found, 'stray character').lower()} there"


def apply_override(override: str, document: dict[str, Any]) -> None:
    """Set one `KEY=VALUE`, whose value is TOML or a bare word."""
    key, equals, written = override.partition("=")
    try:
        nested: Any = parse_toml(f"{key} = 0") if equals else None
    except Invalid:
        nested = None
    if not nested:
        raise InputError(f"--set takes KEY=VALUE, such as topology=star, not {shown(override)}")
    try:
        value = parse_toml(f"value = {written}")["value"]
    except Invalid as invalid:
        if written.lstrip().startswith(("[", "{", '"')):
            raise InputError(f"--set {key}: {invalid}") from None
        value = written.strip()
    while True:
        name, nested = nested.popitem()
        if not nested:
            document[name] = value
            return
        document = document.setdefault(name, {})
        if not isinstance(document, dict):
            raise InputError(f"--set {key}: {shown(name)} is not a table")
