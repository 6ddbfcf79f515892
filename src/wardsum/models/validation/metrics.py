"""What validation reports, and what of it follows from the opened steps of the ROC curve."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from math import sqrt

from attrs import evolve, field, frozen

from wardsum.models.data import roc
from wardsum.models.validation import intervals
from wardsum.models.validation.intervals import Interval

BANDS = 10


@frozen(repr=False)
class Step:
    """The patients whose score is from `low` up to `high`: one step of the ROC curve."""

    cells: range
    """Of the model's grid."""
    low: float
    high: float
    people: tuple[int, ...]
    """The negatives, and the positives."""


@frozen
class HeldOutAuc:
    """The AUC to expect on new patients: of all the sites together, and within one site."""

    auc: float
    within_sites: float
    variance: float


@frozen
class Band:
    """About a tenth of the patients, with their mean score and how many were positive."""

    low: float
    high: float
    people: int
    positives: int
    mean_score: float
    observed_rate: float
    interval: Interval = field()
    mean_risk: float | None = None

    @interval.default
    def _wilson(self) -> Interval:
        return intervals.wilson_interval(self.positives, self.people)


@frozen
class NetBenefit:
    """True positives less weighted false ones, for each patient, if those from a risk up are
    treated. A false positive weighs the odds of that risk."""

    threshold: float
    model: float
    treat_all: float


@frozen
class SiteFigures:
    """What one site has published of its own held-out patients."""

    auc: float
    auc_interval: Interval
    observed_expected: float | None
    observed_expected_interval: Interval | None
    left_out: "SiteFigures | None" = None
    """The same for a regression that was fitted to the other sites alone."""


@frozen
class Cutoff:
    """Calling positive everyone whose score is `threshold` or more."""

    threshold: float
    sensitivity: float
    specificity: float
    positive_predictive_value: float
    negative_predictive_value: float


@frozen(kw_only=True)
class Ranking:
    """How well the positive class is ranked. The AUCs are None if no site has both classes."""

    auc: float | None
    auc_interval: tuple[float, float] | None
    auc_within_sites: float | None = None
    auc_resolution: float
    """The most by which the area under `roc` can differ from that of the exact scores."""
    brier: float
    brier_base_rate: float | None = None
    """That of giving every patient the same risk."""
    calibration_slope: float | None = None
    calibration_slope_interval: Interval | None = None
    calibration_intercept: float | None = None
    """What the log-odds must gain to be right on average, with the slope kept at 1."""
    calibration_intercept_interval: Interval | None = None
    observed_expected: float | None = None
    observed_expected_interval: Interval | None = None
    """These six are None if the risks were calibrated on the same patients."""
    calibration_line: tuple[float, float] | None = None
    """For a regression: the intercept and slope from a held-out patient's log-odds to the true."""
    net_benefit: tuple[NetBenefit, ...] = ()
    roc: tuple[tuple[float, float], ...]
    calibration: tuple[Band, ...]
    thresholds: tuple[Cutoff, ...]

    @property
    def has_risk(self) -> bool:
        return self.calibration[0].mean_risk is not None


@frozen
class Classification:
    """How often the likeliest class is right. None stands for a count that was not opened."""

    error_rate: float | None
    confusion: dict[str, dict[str, int | None]]
    """By true and then predicted class."""


@frozen(kw_only=True)
class Accuracy:
    """How close a model of a number comes. An error is the outcome less what was expected."""

    r_squared: float
    rmse: float
    """The root of the errors' mean square."""
    mean_error: float
    calibration_slope: float | None
    calibration_slope_interval: Interval | None


@frozen
class RiskGroup:
    """Some patients' risk by the horizon: as the model expects, and by Kaplan and Meier's curve."""

    people: int
    """To the nearest `min_cell`."""
    expected: float
    observed: float
    interval: Interval


