"""Writing TOML a line at a time, for a file that people will read and edit."""

import re
import textwrap
from collections.abc import Iterable, Mapping
from decimal import Decimal

from wardsum.text import plain

_WIDTH = 100


def comment(text: str) -> list[str]:
    """Lines of comment, with no control character that could end one."""
    return textwrap.wrap(plain(text), _WIDTH, initial_indent="# ", subsequent_indent="# ")


def entry(key: str, value: object) -> str:
    """`key = value`, over several lines if it holds a long list."""
    line = f"{_key(key)} = {literal(value)}"
    return line if len(line) <= _WIDTH else f"{_key(key)} = {literal(value, wrap=True)}"


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else literal(name)


def literal(value: object, *, wrap: bool = False) -> str:
    """A value as TOML. With `wrap`, its lists take several lines. A table omits its Nones."""
    match value:
        case str():
            return f'"{"".join(map(_escaped, value))}"'
        case Decimal():
            return f"{value.normalize() + 0:f}"
        case Mapping():
            given = {key: each for key, each in value.items() if each is not None}
            pairs = (f"{_key(key)} = {literal(each, wrap=wrap)}" for key, each in given.items())
            return f"{{ {', '.join(pairs)} }}"
        case Iterable() if wrap:
            rows = ["["]
            for item in map(literal, value):
                if len(rows) == 1 or len(rows[-1]) + len(item) + 2 > _WIDTH:
                    rows.append(" ")
                rows[-1] += f" {item},"
            return "\n".join([*rows, "]"])
        case Iterable():
            return f"[{', '.join(map(literal, value))}]"
    return str(value)


def _escaped(char: str) -> str:
    if char in '"\\':
        return f"\\{char}"
    return char if char.isprintable() else f"\\U{ord(char):08X}"
