"""Held-out performance, as figures, from the pooled table of scores by class."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import fsum

from attrs import evolve, field, frozen

from wardsum.models.data import roc
from wardsum.models.fits.coefficients import Z_95
from wardsum.models.validation import intervals
from wardsum.models.validation.intervals import Interval

BANDS = 10


@frozen(repr=False)
class Step:
    """The held-out patients whose score is from `low` up to `high`: one step of the ROC curve."""

    low: float
    high: float
    people: tuple[int, ...]
    """The negatives, and the positives."""
    score_sum: float
    risk_sum: float | None = None
    low_risk: float | None = None
    """The risk at `low`. Both are None if the model has no risk."""


@frozen
class Estimate:
    """The AUC to expect on new patients: of all the sites together, and within one site."""

    auc: float
    within_sites: float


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


@frozen
class Threshold:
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
    """The most by which the area under `roc` can differ from that of the raw held-out scores."""
    brier: float
    brier_base_rate: float | None = None
    """That of giving every patient the same risk."""
    calibration_slope: float | None = None
    calibration_slope_interval: Interval | None = None
    observed_expected: float | None = None
    observed_expected_interval: Interval | None = None
    """These four are None if the risks were calibrated on the same patients."""
    net_benefit: tuple[NetBenefit, ...] = ()
    roc: tuple[tuple[float, float], ...]
    calibration: tuple[Band, ...]
    thresholds: tuple[Threshold, ...]

    @property
    def has_risk(self) -> bool:
        return self.calibration[0].mean_risk is not None


@frozen
class Classification:
    """How often the likeliest class is right. None stands for a count that was not opened."""

    error_rate: float | None
    confusion: dict[str, dict[str, int | None]]
    """By true and then predicted class."""


@frozen
class Validation:
    """All that validation measured."""

    folds: int
    """0 if the model was fitted to other patients altogether."""
    ranking: Ranking | None
    classification: Classification | None
    sites: dict[str, SiteFigures] | None = None
    """None unless the study publishes them."""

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
        if self.sites == {}:
            yield "No site has enough patients of each class to publish its own figures."
        if self.classification and self.classification.error_rate is None:
            yield "There is no error rate, since it would count too few patients."


def rank(steps: Sequence[Step], brier: float, estimate: Estimate | None) -> Ranking:
    """`steps` rise in score. The curve, the bands and the thresholds all share their edges."""
    steps = _without_gaps(steps)
    groups = [step.people for step in reversed(steps)]
    negatives, positives = roc.pool(groups)
    bands = _bands(steps, negatives + positives)
    error, smaller = intervals.auc_error(groups), min(negatives, positives)
    return Ranking(
        auc=estimate.auc if estimate else None,
        auc_interval=intervals.auc_interval(estimate.auc, error, smaller) if estimate else None,
        auc_within_sites=estimate.within_sites if estimate else None,
        auc_resolution=sum(n * p for n, p in groups) / (2 * negatives * positives),
        brier=brier,
        brier_base_rate=negatives * positives / (negatives + positives) ** 2,
        net_benefit=tuple(_net_benefit(steps)),
        roc=tuple((float(x), float(y)) for x, y in roc.points(groups)),
        calibration=tuple(map(_describe, bands)),
        thresholds=tuple(_threshold(bands[:at], bands[at:]) for at in range(1, len(bands))),
    )


def with_calibration(
    ranking: Ranking, steps: Sequence[Step], slope: tuple[float, float] | None
) -> Ranking:
    """For risks that were not fitted to these patients. `slope` comes with its standard error."""
    everyone = _joined(steps)
    if everyone.risk_sum:
        ratio = everyone.people[1] / everyone.risk_sum
        error = intervals.ratio_error(everyone.people[1], sum(everyone.people))
        interval = intervals.ratio_interval(ratio, error)
        ranking = evolve(ranking, observed_expected=ratio, observed_expected_interval=interval)
    if slope:
        interval = slope[0] - Z_95 * slope[1], slope[0] + Z_95 * slope[1]
        ranking = evolve(ranking, calibration_slope=slope[0], calibration_slope_interval=interval)
    return ranking


def _net_benefit(steps: Sequence[Step]) -> Iterator[NetBenefit]:
    """At each edge between two steps."""
    negatives, positives = _joined(steps).people
    for at, step in enumerate(steps):
        if at and step.low_risk and step.low_risk < 1 and step.low_risk != steps[at - 1].low_risk:
            odds, (false, true) = step.low_risk / (1 - step.low_risk), _joined(steps[at:]).people
            gains = true - odds * false, positives - odds * negatives
            yield NetBenefit(step.low_risk, *(each / (negatives + positives) for each in gains))


def _without_gaps(steps: Sequence[Step]) -> list[Step]:
    """The steps that hold anyone, each stretched up to the next."""
    held = [step for step in steps if any(step.people)]
    edges = [steps[0].low, *(step.low for step in held[1:]), steps[-1].high]
    return [evolve(step, low=edges[at], high=edges[at + 1]) for at, step in enumerate(held)]


def _joined(steps: Sequence[Step]) -> Step:
    people = roc.pool(step.people for step in steps)
    scores, risks = fsum(x.score_sum for x in steps), fsum(x.risk_sum or 0 for x in steps)
    has_risk = steps[0].risk_sum is not None
    return Step(steps[0].low, steps[-1].high, people, scores, risks if has_risk else None)


def _bands(steps: Sequence[Step], people: int) -> list[Step]:
    """Join the steps into tenths of the patients, as nearly as they allow."""
    bands: dict[int, list[Step]] = {}
    below = 0
    for step in steps:
        size = sum(step.people)
        bands.setdefault(BANDS * (2 * below + size) // (2 * people), []).append(step)
        below += size
    return list(map(_joined, bands.values()))


def _describe(band: Step) -> Band:
    people, positives = sum(band.people), band.people[1]
    mean_score = float(f"{band.score_sum / people:.3g}")
    mean_risk = None if band.risk_sum is None else float(f"{band.risk_sum / people:.3g}")
    rate = positives / people
    return Band(band.low, band.high, people, positives, mean_score, rate, mean_risk=mean_risk)


def _threshold(below: Sequence[Step], above: Sequence[Step]) -> Threshold:
    true_negatives, false_negatives = _joined(below).people
    false_positives, true_positives = _joined(above).people
    return Threshold(
        threshold=above[0].low,
        sensitivity=true_positives / (true_positives + false_negatives),
        specificity=true_negatives / (true_negatives + false_positives),
        positive_predictive_value=true_positives / (true_positives + false_positives),
        negative_predictive_value=true_negatives / (true_negatives + false_negatives),
    )
