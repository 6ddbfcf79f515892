"""A category's marginal effect: a difference, a ratio and the number needed to treat."""

from collections.abc import Iterator, Sequence
from functools import partial
from math import ceil

from wardsum.models.fits.causal import Contrast, MarginalEffect, NumberNeeded
from wardsum.report.events import adjustment
from wardsum.report.parts import Section
from wardsum.report.run_files import RunFiles
from wardsum.report.table import Cell, Group, Row, Table
from wardsum.report.wording import fixed, from_to, p_value, places_for
from wardsum.text import applicable


def marginal_effect(files: RunFiles) -> Iterator[Section]:
    run = files.run
    if not (effects := list(run.marginal.values())):
        return
    feature = effects[0].feature
    title = run.title(feature)
    mean = "mean" if run.positive is None else "risk"
    groups = [
        Group(f"{each.level} against {each.reference}", [*_rows(each, title, mean)])
        for each in effects
    ]
    how = adjustment(files, feature)
    sentences = {
        f"The marginal effect of {title} on {files.outcome}.": True,
        f"It is {how}.": how,
        f"Each {mean} is the model's average over the patients, as if all had that level.": True,
        "A number needed to treat has no interval if the difference might be zero.": any(
            each.number_needed and not each.number_needed.interval for each in effects
        ),
    }
    headings = ["Measure", "Estimate", "95% interval", "p"]
    caption = " ".join(applicable(sentences))
    table = Table("marginal", caption, headings, groups, is_key=True, group_heading="Comparison")
    yield Section("The marginal effect", [table], methods=_methods(title, effects))


def _rows(effect: MarginalEffect, title: str, mean: str) -> Iterator[Row]:
    """`title` is that of the feature, and `mean` is the word for a mean prediction."""
    if effect.withheld or not effect.difference:
        yield ["Difference", Cell("withheld"), "", ""]
        return
    is_a_risk, mean = mean == "risk", mean.capitalize()
    unit, times = (" (%)", 100) if is_a_risk else ("", 1)
    # The means have the places of the difference, which show two digits of its standard error.
    places = _places(effect.difference, times)
    for level, value in ((effect.reference, effect.reference_mean), (effect.level, effect.mean)):
        if value is not None:
            shown = Cell(fixed(times * value, places), times * value)
            yield [f"{mean} if {title} is {level}{unit}", shown, "", ""]
    yield _contrast(f"{mean} difference{unit}", effect.difference, times)
    if effect.ratio:
        yield _contrast("Risk ratio" if is_a_risk else "Ratio of means", effect.ratio)
    if effect.number_needed:
        yield _number_needed(effect.number_needed)


def _places(contrast: Contrast, times: float) -> int:
    return max(0, places_for([times * contrast.se], 2))


def _contrast(label: str, contrast: Contrast, times: float = 1) -> Row:
    write = partial(fixed, places=_places(contrast, times))
    estimate, interval = times * contrast.estimate, [times * x for x in contrast.interval]
    return [label, Cell(write(estimate), estimate), from_to(interval, write), p_value(contrast.p)]


def _number_needed(needed: NumberNeeded) -> Row:
    """It is rounded up, as is usual, since part of a patient cannot be treated."""

    def write(patients: float) -> str:
        return f"{ceil(patients):,}"

    label = f"Number needed to treat, for one outcome {'fewer' if needed.prevents else 'more'}"
    return [
        label,
        Cell(write(needed.estimate), needed.estimate),
        from_to(needed.interval, write),
        "",
    ]


def _methods(title: str, effects: Sequence[MarginalEffect]) -> list[str]:
    sentences = {
        f"The marginal effect of {title} was found by standardisation: the model predicted every "
        "patient's outcome under each level, and the means of those predictions were "
        "compared.": True,
        "Its standard errors are by the delta method, with a robust covariance.": True,
        "The number needed to treat is one over the risk difference.": any(
            each.number_needed for each in effects
        ),
    }
    return applicable(sentences)
