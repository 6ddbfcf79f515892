"""Filling the pages' templates, so that users' text stays text."""

import re
from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

# Controls, marks that reverse the text around them, and halves of characters.
_UNSHOWABLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def listed(names: Sequence[str], most: int = 8, joint: str = "and") -> str:
    """`a, b and c`, or `a, b and 5 more`."""
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return f" {joint} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def counted(number: int, noun: str) -> str:
    plural = f"{noun[:-1]}ies" if noun.endswith("y") else f"{noun}s"
    return f"{number:,} {noun if number == 1 else plural}"


def render(template: str, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "listed": listed,
        "counted": counted,
        "grouped": "{:,}".format,
        "fixed": lambda number, places: f"{number:.{places}f}",
        "percent": lambda share, places=0: f"{share:.{places}%}",
    }
    page = environment.get_template(template).render(values)
    return _UNSHOWABLE.sub("\N{REPLACEMENT CHARACTER}", page) + "\n"
