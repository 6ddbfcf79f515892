"""The whole validation of a model, as one program."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from attrs import evolve

from wardsum.models.data.site import Site
from wardsum.models.disclosure.opening import open_counts
from wardsum.models.disclosure.runs import Runs, join_runs, singly
from wardsum.models.disclosure.threshold import Count, Requirement, Threshold
from wardsum.models.fits.risk import Calibration
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.questions.revealing import side_by_side
from wardsum.models.validation import metrics
from wardsum.models.validation.accuracy import measure_accuracy
from wardsum.models.validation.bands import Grid, Scoring, find_bands
from wardsum.models.validation.by_site import publish
from wardsum.models.validation.confusion import confusion
from wardsum.models.validation.figures import Banded, Figures
from wardsum.models.validation.held_out import Folds
from wardsum.models.validation.recalibration import Line, fit_intercept, fit_line
from wardsum.models.validation.scores import Integers, Scores, applied
from wardsum.models.validation.survival import measure_prognosis


def validate(
    folds: Folds, threshold: Threshold, calibration: Calibration | None, publishing: Sequence[str]
) -> Program[tuple[metrics.Validation, Calibration | None]]:
    """Return the figures, and what turns the model's points into a risk.

    That is `calibration` if the model has one. If not, and the model can be refitted, it is fitted
    here. `publishing` names the sites that may publish their own figures.
    """
    validation = metrics.Validation(folds.count, ranking=None, classification=None)
    if not folds.recipe.dictionary.outcome.classes:
        return evolve(validation, accuracy=(yield from measure_accuracy(folds, threshold))), None
    if folds.recipe.dictionary.outcome.kind == "time":
        return evolve(validation, prognosis=(yield from measure_prognosis(folds, threshold))), None
    if folds.model.predicts_class:
        validation = evolve(validation, classification=(yield from confusion(folds, threshold)))
    if not folds.sizes[1]:
        return validation, calibration

    steps = yield from _open_steps(folds, _sides(folds, validation.classification), threshold)
    held_out, final = yield from _banded(folds, [step.cells for step in steps], threshold)
    is_given = calibration is not None
    if not is_given and folds.refits:
        line = yield from _fit_line(folds, held_out, with_error=False)
        calibration = line.calibration(folds.sizes[1] / sum(folds.sizes))
    ranking = yield from _ranking(folds, steps, held_out, final, calibration, is_given=is_given)
    validation = evolve(validation, ranking=ranking)
    if publishing:
        sites = yield from publish(folds, held_out.scores, calibration, publishing)
        validation = evolve(validation, sites=sites)
    return validation, calibration


def _sides(folds: Folds, classification: metrics.Classification | None) -> Runs:
    """The stretches of the model's grid that are joined apart.

    A confusion table of two classes counts the patients on either side of even odds. A run that
    crossed that edge could be subtracted from it, so none may.
    """
    grid = folds.model.grid()
    if not (classification and classification.error_rate is not None and folds.has_two_classes):
        return [range(len(grid) + 1)]
    even_odds = sum(folds.model.score_at(edge) <= 0.5 for edge in grid)
    return [range(even_odds), range(even_odds, len(grid) + 1)]


def _open_steps(folds: Folds, sides: Runs, threshold: Threshold) -> Program[list[metrics.Step]]:
    """The steps of the ROC curve: runs of the model's grid, in which no class is thin.

    They are first joined whatever the outcomes, so that no bit is about a lone patient's.
    """
    grid = folds.model.grid()

    def histogram(site: Site) -> list[int]:
        scores = folds.held_out(site)
        cells = np.searchsorted(grid, scores.ranks, "right")
        return list(scores.by_class(cells, len(grid) + 1).ravel().tolist())

    def enough_patients(row: int, run: range) -> Requirement:
        return Requirement((Count((range(2 * run.start, 2 * run.stop),)),), may_be_zero=False)

    def enough_of_each(row: int, run: range) -> Requirement:
        return Requirement(
            tuple(Count((range(2 * run.start + y, 2 * run.stop, 2),)) for y in (0, 1))
        )

    source = partial(Site.once, work=histogram)
    rows = yield from join_runs(list(map(singly, sides)), enough_patients, source, threshold)
    runs = list(chain(*(yield from join_runs(rows, enough_of_each, source, threshold))))
    counts = yield from open_counts([enough_of_each(0, run) for run in runs], source, threshold)
    # A risk comes back from its log-odds only nearly round.
    edges = [0.0, *(min(1.0, round(folds.model.score_at(edge), 9)) for edge in grid), 1.0]
    # A run fails only if it is the whole grid, and then the classes' sizes are its counts.
    return metrics.without_gaps(
        [
            metrics.Step(run, edges[run.start], edges[run.stop], tuple(people or folds.sizes))
            for run, people in zip(runs, counts, strict=True)
        ]
    )


def _banded(folds: Folds, steps: Runs, threshold: Threshold) -> Program[tuple[Banded, Banded]]:
    """The held-out scores and the final model's, in bands. No held-out band crosses a step."""
    model = folds.model
    grid = Grid.refining(model.grid(), min(folds.sizes))
    whole = [range(len(grid))]
    held_out = Scoring(
        lambda site: folds.held_out(site).ranks, grid, list(map(grid.refined, steps))
    )
    scorings = {"ranks": held_out}
    if folds.refits:
        scorings["final"] = Scoring(lambda site: folds.final(site).ranks, grid, whole)
    if folds.family.weighs_features:  # its points are not a function of its ranks
        on_points = evolve(grid, edges=applied(model.points_at, grid.edges))
        scorings["points"] = Scoring(lambda site: folds.held_out(site).points, on_points, whole)
    bands = dict(
        zip(scorings, (yield from find_bands([*scorings.values()], threshold)), strict=True)
    )
    of_ranks = bands["ranks"]
    of_points = bands.get("points", of_ranks)
    of_final = bands.get("final", of_ranks)

    def coarse_held_out(site: Site) -> Scores:
        own = folds.held_out(site)
        return evolve(
            own, ranks=of_ranks.coarsened(own.ranks), points=of_points.coarsened(own.points)
        )

    def final_bands(site: Site) -> Integers:
        return of_final.of(folds.final(site).ranks)

    def coarse_final(site: Site) -> Scores:
        # By bands both times, so that the optimism also makes up for what the bands lose.
        return evolve(folds.final(site), ranks=final_bands(site).astype(float))

    return (
        Banded(
            partial(Site.once, work=coarse_held_out),
            lambda site: of_ranks.of(folds.held_out(site).ranks),
            len(of_ranks),
        ),
        Banded(coarse_final, final_bands, len(of_final)),
    )