@frozen
class Prognosis:
    """How well a model of a time to an event does. A figure is None if it cannot be had."""

    c_index: float | None
    """Harrell's, of the pairs of patients at one site."""
    c_index_interval: Interval | None
    calibration_slope: float | None
    calibration_slope_interval: Interval | None
    observed_expected: float | None = None
    observed_expected_interval: Interval | None = None
    overall: RiskGroup | None = None
    groups: tuple[RiskGroup, ...] = ()
    """From the lowest risk."""


@frozen
class Validation:
    """All that validation measured."""

    folds: int
    """0 if the model was fitted to other patients altogether."""
    ranking: Ranking | None
    classification: Classification | None
    sites: dict[str, SiteFigures] | None = None
    """None unless the study publishes them."""
    accuracy: Accuracy | None = None
    """For a number, in place of all the others."""
    prognosis: Prognosis | None = None
    """For a time to an event, likewise."""
    leave_one_out: bool = False
    """A regression held out one patient at a time, whatever the number of `folds`. Its ROC curve
    and its calibration groups are then the final model's."""

    @property
    def counts(self) -> Iterator[int]:
        """The counts of patients that it shows: each class in each step of the ROC curve, and the
        confusion matrix."""
        if self.ranking:
            positives = sum(band.positives for band in self.ranking.calibration)
            negatives = sum(band.people for band in self.ranking.calibration) - positives
            for (x, y), (next_x, next_y) in pairwise(self.ranking.roc):
                yield from (round((next_x - x) * negatives), round((next_y - y) * positives))
        for row in self.classification.confusion.values() if self.classification else ():
            yield from filter(None, row.values())

    @property
    def notes(self) -> Iterator[str]:
        if self.ranking and self.ranking.auc is None:
            yield "There is no estimate of the AUC, since no site has patients of both classes."
        if self.ranking and not self.ranking.has_risk:
            yield "This model has no risk, so the Brier score is that of its score."
        if self.accuracy and self.accuracy.calibration_slope is None:
            yield (
                "There is no calibration slope: the patients' scores are all alike, or one "
                "patient's error dwarfs all the others."
            )
        if self.prognosis and self.prognosis.calibration_slope is None:
            yield "There is no calibration slope: the scores are all alike, or rank perfectly."
        if self.prognosis and self.prognosis.overall is None:
            yield "There is no observed risk, as too few patients were followed to the horizon."
        if self.leave_one_out and any(not x.left_out for x in (self.sites or {}).values()):
            yield (
                "The model was not refitted without every site that has figures. A refit is "
                "skipped if it would give away a smaller site's few patients, or has no estimate."
            )
        if self.classification and self.classification.error_rate is None:
            yield "There is no error rate, since it would count too few patients."


def rank(
    steps: Sequence[Step],
    mean_scores: Sequence[float],
    brier: float,
    estimate: HeldOutAuc | None,
    design_effect: float = 1,
) -> Ranking:
    """The figures that need no risk. `steps` rise in score, and `mean_scores` are their tenths'.

    Every variance is multiplied by the `design_effect`.
    """
    estimate = estimate and evolve(estimate, variance=estimate.variance * design_effect)
    groups = [step.people for step in reversed(steps)]
    negatives, positives = roc.pool(groups)
    bands = tenths(steps)
    return Ranking(
        auc=estimate.auc if estimate else None,
        auc_interval=_auc_interval(estimate, min(negatives, positives)) if estimate else None,
        auc_within_sites=estimate.within_sites if estimate else None,
        auc_resolution=sum(n * p for n, p in groups) / (2 * negatives * positives),
        brier=brier,
        brier_base_rate=negatives * positives / (negatives + positives) ** 2,
        roc=tuple((float(x), float(y)) for x, y in roc.points(groups)),
        calibration=tuple(map(partial(_describe, design_effect=design_effect), bands, mean_scores)),
        thresholds=tuple(_cutoff(bands[:at], bands[at:]) for at in range(1, len(bands))),
    )


