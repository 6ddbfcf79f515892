"""From a column's cells to integers. Each distinct cell is parsed once, and then looked up in C."""

from collections.abc import Iterable, Sequence
from decimal import Decimal

from wardsum.models.data.columns import distinct, mapped
from wardsum.models.data.dictionary import (
    Level,
    find_level,
    fold_text,
    is_padded,
    level_index,
    match_key,
)
from wardsum.models.data.exact import (
    parse_decimal,
)
from wardsum.models.data.records import Value
from wardsum.tables.grid import (
    NEVER_CALCULATED,
    NO_VALUE,
    Labelled,
    StoredNumber,
)
from wardsum.tables.numbers import readings
from wardsum.tables.options import FileOptions
from wardsum.tables.problems import Cause, Problems, quoted
from wardsum.tables.value_labels import meant

REMEMBERED_CELLS = 200_000
_REMEMBERED_LENGTH = 200

_SET_DECIMAL = 'Set files.decimal to "." or ",", whichever comes before the decimals.'
AMBIGUOUS = Cause("ambiguous, since the mark may set off thousands or decimals", _SET_DECIMAL)
_NO_RESULT = Cause(
    "a formula that was never calculated", "Open the file in a spreadsheet, and save it."
)


class Cells(dict[str, Value]):
    """One column's parser, and its memory of the cells that it has met."""

    def __init__(self, name: str, missing: Iterable[str], options: FileOptions) -> None:
        self.name = name
        self.has_missing = False
        self._missing = {*map(match_key, (*missing, *options.missing))}
        self._marks = options.decimal or ".,"
        self._faults: dict[str, Cause] = {}
        codes = options.recode.get(name, {})
        self._codes = level_index([Level(code, (code,)) for code in codes])
        self._meanings = [StoredNumber(x) if parse_decimal(x) else x for x in codes.values()]
        self._reading: str | None = options.labelled.get(name)
        self._say_codes = f'{options.key("labelled")}, such as {{ {quoted(name)} = "codes" }}'
        self._either = Cause(
            "its labels are numbers, and differ from its codes",
            f'Choose "labels" or "codes" in {self._say_codes}.',
        )

    def parse(self, cell: str) -> Value | Cause:
        if isinstance(cell, Labelled):
            return self._parse_labelled(cell)
        return _NO_RESULT if cell == NEVER_CALCULATED else self._parse_text(cell)

    def _parse_text(self, cell: str) -> Value | Cause:
        return self._parse(self.recoded(cell))

    def _parse(self, cell: str) -> Value | Cause:
        raise NotImplementedError

    def _parse_labelled(self, cell: Labelled) -> Value | Cause:
        self._reading = self._reading or meant(cell.labels, self._parse_text) or "either"
        if self._reading == "either":
            return self._either
        label, code = self._parse_text(str(cell)), self._parse_text(cell.code)
        if readings(cell):  # a label that is a number, and so could be taken for a code
            return label if self._reading == "labels" else code
        if self._is_recoded(cell.code) and not self._is_recoded(cell):
            return code
        if not isinstance(label, Cause):
            return label
        if code is None:
            return None
        return self._by_code_alone(code) if self._reading == "codes" else label

    def _by_code_alone(self, code: Value | Cause) -> Value | Cause:
        """The value of a cell whose label is in words that the study does not declare."""
        return code

    def _is_recoded(self, cell: str) -> bool:
        return self.recoded(cell) is not cell

    def recoded(self, cell: str) -> str:
        at = find_level(self._codes, cell, -1) if self._codes else -1
        return cell if at < 0 else self._meanings[at]

    def recognises(self, cell: str) -> bool:
        """Whether a patient's row could hold this cell. Asking changes nothing."""
        return not isinstance(self.parse(cell), Cause)

    def absent_among(self, cells: Sequence[str]) -> set[str]:
        """The cells that say that there is no value. A faulty one does not."""
        values = self._value_of_each(cells).items()
        return {cell for cell, value in values if value is None and cell not in self._faults}

    def _value_of_each(self, cells: Sequence[str]) -> dict[str, Value]:
        """Each different cell, with its value."""
        different = list(dict.fromkeys(distinct(cells)))
        return dict(zip(different, self._values(different), strict=True))

    def __missing__(self, cell: str) -> Value:
        if cell in self._faults:
            return None
        value = self.parse(cell)
        if isinstance(value, Cause):
            self._faults[cell] = value
            return None
        if value is None:
            self.has_missing = True
        if len(cell) <= _REMEMBERED_LENGTH:
            self[cell] = value
        return value

    def read(
        self, cells: Sequence[str], rows: Sequence[int], problems: Problems
    ) -> Sequence[Value]:
        """Each cell's value. A faulty cell is reported, and reads as missing."""
        values = self._values(cells)
        if self._faults:
            for row, cell in zip(rows, cells, strict=True):
                if cause := self._faults.get(cell):
                    shown = f"{cell.code} = {cell}" if isinstance(cell, Labelled) else cell
                    problems.add_row(row, cause, self.name, shown)
            self._faults.clear()
        return values

    def _values(self, cells: Sequence[str]) -> Sequence[Value]:
        return mapped(self.__getitem__, cells)


def forget_excess(parsers: Sequence[Cells]) -> None:
    """Keep memory flat on columns whose every cell is new."""
    if sum(map(len, parsers)) > REMEMBERED_CELLS:
        for parser in parsers:
            if len(parser) > REMEMBERED_CELLS // (2 * len(parsers)):
                parser.clear()


class LevelCells(Cells):
    def __init__(
        self,
        name: str,
        levels: Sequence[Level],
        missing: Iterable[str],
        options: FileOptions,
        undeclared: Cause,
    ) -> None:
        super().__init__(name, missing, options)
        self._known: dict[str | Decimal, Value] = dict.fromkeys(self._missing)
        self._known.update(level_index(levels))
        self._undeclared = undeclared

    def undeclared_among(self, cells: Sequence[str]) -> set[str]:
        """The cells that are neither a declared level nor a spelling of "no value"."""
        return {cell for cell in set(distinct(cells)) if self.parse(cell) is self._undeclared}

    def _parse(self, cell: str) -> Value | Cause:
        if cell is NO_VALUE:
            return None
        key = match_key(cell)
        is_known = fold_text(cell) in self._known or key in self._known
        if is_known and (isinstance(key, str) or self._marks != ","):
            return find_level(self._known, cell, None)
        keys = [] if is_padded(cell) else [*readings(cell, self._marks).values()]
        found = {self._known[each] for each in keys if each in self._known}
        if len(found) > 1:
            return AMBIGUOUS
        return (
            found.pop()
            if found
            else self._known.get(fold_text(cell), self._known.get(key, self._undeclared))
        )
