"""The model's features as a page shows them."""

from collections.abc import Sequence
from itertools import combinations
from math import exp, floor, fsum, log10, sqrt

from attrs import frozen

from wardsum.models import roc
from wardsum.models.baseline import CountedSummary, Line, NumberSummary
from wardsum.models.validation.metrics import Band
from wardsum.runtime.summary import Entry, Summary

MOST_CLASSES = 6

_TOPS = (0.01, 0.02, 0.04, 0.1, 0.2, 0.4, 0.6, 1)
_BIN_WORDS = {"..": " to <\N{NO-BREAK SPACE}", ">=": "≥\N{NO-BREAK SPACE}"}


@frozen
class Column:
    """A class that the page shows."""

    at: int
    name: str
    people: int


@frozen
class Feature:
    """One feature, with as much as was released of it."""

    name: str
    entry: Entry | None
    """None if only a weight or a curve was released."""
    rank: roc.FeatureRank | None
    """None unless the model weighs its features."""

    @property
    def lines(self) -> Sequence[Line]:
        """Those that cover a level or bins."""
        lines = self.entry.lines if isinstance(self.entry, CountedSummary) else ()
        return [line for line in lines if line.label is not None]

    @property
    def missing(self) -> Line | None:
        """The line that holds the people with no usable value, if there are any."""
        lines = self.entry.lines if isinstance(self.entry, CountedSummary) else ()
        return next((line for line in lines if line.missing and line.people), None)

    @property
    def moments(self) -> NumberSummary | None:
        return self.entry if isinstance(self.entry, NumberSummary) else None

    @property
    def curve(self) -> list[tuple[float, float]]:
        return [(float(x), float(y)) for x, y in (self.rank and self.rank.curve) or ()]

    def commonest(self, most: int) -> list[Line]:
        """In their own order."""
        kept = set(sorted(self.lines, key=lambda line: -line.people)[:most])
        return [line for line in self.lines if line in kept]


def columns(summary: Summary) -> list[Column]:
    """The largest classes, in their own order."""
    found = [Column(at, *each) for at, each in enumerate((summary.classes or {}).items())]
    largest = sorted(found, key=lambda column: -column.people)[:MOST_CLASSES]
    return [column for column in found if column in largest and column.people]


def ranked(summary: Summary) -> list[Feature]:
    """By weight or, if they have none, by how far apart they set two classes."""
    if summary.model.weighs_features and not summary.only_measured:
        found = [Feature(x, summary.baseline.get(x), rank) for x, rank in summary.features.items()]
        return sorted(found, key=lambda each: -each.rank.weight if each.rank else 0)
    pairs = list(combinations(columns(summary), 2))
    found = [Feature(name, entry, None) for name, entry in summary.baseline.items()]
    return sorted(found, key=lambda each: min(_overlap(each, *pair) for pair in pairs))


def top_score(features: Sequence[Feature]) -> float:
    """Where a scale that all the features share must end, so that a rare outcome still shows."""
    lines = [line for feature in features for line in feature.lines]
    scores = [roc.score(line.by_class) for line in lines if line.by_class]
    return next(top for top in _TOPS if top >= max(scores, default=1))


def score_places(bands: Sequence[Band]) -> int:
    """Three decimals, or as many as give two digits of the narrowest band if an edge needs more."""
    if all(band.low == round(band.low, 3) for band in bands):
        return 3
    return max(3, _useful_places([band.high - band.low for band in bands]))


def _useful_places(spreads: Sequence[float | None]) -> int:
    """The decimal places that give two digits of the smallest spread."""
    return 1 - floor(log10(min(filter(None, spreads), default=0.1)))


def _overlap(feature: Feature, one: Column, other: Column) -> float:
    """The Bhattacharyya coefficient: 1 for classes that look alike, 0 for classes apart."""
    if feature.moments:
        (mean, deviation), (other_mean, other_deviation) = normals(feature.moments, [one, other])
        spread = deviation**2 + other_deviation**2
        if not spread:
            return float(mean == other_mean)
        alike = sqrt(2 * deviation * other_deviation / spread)
        return alike * exp(-((mean - other_mean) ** 2) / (4 * spread))
    cells = (line.by_class for line in feature.lines if line.by_class)
    gaps = (sqrt(n[one.at] / one.people) - sqrt(n[other.at] / other.people) for n in cells)
    return 1 - fsum(gap**2 for gap in gaps) / 2


def normals(moments: NumberSummary, shown: Sequence[Column]) -> list[tuple[float, float]]:
    """Each class's mean and standard deviation, rounded as the table prints them."""
    places = _useful_places(moments.deviations)
    pairs = ((moments.means[each.at], moments.deviations[each.at]) for each in shown)
    return [(round(mean or 0, places), round(deviation or 0, places)) for mean, deviation in pairs]


def mean_texts(moments: NumberSummary, shown: Sequence[Column]) -> list[str]:
    places = max(0, _useful_places(moments.deviations))
    return [f"{m:,.{places}f} ({d:,.{places}f})" for m, d in normals(moments, shown)]


def label(line: Line) -> str:
    if line.label is None:
        return "Missing"
    text = line.label
    if line.low is not None or line.high is not None:
        text = text.replace("<", "<\N{NO-BREAK SPACE}")
        for sign, words in _BIN_WORDS.items():
            text = text.replace(sign, words)
    return f"{text}, or missing" if line.missing else text
