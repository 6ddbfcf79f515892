"""The plots of a model's effects and performance. `canvas` has what all plots share."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from wardsum.models.validation.metrics import Band, NetBenefit
from wardsum.report.canvas import (
    ACCENT,
    COLOURS,
    LINE_HEIGHT,
    Drawing,
    as_a_risk,
    clipped,
    finished,
    new_axes,
    on_demand,
    ratio_axis,
    reference_line,
    wrapped,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Points = Sequence[tuple[float, float]]
Recalibration = Callable[[float], float]
"""From a predicted risk to the one that held-out patients have."""

MOST_IN_A_FOREST = 40
_LABEL_LETTERS = 28


@on_demand
def roc(points: Points, line: Points) -> Figure:
    axes = new_axes(270, 230, "1 \N{MINUS SIGN} specificity", "Sensitivity")
    reference_line(axes, [(0, 0), (1, 1)])
    _curve(axes, line, filled=True)
    _dots(axes, points[1:-1])
    return finished(axes, xlim=(0, 1), ylim=(0, 1))


@on_demand
def small_roc(points: Points) -> Figure:
    axes = new_axes(115, 100)
    reference_line(axes, [(0, 0), (1, 1)])
    _curve(axes, points, filled=True)
    return finished(axes, xlim=(0, 1), ylim=(0, 1), xticks=[0, 0.5, 1], yticks=[0.5, 1])


def calibration(
    bands: Sequence[Band], line: Recalibration | None = None, *, risks: bool
) -> Drawing:
    """Each band's rate with its 95% interval. Only `risks` have a diagonal to lie on."""
    xs = [band.mean_score if band.mean_risk is None else band.mean_risk for band in bands]
    rates = [(x, band.observed_rate, *band.interval) for x, band in zip(xs, bands, strict=True)]
    return observed_rates(rates, line, risks=risks)


@on_demand
def observed_rates(
    rates: Sequence[tuple[float, float, float, float]],
    line: Recalibration | None = None,
    *,
    risks: bool,
) -> Figure:
    """Each is a group's mean risk or score, its observed rate, and the ends of its interval."""
    axes = new_axes(270, 230, "Mean predicted risk" if risks else "Mean score", "Observed rate")
    xs, observed, lows, highs = zip(*rates, strict=True)
    axes.vlines(xs, lows, highs, color=ACCENT, alpha=0.45, linewidth=1, clip_on=False)
    _dots(axes, list(zip(xs, observed, strict=True)))
    top = min(1, 1.05 * max(*highs, *xs))
    axes.yaxis.set_major_formatter(as_a_risk)
    if not risks:
        return finished(axes, ylim=(0, top))
    axes.xaxis.set_major_formatter(as_a_risk)
    reference_line(axes, [(0, 0), (top, top)])
    if line:
        predicted = np.linspace(0, top, 101)[1:-1].tolist()
        axes.plot(predicted, list(map(line, predicted)), color=COLOURS[1])
    return finished(axes, xlim=(0, top), ylim=(0, top))


@on_demand
def net_benefit(points: Sequence[NetBenefit]) -> Figure:
    """A line leaves the plot where it falls below zero. Treating all is known at every risk."""
    axes = new_axes(270, 230, "Threshold of risk", "Net benefit")
    axes.xaxis.set_major_formatter(as_a_risk)
    thresholds = [each.threshold for each in points]
    prevalence = points[0].treat_all * (1 - thresholds[0]) + thresholds[0]
    risks = sorted({*thresholds, *(max(thresholds) * at / 50 for at in range(50))})
    reference_line(axes, [(risk, (prevalence - risk) / (1 - risk)) for risk in risks])
    _curve(axes, [(each.threshold, each.model) for each in points])
    for line in axes.lines:
        line.set_clip_on(True)
    return finished(axes, xlim=(0, max(thresholds)), ylim=(0, 1.05 * prevalence))


