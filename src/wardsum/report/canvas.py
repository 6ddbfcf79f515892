"""What every plot shares: its style, its axes, and its export as SVG or PNG.

Plots are sized in points, so that their text is legible on a phone and in a journal's column.
"""

from __future__ import annotations

import io
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial, wraps
from math import log
from textwrap import fill, shorten
from typing import TYPE_CHECKING, Any, Literal, ParamSpec

from wardsum.report.pages import showable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Arguments = ParamSpec("Arguments")

ACCENT, GREY = "#145c74", "#56616e"
COLOURS = (ACCENT, "#b5480f", "#6b4c9a", "#2f7d32", "#a3266b", GREY)
LINE_HEIGHT = 13
_TEXT_SIZE = 11
_DOTS_IN_AN_INCH = 300
_MOST_TICKS = 5
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "wardsum",
    "text.parse_math": False,
    "font.sans-serif": [
        "DejaVu Sans"
    ],  # matplotlib's own, and wider than any that stands in for it
    "font.size": _TEXT_SIZE,
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.5,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e3e7ea",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.5,
    "lines.markersize": 4.5,
    **{f"axes.spines.{side}": False for side in ("top", "right", "left")},
    **{f"{axis}tick.color": GREY for axis in "xy"},
    "ytick.left": False,
}
_NO_METADATA = dict.fromkeys(["Creator", "Date", "Format", "Type"])
# Plots share a page, where their groups' ids would clash and their style sheets spread.
_SURPLUS = re.compile(r'^.*?(?=<svg)|(?<=<g) id="[^"]*"|<style.*?</style>|(?<=\n) +', re.S)
_CROPPED: Any = {"bbox_inches": "tight", "pad_inches": 0.06}


class Drawing:
    """A picture that is drawn only when it is first needed.

    The terminal shows a section's tables alone, and so need not wait for matplotlib. `draw` returns
    a matplotlib figure, or else the text of an SVG file.
    """

    def __init__(self, draw: Callable[[], Figure | str]) -> None:
        self._draw = draw

    @cached_property
    def figure(self) -> Figure | str:
        with _in_our_style():
            return self._draw()

    @cached_property
    def svg(self) -> str:
        if isinstance(self.figure, str):
            return self.figure
        text = io.StringIO()
        with _in_our_style():
            self.figure.set_frameon(False)
            self.figure.savefig(text, format="svg", metadata=_NO_METADATA, **_CROPPED)
        return _SURPLUS.sub("", text.getvalue())

    @cached_property
    def png(self) -> bytes | None:
        """On white, at a resolution for print. It is None if the picture exists only as SVG."""
        if isinstance(self.figure, str):
            return None
        image = io.BytesIO()
        with _in_our_style():
            self.figure.set_frameon(True)
            self.figure.savefig(image, format="png", dpi=_DOTS_IN_AN_INCH, **_CROPPED)
        return image.getvalue()


def on_demand(plot: Callable[Arguments, Figure]) -> Callable[Arguments, Drawing]:
    """Make a plotting function return a `Drawing`, which puts off the work."""

    @wraps(plot)
    def drawing(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Drawing:
        return Drawing(partial(plot, *arguments, **keywords))

    return drawing


@contextmanager
def _in_our_style() -> Iterator[None]:
    """No matplotlibrc of the user's changes what is plotted inside this."""
    from matplotlib import rc_context, rcParamsDefault

    defaults: Any = {key: value for key, value in rcParamsDefault.items() if key != "backend"}
    with rc_context(defaults | _STYLE), warnings.catch_warnings():
        # In an SVG file the text stays text, so the reader's own fonts draw it.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def new_axes(width: float, height: float, across: str = "", up: str = "") -> Axes:
    """Start a figure. The size is that of the axes, and the figure grows to hold their text."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    axes = Figure(figsize=(width / 72, height / 72)).add_axes((0, 0, 1, 1))
    axes.set(xlabel=across, ylabel=up, facecolor="none")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_major_formatter("{x:g}")
    return axes


def finished(axes: Axes, **settings: Any) -> Figure:
    """Return the axes' figure, after some last settings such as their limits."""
    from matplotlib.figure import Figure

    figure = axes.get_figure()
    assert isinstance(figure, Figure)
    axes.set(**settings)
    return figure


def reference_line(axes: Axes, points: Sequence[tuple[float, float]]) -> None:
    axes.plot(*zip(*points, strict=True), color=GREY, linewidth=0.7, dashes=(3, 3), clip_on=False)


def ratio_axis(axes: Axes, which: Literal["x", "y"]) -> None:
    """Make an axis logarithmic, after its data are plotted.

    It is widened, if need be, to a round ratio on each side of 1. Without one, a reader could not
    tell the size of the effects on that side.
    """
    from matplotlib.ticker import FixedLocator, NullLocator

    axes.set(**{f"{which}scale": "log"})
    axis = axes.xaxis if which == "x" else axes.yaxis
    low, high = axis.get_view_interval()
    ticks = _round_ratios(low, high)
    axes.set(**{f"{which}lim": (min(low, ticks[0]), max(high, ticks[-1]))})
    axis.set_major_locator(FixedLocator(ticks))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter("{x:g}")


def _round_ratios(low: float, high: float) -> list[float]:
    """The finest round ticks that stand well apart from `low` to `high`, and on both sides of 1."""
    scales = [
        [0.98, 1, 1.02],
        [0.9, 1, 1.1],
        [0.8, 1, 1.25],
        [digit * 10.0**power for power in range(-6, 7) for digit in (1, 2, 5)],
        *([10.0**power for power in range(-300, 301, step)] for step in (1, 2, 5, 20, 150)),
    ]
    for scale in scales:
        below, _, above = scale[scale.index(1) - 1 : scale.index(1) + 2]
        start, end = min(low, below), max(high, above)
        ticks = [each for each in scale if start <= each <= end]
        if len(ticks) <= _MOST_TICKS and log(end) - log(start) <= _MOST_TICKS * log(above):
            break
    return ticks


def as_a_risk(share: float, position: float) -> str:
    """The label of a tick, as a percentage."""
    return f"{100 * share:g}%"


def wrapped(text: str, letters: int) -> str:
    """A user's text as a label of several lines, with at most so many letters in each."""
    return fill(shorten(showable(text), 120, placeholder=" …"), letters)


def clipped(text: str, letters: int) -> str:
    """A user's text as a label of one line."""
    return showable(text if len(text) <= letters else f"{text[: letters - 1]}…")
