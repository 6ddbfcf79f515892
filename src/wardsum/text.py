"""Putting values into words, and showing users' and peers' text as text."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence


def plain(text: object, *, lines: bool = False) -> str:
    """With control characters escaped, since a terminal would obey them."""
    return "".join(
        each if each.isprintable() or (lines and each == "\n") else ascii(each)[1:-1]
        for each in str(text)
    )


def listed(names: Sequence[str], most: int = 8, joint: str = "and") -> str:
    """`a, b and c`, or `a, b and 5 more`."""
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return f" {joint} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def listed_labels(labels: Iterable[str], most: int = 8, joint: str = "and") -> str:
    """A list in a sentence. A label that has a comma is quoted, so that it reads as one item."""
    return listed([f"“{label}”" if "," in label else label for label in labels], most, joint)


def applicable(texts: Mapping[str, object]) -> list[str]:
    """Those of some texts whose condition is true."""
    return [text for text, condition in texts.items() if condition]


def counted(number: int, noun: str) -> str:
    plural = re.sub("is$", "e", re.sub("y$", "ie", noun)) + "s"
    return f"{number:,} {noun if number == 1 else plural}"


def excerpt(value: object, longest: int) -> str:
    """The start of some text, or of a value as JSON."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    if len(text) <= longest:
        return text
    return f"{text[:longest]}… ({len(text) - longest:,} more characters)"


def size(count: float) -> str:
    """Bytes, in units of a thousand."""
    for unit in ("B", "kB", "MB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:,.1f} GB"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    return f"{seconds / 60:.0f} minutes" if seconds < 5400 else f"{seconds / 3600:,.1f} hours"


class Advice(str):
    """A note for the study's author on what to change. The report's readers are spared it."""

    __slots__ = ()
