"""Held-out performance from pooled histograms, in a form that describes no small group."""

from collections.abc import Sequence
from math import exp, fsum, log, sqrt
from statistics import NormalDist

from attrs import frozen

from wardsum.models import roc
from wardsum.models.small_cells import is_small
from wardsum.models.statistics import ModelKind
from wardsum.models.validation import scale

BANDS = 10
_ALPHA = 0.05


@frozen(repr=False)
class Cell:
    """The held-out people whose rank is from `low` up to `high`."""

    low: float
    high: float
    people: tuple[int, ...]

    @property
    def tied_pairs(self) -> int:
        return self.people[0] * self.people[1]


@frozen
class Band:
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


@frozen
class Ranking:
    auc: float
    auc_interval: tuple[float, float]
    auc_resolution: float
    """The AUC of the raw scores is at most this far away. Exact ties count towards it."""
    brier: float
    roc: tuple[tuple[float, float], ...]
    calibration: tuple[Band, ...]
    thresholds: tuple[Threshold, ...]


@frozen
class Classification:
    error_rate: float | None
    """None where it would count only a few people."""
    confusion: dict[str, dict[str, int | None]]
    """By true and then predicted class. None hides a small count, or one that would give it."""


@frozen
class Validation:
    folds: int
    ranking: Ranking | None
    classification: Classification | None


def rank(cells: Sequence[Cell], kind: ModelKind, brier: float, min_cell: int) -> Ranking:
    """`cells` rise in rank. The curve, bands and thresholds share one set of boundaries, between
    which no class has only a few people, so no difference of two of them is small either."""
    groups = [cell.people for cell in reversed(cells)]
    negatives, positives = roc.pool(groups)
    auc = float(roc.area(groups))
    steps = _steps(cells, kind, min_cell)
    bands = _bands(steps, negatives + positives)
    curve = roc.points([roc.pool(cell.people for cell in step) for step in reversed(steps)])
    return Ranking(
        auc=auc,
        auc_interval=_interval(groups, auc),
        auc_resolution=sum(cell.tied_pairs for cell in cells) / (2 * negatives * positives),
        brier=brier,
        roc=tuple((float(x), float(y)) for x, y in curve),
        calibration=tuple(_describe(band, kind) for band in bands),
        thresholds=tuple(_threshold(bands[:at], bands[at:], kind) for at in range(1, len(bands))),
    )


def _interval(groups: Sequence[roc.Group], auc: float) -> tuple[float, float]:
    """DeLong's variance, on the logit scale so that the interval stays between 0 and 1."""
    negatives, positives = roc.pool(groups)
    if auc in (0, 1):  # no variance: bound it by the disjoint pairs, which all came out one way
        reach = 1 - (_ALPHA / 2) ** (1 / min(negatives, positives))
        return max(0.0, auc - reach), min(1.0, auc + reach)
    of_positives = of_negatives = 0.0
    negatives_above = positives_above = 0
    for negative, positive in groups:
        of_positives += positive * (1 - (negatives_above + negative / 2) / negatives - auc) ** 2
        of_negatives += negative * ((positives_above + positive / 2) / positives - auc) ** 2
        negatives_above += negative
        positives_above += positive
    variance = of_positives / max(1, positives - 1) / positives
    variance += of_negatives / max(1, negatives - 1) / negatives
    margin = NormalDist().inv_cdf(1 - _ALPHA / 2) * sqrt(variance) / (auc * (1 - auc))
    centre = log(auc / (1 - auc))
    return 1 / (1 + exp(margin - centre)), 1 / (1 + exp(-margin - centre))


def _people(cells: Sequence[Cell]) -> tuple[int, ...]:
    return roc.pool(cell.people for cell in cells)


def _steps(cells: Sequence[Cell], kind: ModelKind, min_cell: int) -> list[list[Cell]]:
    """Runs of cells that end on a round score, and in which no class count is small."""
    round_edges = set(scale.round_edges(kind))

    def stands_alone(people: Sequence[int]) -> bool:
        return any(people) and not any(is_small(count, min_cell) for count in people)

    steps: list[list[Cell]] = [[]]
    inside, rest = (0, 0), _people(cells)
    for cell in cells:
        steps[-1].append(cell)
        inside = (inside[0] + cell.people[0], inside[1] + cell.people[1])
        rest = (rest[0] - cell.people[0], rest[1] - cell.people[1])
        if cell.high in round_edges and stands_alone(inside) and stands_alone(rest):
            steps.append([])
            inside = (0, 0)
    return steps


def _bands(steps: Sequence[Sequence[Cell]], people: int) -> list[list[Cell]]:
    """Join the steps into tenths of the people, as nearly as they allow."""
    bands: dict[int, list[Cell]] = {}
    below = 0
    for step in steps:
        size = sum(_people(step))
        bands.setdefault(BANDS * (2 * below + size) // (2 * people), []).extend(step)
        below += size
    return list(bands.values())


def _describe(band: Sequence[Cell], kind: ModelKind) -> Band:
    negatives, positives = _people(band)
    people = negatives + positives
    scores = fsum(sum(c.people) * scale.to_score(kind, (c.low + c.high) / 2) for c in band)
    low, high = _round_score(kind, band[0].low), _round_score(kind, band[-1].high)
    return Band(low, high, people, positives, round(scores / people, 3), positives / people)


def _threshold(
    below: Sequence[Sequence[Cell]], above: Sequence[Sequence[Cell]], kind: ModelKind
) -> Threshold:
    true_negatives, false_negatives = roc.pool(map(_people, below))
    false_positives, true_positives = roc.pool(map(_people, above))
    return Threshold(
        threshold=_round_score(kind, above[0][0].low),
        sensitivity=true_positives / (true_positives + false_negatives),
        specificity=true_negatives / (true_negatives + false_positives),
        positive_predictive_value=true_positives / (true_positives + false_positives),
        negative_predictive_value=true_negatives / (true_negatives + false_negatives),
    )


def _round_score(kind: ModelKind, rank: float) -> float:
    return round(scale.to_score(kind, rank), 3)


def classify(counts: Sequence[int], classes: Sequence[str], min_cell: int) -> Classification:
    """Each true class's total is published, so its hidden counts must not add up to a small one."""
    size = len(classes)
    confusion: dict[str, dict[str, int | None]] = {}
    hidden: set[tuple[int, int]] = set()
    for true, name in enumerate(classes):
        row = counts[true * size : (true + 1) * size]
        covered = {at for at in range(size) if is_small(row[at], min_cell)}
        # With the right answers hidden too, the error rate cannot give the wrong ones away.
        for at in [true, *sorted(range(size), key=lambda at: (not row[at], row[at]))]:
            if covered and (at == true or is_small(sum(row[each] for each in covered), min_cell)):
                covered.add(at)
        hidden |= {(true, at) for at in covered}
        confusion[name] = {
            each: None if at in covered else row[at] for at, each in enumerate(classes)
        }
    errors = sum(counts) - sum(counts[:: size + 1])
    hidden_wrong = sum(counts[true * size + at] for true, at in hidden if true != at)
    hidden_right = sum(counts[true * size + at] for true, at in hidden if true == at)
    telling = is_small(hidden_wrong, min_cell) or is_small(hidden_right, min_cell)
    if telling and sum(counts) >= 100 * min_cell:
        # In whole percent, it no longer fixes the count of errors to within min_cell.
        return Classification(round(errors / sum(counts), 2), confusion)
    return Classification(None if telling else errors / sum(counts), confusion)
