"""The exposure's effect in each subgroup and sensitivity analysis, as one forest plot and table."""

from collections.abc import Iterator, Sequence

from attrs import frozen

from wardsum.models.data.dictionary import Outcome
from wardsum.models.description.baseline import Entry, NumberSummary
from wardsum.models.fits.coefficients import Coefficient
from wardsum.report.effects import Scale, Stated
from wardsum.report.events import adjustment
from wardsum.report.parts import Block, Plot, Section
from wardsum.report.plan.analysis import Analysis
from wardsum.report.plan.exposure import Exposure
from wardsum.report.plan.forest_plot import grouped_forest
from wardsum.report.plots import forest_limit
from wardsum.report.table import Cell, Group, Row, Table
from wardsum.report.wording import count, p_in_words, p_value


@frozen
class _Estimate:
    """One line of the forest."""

    subgroup: str
    """In an interaction, the other feature's level or value. Otherwise it is empty."""
    patients: Cell
    line: Coefficient


@frozen
class Estimates:
    """What one analysis gives: the effect in all its patients, or in each subgroup of them."""

    analysis: Analysis
    lines: Sequence[_Estimate]
    interaction: str | None = None

    @property
    def divided_by(self) -> str:
        """The title of the feature that makes the subgroups, if there is one."""
        files = self.analysis.files
        return files.run.title(files.pair(self.interaction)[1]) if self.interaction else ""

    @property
    def interaction_p(self) -> float | None:
        test = self.analysis.run.tests.get(self.interaction or "")
        return test.p if test else None


def comparisons(exposure: Exposure) -> list[list[Estimates]]:
    """Gather the estimates that can share an axis: the ratios, or the differences, of one outcome.

    An outcome with only one estimate of the effect has nothing to compare, and is left out.
    """
    found: dict[tuple[Outcome | None, bool], list[Estimates]] = {}
    for each in exposure.analyses:
        key = (each.outcome, Scale(each.files).is_ratio)
        found.setdefault(key, []).extend(x for x in _estimates(each, exposure.feature) if x.lines)
    return [own for own in found.values() if own[1:] or any(x.interaction for x in own)]


def comparison_section(feature: str, compared: Sequence[Sequence[Estimates]]) -> Iterator[Section]:
    blocks: list[Block] = []
    if any(each.interaction for own in compared for each in own):
        blocks.append(
            "Judge a difference between subgroups by the p for interaction, and not by which of "
            "their intervals show an effect."
        )
    for position, own in enumerate(compared, 1):
        forest = _Forest(feature, own, "forest" if position == 1 else f"forest-{position}")
        blocks += (forest.figure(), forest.table())
    if compared:
        yield Section("Subgroups and sensitivity analyses", blocks)


def _estimates(analysis: Analysis, feature: str) -> Iterator[Estimates]:
    files, run = analysis.files, analysis.run
    patients = count(run.patients or sum(run.sizes))
    whole = Scale(files).of_feature(feature)
    yield Estimates(analysis, [_Estimate("", patients, each.line) for each in whole])
    for name, effects in run.subgroups.items():
        first, second = files.pair(name)
        if first == feature and feature not in run.splines:
            entry = run.baseline.get(second)
            lines = [_Estimate(x.subgroup or "", _size(entry, x.subgroup), x) for x in effects]
            yield Estimates(analysis, lines, name)


def _size(entry: Entry | None, subgroup: str | None) -> Cell:
    """The patients in a subgroup, from the baseline table. One value of a number has no count."""
    if isinstance(entry, NumberSummary):
        return Cell("")
    lines = (x for x in (entry.lines if entry else ()) if x.label == subgroup and not x.missing)
    return count(next((each.people for each in lines), None))


