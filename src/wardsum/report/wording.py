"""Numbers and bins as a report prints them."""

from collections.abc import Iterable, Sequence
from math import floor, log10


def interval_words(label: str) -> str:
    """A bin's name, such as `45..55`, with no signs to puzzle over."""
    if label.startswith(">="):
        return f"{label[2:]} or more"
    return (
        "any value" if label == "all" else label.replace("<", "under ").replace("..", " to under ")
    )


def places_for(sizes: Iterable[float | None], digits: int) -> int:
    """The decimal places that give the smallest of some sizes so many digits."""
    return digits - 1 - floor(log10(min(filter(None, sizes), default=1)))


def fixed(value: float | None, places: int) -> str:
    return "" if value is None else f"{value:z.{places}f}"


def percent(share: float | None, places: int = 1) -> str:
    return "" if share is None else f"{share:.{places}%}"


def from_to(ends: Sequence[float] | None, places: int) -> str:
    return " to ".join(fixed(each, places) for each in ends or ())
