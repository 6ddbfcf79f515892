"""Noticing values that are valid one by one, and together look like a mistake."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from math import ceil, floor, inf

import numpy as np

from wardsum.models.data.columns import as_array, between, counted, distinct
from wardsum.models.data.dictionary import Dictionary, Number, column_of
from wardsum.models.data.records import Columns, Value
from wardsum.tables.options import FileOptions
from wardsum.tables.problems import quoted

Spans = Mapping[str, tuple[Fraction, Fraction]]
"""By feature: its lowest and highest usual value."""

_ENOUGH_VALUES = 10
_SIZEABLE_SITE = 20
_FAR_WIDTHS = 5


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


class _Highest:
    """The two highest different values so far, and the first row that has the higher."""

    def __init__(self, sign: int) -> None:
        self._sign = sign
        self.first = -inf
        self.second = -inf
        self.row = 0

    def add(self, rows: Sequence[int], column: Sequence[Value]) -> None:
        values = np.append(
            self._sign * as_array(distinct(column), float), [self.first, self.second]
        )
        highest = np.nanmax(values)
        if highest > self.first:
            self.row = rows[int(np.argmax(self._sign * as_array(column, float) == highest))]
        self.first = highest
        self.second = values.max(initial=-inf, where=values < highest)


class LoneValues:
    """Finds a value that lies far from all the others, such as a code that was taken for one."""

    def __init__(self, dictionary: Dictionary) -> None:
        numbers = ((at, x) for at, x in enumerate(dictionary.features) if isinstance(x, Number))
        self._ends = {at: (x.name, _Highest(1), _Highest(-1)) for at, x in numbers}

    def add(self, rows: Sequence[int], columns: Columns) -> None:
        for at, (_, top, bottom) in self._ends.items():
            top.add(rows, columns[at])
            bottom.add(rows, columns[at])

    def doubts(self) -> Iterator[str]:
        for name, top, bottom in self._ends.values():
            width = top.second + bottom.second  # of all but the two ends
            for end in (top, bottom) if width > 0 else ():
                if end.first - end.second > _FAR_WIDTHS * width:
                    yield f"row {end.row}: its {quoted(name)} lies far from all the others"


class SiteCheck:
    """One pass over a site's patients."""

    def __init__(self, dictionary: Dictionary, options: FileOptions) -> None:
        ranges = {x.name: x.range for x in dictionary.features if isinstance(x, Number) and x.range}
        self._outliers = Outliers(dictionary, ranges)
        self._lone = LoneValues(dictionary)
        self._options = options
        self._columns = {each.name: column_of(each) for each in dictionary.features}
        self._outcome = dictionary.outcome
        self._outcomes: set[int] = set()
        self._rows = 0

    def add(self, rows: Sequence[int], outcomes: Sequence[int], columns: Columns) -> None:
        self._rows += len(outcomes)
        if len(self._outcomes) < 2:
            self._outcomes.update(distinct(outcomes))
        self._outliers.add(columns)
        self._lone.add(rows, columns)

    def errors(self, missing: Mapping[str, int]) -> Iterator[str]:
        if self._rows >= _ENOUGH_VALUES // 2 and set(missing.values()) == {self._rows}:
            yield (
                "no row that has an outcome has any other value. If a patient's values and "
                "outcome are on separate rows, put them on one."
            )
        for name, outside in self._outliers.outside.items():
            known = self._rows - missing[name]
            if (
                outside == known >= _ENOUGH_VALUES
                and self._columns[name] not in self._options.scale
            ):
                yield (
                    f"column {quoted(name)}: every value lies outside the study's range. If it is "
                    f"in another unit, give the factor in {self._options.key('scale')}, such as "
                    f"{{ {quoted(self._columns[name])} = 2.54 }}. "
                    "A factor of 1 says that it is right."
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
        yield from self._lone.doubts()
        if len(self._outcomes) == 1:
            yield (
                f"all its patients have the same {quoted(self._outcome.column)}; check that its "
                f"codes mean what the study's do, and {self._options.key('recode')}"
            )
        for name, count in missing.items():
            if count == self._rows:
                yield f"no patient has a value of {quoted(name)}"