@on_demand
def forest(
    rows: Sequence[tuple[str, float, float, float]], measure: str, mark: float, *, log: bool
) -> Figure:
    """Each row is a label, an estimate and the ends of its interval. `mark` is a dashed line."""
    labels, estimates, lows, highs = zip(*rows[:MOST_IN_A_FOREST], strict=True)
    axes, heights = labelled_rows(labels, measure, mark)
    axes.hlines(heights, lows, highs, color=ACCENT)
    axes.plot(estimates, heights, "s", color=ACCENT)
    if log:
        ratio_axis(axes, "x")
    return finished(axes)


def labelled_rows(labels: Sequence[str], measure: str, mark: float) -> tuple[Axes, list[float]]:
    """Start a plot with a row for each label, and a dashed line. Returns the rows' heights too."""
    texts = [wrapped(label, _LABEL_LETTERS) for label in labels]
    edges = [0.0]
    for text in texts:
        edges.append(edges[-1] + (text.count("\n") + 1.6) * LINE_HEIGHT)
    heights = [(above + below) / 2 for above, below in pairwise(edges)]
    axes = new_axes(165, edges[-1], measure)
    axes.yaxis.grid(False)
    axes.set_yticks(heights, texts, color="black")
    axes.set_ylim(edges[-1], 0)
    reference_line(axes, [(mark, 0), (mark, edges[-1])])
    return axes, heights


@on_demand
def funnel(
    sites: Mapping[str, tuple[float, float]],
    named: Sequence[str],
    limits: Callable[[float], Sequence[tuple[float, float]]],
    measure: str,
    mark: float,
) -> Figure:
    """Each site has a precision and a value, and some are `named`. `limits` gives the inner and the
    outer pair of limits at a precision. `mark` is the value that is expected."""
    precisions, values = zip(*sites.values(), strict=True)
    across = np.linspace(0.6 * min(precisions), 1.1 * max(precisions), 80)
    axes = new_axes(270, 230, "Precision (1 / standard error)", measure)
    lines = np.array(list(map(limits, across.tolist())))
    for pair, opacity in zip(lines.transpose(1, 2, 0), (0.16, 0.08), strict=True):
        axes.fill_between(across, *pair, color=ACCENT, alpha=opacity, linewidth=0)
    reference_line(axes, [(across[0], mark), (across[-1], mark)])
    _dots(axes, list(sites.values()))
    for name in named:
        text = clipped(name, 16)
        axes.annotate(text, sites[name], (0, 5), textcoords="offset points", ha="center")
    # The limits are widest at the lowest precision, where they need not all be in view.
    low, high = limits(min(precisions))[0]
    low, high = min(low, *values), max(high, *values)
    margin = (high - low) / 10
    floor = max(0, low - margin) if mark else low - margin
    return finished(axes, xlim=(across[0], across[-1]), ylim=(floor, high + margin))


@on_demand
def spline(
    points: Sequence[tuple[float, float, float, float]],
    feature: str,
    measure: str,
    mark: float,
    *,
    log: bool,
) -> Figure:
    """Each point is a value, its effect and the ends of its interval. `mark` is a dashed line."""
    values, effects, lows, highs = zip(*points, strict=True)
    axes = new_axes(270, 230, wrapped(feature, 40), measure)
    reference_line(axes, [(values[0], mark), (values[-1], mark)])
    axes.fill_between(values, lows, highs, color=ACCENT, alpha=0.13, linewidth=0)
    _curve(axes, list(zip(values, effects, strict=True)))
    if log:
        ratio_axis(axes, "y")
    return finished(axes, xlim=(values[0], values[-1]))


def forest_limit(rows: int) -> str:
    """What to add to the caption of a forest of so many rows."""
    return f" It shows the first {MOST_IN_A_FOREST} lines." if rows > MOST_IN_A_FOREST else ""


def _curve(axes: Axes, points: Points, *, filled: bool = False) -> None:
    xs, ys = zip(*points, strict=True)
    if filled:
        axes.fill_between(xs, ys, color=ACCENT, alpha=0.13, linewidth=0, clip_on=False)
    axes.plot(xs, ys, color=ACCENT, clip_on=False, zorder=3)


def _dots(axes: Axes, points: Points) -> None:
    xs, ys = [x for x, _ in points], [y for _, y in points]
    axes.plot(xs, ys, "o", color=ACCENT, clip_on=False, zorder=3)
