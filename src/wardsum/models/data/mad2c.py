"""MAD2C: cut a number where the convex hull of its ROC curve has a vertex."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from itertools import accumulate, pairwise

from wardsum.models.data import roc
from wardsum.models.data.bins import Bins, Cuts
from wardsum.models.data.dictionary import Number, Shape
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.records import Batches
from wardsum.models.data.totals import Counts

_STEPS = 4
"""A sole holder's grid has at least so many steps between the quartiles."""


def hull_starts(groups: Sequence[roc.Group], shape: Shape) -> list[int]:
    """Where each bin after the first starts, among non-empty groups in order of value."""
    rising, rising_bins = _hull(groups, direction=1)
    falling, falling_bins = _hull(groups, direction=-1)
    if shape == "any":
        return sorted({*rising, *falling})
    return rising if roc.area(reversed(rising_bins)) >= roc.area(falling_bins) else falling


def _hull(groups: Sequence[roc.Group], direction: int) -> tuple[list[int], list[roc.Group]]:
    """Pool neighbours until the score strictly rises (+1) or falls (-1) from bin to bin."""
    starts: list[int] = []
    bins: list[roc.Group] = []
    for start, (negatives, positives) in enumerate(groups):
        while bins and direction * (positives * bins[-1][0] - bins[-1][1] * negatives) <= 0:
            earlier = bins.pop()
            start, negatives, positives = (
                starts.pop(),
                negatives + earlier[0],
                positives + earlier[1],
            )
        starts.append(start)
        bins.append((negatives, positives))
    return starts[1:], bins


def own_bins(recipe: Recipe, table: Batches) -> dict[str, Bins]:
    """A sole data holder's bins, for each number that has no public bins."""
    features = recipe.without_public_bins
    if not features:
        return {}
    positions = [recipe.dictionary.position(feature.name) for feature in features]
    seen: list[Counter[tuple[int | None, int]]] = [Counter() for _ in features]
    for records in table:
        groups = recipe.group(records.labels)
        for position, people in zip(positions, seen, strict=True):
            people.update(zip(records.columns[position], groups, strict=True))
    return {
        feature.name: Bins(feature, _own_cuts(feature, people, recipe.min_cell))
        for feature, people in zip(features, seen, strict=True)
    }


def _own_cuts(feature: Number, people: Counter[tuple[int | None, int]], min_cell: int) -> Cuts:
    """`people` counts the patients by value and class."""
    values = sorted({value for value, _ in people if value is not None})
    groups: list[roc.Group] = [(people[x, 0], people[x, 1]) for x in values]
    if min_cell == 1:
        cuts = [Fraction(low + high, 2) for low, high in pairwise(values)]
    else:
        cuts, groups = _coarsened(values, groups, min_cell)
    return tuple(cuts[start - 1] / feature.scale for start in hull_starts(groups, feature.shape))


def _coarsened(
    values: Sequence[int], groups: Sequence[roc.Group], min_cell: int
) -> tuple[list[Fraction], list[roc.Group]]:
    """Round numbers at which a cut may fall, and the patients between them.

    MAD2C cuts just where the class changes, so a cut that adjoined one patient would give that
    patient's outcome. Here `min_cell` or more lie between any two, whatever their outcomes.
    """
    below = list(accumulate(map(sum, groups), initial=0))
    if below[-1] < 2 * min_cell:
        return [], []

    def width_without(extremes: int) -> int:
        ends = (extremes, below[-1] - 1 - extremes)
        low, high = (values[bisect_right(below, rank) - 1] for rank in ends)
        return high - low

    # The quartiles coincide where most patients have one value.
    step = _round_number((width_without(below[-1] // 4) or width_without(min_cell - 1)) // _STEPS)
    cuts, starts = [], [0]
    for at in range(1, len(values)):
        low, high = values[at - 1] // step, values[at] // step
        if low < high and min(below[at] - below[starts[-1]], below[-1] - below[at]) >= min_cell:
            cuts.append(Fraction((low + 1 + high) // 2 * step))
            starts.append(at)
    return cuts, [roc.pool(groups[a:b]) for a, b in pairwise([*starts, len(values)])]


def _round_number(most: int) -> int:
    """The largest of 1, 2, 5, 10, 20, ... that is at most `most`, or else 1."""
    power: int = 10 ** (len(str(most)) - 1)
    return max((x * power for x in (1, 2, 5) if x * power <= most), default=1)


def merge_grid(counts: Counts) -> Counts:
    """MAD2C on a pooled grid. A cut falls midway between the occupied cells on either side."""
    feature, edges = counts.bins.feature, counts.bins.cuts
    assert isinstance(feature, Number)
    assert edges is not None
    occupied = [cell for cell, size in enumerate(counts.sizes) if size]
    starts = hull_starts([counts.cells[cell] for cell in occupied], feature.shape)
    cuts = tuple((edges[occupied[at - 1]] + edges[occupied[at] - 1]) / 2 for at in starts)
    firsts = [occupied[at] for at in starts]
    spans = zip([0, *firsts], [*firsts, len(counts.cells)], strict=True)
    bins = Bins(feature, cuts, counts.bins.joined([0, *firsts]).missing_bin)
    return Counts(bins, tuple(roc.pool(counts.cells[a:b]) for a, b in spans))
