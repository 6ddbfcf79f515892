"""Held-out performance, as figures, from the pooled table of scores by class."""

from collections.abc import Iterator, Sequence
from math import exp, fsum, log, sqrt
from statistics import NormalDist

from attrs import evolve, frozen

from wardsum.models import roc

BANDS = 10
_ALPHA = 0.05


@frozen(repr=False)
class Step:
    """The held-out patients whose score is from `low` up to `high`: one step of the ROC curve."""

    low: float
    high: float
    people: tuple[int, ...]
    """The negatives, and the positives."""
    score_sum: float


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
    roc: tuple[tuple[float, float], ...]
    calibration: tuple[Band, ...]
    thresholds: tuple[Threshold, ...]


@frozen
class Classification:
    """How often the likeliest class is right. None stands for a count that was not opened."""

    error_rate: float | None
    confusion: dict[str, dict[str, int | None]]
    """By true and then predicted class."""


@frozen
class Validation:
    """All that cross-validation measured."""

    folds: int
    ranking: Ranking | None
    classification: Classification | None

    @property
    def notes(self) -> Iterator[str]:
        if self.ranking and self.ranking.auc is None:
            yield "There is no estimate of the AUC, since no site has patients of both classes."
        if self.classification and self.classification.error_rate is None:
            yield "There is no error rate, since it would count too few patients."


def rank(steps: Sequence[Step], brier: float, estimate: Estimate | None) -> Ranking:
    """`steps` rise in score. The curve, the bands and the thresholds all share their edges."""
    steps = _without_gaps(steps)
    groups = [step.people for step in reversed(steps)]
    negatives, positives = roc.pool(groups)
    bands = _bands(steps, negatives + positives)
    return Ranking(
        auc=estimate.auc if estimate else None,
        auc_interval=_interval(groups, estimate.auc) if estimate else None,
        auc_within_sites=estimate.within_sites if estimate else None,
        auc_resolution=sum(n * p for n, p in groups) / (2 * negatives * positives),
        brier=brier,
        roc=tuple((float(x), float(y)) for x, y in roc.points(groups)),
        calibration=tuple(map(_describe, bands)),
        thresholds=tuple(_threshold(bands[:at], bands[at:]) for at in range(1, len(bands))),
    )


def _without_gaps(steps: Sequence[Step]) -> list[Step]:
    """The steps that hold anyone, each stretched up to the next."""
    held = [step for step in steps if any(step.people)]
    edges = [steps[0].low, *(step.low for step in held[1:]), steps[-1].high]
    return [evolve(step, low=edges[at], high=edges[at + 1]) for at, step in enumerate(held)]


def _interval(groups: Sequence[roc.Group], auc: float) -> tuple[float, float]:
    """DeLong's variance, on the logit scale so that the interval stays between 0 and 1.

    Within a step the order of the patients is unknown, and is taken to be random. To count them as
    tied would shrink the interval just where few events force few steps.
    """
    negatives, positives = roc.pool(groups)
    area = float(roc.area(groups))
    if auc in (0, 1) or area in (0, 1):
        # No variance: bound it by the disjoint pairs, which all came out one way.
        reach = 1 - (_ALPHA / 2) ** (1 / min(negatives, positives))
        return max(0.0, auc - reach), min(1.0, auc + reach)
    of_positives = of_negatives = false_rate = true_rate = 0.0
    for negative, positive in groups:
        width, height = negative / negatives, positive / positives
        of_positives += positive * ((1 - false_rate - width / 2 - area) ** 2 + width**2 / 12)
        of_negatives += negative * ((true_rate + height / 2 - area) ** 2 + height**2 / 12)
        false_rate += width
        true_rate += height
    variance = of_positives / max(1, positives - 1) / positives
    variance += of_negatives / max(1, negatives - 1) / negatives
    margin = NormalDist().inv_cdf(1 - _ALPHA / 2) * sqrt(variance) / (area * (1 - area))
    centre = log(auc / (1 - auc))
    return 1 / (1 + exp(margin - centre)), 1 / (1 + exp(-margin - centre))


def _joined(steps: Sequence[Step]) -> Step:
    people = roc.pool(step.people for step in steps)
    return Step(steps[0].low, steps[-1].high, people, fsum(step.score_sum for step in steps))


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
    return Band(band.low, band.high, people, positives, mean_score, positives / people)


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
