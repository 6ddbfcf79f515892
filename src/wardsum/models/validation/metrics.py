"""Held-out performance from pooled histograms, in a form that describes no small group."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import product
from math import exp, fsum, log, sqrt
from statistics import NormalDist

from attrs import frozen

from wardsum.models import roc
from wardsum.models.small_cells import is_small
from wardsum.models.small_groups import has_small, runs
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


def rank(
    cells: Sequence[Cell], kind: ModelKind, brier: float, min_cell: int, called: roc.Group = (0, 0)
) -> Ranking:
    """`cells` rise in rank. The curve, bands and thresholds share one set of boundaries, between
    which no class has only a few people, so no difference of two of them is small either.

    `called` is from `called_positive`, if a confusion matrix is shown too: it is one more boundary.
    """
    groups = [cell.people for cell in reversed(cells)]
    negatives, positives = roc.pool(groups)
    auc = float(roc.area(groups))
    steps = _steps(cells, kind, min_cell, called)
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


def _steps(
    cells: Sequence[Cell], kind: ModelKind, min_cell: int, called: roc.Group
) -> list[Sequence[Cell]]:
    """Runs of cells in which no class count is small. They end on round scores, except where
    those are too far apart to give bands: with a rare outcome, RIMARC's scores all lie close."""
    round_edges = scale.round_edges(kind)
    stretches = [bisect_right(round_edges, cell.low) for cell in cells]
    crowds: Counter[int] = Counter()
    for stretch, cell in zip(stretches, cells, strict=True):
        crowds[stretch] += sum(cell.people)
    two_bands = 2 * crowds.total() / BANDS

    def may_end(at: int, above: roc.Group) -> bool:
        between = (abs(one - other) for one, other in zip(above, called, strict=True))
        crowded = kind == "rimarc" and crowds[stretches[at]] > two_bands
        return (crowded or cells[at].high in round_edges) and not has_small(between, min_cell)

    return [cells[run] for run in runs([cell.people for cell in cells], min_cell, may_end)]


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
    low, high = _edge_score(kind, band[0].low), _edge_score(kind, band[-1].high)
    return Band(low, high, people, positives, float(f"{scores / people:.3g}"), positives / people)


def _threshold(
    below: Sequence[Sequence[Cell]], above: Sequence[Sequence[Cell]], kind: ModelKind
) -> Threshold:
    true_negatives, false_negatives = roc.pool(map(_people, below))
    false_positives, true_positives = roc.pool(map(_people, above))
    return Threshold(
        threshold=_edge_score(kind, above[0][0].low),
        sensitivity=true_positives / (true_positives + false_negatives),
        specificity=true_negatives / (true_negatives + false_positives),
        positive_predictive_value=true_positives / (true_positives + false_positives),
        negative_predictive_value=true_negatives / (true_negatives + false_negatives),
    )


def _edge_score(kind: ModelKind, rank: float) -> float:
    """A risk comes back from its log-odds only nearly round."""
    return rank if kind == "rimarc" else round(scale.to_score(kind, rank), 3)


def called_positive(counts: Sequence[int], size: int, positive: int) -> tuple[int, int]:
    """The negatives and positives in one column of a confusion matrix of `size` classes."""
    column = counts[positive::size]
    return sum(column) - column[positive], column[positive]


def classify(counts: Sequence[int], classes: Sequence[str], min_cell: int) -> Classification:
    """`counts` is the confusion matrix, a row for each true class."""
    size = len(classes)
    rows = [counts[true * size : (true + 1) * size] for true in range(size)]
    hidden = _hidden(rows, min_cell)
    right = sum(counts[:: size + 1])
    wrong = sum(counts) - right
    return Classification(
        error_rate=None if has_small([right, wrong], min_cell) else wrong / sum(counts),
        confusion={
            name: {
                each: None if (true, at) in hidden else rows[true][at]
                for at, each in enumerate(classes)
            }
            for true, name in enumerate(classes)
        },
    )


def _hidden(rows: Sequence[Sequence[int]], min_cell: int) -> set[tuple[int, int]]:
    """The small counts, and enough others that subtraction leaves no small remainder: of a row,
    whose total is published, or of the right or wrong answers, which the error rate gives."""
    places = sorted(product(range(len(rows)), repeat=2), key=lambda place: rows[place[0]][place[1]])
    hidden: set[tuple[int, int]] = set()
    in_row, on_side = [0] * len(rows), {True: 0, False: 0}

    def hide(true: int, at: int) -> None:
        if (true, at) not in hidden:
            hidden.add((true, at))
            in_row[true] += rows[true][at]
            on_side[true == at] += rows[true][at]

    for true, at in places:  # the small counts come before any that could cover them
        if rows[true][at] and (
            is_small(rows[true][at], min_cell)
            or is_small(in_row[true], min_cell)
            or is_small(on_side[true == at], min_cell)
        ):
            # A right and a wrong answer go together, so that neither total settles them.
            others = [each for each in range(len(rows)) if each != true]
            hide(true, true)
            hide(true, min(others, key=rows[true].__getitem__) if at == true else at)
    return hidden
