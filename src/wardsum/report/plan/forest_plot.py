"""A forest plot whose lines stand in groups under headings, with their figures printed beside."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from wardsum.report.canvas import (
    ACCENT,
    GREY,
    LINE_HEIGHT,
    finished,
    new_axes,
    on_demand,
    ratio_axis,
    reference_line,
    wrapped,
)
from wardsum.report.plots import MOST_IN_A_FOREST

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Line = tuple[str, float, float, float, str]
"""A label, an estimate, the ends of its interval, and those three figures as text."""

_LABELS_WIDTH, _AXIS_WIDTH = 112, 125
"""In points. With the figures beside them, they just fit a phone."""
_LABEL_LETTERS, _HEADING_LETTERS = 16, 48


@on_demand
def grouped_forest(
    groups: Sequence[tuple[str, Sequence[str], Sequence[Line]]], measure: str, *, log: bool
) -> Figure:
    """Each group has a heading, some lines of detail to print under that, and its estimates."""
    axes = new_axes(_AXIS_WIDTH, 1, measure)
    axes.grid(False)
    bottom = 0.0

    def write(text: str, indent: int, space: float, **style: Any) -> float:
        """Write text in the left margin, below all the rest. Returns the height of its middle."""
        nonlocal bottom
        height = (text.count("\n") + 1) * LINE_HEIGHT + space
        middle, bottom = bottom + height / 2, bottom + height
        beside(text, 0, middle, indent - _LABELS_WIDTH, **style)
        return middle

    def beside(text: str, side: int, height: float, offset: int, **style: Any) -> None:
        place: Any = {"xycoords": ("axes fraction", "data"), "textcoords": "offset points"}
        axes.annotate(text, (side, height), (offset, 0), va="center", **place, **style)

    # A heading may run across the plot, so it hides the dashed line behind it.
    on_white = {"bbox": {"facecolor": "white", "linewidth": 0, "pad": 1}}
    drawn: list[tuple[float, float, float, float]] = []
    for heading, details, lines in groups:
        if not (shown := lines[: MOST_IN_A_FOREST - len(drawn)]):
            break
        bottom += 5
        write(wrapped(heading, _HEADING_LETTERS), 0, 2, weight="bold", **on_white)
        for detail in details:
            write(wrapped(detail, _HEADING_LETTERS), 0, 1, color=GREY, **on_white)
        for label, estimate, low, high, figures in shown:
            height = write(wrapped(label, _LABEL_LETTERS), 6, 5)
            beside(figures, 1, height, 5)
            drawn.append((height, estimate, low, high))

    heights, estimates, lows, highs = zip(*drawn, strict=True)
    reference_line(axes, [(int(log), 0), (int(log), bottom)])
    axes.hlines(heights, lows, highs, color=ACCENT)
    axes.plot(estimates, heights, "s", color=ACCENT)
    if log:
        ratio_axis(axes, "x")
    else:
        axes.locator_params("x", nbins=3)
    figure = finished(axes, ylim=(bottom, 0), yticks=[])
    figure.set_figheight(bottom / 72)
    return figure
