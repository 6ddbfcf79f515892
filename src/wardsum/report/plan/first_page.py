"""A plan's first page: its patients, its main results, its other results and its methods."""

from collections.abc import Iterator, Sequence

from attrs import evolve

from wardsum.report.baseline_table import baseline_table
from wardsum.report.effects import Scale
from wardsum.report.events import events_by_level
from wardsum.report.opening import cautions, source_in_words
from wardsum.report.parts import Block, Links, Report, Section
from wardsum.report.plan.analysis import Analysis, in_words
from wardsum.report.plan.comparison import Estimates, comparison_section, comparisons
from wardsum.report.plan.exposure import Exposure, find_exposure, main_results
from wardsum.report.plan.flow import analyses_table, flow_figure
from wardsum.report.plan.methods import plan_methods
from wardsum.report.plan.topics import topics
from wardsum.report.sections.marginal import marginal_effect
from wardsum.report.sections.model import model
from wardsum.report.sections.patients import long_baseline, notes, patients, size_headlines
from wardsum.report.sections.regression import subgroups_file_name
from wardsum.runtime.summary import NoResult
from wardsum.text import counted


def plan_report(plan: Sequence[Analysis], withheld: Sequence[NoResult]) -> Report:
    """`plan` has the analyses that have a result, in the scenario's order."""
    run = plan[0].run
    exposure = find_exposure(plan)
    compared = comparisons(exposure) if exposure else []
    replaced = set(_replaced(plan, exposure, [each for own in compared for each in own]))
    placed = (patients, long_baseline, marginal_effect, model)
    others = [x for x in plan[0].sections if x not in placed]
    results = [
        _patients(plan),
        *(main_results(exposure) if exposure else ()),
        *topics(plan, [marginal_effect], replaced),
        *(evolve(each, title="The models") for each in topics(plan, [model], replaced)),
        *(comparison_section(exposure.feature, compared) if exposure else ()),
        *topics(plan, others, replaced),
        Section("The analyses", [analyses_table(plan)]),
    ]
    reasons = [f"“{each.label}” has no result: {each.withheld}." for each in withheld]
    return Report(
        title=run.name,
        lead=f"A plan of {counted(len(plan) + len(withheld), 'analysis')}, {source_in_words(run)}.",
        cautions=[*_cautions(plan), *reasons],
        results=results,
        methods=list(plan_methods(plan)),
        appendices=[_links(plan)],
        run=run,
    )


def _patients(plan: Sequence[Analysis]) -> Section:
    """The flow, and each baseline table. A plan with none gets that of its first analysis."""
    described = [each for each in plan if not each.run.model.model_type]
    blocks: list[Block] = [flow_figure(plan)]
    for each in described or plan[:1]:
        if each.run.classes and each.run.baseline:
            is_named = len(described) != 1 or bool(each.run.where)
            blocks.append(each.signed(baseline_table(each.run), in_the_caption=is_named))
            blocks.append(notes(each.run) if described else None)
    largest = max((each.run for each in plan), key=lambda run: run.patients or 0)
    return Section("The patients", blocks, list(size_headlines(largest)))


def _replaced(
    plan: Sequence[Analysis], exposure: Exposure | None, in_a_forest: Sequence[Estimates]
) -> Iterator[tuple[Analysis, str]]:
    """Name the analyses' own tables and figures that the page's combined ones stand in for."""
    # The features whose part in each model the main results or a forest already show.
    explained: dict[Analysis, set[str]] = {each: set() for each in plan}
    if exposure:
        for each in exposure.main_analyses:
            if events_by_level(each.files, exposure.feature):
                explained[each].add(exposure.feature)
        for group in in_a_forest:
            each = group.analysis
            explained[each].add(exposure.feature)
            if group.interaction:
                explained[each].update(each.files.pair(group.interaction))
                yield each, subgroups_file_name(each.run, group.interaction)
    for each, features in explained.items():
        has_crude_beside = each.run.crude and not each.files.crossed
        if each.run.coefficients and (has_crude_beside or features >= set(each.files.predictors)):
            yield each, Scale(each.files).file_name


def _cautions(plan: Sequence[Analysis]) -> Iterator[str]:
    """Each analysis's cautions, once each, with the analyses that they apply to."""
    applies_to: dict[str, list[Analysis]] = {}
    for each in plan:
        for caution in dict.fromkeys(cautions(each.run, each.all_sections)):
            applies_to.setdefault(caution, []).append(each)
    for caution, some in applies_to.items():
        yield caution if len(some) == len(plan) else f"For {in_words(some, plan)}: {caution}"


def _links(plan: Sequence[Analysis]) -> Section:
    text = (
        "Each analysis has a page of its own, with all its tables and figures, any score card, and "
        "who learned what."
    )
    links = Links({f"{each.folder}/report.html": each.label for each in plan})
    return Section("Each analysis in full", [text, links])
