"""The sums that pool the sites' held-out scores. Every count is tested before it is opened.

A score crosses all the features, so a lone patient in a narrow band of scores is a record. Where
sites see these totals, each count is therefore tested for what it leaves outside every site.
"""

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise, product
from math import fsum

from attrs import evolve

from wardsum.models.data import roc
from wardsum.models.data.site import Site
from wardsum.models.data.table_shape import FeatureShape, TableShape
from wardsum.models.disclosure.grouping import Grouping, Groups
from wardsum.models.disclosure.joining import join_by_class, join_by_size
from wardsum.models.disclosure.threshold import Count, Requirement, Threshold, failing
from wardsum.models.fits.risk import Calibration
from wardsum.models.questions.kinds import PatientSum, Program, Total
from wardsum.models.validation import metrics
from wardsum.models.validation.by_site import publish
from wardsum.models.validation.held_out import Folds
from wardsum.models.validation.scores import Scores

_SCALE = 10_000
"""A site rounds each sum of real numbers to 1/_SCALE. More digits would only tell more."""
_LARGEST_RANK = 2**43
"""Twice the most patients that a study can have."""

Runs = Sequence[range]
"""Runs of neighbouring cells, of the grid."""


def validate(
    folds: Folds, threshold: Threshold, calibration: Calibration | None, publishing: Sequence[str]
) -> Program[tuple[metrics.Validation, Calibration | None]]:
    """`calibration` is the model's, if it has one. If it has none, and can be refitted, one is
    fitted and returned. `publishing` names the sites that may publish their own figures."""
    positive, sizes = folds.recipe.positive, folds.table.class_counts
    ranking = classification = sites = None
    if folds.model.predicts_class:
        classification = yield from _confusion(folds, threshold)
    if positive is not None and sizes[positive]:
        runs: list[range] = []
        for side in _sides(folds, classification):
            singly = [range(cell, cell + 1) for cell in side]
            runs += yield from _join(singly, folds.held_out, threshold)
        ranking, calibration = yield from _rank(folds, runs, threshold, calibration)
        if publishing:
            sites = yield from publish(folds, calibration, publishing)
    return metrics.Validation(folds.count, ranking, classification, sites), calibration


def _rank(
    folds: Folds, runs: Runs, threshold: Threshold, given: Calibration | None
) -> Program[tuple[metrics.Ranking, Calibration | None]]:
    calibration, slope = given, None
    if given or folds.refits:
        from wardsum.models.validation.recalibration import fit_line  # numpy is slow to import

        def points(site: Site) -> tuple[Sequence[float], Sequence[int]]:
            return folds.held_out(site).points, folds.held_out(site).outcomes

        sizes, are_log_odds = folds.table.class_counts, not folds.family.weighs_features
        base_rate = sizes[folds.recipe.positive or 0] / sum(sizes)
        line = yield from fit_line(points, base_rate, threshold.min_cell, are_log_odds=are_log_odds)
        calibration = given or line.calibration(base_rate)
        if given and given.slope and line.slope_error:
            slope = line.slope / float(given.slope), line.slope_error / float(given.slope)
    steps, brier = yield from _held_out_table(folds, runs, calibration)
    # Starting from the same runs keeps the two tables from differing by a few cells.
    wider = yield from _join(runs, folds.final, threshold)
    ranking = metrics.rank(steps, brier, (yield from _estimate_auc(folds, wider)))
    return metrics.with_calibration(ranking, steps, slope) if given else ranking, calibration


def _sides(folds: Folds, classification: metrics.Classification | None) -> Runs:
    """The stretches of the grid that are joined apart.

    A confusion matrix of two classes counts the patients on either side of even odds. A run that
    crossed that edge could be subtracted from it, so none may.
    """
    cells = len(folds.grid) + 1
    if not (classification and classification.error_rate is not None and _two_classes(folds)):
        return [range(cells)]
    even_odds = sum(folds.model.score_at(edge) <= 0.5 for edge in folds.grid)
    return [range(even_odds), range(even_odds, cells)]


def _two_classes(folds: Folds) -> bool:
    return sum(map(bool, folds.table.class_counts)) == 2


def _join(runs: Runs, scores: Callable[[Site], Scores], threshold: Threshold) -> Program[Runs]:
    """Wider runs over the same cells, in which no class has too few patients."""

    def table(site: Site) -> list[int]:
        cells = _by_run(scores(site).histogram, runs)
        return [count for pair in (roc.pool(cells), *cells) for count in pair]

    shape = TableShape(2, (FeatureShape("intervals", len(runs)),))
    # Every patient has a score, so there are no missing values to test.
    start = Grouping(shape, (Groups(tuple(range(len(runs))), with_missing=True),))
    large = yield from join_by_size(start, table, threshold)
    (groups,) = (yield from join_by_class(large, table, threshold)).features
    edges = [runs[at].start for at in groups.starts or [0]]
    return [range(*ends) for ends in pairwise([*edges, runs[-1].stop])]


def _by_run(cells: Sequence[Sequence[int]], runs: Runs) -> list[tuple[int, ...]]:
    return [roc.pool(cells[run.start : run.stop]) for run in runs]


