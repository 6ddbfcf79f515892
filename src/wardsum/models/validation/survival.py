"""Validating a model of a time to an event: Harrell's C, and its calibration by the horizon.

As for a class, each patient takes the score of their band, and every figure is found on shares.
The groups of risk are the final model's. C and the calibration slope are of held-out patients.
With competing events, all of them measure the model's risk as a cumulative incidence.
"""

from collections.abc import Callable, Sequence
from functools import partial
from math import sqrt
from typing import Any

import numpy as np
from attrs import evolve

from wardsum.circuits.algebra import divide
from wardsum.models.data.outcomes import TimeOutcome
from wardsum.models.data.site import Site
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.runs import join_runs, singly
from wardsum.models.disclosure.survival.events import settled_timeline
from wardsum.models.disclosure.threshold import Count, Requirement, failing
from wardsum.models.fits.curves import log_log_interval
from wardsum.models.questions.kinds import Array, Figure, Program
from wardsum.models.questions.revealing import as_decimal, reveal, shared, shared_reals
from wardsum.models.questions.rounding import Rounding
from wardsum.models.questions.together import side_by_side
from wardsum.models.regression.fitting import fit
from wardsum.models.regression.likelihood import Patients
from wardsum.models.regression.model import RegressionModel
from wardsum.models.regression.objective import Objective, find_sizes
from wardsum.models.regression.sandwich import StandardErrors
from wardsum.models.survival.baseline import Baseline
from wardsum.models.survival.concordance import concordance
from wardsum.models.survival.efron import Efron
from wardsum.models.survival.episodes import Integers, follow_up, time_outcome
from wardsum.models.survival.groups import ONE_GROUP, PatientGroups
from wardsum.models.survival.product_limit import ProductLimit
from wardsum.models.survival.timeline import Timeline
from wardsum.models.validation.bands import Bands, Grid, Scoring, find_bands
from wardsum.models.validation.figures import Figures
from wardsum.models.validation.held_out import Folds
from wardsum.models.validation.intervals import Interval, auc_interval, wald_interval
from wardsum.models.validation.metrics import BANDS, Prognosis, RiskGroup
from wardsum.models.validation.scores import keeping_ties

BySite = Callable[[Site], Array]

_PURPOSE = "validating"
_GRID = tuple(np.arange(-40, 17) / 4)
"""Of η, which is the logarithm of the cumulative hazard by the horizon."""
_EVENTS_IN_A_GROUP = 30
_LARGEST_ERROR = 2**10
"""In the slope's natural scale. Past it, the scores are all alike."""


def measure_prognosis(folds: Folds, privacy: Privacy) -> Program[Prognosis]:
    """Return the figures of the held-out patients, or of all if the model was fitted elsewhere."""
    model = folds.model
    assert isinstance(model, RegressionModel)
    timeline = yield from settled_timeline(folds.table, privacy)
    exact = folds.linear_predictors
    grid = Grid.refining(_GRID, folds.sizes[1])
    (bands,) = yield from find_bands([Scoring(exact, grid, [range(len(grid))])], privacy)

    def final(site: Site) -> Array:
        return bands.coarsened(exact(site))

    def held_out(site: Site) -> Array:
        return np.asarray(final(site) + folds.shifts_of(site))

    def risks(site: Site) -> Array:
        return model.mean(final(site))

    groups = yield from _risk_groups(exact, bands, timeline, folds, privacy)
    figures = Figures(*folds.sizes, privacy)
    outcome, patients = time_outcome(folds.recipe), sum(folds.sizes)
    baseline = Baseline(outcome, timeline, patients, folds.sizes[1], privacy)
    likelihood = Efron(is_fine_gray=bool(outcome.competing), baseline=baseline)
    programs: dict[str, Program[Any]] = {
        "c": _c_index(folds, final, figures),
        "slope": _slope(likelihood, held_out, privacy.rounding),
    }
    if groups:
        programs["all"] = _calibration(ONE_GROUP, risks, timeline, outcome, figures)
        if not privacy.is_exact:
            timeline = Timeline.for_groups(outcome, patients, groups.count)
        if groups.count > 1:
            programs["groups"] = _calibration(groups, risks, timeline, outcome, figures)
    found = dict(zip(programs, (yield from side_by_side([*programs.values()])), strict=True))

    prognosis = Prognosis(*found["c"], *found["slope"])
    if not groups:
        return prognosis
    (overall,) = found["all"]
    prognosis = evolve(prognosis, overall=overall, groups=found.get("groups", (overall,)))
    if not overall.expected:
        return prognosis
    low, high = (end / overall.expected for end in overall.interval)
    ratio = overall.observed / overall.expected
    return evolve(prognosis, observed_expected=ratio, observed_expected_interval=(low, high))