class _Forest:
    """The figure and the table of some estimates that share an axis."""

    def __init__(self, feature: str, groups: Sequence[Estimates], name: str) -> None:
        self._feature = feature
        self._groups = groups
        self._name = name
        files = groups[0].analysis.files
        self._scale = Scale(files)
        # A number's effect is for the same step on every line, or they could not be compared.
        self._step = files.step(feature)
        measures = {each.analysis.run.effect_title for each in groups}
        self._is_mixed = len(measures) > 1
        self._measure = self._scale.title
        if self._is_mixed:
            self._measure = "Ratio" if self._scale.is_ratio else "Difference"
        contrasts = {self._contrast(each.line) for group in groups for each in group.lines}
        self._has_one_contrast = len(contrasts) == 1
        references = {x.line.reference for group in groups for x in group.lines}
        self._has_one_reference = len(references) == 1
        shared = ""
        if self._has_one_contrast:
            shared = f" ({min(contrasts)})"
        elif self._has_one_reference:
            shared = f" (each level against {self._reference(groups[0].lines[0].line)})"
        self._caption = (
            f"The effect of {files.run.title(feature)}{shared} on {files.outcome}, in each "
            "analysis and subgroup."
        )

    def figure(self) -> Plot | None:
        groups = []
        for group in self._groups:
            stated = (self._stated(group, each) for each in group.lines)
            lines = [(x.label, *x.figures, x.with_interval) for x in stated if x.figures]
            p = group.interaction_p
            details = [self._kind(group), "" if p is None else f"interaction {p_in_words(p)}"]
            if lines:
                groups.append((group.analysis.label, list(filter(None, details)), lines))
        if not groups:
            return None
        limit = forest_limit(sum(len(lines) for *_, lines in groups))
        drawing = grouped_forest(groups, self._measure, log=self._scale.is_ratio)
        return Plot(self._name, f"{self._caption} Lines are 95% intervals.{limit}", drawing)

    def table(self) -> Table:
        has_subgroups = any(each.interaction for each in self._groups)
        groups = []
        for group in self._groups:
            rows: list[Row] = []
            for at, each in enumerate(group.lines):
                label, *figures = self._stated(group, each).row
                test = [p_value(None if at else group.interaction_p)] if has_subgroups else []
                rows.append([label, each.patients, *figures, *test])
            groups.append(Group(self._title(group), rows))
        headings = ["Subgroup", "Patients", self._measure, "95% interval", "p"]
        headings += ["p for interaction"] if has_subgroups else []
        caption = self._caption
        if not self._has_one_contrast:
            caption += " The patients are those of all its levels."
        return Table(self._name, caption, headings, groups, group_heading="Analysis")

    def _title(self, group: Estimates) -> str:
        """An analysis's label, with what it measures and what it is adjusted for."""
        files = group.analysis.files
        apart = files.pair(group.interaction) if group.interaction else [self._feature]
        details = "; ".join(filter(None, [self._kind(group), adjustment(files, *apart)]))
        if group.interaction and sum(x.analysis is group.analysis for x in self._groups) > 1:
            details += "; the other features that it interacts with are at their reference or mean"
        return f"{group.analysis.label} ({details})" if details else group.analysis.label

    def _kind(self, group: Estimates) -> str:
        """What the caption cannot say for all the groups, such as "odds ratio, by Sex"."""
        measure = group.analysis.run.effect_title.lower() if self._is_mixed else ""
        return ", ".join(filter(None, [measure, group.divided_by and f"by {group.divided_by}"]))

    def _stated(self, group: Estimates, estimate: _Estimate) -> Stated:
        line = estimate.line
        contrast = line.level if self._has_one_reference else self._contrast(line)
        run = group.analysis.run
        cohort = [f"{run.title(name)}: {' or '.join(x)}" for name, x in run.where.items()]
        parts = [*cohort, estimate.subgroup, None if self._has_one_contrast else contrast]
        label = Cell("; ".join(filter(None, parts)) or "All patients")
        step = 1 if line.reference else float(self._step)
        return Scale(group.analysis.files).state(label, line, step)

    def _contrast(self, line: Coefficient) -> str:
        if line.reference is None:
            return f"per {self._step:,f}"
        return f"{line.level} against {self._reference(line)}"

    def _reference(self, line: Coefficient) -> str:
        return (line.reference or "").removeprefix(f"{self._feature}=")
