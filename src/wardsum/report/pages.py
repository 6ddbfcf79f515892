"""Filling the pages' templates, so that users' text stays text."""

import re
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from wardsum.text import counted, listed, with_interval

# Controls, marks that reverse the text around them, and halves of characters.
_UNSHOWABLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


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
        "with_interval": with_interval,
        "grouped": "{:,}".format,
        "fixed": lambda number, places: f"{float(number):.{places}f}",
        "percent": lambda share, places=0: f"{float(share):.{places}%}",
    }
    page = environment.get_template(template).render(values)
    return _UNSHOWABLE.sub("\N{REPLACEMENT CHARACTER}", page) + "\n"
