"""MAD2C: cut a number where the convex hull of its ROC curve has a vertex."""

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction

from wardsum.models.data import roc
from wardsum.models.data.bins import Bins
from wardsum.models.data.dictionary import Number, Shape
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.records import Table
from wardsum.models.data.totals import Counts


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


def own_bins(recipe: Recipe, table: Table) -> dict[str, Bins]:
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
    bins = {}
    for feature, people in zip(features, seen, strict=True):
        values = sorted({value for value, _ in people if value is not None})
        starts = hull_starts([(people[x, 0], people[x, 1]) for x in values], feature.shape)
        cuts = tuple(
            Fraction(values[start - 1] + values[start], 2 * feature.scale) for start in starts
        )
        bins[feature.name] = Bins(feature, cuts)
    return bins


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
