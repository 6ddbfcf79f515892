"""Noticing values that are valid one by one, and together look like a mistake."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from math import ceil, floor

from wardsum.models.data.columns import between, counted, distinct
from wardsum.models.data.dictionary import Dictionary, Number
from wardsum.models.data.records import Columns
from wardsum.tables.options import FileOptions
from wardsum.tables.problems import quoted

Spans = Mapping[str, tuple[Fraction, Fraction]]
"""By feature: its lowest and highest usual value."""

_ENOUGH_VALUES = 10
_SIZEABLE_SITE = 20


class Outliers:
    """How many values of each number lie outside a span."""

    def __init__(self, dictionary: Dictionary, spans: Spans) -> None:
        self.outside = Counter[str]()
        self._bounds = {
            at: (x.name, ceil(spans[x.name][0] * x.scale), floor(spans[x.name][1] * x.scale))
            for at, x in enumerate(dictionary.features)
            if isinstance(x, Number) and x.name in spans
        }

    def add(self, columns: Columns) -> None:
        for at, (name, low, high) in self._bounds.items():
            ((values, people),) = counted([columns[at]])
            places = between(values, people, [low, high + 1])
            if outside := sum(count for place, count in places if place in (0, 2)):
                self.outside[name] += outside


class SiteCheck:
    """One pass over a site's patients."""

    def __init__(self, dictionary: Dictionary, options: FileOptions) -> None:
        ranges = {x.name: x.range for x in dictionary.features if isinstance(x, Number) and x.range}
        self._outliers = Outliers(dictionary, ranges)
        self._options = options
        self._outcome = dictionary.outcome
        self._outcomes: set[int] = set()
        self._rows = 0

    def add(self, outcomes: Sequence[int], columns: Columns) -> None:
        self._rows += len(outcomes)
        if len(self._outcomes) < 2:
            self._outcomes.update(distinct(outcomes))
        self._outliers.add(columns)

    def errors(self, missing: Mapping[str, int]) -> Iterator[str]:
        if self._rows >= _ENOUGH_VALUES // 2 and set(missing.values()) == {self._rows}:
            yield (
                "no row that has an outcome has any other value. If a patient's values and "
                "outcome are on separate rows, put them on one."
            )
        for name, outside in self._outliers.outside.items():
            known = self._rows - missing[name]
            if outside == known >= _ENOUGH_VALUES and name not in self._options.scale:
                yield (
                    f"column {quoted(name)}: every value lies outside the study's range. If it is "
                    f"in another unit, give the factor in {self._options.key('scale')}, such as "
                    f"{{ {quoted(name)} = 2.54 }}. A factor of 1 says that it is right."
                )

    def doubts(self, missing: Mapping[str, int]) -> Iterator[str]:
        for name, outside in self._outliers.outside.items():
            if 2 * outside > self._rows - missing[name]:
                yield (
                    f"most values of {quoted(name)} lie outside the study's range; check their "
                    f"unit, and {self._options.key('scale')}"
                )
        if self._rows < _SIZEABLE_SITE:
            return
        if len(self._outcomes) == 1:
            yield (
                f"all its patients have the same {quoted(self._outcome.column)}; check that its "
                f"codes mean what the study's do, and {self._options.key('recode')}"
            )
        for name, count in missing.items():
            if count == self._rows:
                yield f"no patient has a value of {quoted(name)}"
