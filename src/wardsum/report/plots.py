"""Plots as inline SVG. They hold numbers only: users' text is set around them, in HTML."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from math import exp, nan
from typing import Any

from matplotlib import rc_context, rcParamsDefault
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, LinearLocator, MaxNLocator

from wardsum.models.baseline import Line
from wardsum.models.validation.metrics import Band, NetBenefit

COLOURS = ("#145c74", "#c4512d", "#d9a521", "#5b9a68", "#8064a8", "#7d8791")
_ACCENT, _GREY = COLOURS[0], "#56616e"
_DASHES: tuple[Any, ...] = ("-", (0, (5, 1.2)), (0, (1, 1)), "-.", (0, (3, 2)), (0, (8, 2)))
"""Classes stay apart on a page printed in grey."""
_STYLE: Any = {
    **{key: value for key, value in rcParamsDefault.items() if key != "backend"},
    "svg.fonttype": "none",
    "svg.hashsalt": "wardsum",
    "font.sans-serif": ["DejaVu Sans"],
    "font.size": 7.5,
    "axes.edgecolor": _GREY,
    "axes.linewidth": 0.5,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.limits": (-5, 7),
    "grid.color": "#e3e7ea",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.3,
    **{f"axes.spines.{side}": False for side in ("top", "right", "left")},
    **{f"{axis}tick.color": _GREY for axis in "xy"},
    "xtick.major.size": 2,
    "xtick.major.width": 0.5,
    "xtick.major.pad": 2,
    "ytick.left": False,
    "ytick.major.pad": 0,
}
# Many plots share a page, so their groups' ids would clash and their style sheets spread.
_SURPLUS = re.compile(r'(?<=<g) id="[^"]*"|<style.*?</style>|(?<=\n) +|(?<=\.\d\d)\d+(?= )', re.S)


class Plotter:
    """Draws plot after plot on the same axes, since making axes takes most of a plot's time."""

    def __init__(self, *, large: bool) -> None:
        self._size = (330, 262) if large else (164, 76)
        self._figure = Figure(figsize=(self._size[0] / 72, self._size[1] / 72))
        self._axes = self._figure.add_axes(
            (0.115, 0.13, 0.86, 0.85) if large else (0.105, 0.17, 0.88, 0.775)
        )
        self._figure.set_frameon(False)
        self._axes.patch.set_visible(False)
        self._axes.xaxis.grid(large)
        self._round_ticks = MaxNLocator(5 if large else 4, steps=[1, 2, 5, 10])
        self._axes.xaxis.set_major_locator(self._round_ticks)
        self._axes.yaxis.set_major_formatter("{x:g}")
        self._axes.yaxis.set_major_locator(MaxNLocator(5) if large else LinearLocator(3))
        if large:
            self._axes.tick_params(labelsize=8.5, pad=4)

    def scores(self, lines: Sequence[Line], base_rate: float, top: float) -> str:
        """A step for each run of bins, at its share of positives. A few cuts are its ticks."""
        edges = [edge for line in lines for edge in (line.low, line.high) if edge is not None]
        margin = (edges[-1] - edges[0]) / 5 or abs(edges[0]) / 4 or 1
        left, right = edges[0] - margin, edges[-1] + margin
        left = max(0, left) if edges[0] > 0 else left
        xs: list[float] = []
        ys: list[float] = []
        for line in lines:
            low = left if line.low is None else line.low
            if xs and xs[-1] != low:  # an empty bin lies between
                xs, ys = [*xs, low], [*ys, nan]
            xs += [low, right if line.high is None else line.high]
            ys += [line.by_class[1] / line.people if line.by_class else nan] * 2
        self._reference([left, right], [base_rate] * 2)
        self._curve(xs, ys)
        cuts = sorted(set(edges))
        roomy = all(after - cut > (right - left) / 7 for cut, after in pairwise(cuts))
        if roomy and all(cut == float(f"{cut:.3g}") for cut in cuts):
            self._axes.xaxis.set_major_locator(FixedLocator(cuts))
        return self._svg(left, right, top)

    def densities(self, normals: Sequence[tuple[float, float]]) -> str:
        """A bell for each mean and standard deviation, and a spike where that is zero."""
        left = min(mean - 3 * deviation for mean, deviation in normals)
        right = max(mean + 3 * deviation for mean, deviation in normals)
        narrowest = min((deviation for _, deviation in normals if deviation), default=0)
        reach = [step / 8 for step in range(-28, 29)]
        for at, (mean, deviation) in enumerate(normals):
            peak = narrowest / deviation if deviation else 1
            xs = [min(right, max(left, mean + z * deviation)) for z in reach]
            self._curve(xs, [peak * exp(-z * z / 2) for z in reach], at, filled=len(normals) < 3)
        margin = 0 if narrowest else (right - left) / 4 or 1
        self._axes.yaxis.set_visible(False)
        return self._svg(left - margin, right + margin)

    def roc(self, points: Sequence[tuple[float, float]], *labels: str) -> str:
        self._reference([0, 1], [0, 1])
        self._curve([x for x, _ in points], [y for _, y in points])
        return self._svg(0, 1, 1, *labels)

    def calibration(self, bands: Sequence[Band], *, risks: bool) -> str:
        """Each band's rate with its 95% interval. Only `risks` have a diagonal to lie on."""
        xs = [band.mean_score if band.mean_risk is None else band.mean_risk for band in bands]
        ys = [band.observed_rate for band in bands]
        lows, highs = zip(*(band.interval for band in bands), strict=True)
        self._axes.vlines(xs, lows, highs, color=_ACCENT, alpha=0.45, linewidth=1, clip_on=False)
        self._axes.plot(xs, ys, "o", color=_ACCENT, markersize=4.5, clip_on=False, zorder=3)
        top = min(1, 1.05 * max(*highs, *xs))
        if risks:
            self._reference([0, top], [0, top])
            return self._svg(0, top, top, "Mean predicted risk", "Observed rate")
        margin = (xs[-1] - xs[0]) / 10 or 0.1
        left, right = max(0, xs[0] - margin), min(1, xs[-1] + margin)
        return self._svg(left, right, top, "Mean score", "Observed rate")

    def net_benefit(self, points: Sequence[NetBenefit]) -> str:
        """Harm, which is a benefit below zero, is drawn as zero."""
        xs = [each.threshold for each in points]
        self._reference(xs, [max(0, each.treat_all) for each in points])
        self._curve(xs, [max(0, each.model) for each in points], filled=False)
        top = 1.05 * max(0.001, *(max(each.model, each.treat_all) for each in points))
        return self._svg(0, max(xs), top, "Threshold of risk", "Net benefit")

    def _reference(self, xs: Sequence[float], ys: Sequence[float]) -> None:
        self._axes.plot(xs, ys, color=_GREY, linewidth=0.6, dashes=(3, 3), clip_on=False)

    def _curve(
        self, xs: Sequence[float], ys: Sequence[float], at: int = 0, *, filled: bool = True
    ) -> None:
        colour = COLOURS[at]
        if filled:
            self._axes.fill_between(xs, ys, color=colour, alpha=0.13, linewidth=0, clip_on=False)
        self._axes.plot(xs, ys, color=colour, linestyle=_DASHES[at], clip_on=False, zorder=3)

    def _svg(
        self, left: float, right: float, top: float = 1, across: str = "", up: str = ""
    ) -> str:
        axes, text = self._axes, io.StringIO()
        axes.set(xlim=(left, right), ylim=(0, top))
        axes.set_xlabel(across, size=9)
        axes.set_ylabel(up, size=9)
        self._figure.savefig(text, format="svg")
        for drawn in [*axes.lines, *axes.collections]:
            drawn.remove()
        axes.yaxis.set_visible(True)
        axes.xaxis.set_major_locator(self._round_ticks)
        width, height = self._size
        body = _SURPLUS.sub("", text.getvalue().partition("</metadata>")[2])
        return f'<svg viewBox="0 0 {width} {height}" stroke-linejoin="round">{body}'


@contextmanager
def plotters() -> Iterator[tuple[Plotter, Plotter]]:
    """One for small plots and one for large, in a style that no matplotlibrc changes."""
    with rc_context(_STYLE):
        yield Plotter(large=False), Plotter(large=True)
