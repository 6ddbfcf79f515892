"""ROC curves of groups of people, in exact arithmetic."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import groupby

from attrs import frozen

Group = Sequence[int]
"""The negatives and then the positives among people who share a score."""
Point = tuple[Fraction, Fraction]
"""A false positive rate and a true positive rate."""


def score(group: Group) -> Fraction:
    negatives, positives = group
    return Fraction(positives, negatives + positives)


def pool(groups: Iterable[Group]) -> tuple[int, ...]:
    return tuple(map(sum, zip(*groups, strict=True)))


def rank(groups: Iterable[Group]) -> list[Group]:
    """The groups that hold anyone, highest score first, with ties merged."""
    ordered = sorted((group for group in groups if any(group)), key=score, reverse=True)
    return [pool(tied) for _, tied in groupby(ordered, key=score)]


def area(ranked: Iterable[Group]) -> Fraction:
    """The AUC of groups in descending order of score; a half if a class is absent."""
    negatives = positives = twice_concordant = 0
    for negative, positive in ranked:
        twice_concordant += negative * (2 * positives + positive)
        negatives += negative
        positives += positive
    pairs = negatives * positives
    return Fraction(twice_concordant, 2 * pairs) if pairs else Fraction(1, 2)


def points(ranked: Sequence[Group]) -> list[Point]:
    """The curve through groups in descending order of score; the diagonal if a class is absent."""
    curve = [(Fraction(0), Fraction(0))]
    negatives, positives = pool(ranked) or (0, 0)
    if not negatives or not positives:
        return [*curve, (Fraction(1), Fraction(1))]
    for negative, positive in ranked:
        x, y = curve[-1]
        curve.append((x + Fraction(negative, negatives), y + Fraction(positive, positives)))
    return curve


@frozen
class FeatureRank:
    """How well one feature ranks, on the training data."""

    weight: Fraction
    curve: tuple[Point, ...] | None = None
    """None when only a rounded weight was released."""
    bins: int | None = None

    @classmethod
    def of(cls, groups: Sequence[Group]) -> "FeatureRank":
        ranked = rank(groups)
        return cls(2 * area(ranked) - 1, tuple(points(ranked)), sum(map(any, groups)))

    @property
    def auc(self) -> Fraction | None:
        return None if self.curve is None else (self.weight + 1) / 2
