"""Plots as SVG, for the page and as files. Their text is legible on a phone and in a column."""

from __future__ import annotations

import io
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial, wraps
from itertools import cycle, pairwise
from textwrap import fill, shorten
from typing import TYPE_CHECKING, Any, ParamSpec

import numpy as np

from wardsum.models.fits.curves import Curve
from wardsum.models.validation.metrics import Band, NetBenefit
from wardsum.report.pages import showable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.lines import Line2D

Arguments = ParamSpec("Arguments")
Drawing = Callable[[], str]
"""Gives a plot as SVG."""
Points = Sequence[tuple[float, float]]
Recalibration = Callable[[float], float]
"""From a predicted risk to the one that held-out patients have."""

MOST_IN_A_FOREST = 40
_ACCENT, _GREY = "#145c74", "#56616e"
_COLOURS = (_ACCENT, "#b5480f", "#6b4c9a", "#2f7d32", "#a3266b", _GREY)
_MARKERS = "os^Dv"
_TEXT_SIZE = 11
_LINE_HEIGHT = 13
_LABEL_LETTERS = 28
_SHORT_LABEL = 8
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "wardsum",
    "text.parse_math": False,
    "font.sans-serif": [
        "DejaVu Sans"
    ],  # matplotlib's own, and wider than any that stands in for it
    "font.size": _TEXT_SIZE,
    "axes.edgecolor": _GREY,
    "axes.linewidth": 0.5,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e3e7ea",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.5,
    "lines.markersize": 4.5,
    **{f"axes.spines.{side}": False for side in ("top", "right", "left")},
    **{f"{axis}tick.color": _GREY for axis in "xy"},
    "ytick.left": False,
}
_NO_METADATA = dict.fromkeys(["Creator", "Date", "Format", "Type"])
# Plots share a page, where their groups' ids would clash and their style sheets spread.
_SURPLUS = re.compile(r'^.*?(?=<svg)|(?<=<g) id="[^"]*"|<style.*?</style>|(?<=\n) +', re.S)


