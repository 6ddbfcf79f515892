"""Filling the pages' templates, so that users' text stays text."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from wardsum.report.wording import fixed
from wardsum.text import counted, listed

# Controls, marks that reverse the text around them, and what is no character.
_UNSHOWABLE = re.compile(
    "[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_WORD = re.compile(r"\([-\d.,]+ to [-\d.,]+\)|\S+")
"""An interval in brackets counts as one word, since it reads badly if it is broken."""
_LONGEST_WORD = 22
_PADDING = 1.2
TABLE_WIDTHS = (14, 18, 21, 26, 32, 39, 43, 46, 55, 70, 85, 100, 120, 10_000)
"""In digits. Where a table has less room than it needs, each of its rows becomes a block."""


def render(template: str, **values: Any) -> str:
    page = _environment().get_template(template).render(values)
    return showable(re.sub(r"\n+", "\n", page)).strip() + "\n"


def showable(text: str) -> str:
    return _UNSHOWABLE.sub("\N{REPLACEMENT CHARACTER}", text)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "listed": listed,
        "counted": counted,
        "grouped": "{:,}".format,
        "fixed": fixed,
        "kind": lambda value: type(value).__name__,
    }
    environment.tests["unbreakable"] = lambda text: _longest_word([text]) > _LONGEST_WORD
    environment.globals |= {"table_widths": TABLE_WIDTHS, "needed_width": _needed_width}
    return environment


def _longest_word(texts: Iterable[str]) -> float:
    """In digits' widths, roughly."""
    words = (word for text in texts for word in _WORD.findall(text))
    return max((sum(map(_letter_width, word)) for word in words), default=0)


def _letter_width(letter: str) -> float:
    if letter > "\u1100" or letter in "MWmw%@":
        return 1.6
    return 1.25 if letter.isupper() else 0.65 if letter in "fijlrt.,()" else 1


def _needed_width(rows: Iterable[Sequence[str]]) -> int:
    """The first of TABLE_WIDTHS in which no word of these rows need be broken."""
    words = map(_longest_word, zip(*rows, strict=True))
    needed = sum(_PADDING + min(each, _LONGEST_WORD) for each in words)
    return next((width for width in TABLE_WIDTHS if width >= needed), TABLE_WIDTHS[-1])
