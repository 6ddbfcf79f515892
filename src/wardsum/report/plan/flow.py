"""The flow of patients, from the sites' files to each analysis: as a diagram, and as a table."""

from __future__ import annotations

from collections.abc import Sequence
from textwrap import wrap
from typing import TYPE_CHECKING

from wardsum.report.canvas import ACCENT, GREY, LINE_HEIGHT, clipped, finished, new_axes, on_demand
from wardsum.report.parts import Plot
from wardsum.report.plan.analysis import Analysis
from wardsum.report.sections.patients import (
    class_size,
    class_sizes,
    cohort_in_words,
    rows_in_the_files,
    size_in_words,
)
from wardsum.report.table import Row, Table
from wardsum.report.wording import count
from wardsum.text import counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Box = Sequence[str]
"""The paragraphs in one box of the diagram. The first is its heading."""

_MOST_BRANCHES = 6
_MOST_LETTERS = 300
_LETTERS_IN_A_LINE = 46
_WIDTH, _INDENT, _PADDING, _GAP = 350, 34, 7, 11
"""In points."""


def flow_figure(plan: Sequence[Analysis]) -> Plot:
    """A box for the files, and one for each set of patients that some analyses share."""
    samples: dict[tuple[str, ...], list[Analysis]] = {}
    for each in plan:
        run = each.run
        cohort = f"They are those {cohort_in_words(run)}." if run.where else ""
        left_out = run.left_out.in_words(run.min_cell) if run.left_out else ""
        samples.setdefault((size_in_words(run), cohort, left_out), []).append(each)
    boxes = [[*filter(None, sample), *_uses(analyses)] for sample, analyses in samples.items()]

    # The total is left out if it would give away a small count of any analysis.
    total, *others = {rows_in_the_files(each.run) for each in plan}
    files = f"files of {counted(len(plan[0].run.parties), 'site')}"
    source = (
        f"The {files}" if others or total is None else f"{counted(total, 'row')} in the {files}"
    )
    caption = "The flow of patients."
    if boxes[_MOST_BRANCHES:]:
        caption += f" It shows the first {_MOST_BRANCHES} sets, and the table of analyses has all."
    return Plot("flow", caption, _diagram([source], boxes[:_MOST_BRANCHES]))


def analyses_table(plan: Sequence[Analysis]) -> Table:
    def row(analysis: Analysis) -> Row:
        run = analysis.run
        events = (run.classes or {}).get(run.positive or "")
        causes = run.left_out.by_cause if run.left_out else {}
        few = f"fewer than {run.min_cell}"
        return [
            analysis.label,
            run.model.title,
            size_in_words(run) if run.has_repeated_rows else count(sum(run.sizes)),
            "" if events is None else class_size(run, events),
            "; ".join(f"{count(n, few)} for {cause}" for cause, n in causes.items()) or "none",
        ]

    headings = ["Analysis", "Model", "Patients", "Events", "Left out"]
    caption = "The analyses, and their patients."
    return Table.of("analyses", caption, headings, map(row, plan), "words")


def _uses(analyses: Sequence[Analysis]) -> list[str]:
    """How a set of patients divides into arms, and which analyses are of it."""
    runs = (each.run for each in analyses if not each.run.model.model_type)
    arms = next((run for run in runs if run.sizes[1:]), None)
    labels = "; ".join(each.label for each in analyses)
    lines = [f"{arms.title(arms.outcome)} ({class_sizes(arms)})."] if arms else []
    return [*lines, f"{'Analyses' if analyses[1:] else 'Analysis'}: {labels}."]


@on_demand
def _diagram(source: Box, branches: Sequence[Box]) -> Figure:
    """The boxes stand one below another, so that the diagram fits a phone however many they are."""
    from matplotlib.patches import Rectangle

    boxes = [
        [wrap(clipped(text, _MOST_LETTERS), _LETTERS_IN_A_LINE) for text in box]
        for box in (source, *branches)
    ]
    heights = [sum(map(len, box)) * (LINE_HEIGHT + 1) + 2 * _PADDING for box in boxes]
    whole_height = sum(heights) + _GAP * len(branches)
    axes = new_axes(_WIDTH, whole_height)
    axes.set_axis_off()
    top, trunk = 0.0, _INDENT / 3
    for at, (box, height) in enumerate(zip(boxes, heights, strict=True)):
        left = _INDENT if at else 0
        frame = Rectangle((left, top), _WIDTH - left, height, fill=False, edgecolor=ACCENT)
        axes.add_patch(frame).set_clip_on(False)
        if at:
            level = top + _PADDING + LINE_HEIGHT / 2
            axes.plot([trunk, trunk, left - 4], [heights[0], level, level], color=GREY, linewidth=1)
            axes.plot(left - 4, level, ">", color=GREY)
        lines = [(line, not number) for number, own in enumerate(box) for line in own]
        for number, (line, is_heading) in enumerate(lines, 1):
            base = top + _PADDING + number * (LINE_HEIGHT + 1) - 3
            axes.text(left + _PADDING, base, line, weight="bold" if is_heading else "normal")
        top += height + _GAP
    return finished(axes, xlim=(0, _WIDTH), ylim=(whole_height, 0))