def _fit_line(folds: Folds, held_out: Banded, *, with_error: bool) -> Program[Line]:
    return fit_line(
        held_out.scores,
        folds.sizes[1] / sum(folds.sizes),
        folds.recipe.min_cell,
        are_log_odds=not folds.family.weighs_features,
        is_near_calibrated=folds.family.gives_risk and folds.refits is not None,
        with_error=with_error,
    )


def _ranking(
    folds: Folds,
    steps: Sequence[metrics.Step],
    held_out: Banded,
    final: Banded,
    calibration: Calibration | None,
    *,
    is_given: bool,
) -> Program[metrics.Ranking]:
    """`is_given` says that the calibration was not fitted to these patients, and so is measured."""
    model = folds.model
    grid = model.grid()
    figures = Figures(*folds.sizes, folds.recipe.min_cell)
    tenths = metrics.tenths(steps)
    lowest_ranks = [grid[each.cells.start - 1] for each in tenths[1:]]

    def scores(site: Site) -> Array:
        return applied(model.score_at, held_out.scores(site).ranks).clip(0, 1)

    def risks(site: Site) -> Array:
        return calibration.risks(held_out.scores(site).points) if calibration else scores(site)

    def tenth_of_each(site: Site) -> Integers:
        return np.searchsorted(lowest_ranks, folds.held_out(site).ranks, "right")

    def mean_of(values: Callable[[Site], Array]) -> Program[list[float]]:
        return figures.means(values, tenth_of_each, tenths)

    programs: dict[str, Program[Any]] = {
        "auc": figures.auc(held_out, final),
        "brier": figures.mean(lambda site: (risks(site) - held_out.scores(site).is_positive) ** 2),
        "scores": mean_of(scores),
    }
    if calibration:
        programs["risks"] = mean_of(risks)
    if calibration and is_given:
        programs["intercept"] = fit_intercept(held_out.scores, calibration, folds.recipe.min_cell)
        programs["expected"] = figures.expected(risks)
        programs["line"] = _fit_line(folds, held_out, with_error=True)
    found = dict(zip(programs, (yield from side_by_side([*programs.values()])), strict=True))

    ranking = metrics.rank(steps, found["scores"], found["brier"], found["auc"])
    if calibration is None:
        return ranking
    edges = (model.points_at(grid[step.cells.start - 1]) for step in steps[1:])
    low_risks = [round(calibration.risk(points), 9) for points in edges]
    ranking = metrics.with_risks(ranking, steps, low_risks, found["risks"])
    if not is_given:
        return ranking
    line: Line = found["line"]
    slope = None
    if line.slope_error and calibration.slope:
        slope = line.slope / float(calibration.slope), line.slope_error / float(calibration.slope)
    return metrics.with_calibration(
        ranking, folds.sizes, found["expected"], slope, found["intercept"]
    )
