"""The whole validation of a model, as one program."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve

from wardsum.models.data.arrays import places_among
from wardsum.models.data.patients import RowCounts
from wardsum.models.data.site import Site
from wardsum.models.disclosure.opening import open_counts
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.publishing import Publishing
from wardsum.models.disclosure.runs import Runs, join_runs, singly
from wardsum.models.disclosure.threshold import Count, Requirement
from wardsum.models.fits.risk import Calibration
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.questions.together import side_by_side
from wardsum.models.validation import metrics
from wardsum.models.validation.accuracy import measure_accuracy
from wardsum.models.validation.bands import Grid, Scoring, find_bands
from wardsum.models.validation.by_site import publish
from wardsum.models.validation.confusion import confusion
from wardsum.models.validation.figures import Banded, Figures
from wardsum.models.validation.held_out import Folds
from wardsum.models.validation.recalibration import CalibrationLine, fit_intercept, fit_line
from wardsum.models.validation.scores import Integers, Scores, applied
from wardsum.models.validation.survival import measure_prognosis


class _BandedScores(NamedTuple):
    """The scores from which the figures are worked out."""

    shown: Banded
    """Those of the ROC curve and the calibration groups."""
    final: Banded
    held_out: Callable[[Site], Scores]


def validate(
    folds: Folds,
    privacy: Privacy,
    calibration: Calibration | None,
    publishing: Publishing | None,
) -> Program[tuple[metrics.Validation, Calibration | None]]:
    """Return the figures, and what turns the model's points into a risk.

    That is `calibration` if the model has one. If not, and the model can be refitted, it is fitted
    here. `publishing` names the sites that publish their own figures, if the study has `by_site`.
    """
    validation = metrics.Validation(
        folds.count, ranking=None, classification=None, leave_one_out=bool(folds.shifts)
    )
    if not folds.recipe.dictionary.outcome.classes:
        return evolve(validation, accuracy=(yield from measure_accuracy(folds, privacy))), None
    if folds.recipe.dictionary.outcome.kind == "time":
        return evolve(validation, prognosis=(yield from measure_prognosis(folds, privacy))), None
    if folds.model.predicts_class:
        validation = evolve(validation, classification=(yield from confusion(folds, privacy)))
    if not folds.sizes[1]:
        return validation, calibration

    steps = yield from _open_steps(folds, _sides(folds, validation.classification), privacy)
    scores = yield from _banded(folds, [step.cells for step in steps], privacy)
    is_given = calibration is not None
    if not is_given and folds.refits:
        line = yield from _fit_line(folds, scores.held_out, with_error=False)
        calibration = line.calibration(folds.sizes[1] / sum(folds.sizes))
    ranking = yield from _ranking(folds, steps, scores, calibration, is_given=is_given)
    validation = evolve(validation, ranking=ranking)
    if publishing is not None:
        sites = yield from publish(folds, scores.held_out, calibration, publishing, privacy)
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


def _open_steps(folds: Folds, sides: Runs, privacy: Privacy) -> Program[list[metrics.Step]]:
    """The steps of the ROC curve: runs of the model's grid, in which no class is thin.

    They are first joined whatever the outcomes, so that no bit is about a lone patient's.
    """
    grid = folds.model.grid()

    def histogram(site: Site) -> list[int]:
        scores = folds.shown(site)
        cells = places_among(grid, scores.ranks)
        return RowCounts.by_cell(site, 2 * cells + scores.is_positive, 2 * (len(grid) + 1))

    def enough_patients(row: int, run: range) -> Requirement:
        return Requirement((Count((range(2 * run.start, 2 * run.stop),)),), may_be_zero=False)

    def enough_of_each(row: int, run: range) -> Requirement:
        return Requirement(
            tuple(Count((range(2 * run.start + y, 2 * run.stop, 2),)) for y in (0, 1))
        )

    source = partial(Site.once, work=histogram)
    rows = yield from join_runs(list(map(singly, sides)), enough_patients, source, privacy)
    runs = list(chain(*(yield from join_runs(rows, enough_of_each, source, privacy))))
    counts = yield from open_counts([enough_of_each(0, run) for run in runs], source, privacy)
    # A risk comes back from its log-odds only nearly round.
    edges = [0.0, *(min(1.0, round(folds.model.score_at(edge), 9)) for edge in grid), 1.0]
    # A run fails only if it is the whole grid, and then the classes' sizes are its counts.
    return metrics.without_gaps(
        [
            metrics.Step(run, edges[run.start], edges[run.stop], tuple(people or folds.sizes))
            for run, people in zip(runs, counts, strict=True)
        ]
    )


def _banded(folds: Folds, steps: Runs, privacy: Privacy) -> Program[_BandedScores]:
    """The scores in bands. No band of those that are shown crosses a step of the ROC curve."""
    model = folds.model
    grid = Grid.refining(model.grid(), min(folds.sizes))
    whole = [range(len(grid))]
    stretches = list(map(grid.refined, steps))
    scorings = {"ranks": Scoring(lambda site: folds.shown(site).ranks, grid, stretches)}
    if folds.refits and not folds.shifts:
        scorings["final"] = Scoring(lambda site: folds.final(site).ranks, grid, whole)
    if folds.family.weighs_features:  # its points are not a function of its ranks
        on_points = evolve(grid, edges=applied(model.points_at, grid.edges))
        scorings["points"] = Scoring(lambda site: folds.shown(site).points, on_points, whole)
    bands = dict(zip(scorings, (yield from find_bands([*scorings.values()], privacy)), strict=True))
    of_ranks = bands["ranks"]
    of_points = bands.get("points", of_ranks)
    of_final = bands.get("final", of_ranks)

    def coarse_shown(site: Site) -> Scores:
        own = folds.shown(site)
        return evolve(
            own, ranks=of_ranks.coarsened(own.ranks), points=of_points.coarsened(own.points)
        )

    def held_out(site: Site) -> Scores:
        """A regression's patient takes their band's points, moved as far as holding them out moves
        their own. Their exact rank does no harm, since it counts only against other patients'."""
        if not folds.shifts:
            return site.once(coarse_shown)
        own = folds.held_out(site)
        shifts = own.points - folds.final(site).points
        return evolve(own, points=site.once(coarse_shown).points + shifts)

    def final_bands(site: Site) -> Integers:
        return of_final.of(folds.final(site).ranks)

    def coarse_final(site: Site) -> Scores:
        # By bands both times, so that the optimism also makes up for what the bands lose.
        return evolve(folds.final(site), ranks=final_bands(site).astype(float))

    shown = Banded(
        partial(Site.once, work=coarse_shown),
        lambda site: of_ranks.of(folds.shown(site).ranks),
        len(of_ranks),
    )
    final = Banded(coarse_final, final_bands, len(of_final))
    return _BandedScores(shown, final, partial(Site.once, work=held_out))