def with_risks(
    ranking: Ranking,
    steps: Sequence[Step],
    low_risks: Sequence[float],
    mean_risks: Sequence[float],
    lost: Sequence[float],
) -> Ranking:
    """The figures of a model that has risks. `low_risks` are at the edges between the steps, and
    `lost` is how much lower the net benefit is there for held-out patients than the steps show."""
    bands = zip(ranking.calibration, mean_risks, strict=True)
    return evolve(
        ranking,
        calibration=tuple(evolve(band, mean_risk=risk) for band, risk in bands),
        net_benefit=tuple(_net_benefit(steps, low_risks, lost)),
    )


def with_calibration(
    ranking: Ranking,
    sizes: tuple[int, int],
    expected: float,
    slope: tuple[float, float] | None,
    intercept: tuple[float, float] | None,
    design_effect: float = 1,
) -> Ranking:
    """The figures of risks that were not fitted to these patients. The line comes with errors."""
    widening = sqrt(design_effect)
    if expected:
        ratio = sizes[1] / expected
        interval = intervals.ratio_interval(
            ratio, widening * intervals.ratio_error(sizes[1], sum(sizes))
        )
        ranking = evolve(ranking, observed_expected=ratio, observed_expected_interval=interval)
    if slope:
        interval = intervals.wald_interval(slope[0], widening * slope[1])
        ranking = evolve(ranking, calibration_slope=slope[0], calibration_slope_interval=interval)
    if intercept:
        ranking = evolve(
            ranking,
            calibration_intercept=intercept[0],
            calibration_intercept_interval=intervals.wald_interval(
                intercept[0], widening * intercept[1]
            ),
        )
    return ranking


def without_gaps(steps: Sequence[Step]) -> list[Step]:
    """The steps that hold anyone, each stretched up to the next."""
    held = [at for at, step in enumerate(steps) if any(step.people)]
    return [_joined(steps[first:end]) for first, end in pairwise([0, *held[1:], len(steps)])]


def tenths(steps: Sequence[Step]) -> list[Step]:
    """The steps joined into tenths of the patients, as nearly as they allow."""
    bands: dict[int, list[Step]] = {}
    people = sum(_joined(steps).people)
    below = 0
    for step in steps:
        size = sum(step.people)
        bands.setdefault(BANDS * (2 * below + size) // (2 * people), []).append(step)
        below += size
    return list(map(_joined, bands.values()))


def _auc_interval(estimate: HeldOutAuc, smaller_class: int) -> Interval:
    spread = estimate.auc * (1 - estimate.auc)
    error = sqrt(estimate.variance) / spread if spread and estimate.variance else None
    return intervals.auc_interval(estimate.auc, error, smaller_class)


def _net_benefit(
    steps: Sequence[Step], low_risks: Sequence[float], lost: Sequence[float]
) -> Iterator[NetBenefit]:
    negatives, positives = _joined(steps).people
    for at, (before, risk) in enumerate(pairwise([0, *low_risks]), 1):
        if before != risk and 0 < risk < 1:
            odds = risk / (1 - risk)
            false, true = _joined(steps[at:]).people
            patients = negatives + positives
            by_the_model = (true - odds * false) / patients - lost[at - 1]
            yield NetBenefit(risk, by_the_model, (positives - odds * negatives) / patients)


def _joined(steps: Sequence[Step]) -> Step:
    cells = range(steps[0].cells.start, steps[-1].cells.stop)
    return Step(cells, steps[0].low, steps[-1].high, roc.pool(step.people for step in steps))


def _describe(band: Step, mean_score: float, design_effect: float) -> Band:
    people = sum(band.people)
    positives = band.people[1]
    interval = intervals.wilson_interval(positives / design_effect, people / design_effect)
    return Band(band.low, band.high, people, positives, mean_score, positives / people, interval)


def _cutoff(below: Sequence[Step], above: Sequence[Step]) -> Cutoff:
    true_negatives, false_negatives = _joined(below).people
    false_positives, true_positives = _joined(above).people
    return Cutoff(
        threshold=above[0].low,
        sensitivity=true_positives / (true_positives + false_negatives),
        specificity=true_negatives / (true_negatives + false_positives),
        positive_predictive_value=true_positives / (true_positives + false_positives),
        negative_predictive_value=true_negatives / (true_negatives + false_negatives),
    )
