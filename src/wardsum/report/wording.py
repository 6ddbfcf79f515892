"""Numbers and bins as a report prints them. A `Cell` keeps the number for its table's file."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from math import floor, log10

from wardsum.models.fits.curves import FollowUp
from wardsum.report.table import Cell
from wardsum.text import listed, listed_labels

BY = " \N{MULTIPLICATION SIGN} "
"""It stands between the two features of an interaction."""
ESTIMANDS = {
    "ate": "the average effect in all the patients",
    "att": "the average effect in the treated",
    "overlap": "the average effect where the groups overlap",
}
"""What each kind of propensity weight estimates."""
_MOST_NAMED = 3
_ONE_OF_A_PLURAL = re.compile(r"^(1 (?:second|minute|hour|day|week|month|year))s$", re.IGNORECASE)


def interval_words(label: str) -> str:
    """A bin's name, such as `45..55`, with no signs to puzzle over."""
    if label.startswith(">="):
        return f"{label[2:]} or more"
    return (
        "any value" if label == "all" else label.replace("<", "under ").replace("..", " to under ")
    )


def time_in_words(follow_up: FollowUp, time: float) -> str:
    """A time with its unit, such as "5 years" or "1 year"."""
    return _ONE_OF_A_PLURAL.sub(r"\1", follow_up.in_words(time))


def places_for(sizes: Iterable[float | None], digits: int) -> int:
    """The decimal places that give the smallest of some sizes so many digits."""
    return digits - 1 - floor(log10(min(filter(None, sizes), default=1)))


def fixed(value: float | None, places: int) -> str:
    return "" if value is None else f"{value:z.{places}f}"


def number(value: float | None, places: int) -> Cell:
    return Cell(fixed(value, places), value)


def count(value: int | None, otherwise: str = "not shown") -> Cell:
    return Cell(otherwise) if value is None else Cell(f"{value:,}", value)


def percent(share: float | None, places: int = 1) -> Cell:
    return Cell("" if share is None else f"{share:.{places}%}", share)


def risk(share: float, places: int = 1) -> Cell:
    """The one form of a risk: 23%, 7.5% or 0.25%."""
    places = max(places, min(4, places_for([100 * share], 2)))
    return Cell(f"{100 * share:.{places}f}".rstrip("0").rstrip(".") + "%", share)


def from_to(ends: Sequence[float] | None, write: int | Callable[[float], str]) -> Cell:
    """`write` is a number of decimal places, or what puts each end in words."""
    if not ends:
        return Cell("")
    low, high = ends
    texts = (fixed(end, write) if isinstance(write, int) else write(end) for end in ends)
    return Cell(" to ".join(texts), low=low, high=high)


def p_value(p: float | None) -> Cell:
    return Cell("" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}", p)


def p_in_words(p: float) -> str:
    """For a sentence: "p = 0.012" or "p < 0.001"."""
    return f"p = {p_value(p)}".replace("= <", "< ")


def leading(
    measures: Mapping[str, float], title: Callable[[str], str], measure: str, places: int
) -> str:
    """The features with the most of a measure: "a and b, by their weight (0.5 and 0.2)".

    It is empty if there is nothing to compare, or if no measure is above zero.
    """
    ranked = sorted(measures, key=lambda name: -measures[name])
    names = [name for name in ranked[:_MOST_NAMED] if measures[name] > 0]
    if not (names and ranked[1:]):
        return ""
    values = listed([f"{measures[name]:,.{places}f}" for name in names])
    return f"{listed_labels(map(title, names))}, by {measure} ({values})"