def _fit_line(
    folds: Folds, held_out: Callable[[Site], Scores], *, with_error: bool
) -> Program[CalibrationLine]:
    return fit_line(
        held_out,
        folds.sizes[1] / sum(folds.sizes),
        folds.privacy.rounding,
        are_log_odds=not folds.family.weighs_features,
        is_near_calibrated=folds.family.gives_risk and folds.refits is not None,
        with_error=with_error,
    )


def _ranking(
    folds: Folds,
    steps: Sequence[metrics.Step],
    banded: _BandedScores,
    calibration: Calibration | None,
    *,
    is_given: bool,
) -> Program[metrics.Ranking]:
    """`is_given` says that the calibration was not fitted to these patients, and so is measured."""
    model = folds.model
    grid = model.grid()
    figures = Figures(*folds.sizes, folds.privacy, sum(folds.sizes) / folds.table.size.patients)
    tenths = metrics.tenths(steps)
    lowest_ranks = [grid[each.cells.start - 1] for each in tenths[1:]]
    shown, final, held_out = banded

    def scores(own: Scores) -> Array:
        return applied(model.score_at, own.ranks).clip(0, 1)

    def risks(own: Scores) -> Array:
        return calibration.risks(own.points) if calibration else scores(own)

    def squared_errors(site: Site) -> Array:
        return np.asarray(np.square(risks(held_out(site)) - held_out(site).is_positive))

    def tenth_of_each(site: Site) -> Integers:
        return places_among(lowest_ranks, folds.shown(site).ranks)

    def mean_of(values: Callable[[Scores], Array]) -> Program[list[float]]:
        return figures.means(lambda site: values(shown.scores(site)), tenth_of_each, tenths)

    programs: dict[str, Program[Any]] = {
        "auc": figures.auc(shown, final, held_out),
        "brier": figures.mean(squared_errors),
        "scores": mean_of(scores),
    }
    edges = np.array([model.points_at(grid[step.cells.start - 1]) for step in steps[1:]])
    low_risks = [round(calibration.risk(points), 9) for points in edges] if calibration else []
    if calibration:
        programs["risks"] = mean_of(risks)
    if folds.shifts:
        programs["lost"] = figures.benefits_lost(shown, held_out, edges, np.array(low_risks))
    if calibration and is_given:
        programs["intercept"] = fit_intercept(held_out, calibration, folds.privacy.rounding)
        programs["expected"] = figures.expected(lambda site: risks(held_out(site)))
        programs["line"] = _fit_line(folds, held_out, with_error=True)
    found = dict(zip(programs, (yield from side_by_side([*programs.values()])), strict=True))

    ranking = metrics.rank(
        steps, found["scores"], found["brier"], found["auc"], folds.design_effect
    )
    if calibration is None:
        return ranking
    lost = found.get("lost", np.zeros(len(edges))).tolist()
    ranking = metrics.with_risks(ranking, steps, low_risks, found["risks"], lost)
    if not is_given:
        return ranking
    line: CalibrationLine = found["line"]
    slope = None
    if line.slope_error and calibration.slope:
        slope = line.slope / float(calibration.slope), line.slope_error / float(calibration.slope)
    if folds.shifts and slope:
        ranking = evolve(ranking, calibration_line=(line.intercept, line.slope))
    return metrics.with_calibration(
        ranking, folds.sizes, found["expected"], slope, found["intercept"], folds.design_effect
    )