def _c_index(
    folds: Folds, final: BySite, figures: Figures
) -> Program[tuple[float | None, Interval | None]]:
    """Harrell's C within sites by the held-out scores, with the jackknife's interval of the final.

    That is the final model's C less its optimism, since both compare the same pairs.
    """
    patients = sum(folds.sizes)

    def tally(site: Site) -> list[float]:
        episodes = follow_up(site)
        good, pairs = (each / patients for each in concordance(episodes, final(site)))

        def concordant(scores: Array) -> float:
            return float(concordance(episodes, scores)[0].sum()) / patients

        held_out = good.sum()
        if folds.shifts:
            exact = folds.linear_predictors(site)
            held_out = keeping_ties(concordant, exact + folds.shifts(site), exact)
        squares = map(float, [good @ good, good @ pairs, pairs @ pairs])
        return [good.sum(), pairs.sum(), held_out, *squares]

    sums = shared_reals(tally, 6)
    # Each pair is counted for both its patients.
    over_pairs = divide(1, sums[1]).kept()
    index = (sums[0] * over_pairs).kept()
    squares = sums[3] - 2 * index * sums[4] + index * index * sums[5]
    variance = yield from figures.variance(4 * squares * over_pairs * over_pairs)
    error = max(sqrt(variance), 0.1 / figures.positives)
    corrected = Figure(sums[2] * over_pairs, figures.step(error))
    has_pairs, found = yield from reveal(_PURPOSE, sums[1] > 1 / patients, corrected)
    if not has_pairs:
        return None, None
    c_index = as_decimal(found.clip(0, 1))
    spread = c_index * (1 - c_index)
    on_log_odds = sqrt(variance) / spread if spread and variance else None
    return c_index, auc_interval(c_index, on_log_odds, figures.positives)


def _slope(
    likelihood: Efron, scores: BySite, rounding: Rounding
) -> Program[tuple[float | None, Interval | None]]:
    """The coefficient of the scores in a Cox regression on them alone, in the model's strata."""

    def own_patients(site: Site) -> Patients:
        columns = np.vstack([np.ones(site.rows), scores(site)])
        return likelihood.prepared(likelihood.patients(site, columns))

    objective = Objective(likelihood, partial(Site.once, work=own_patients))
    sizes = yield from find_sizes(objective.columns, 1)
    if sizes.scales[0] > _LARGEST_ERROR:
        return None, None
    estimate = yield from fit(objective, [1], rounding, sizes=sizes)
    if not estimate.has_converged:
        return None, None
    errors = StandardErrors(is_robust=likelihood.is_fine_gray)
    (error,) = yield from estimate.covariance(errors).errors(np.ones((1, 1)))
    slope = float(estimate.coefficients[0])
    return slope, wald_interval(slope, float(error))


def _risk_groups(
    scores: BySite, bands: Bands, timeline: Timeline, folds: Folds, privacy: Privacy
) -> Program[PatientGroups | None]:
    """Groups of about equal size, each with enough events by the horizon and enough patients who
    outlive it. None if even all the patients together have too few."""
    patients = sum(folds.sizes)
    count = min(BANDS, max(2, folds.sizes[1] // _EVENTS_IN_A_GROUP))

    def band_of_each(site: Site) -> Integers:
        return bands.of(scores(site))

    def sizes(site: Site, keep: Any = slice(None)) -> list[int]:
        return list(np.bincount(band_of_each(site)[keep], minlength=len(bands)).tolist())

    def ends(site: Site) -> list[int]:
        own, horizon = follow_up(site), timeline.times[-1]
        has_ended = ~own.is_censored & (own.times <= horizon)
        outlives = ~has_ended & (own.entries < horizon) & (horizon <= own.times)
        return sizes(site, has_ended & own.is_event) + sizes(site, outlives)

    hidden = shared(sizes, len(bands))
    middles = hidden.cumsum() - hidden / 2
    shares = middles[:, None] > np.arange(1, count) * (patients / count) + 1 / 64
    is_past, has_patients = yield from reveal(_PURPOSE, shares, hidden > 0.5)
    held = np.flatnonzero(has_patients)
    firsts = held[np.unique(is_past[held].sum(axis=1), return_index=True)[1]].tolist()
    edges = [0, *firsts[1:], len(bands)]

    def enough(row: int, run: range) -> Requirement:
        events = Count((range(edges[run.start], edges[run.stop]),))
        return Requirement((events, events.moved(len(bands))), may_be_zero=False)

    (runs,) = yield from join_runs([singly(range(len(firsts)))], enough, ends, privacy)
    if len(runs) == 1 and any((yield from failing([enough(0, runs[0])], ends, privacy))):
        return None
    starts = [edges[run.start] for run in runs[1:]]
    return PatientGroups(
        len(runs), lambda site: np.searchsorted(starts, band_of_each(site), "right")
    )


def _calibration(
    groups: PatientGroups, risks: BySite, timeline: Timeline, outcome: TimeOutcome, figures: Figures
) -> Program[Sequence[RiskGroup]]:
    """Each group's mean risk, and the risk that its curve shows at the horizon."""
    count = groups.count
    privacy = figures.privacy
    hidden = ProductLimit(groups, timeline, outcome, figures.negatives + figures.positives, privacy)
    observed, errors = yield from hidden.at(list(range(count)), [len(timeline) - 1] * count)
    sizes = groups.shared(lambda own: np.array([len(own)]), 1)[:, 0]
    sums = shared_reals(lambda site: np.bincount(groups.of_each(site), risks(site), count), count)
    steps = np.array(list(map(figures.step, errors)))
    means, people = yield from reveal(
        _PURPOSE, Figure(divide(sums, sizes), steps), Figure(sizes, privacy.min_cell)
    )
    found = []
    for size, mean, risk, error in zip(people, means, observed.tolist(), errors, strict=True):
        low, high = log_log_interval(risk if hidden.is_incidence else 1 - risk, float(error))
        interval = (low, high) if hidden.is_incidence else (1 - high, 1 - low)
        found.append(RiskGroup(int(size), as_decimal(mean), risk, interval))
    return tuple(found)
