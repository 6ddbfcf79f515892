"""The plots of propensity weights: the features' balance, and the overlap of the scores."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from wardsum.models.fits.causal import ScoreBand
from wardsum.report.canvas import (
    ACCENT,
    COLOURS,
    GREY,
    clipped,
    finished,
    new_axes,
    on_demand,
)
from wardsum.report.plots import MOST_IN_A_FOREST, labelled_rows

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_LEGEND_LETTERS = 18


@on_demand
def balance_plot(rows: Sequence[tuple[str, float, float]], limit: float) -> Figure:
    """Love's plot. Each row is a label, and the size of a difference before and after weighting."""
    worst = sorted(rows, key=lambda row: -max(row[1:]))[:MOST_IN_A_FOREST]
    labels, before, after = zip(*worst, strict=True)
    axes, heights = labelled_rows(labels, "Standardised difference", limit)
    axes.hlines(heights, before, after, color=GREY, linewidth=0.5)
    axes.plot(before, heights, "o", color=GREY, mfc="white", clip_on=False, label="Before")
    axes.plot(after, heights, "o", color=ACCENT, clip_on=False, label="After")
    _legend_above(axes, *axes.get_legend_handles_labels())
    return finished(axes, xlim=(0, 1.1 * max(limit, *before, *after)))


@on_demand
def overlap_plot(bands: Sequence[ScoreBand], levels: Sequence[str]) -> Figure:
    """A histogram for each group. The bands differ in width, so heights are densities."""
    axes = new_axes(270, 150, "Propensity score", "Density")
    edges = [bands[0].low, *(each.high for each in bands)]
    outlines = []
    for level, colour, line in zip(levels, COLOURS, ("--", "-"), strict=False):
        counts = np.array([each.patients[level] for each in bands])
        densities = counts / max(1, counts.sum()) / np.diff(edges)
        axes.stairs(densities, edges, color=colour, alpha=0.15, fill=True)
        outlines.append(axes.stairs(densities, edges, color=colour, linestyle=line))
    _legend_above(axes, outlines, [clipped(each, _LEGEND_LETTERS) for each in levels])
    return finished(axes, xlim=(0, 1))


def _legend_above(axes: Axes, marks: Sequence[Artist], labels: Sequence[str]) -> None:
    axes.legend(marks, labels, loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False)
