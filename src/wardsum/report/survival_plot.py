"""The plot of survival or incidence curves, with the numbers at risk beneath it."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np

from wardsum.models.fits.curves import Curve
from wardsum.report.canvas import (
    COLOURS,
    LINE_HEIGHT,
    as_a_risk,
    clipped,
    finished,
    new_axes,
    on_demand,
    reference_line,
    wrapped,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

_MARKERS = "os^Dv"
_SHORT_LABEL = 8


@on_demand
def survival(
    curves: Mapping[str, Curve],
    compared: str,
    time: str,
    value: str,
    horizon: float,
    *,
    is_exact: bool,
) -> Figure:
    """Curves of survival or of incidence, with their medians and the numbers at risk beneath.

    `compared` is what tells the curves apart, and `time` and `value` name the axes. Only an exact
    curve is drawn as steps. Any other is a line through its rough outline.
    """
    axes = new_axes(260, 210, wrapped(time, 40), wrapped(value, 32))
    axes.yaxis.set_major_formatter(as_a_risk)
    at_risk = [each for curve in curves.values() for each in curve.numbers_at_risk]
    ticks = sorted({each.time for each in at_risk})
    # With late entry, the plot starts at the last of these times before anyone is at risk.
    first_at_risk = min((each.time for each in at_risk if each.at_risk), default=0)
    start = max((each for each in ticks if each < first_at_risk), default=0)
    lines = [
        _survival_curve(axes, curve, start, colour, marker, is_exact=is_exact)
        for curve, colour, marker in zip(curves.values(), cycle(COLOURS), cycle(_MARKERS))
    ]
    medians = [(x.median, line) for x, line in zip(curves.values(), lines, strict=True)]
    marked = [(when, line) for when, line in medians if when is not None and when <= horizon]
    for when, line in marked:
        axes.plot([when, when], [0, 0.5], color=line.get_color(), linewidth=0.7, dashes=(3, 3))
    if marked:
        reference_line(axes, [(start, 0.5), (max(when for when, _ in marked), 0.5)])

    labels = [clipped(name, 16) for name in curves]
    if labels[1:]:
        # It stands above the plot, where it can hide no curve.
        place: Any = {"loc": "lower left", "bbox_to_anchor": (0, 1), "alignment": "left"}
        columns = 3 if max(map(len, labels)) <= _SHORT_LABEL else 2
        title = wrapped(compared, 40)
        axes.legend(
            lines,
            labels,
            title=title,
            frameon=False,
            ncols=columns,
            borderaxespad=0.3,
            columnspacing=1,
            handletextpad=0.4,
            **place,
        )

    def beneath(row: int, x: float, text: str, across: int = 0, **style: Any) -> None:
        offset = (across, -52 - row * (LINE_HEIGHT + 2))
        axes.annotate(text, (x, 0), offset, textcoords="offset points", **style)

    heading = f"At risk, by {clipped(compared, 26)}" if compared else "At risk"
    beneath(0, start, heading, -20, weight="bold")
    for row, (label, curve, line) in enumerate(zip(labels, curves.values(), lines, strict=True), 1):
        beneath(row, start, label, -20, ha="right", color=line.get_color())
        for each in (x for x in curve.numbers_at_risk if x.time >= start):
            beneath(row, each.time, _few_digits(each.at_risk), ha="center")
    if ticks[1:]:
        axes.set_xticks(np.arange(start, horizon + ticks[1] / 1000, ticks[1]))
    # A survival curve starts at 1. An incidence may stay low, and then gets a shorter axis.
    heights = [x.value for curve in curves.values() for x in curve.shape]
    heights += (x.interval[1] for curve in curves.values() for x in curve.points)
    return finished(axes, xlim=(start, horizon), ylim=(0, min(1, 1.1 * max(heights)) or 1))


def _survival_curve(
    axes: Axes, curve: Curve, start: float, colour: str, marker: str, *, is_exact: bool
) -> Line2D:
    """Draw one curve from the time `start`. Returns what stands for it in the legend."""
    whole = curve.shape
    at_the_start = [each.value for each in whole if each.time <= start][-1]
    rows = [(x.time, x.value, *x.interval) for x in curve.points if x.time >= start]
    times, values, lows, highs = zip((start, *[at_the_start] * 3), *rows, strict=True)
    style: Any = {"color": colour, "clip_on": False}
    if is_exact:
        axes.fill_between(times, lows, highs, step="post", alpha=0.13, linewidth=0, **style)
        return axes.step(times, values, where="post", **style)[0]
    shape = [(start, at_the_start), *((x.time, x.value) for x in whole if x.time > start)]
    dashes = () if curve.outline else (1, 2)  # with no outline, it only joins the points
    axes.plot(*zip(*shape, strict=True), linewidth=1.1, dashes=dashes, **style)
    axes.vlines(times[1:], lows[1:], highs[1:], alpha=0.45, linewidth=1, **style)
    return axes.plot(times[1:], values[1:], marker, zorder=3, **style)[0]


def _few_digits(patients: int) -> str:
    return str(patients) if patients < 10_000 else f"{patients / 1000:.0f}k"
