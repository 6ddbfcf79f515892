"""Joining the classes of an ordered outcome, until none has too few patients.

Any other study is refused if a class is too small. But an ordinal model's odds ratio is the same at
every cut between classes, so to do without one cut does not change what it estimates.
"""

from itertools import compress, pairwise

from attrs import evolve

from wardsum.models.data.analysis import PlannedAnalysis
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.rule import rows_by_class
from wardsum.models.disclosure.runs import join_runs
from wardsum.models.disclosure.threshold import Count, Requirement, are_empty
from wardsum.models.questions.kinds import Program
from wardsum.models.questions.on_sample import on_sample
from wardsum.text import listed_labels


def with_classes_joined(analysis: PlannedAnalysis, privacy: Privacy) -> Program[PlannedAnalysis]:
    """Return the analysis with each empty or thin class joined to its neighbour, if it may be."""
    recipe = analysis.recipe
    if not recipe.has_ordered_classes:
        return analysis
    classes = len(recipe.classes)
    starts = yield from on_sample(analysis, _group_starts(classes, privacy))
    # With one group left there is no model, and `check_study` or the outcome will refuse it.
    if len(starts) in (1, classes):
        return analysis
    declared = recipe.class_starts or range(classes)
    joined = evolve(recipe, class_starts=tuple(declared[at] for at in starts))
    return evolve(analysis, recipe=joined)


def _group_starts(classes: int, privacy: Privacy) -> Program[list[int]]:
    empty = yield from are_empty(list(map(Count.at, range(classes))), rows_by_class)
    with_patients = list(compress(range(classes), (not each for each in empty)))
    runs = [range(*ends) for ends in pairwise([0, *with_patients[1:], classes])]

    def enough(row: int, run: range) -> Requirement:
        return Requirement((Count((run,)),))

    (runs,) = yield from join_runs([runs], enough, rows_by_class, privacy)
    return [run.start for run in runs]


def joined_classes_warning(analysis: PlannedAnalysis) -> tuple[str, ...]:
    """What an analysis's reader must be told, if any of its classes were joined."""
    groups = [
        listed_labels(names, len(names)) for names in analysis.recipe.class_groups if len(names) > 1
    ]
    warning = (
        f"{analysis.outcome.column}: some classes were joined ({'; '.join(groups)}), as a class "
        "had too few patients. That does not change what the odds ratios estimate."
    )
    return (warning,) if groups else ()
