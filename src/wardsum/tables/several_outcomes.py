"""Reading several outcomes in one pass over a file, as a plan needs.

A row is kept if it has any of them. All their values travel in `Records.measures`, until
`by_outcome` gives each outcome its own rows.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
from attrs import evolve

from wardsum.models.data.columns import Encoded, counted, distinct, mapped, with_values
from wardsum.models.data.dictionary import Outcome
from wardsum.models.data.records import Records
from wardsum.tables.options import FileOptions
from wardsum.tables.outcome_columns import OutcomeColumns
from wardsum.tables.problems import Problems
from wardsum.tables.rows import Block
from wardsum.tables.source import Source

_CAUSES = ("", "no_outcome", "other_class", "no_time", "too_late", "no_exposure", "repeated")
"""Why a row lacks an outcome, as fields of `LeftOut`. The first is for a row that has it."""


class SeveralOutcomes:
    """Does for several outcomes what `OutcomeColumns` does for one."""

    def __init__(self, outcomes: Sequence[Outcome], options: FileOptions) -> None:
        self._each = [OutcomeColumns(outcome, options) for outcome in outcomes]
        self.parsers = [parser for each in self._each for parser in each.parsers]
        self.width = len(self.parsers) + len(self._each)

    def parted(
        self, source: Source, block: Block, problems: Problems
    ) -> tuple[Block, dict[str, Block]]:
        """The rows that have any outcome, and the others by the cause that the first one gives."""
        causes = np.array(
            [_causes(block, x.parted(source, block, problems)[1]) for x in self._each]
        )
        has_none = causes.all(axis=0)
        others = {
            _CAUSES[at]: block.where((has_none & (causes[0] == at)).tolist())
            for at in np.unique(causes[0, has_none])
        }
        return block.where(np.asarray(~has_none).tolist()), others

    def with_each(self, source: Source, block: Block) -> list[Block]:
        """For each outcome, the rows that have it."""
        return [each.parted(source, block, Problems())[0] for each in self._each]

    def read(
        self, source: Source, block: Block, problems: Problems, kept: Sequence[Block] = ()
    ) -> list[Sequence[Any]]:
        """For each outcome: its values, and then each row's position in `_CAUSES`.

        If patients repeat, `kept` has the rows that stand for them in each outcome.
        """
        columns: list[Sequence[Any]] = []
        for at, each in enumerate(self._each):
            own, others = each.parted(source, block, Problems())
            if kept:
                others["repeated"] = own.where(
                    np.isin(own.rows, kept[at].rows, invert=True).tolist()
                )
                own = kept[at]
            causes = _causes(block, others)
            columns += (_placed(x, causes == 0) for x in each.read(source, own, problems))
            columns.append(Encoded(range(len(_CAUSES)), causes))
        return columns

    def labels_and_measures(
        self, columns: Sequence[Sequence[int]]
    ) -> tuple[Sequence[int], Sequence[Sequence[int]]]:
        return mapped(lambda _: 0, columns[-1]), columns

    def by_outcome(self, records: Records) -> Iterator[tuple[Records, Counter[str]]]:
        """For each outcome, the rows that have it, and how many lack it for each cause."""
        columns = iter(records.measures)
        for each in self._each:
            *values, causes = islice(columns, each.width + 1)
            labels, measures = each.labels_and_measures(values)
            own = evolve(records, labels=labels, measures=measures)
            ((found, rows),) = counted([causes])
            lacking = Counter({_CAUSES[at]: n for at, n in zip(found, rows, strict=True) if at})
            yield own.where(mapped(lambda at: at == 0, causes)) if lacking else own, lacking


def _causes(block: Block, others: dict[str, Block]) -> Any:
    causes = np.zeros(len(block.rows), dtype=np.int8)
    for cause, lacking in others.items():
        causes[np.searchsorted(block.rows, lacking.rows)] = _CAUSES.index(cause)
    return causes


def _placed(values: Sequence[Any], has_one: Any) -> Sequence[Any]:
    """A column with these values at some rows. The other rows, which nothing will use, get the
    first of them."""
    if has_one.all() or not has_one.any():
        return values or [0] * len(has_one)
    own = with_values(values, distinct(values))
    codes = np.full(len(has_one), own.codes[0])
    codes[has_one] = own.codes
    return Encoded(own.values, codes)