@contextmanager
def plotting() -> Iterator[None]:
    """Plot inside this, in a style that no matplotlibrc changes."""
    from matplotlib import rc_context, rcParamsDefault

    defaults: Any = {key: value for key, value in rcParamsDefault.items() if key != "backend"}
    with rc_context(defaults | _STYLE), warnings.catch_warnings():
        # The text stays text, so the reader's own fonts draw it.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def _on_demand(plot: Callable[Arguments, str]) -> Callable[Arguments, Drawing]:
    """Put off a plot until a page needs it. The terminal shows a section's tables alone, and so
    need not wait for matplotlib."""

    @wraps(plot)
    def drawing(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Drawing:
        return partial(plot, *arguments, **keywords)

    return drawing


@_on_demand
def roc(points: Points, line: Points) -> str:
    axes = _axes(270, 230, "1 \N{MINUS SIGN} specificity", "Sensitivity")
    _reference(axes, [(0, 0), (1, 1)])
    _curve(axes, line, filled=True)
    _dots(axes, points[1:-1])
    return _svg(axes, xlim=(0, 1), ylim=(0, 1))


@_on_demand
def small_roc(points: Points) -> str:
    axes = _axes(115, 100)
    _reference(axes, [(0, 0), (1, 1)])
    _curve(axes, points, filled=True)
    return _svg(axes, xlim=(0, 1), ylim=(0, 1), xticks=[0, 0.5, 1], yticks=[0.5, 1])


def calibration(
    bands: Sequence[Band], line: Recalibration | None = None, *, risks: bool
) -> Drawing:
    """Each band's rate with its 95% interval. Only `risks` have a diagonal to lie on."""
    xs = [band.mean_score if band.mean_risk is None else band.mean_risk for band in bands]
    rates = [(x, band.observed_rate, *band.interval) for x, band in zip(xs, bands, strict=True)]
    return observed_rates(rates, line, risks=risks)


@_on_demand
def observed_rates(
    rates: Sequence[tuple[float, float, float, float]],
    line: Recalibration | None = None,
    *,
    risks: bool,
) -> str:
    """Each is a group's mean risk or score, its observed rate, and the ends of its interval."""
    axes = _axes(270, 230, "Mean predicted risk" if risks else "Mean score", "Observed rate")
    xs, observed, lows, highs = zip(*rates, strict=True)
    axes.vlines(xs, lows, highs, color=_ACCENT, alpha=0.45, linewidth=1, clip_on=False)
    _dots(axes, list(zip(xs, observed, strict=True)))
    top = min(1, 1.05 * max(*highs, *xs))
    axes.yaxis.set_major_formatter(_as_a_risk)
    if not risks:
        return _svg(axes, ylim=(0, top))
    axes.xaxis.set_major_formatter(_as_a_risk)
    _reference(axes, [(0, 0), (top, top)])
    if line:
        predicted = np.linspace(0, top, 101)[1:-1].tolist()
        axes.plot(predicted, list(map(line, predicted)), color=_COLOURS[1])
    return _svg(axes, xlim=(0, top), ylim=(0, top))


@_on_demand
def net_benefit(points: Sequence[NetBenefit]) -> str:
    """A line leaves the plot where it falls below zero. Treating all is known at every risk."""
    axes = _axes(270, 230, "Threshold of risk", "Net benefit")
    axes.xaxis.set_major_formatter(_as_a_risk)
    thresholds = [each.threshold for each in points]
    prevalence = points[0].treat_all * (1 - thresholds[0]) + thresholds[0]
    risks = sorted({*thresholds, *(max(thresholds) * at / 50 for at in range(50))})
    _reference(axes, [(risk, (prevalence - risk) / (1 - risk)) for risk in risks])
    _curve(axes, [(each.threshold, each.model) for each in points])
    for line in axes.lines:
        line.set_clip_on(True)
    return _svg(axes, xlim=(0, max(thresholds)), ylim=(0, 1.05 * prevalence))


@_on_demand
def forest(
    rows: Sequence[tuple[str, float, float, float]], measure: str, mark: float, *, log: bool
) -> str:
    """Each row is a label, an estimate and the ends of its interval. `mark` is a dashed line."""
    rows = rows[:MOST_IN_A_FOREST]
    labels = [_label(row[0], _LABEL_LETTERS) for row in rows]
    edges = [0.0]
    for label in labels:
        edges.append(edges[-1] + (label.count("\n") + 1.6) * _LINE_HEIGHT)
    heights = [(above + below) / 2 for above, below in pairwise(edges)]
    _, estimates, lows, highs = zip(*rows, strict=True)
    axes = _axes(165, edges[-1], measure)
    axes.yaxis.grid(False)
    axes.set_yticks(heights, labels, color="black")
    _reference(axes, [(mark, 0), (mark, edges[-1])])
    axes.hlines(heights, lows, highs, color=_ACCENT)
    axes.plot(estimates, heights, "s", color=_ACCENT)
    if log:
        axes.set_xscale("log")
        _tick_ratios(axes.xaxis)
    return _svg(axes, ylim=(edges[-1], 0))


@_on_demand
def funnel(
    sites: Mapping[str, tuple[float, float]],
    named: Sequence[str],
    limits: Callable[[float], Sequence[tuple[float, float]]],
    measure: str,
    mark: float,
) -> str:
    """Each site has a precision and a value, and some are `named`. `limits` gives the inner and the
    outer pair of limits at a precision. `mark` is the value that is expected."""
    precisions, values = zip(*sites.values(), strict=True)
    across = np.linspace(0.6 * min(precisions), 1.1 * max(precisions), 80)
    axes = _axes(270, 230, "Precision (1 / standard error)", measure)
    lines = np.array(list(map(limits, across.tolist())))
    for pair, opacity in zip(lines.transpose(1, 2, 0), (0.16, 0.08), strict=True):
        axes.fill_between(across, *pair, color=_ACCENT, alpha=opacity, linewidth=0)
    _reference(axes, [(across[0], mark), (across[-1], mark)])
    _dots(axes, list(sites.values()))
    for name in named:
        text = _clipped(showable(name), 16)
        axes.annotate(text, sites[name], (0, 5), textcoords="offset points", ha="center")
    # The limits are widest at the lowest precision, where they need not all be in view.
    low, high = limits(min(precisions))[0]
    low, high = min(low, *values), max(high, *values)
    margin = (high - low) / 10
    floor = max(0, low - margin) if mark else low - margin
    return _svg(axes, xlim=(across[0], across[-1]), ylim=(floor, high + margin))


@_on_demand
def spline(
    points: Sequence[tuple[float, float, float, float]],
    feature: str,
    measure: str,
    mark: float,
    *,
    log: bool,
) -> str:
    """Each point is a value, its effect and the ends of its interval. `mark` is a dashed line."""
    values, effects, lows, highs = zip(*points, strict=True)
    axes = _axes(270, 230, _label(feature, 40), measure)
    _reference(axes, [(values[0], mark), (values[-1], mark)])
    axes.fill_between(values, lows, highs, color=_ACCENT, alpha=0.13, linewidth=0)
    _curve(axes, list(zip(values, effects, strict=True)))
    if log:
        axes.set_yscale("log")
        _tick_ratios(axes.yaxis)
    return _svg(axes, xlim=(values[0], values[-1]))


@_on_demand
def survival(
    curves: Mapping[str, Curve],
    compared: str,
    time: str,
    value: str,
    horizon: float,
    *,
    is_exact: bool,
) -> str:
    """Curves of survival or of incidence, with their medians and the numbers at risk beneath.

    `compared` is what tells the curves apart, and `time` and `value` name the axes. Only an exact
    curve is drawn as steps. Any other is a line through its rough outline.
    """
    axes = _axes(260, 210, _label(time, 40), _label(value, 32))
    axes.yaxis.set_major_formatter(_as_a_risk)
    at_risk = [each for curve in curves.values() for each in curve.numbers_at_risk]
    ticks = sorted({each.time for each in at_risk})
    # With late entry, the plot starts at the last of these times before anyone is at risk.
    first_at_risk = min((each.time for each in at_risk if each.at_risk), default=0)
    start = max((each for each in ticks if each < first_at_risk), default=0)
    lines = [
        _survival_curve(axes, curve, start, colour, marker, is_exact=is_exact)
        for curve, colour, marker in zip(curves.values(), cycle(_COLOURS), cycle(_MARKERS))
    ]
    medians = [(x.median, line) for x, line in zip(curves.values(), lines, strict=True)]
    marked = [(when, line) for when, line in medians if when is not None and when <= horizon]
    for when, line in marked:
        axes.plot([when, when], [0, 0.5], color=line.get_color(), linewidth=0.7, dashes=(3, 3))
    if marked:
        _reference(axes, [(start, 0.5), (max(when for when, _ in marked), 0.5)])

    labels = [_clipped(showable(name), 16) for name in curves]
    if labels[1:]:
        # It stands above the plot, where it can hide no curve.
        place: Any = {"loc": "lower left", "bbox_to_anchor": (0, 1), "alignment": "left"}
        columns = 3 if max(map(len, labels)) <= _SHORT_LABEL else 2
        title = _label(compared, 40)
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
        offset = (across, -52 - row * (_LINE_HEIGHT + 2))
        axes.annotate(text, (x, 0), offset, textcoords="offset points", **style)

    heading = f"At risk, by {_clipped(showable(compared), 26)}" if compared else "At risk"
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
    return _svg(axes, xlim=(start, horizon), ylim=(0, min(1, 1.1 * max(heights)) or 1))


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


def forest_limit(rows: int) -> str:
    """What to add to the caption of a forest of so many rows."""
    return f" It shows the first {MOST_IN_A_FOREST} lines." if rows > MOST_IN_A_FOREST else ""


def _clipped(text: str, letters: int) -> str:
    return text if len(text) <= letters else f"{text[: letters - 1]}…"


def _few_digits(patients: int) -> str:
    return str(patients) if patients < 10_000 else f"{patients / 1000:.0f}k"


def _as_a_risk(share: float, position: float) -> str:
    return f"{100 * share:g}%"


def _label(text: str, width: int) -> str:
    return fill(shorten(showable(text), 120, placeholder=" …"), width)


def _tick_ratios(axis: Axis) -> None:
    from matplotlib.ticker import FixedLocator, NullLocator

    axis.set_major_locator(FixedLocator(_round_ratios(*axis.get_view_interval())))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter("{x:g}")


def _round_ratios(low: float, high: float) -> list[float]:
    """At most five ticks for a logarithmic axis."""
    choices = [
        [0.8, 0.9, 1, 1.1, 1.25] if low > 0.6 and high < 1.7 else [],
        [digit * 10.0**power for power in range(-6, 7) for digit in (1, 2, 5)],
        *([10.0**power for power in range(-300, 301, step)] for step in (1, 2, 5, 20, 150)),
    ]
    within = ([each for each in ticks if low <= each <= high] for ticks in choices)
    return next((ticks for ticks in within if 0 < len(ticks) <= 5), [1])


def _axes(width: float, height: float, across: str = "", up: str = "") -> Axes:
    """The size, in points, is that of the axes. The figure grows to hold their text."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    axes = Figure(figsize=(width / 72, height / 72), frameon=False).add_axes((0, 0, 1, 1))
    axes.set(xlabel=across, ylabel=up, facecolor="none")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_major_formatter("{x:g}")
    return axes


def _reference(axes: Axes, points: Points) -> None:
    axes.plot(*zip(*points, strict=True), color=_GREY, linewidth=0.7, dashes=(3, 3), clip_on=False)


def _curve(axes: Axes, points: Points, *, filled: bool = False) -> None:
    xs, ys = zip(*points, strict=True)
    if filled:
        axes.fill_between(xs, ys, color=_ACCENT, alpha=0.13, linewidth=0, clip_on=False)
    axes.plot(xs, ys, color=_ACCENT, clip_on=False, zorder=3)


def _dots(axes: Axes, points: Points) -> None:
    xs, ys = [x for x, _ in points], [y for _, y in points]
    axes.plot(xs, ys, "o", color=_ACCENT, clip_on=False, zorder=3)


def _svg(axes: Axes, **settings: Any) -> str:
    from matplotlib.figure import Figure

    text, figure = io.StringIO(), axes.get_figure()
    assert isinstance(figure, Figure)
    axes.set(**settings)
    figure.savefig(text, format="svg", bbox_inches="tight", pad_inches=0.06, metadata=_NO_METADATA)
    return _SURPLUS.sub("", text.getvalue())