def _held_out_table(
    folds: Folds, runs: Runs, calibration: Calibration | None
) -> Program[tuple[list[metrics.Step], float]]:
    """The held-out patients in each run, by class, and the Brier score."""

    def patients(site: Site) -> list[int]:
        return [count for pair in _by_run(folds.held_out(site).histogram, runs) for count in pair]

    def scores(site: Site) -> list[int]:
        own = folds.held_out(site)
        risks = own.risks(calibration)
        by_cell = own.by_cell(own.scores), own.by_cell(risks)
        sums = [fsum(cells[run.start : run.stop]) for cells in by_cell for run in runs]
        errors = fsum((risk - y) ** 2 for risk, y in zip(risks, own.outcomes, strict=True))
        return [round(each * _SCALE) for each in (*sums, errors)]

    counts = yield Total(PatientSum(patients, 2 * len(runs)))
    sums = [x / _SCALE for x in (yield Total(PatientSum(scores, 2 * len(runs) + 1, _SCALE)))]
    model, steps = folds.model, []
    # A risk comes back from its log-odds only nearly round.
    edges = [0.0, *(min(1.0, round(model.score_at(x), 9)) for x in folds.grid), 1.0]
    for at, run in enumerate(runs):
        step = metrics.Step(
            edges[run.start], edges[run.stop], tuple(counts[2 * at : 2 * at + 2]), sums[at]
        )
        if calibration:
            risk = calibration.risk(model.points_at(folds.grid[run.start - 1])) if at else 0
            step = evolve(step, risk_sum=sums[len(runs) + at], low_risk=round(risk, 9))
        steps.append(step)
    return steps, sums[-1] / sum(counts)


def _estimate_auc(folds: Folds, runs: Runs) -> Program[metrics.Estimate | None]:
    """The final model's pooled AUC, less its optimism. None if no site has both classes.

    The optimism is how much better the final model ranks within the sites' parts than the held-out
    models do. The final model is measured by runs both times, so this also corrects for the grid.
    """

    def final_runs(site: Site) -> list[tuple[int, ...]]:
        return _by_run(folds.final(site).histogram, runs)

    def within_parts(site: Site) -> list[int]:
        held_out, final = folds.held_out(site), folds.final(site)
        by_runs = [float(roc.area(reversed(_by_run(cells, runs)))) for cells in final.cells]
        sums = [sum(final.weights), held_out.weighted(held_out.aucs), final.weighted(by_runs)]
        return [round(each * _SCALE) for each in sums]

    weight, held_out, final = yield Total(PatientSum(within_parts, 3, _SCALE))
    if not weight:
        return None
    sizes = yield Total(PatientSum(lambda site: list(map(sum, final_runs(site))), len(runs)))
    doubled_ranks = [low + high + 1 for low, high in pairwise(accumulate(sizes, initial=0))]

    def positives_ranks(site: Site) -> list[int]:
        return [sum(x * p for x, (_, p) in zip(doubled_ranks, final_runs(site), strict=True))]

    (rank_sum,) = yield Total(PatientSum(positives_ranks, 1, _LARGEST_RANK))
    positives = folds.table.class_counts[folds.recipe.positive or 0]
    # Mann and Whitney's U, from the positives' mid-ranks.
    pooled = (rank_sum - positives * (positives + 1)) / (2 * positives * (sum(sizes) - positives))
    optimism = (final - held_out) / weight
    return metrics.Estimate(max(0.0, min(1.0, pooled - optimism)), held_out / weight)


def _confusion(folds: Folds, threshold: Threshold) -> Program[metrics.Classification]:
    """The rows of the confusion matrix that hold no small count, and the error rate.

    Of two classes it is both rows or neither, since the table of scores must then be cut to match.
    """
    names, sizes = folds.recipe.classes, folds.table.class_counts
    classes = range(len(names))

    def matrix(site: Site) -> list[int]:
        found = folds.held_out(site).confusion
        return [found[cell] for cell in product(classes, classes)]

    def patients(cells: Sequence[tuple[int, int]]) -> Count:
        return Count.at(*(true * len(names) + predicted for true, predicted in cells))

    rows = [[(true, predicted) for predicted in classes] for true in classes]
    by_row = [Requirement(tuple(patients([cell]) for cell in row)) for row in rows]
    fails = yield from failing(by_row, matrix, threshold)
    no_rate = any(fails) and _two_classes(folds)
    shown = [cell for row in rows for cell in row if not (no_rate or fails[cell[0]])]
    # The error rate counts the errors of the other rows together, and so their right answers too.
    rest = [cell for row in rows for cell in row if fails[cell[0]]]
    wrong, right = ([x for x in rest if (x[0] == x[1]) == hit] for hit in (False, True))
    if rest and not no_rate:
        together = Requirement((patients(wrong), patients(right)))
        (no_rate,) = yield from failing([together], matrix, threshold)
    counts = [*(patients([cell]) for cell in shown), patients([] if no_rate else wrong)]

    def opened(site: Site) -> list[int]:
        own = matrix(site)
        return [count.of(own) for count in counts]

    *values, other_errors = yield Total(PatientSum(opened, len(counts)))
    found = dict(zip(shown, values, strict=True))
    errors = other_errors + sum(n for (true, predicted), n in found.items() if true != predicted)
    return metrics.Classification(
        error_rate=None if no_rate else errors / sum(sizes),
        confusion={names[x]: {names[y]: found.get((x, y)) for y in classes} for x in classes},
    )
