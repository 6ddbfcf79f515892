"""From a column's cells to integers. Each distinct cell is parsed once, and then looked up in C."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from fractions import Fraction

from wardsum.models.data.columns import Encoded, Integers, as_array, distinct, mapped, with_values
from wardsum.models.data.dictionary import (
    Level,
    Number,
    find_level,
    fold_text,
    is_padded,
    level_index,
    match_key,
)
from wardsum.models.data.exact import (
    DEFAULT_DECIMALS,
    VALUE_BOUND,
    exact_text,
    parse_decimal,
    product,
    quantise,
)
from wardsum.models.data.records import Value
from wardsum.models.data.transforms import TRANSFORMS, capped_and_transformed
from wardsum.tables.grid import (
    DATE_PREFIX,
    NEVER_CALCULATED,
    NO_VALUE,
    Duration,
    Labelled,
    StoredNumber,
)
from wardsum.tables.numbers import MAX_NUMBER_LENGTH, DecimalMarks, readings
from wardsum.tables.options import FileOptions
from wardsum.tables.problems import Cause, Problems, quoted
from wardsum.tables.value_labels import meant
from wardsum.text import plain

REMEMBERED_CELLS = 200_000
_REMEMBERED_LENGTH = 200
_FEW_CELLS = 150
_FIRST_CELLS = 20
_FLOAT_NOISE = Decimal("1e-14")
_ENOUGH_STEPS = 1_000
"""Rounding does no harm to values that span this many steps of their last decimal place."""

_SET_DECIMAL = 'Set files.decimal to "." or ",", whichever comes before the decimals.'
AMBIGUOUS = Cause("ambiguous, since the mark may set off thousands or decimals", _SET_DECIMAL)
_A_DATE = Cause(
    "a date or a time of day, where a number is needed",
    "Work out a number from it, such as the days between two dates, or clear the column's format.",
)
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
        different = list(dict.fromkeys(distinct(cells)))
        pairs = zip(different, self._values(different), strict=True)
        return {cell for cell, value in pairs if value is None and cell not in self._faults}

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


class NumberCells(Cells):
    def __init__(
        self,
        feature: Number,
        options: FileOptions,
        *,
        scoring: bool = False,
        key: str | None = None,
        missing_key: str | None = None,
    ) -> None:
        """When `scoring`, the dictionary is a model's, so no advice asks for a change to it.

        Advice names `key` and `missing_key`, for a number that is not under `[features]`.
        """
        super().__init__(feature.name, feature.missing, options)
        self.marks: DecimalMarks
        """Shared by a file's columns, and set once its layout is known."""
        self._feature = feature
        self._decimals = feature.decimals
        self._key = key or f"features.{plain(feature.name)}"
        if missing_key is None:
            is_shared = scoring or options.site
            missing_key = options.key("missing") if is_shared else f"{self._key}.missing"
        self._factor = Decimal(exact_text(options.scale.get(feature.name, Fraction(1))))
        self._limits = feature.limits
        ends = " to ".join(map(exact_text, feature.limits or ()))
        self._past_limits = Cause(
            f"outside the study's limits of {ends}",
            f"Correct it, or give its unit's factor in {options.key('scale')}.",
        )
        self._too_large = "Correct it" + ("." if scoring else f", or lower {self._key}.decimals.")
        with_mark = f' with files.decimal = "{options.decimal}"' if options.decimal else ""
        self._not_a_number = Cause(
            f"not a number{with_mark}",
            f"Correct it, or list it in {missing_key} if it means that there is no value. "
            f"{options.key('recode')} can give it a number.",
        )
        self._no_transform = (
            f"Correct it, or list it in {missing_key} if it means that there is no value."
        )
        if not scoring:
            self._no_transform += (
                f' For values of 0, set {self._key}.transform = "log1p" or "sqrt".'
            )
        self._takes_codes = options.labelled.get(feature.name) == "codes"
        self._labelled_code = Cause(
            "a code with a label, which may not be a measurement",
            f"If it means that there is no value, list the code or its label in {missing_key}. "
            f"If it is the number itself, say so in {self._say_codes}.",
        )
        self._settled_cell: str | None = None
        self._points_are_decimal = options.decimal == "."
        # Fewer decimals than the default are the user's own choice, which need only leave a spread.
        self._enough_steps = _ENOUGH_STEPS if feature.decimals >= DEFAULT_DECIMALS else 1
        self._span: tuple[Decimal, Decimal] | None = None
        self._was_rounded = False
        self._varies = False
        """Whether the rounded values are known to span enough steps."""
        is_logged = feature.transform in ("log", "log2", "log10") and not scoring
        self._least_to_round = self._enough_steps if is_logged else 0
        """A logarithm magnifies the rounding of a value that is near zero."""
        self._more_decimals = f"Raise {self._key}.decimals, or use a smaller unit."
        spellings = (fold_text(each) for each in (*feature.missing, *options.missing))
        self._missing_values = set(map(parse_decimal, spellings))
        special = (*feature.missing, *options.missing, *options.recode.get(feature.name, ()))
        near = (
            round(Fraction(value) * Fraction(self._factor) * 10**feature.decimals)
            for spelling in special
            for value in readings(spelling).values()
        )
        self._near_special = [each for each in near if abs(each) <= VALUE_BOUND]

    def recognises(self, cell: str) -> bool:
        cell = self.recoded(getattr(cell, "code", cell))
        return (
            isinstance(cell, Duration) or bool(readings(cell)) or match_key(cell) in self._missing
        )

    def read(
        self, cells: Sequence[str], rows: Sequence[int], problems: Problems
    ) -> Sequence[Value]:
        values = super().read(cells, rows, problems)
        self._check(values, cells, rows, problems)
        return capped_and_transformed(values, self._feature)

    def _check(
        self, values: Sequence[Value], cells: Sequence[str], rows: Sequence[int], problems: Problems
    ) -> None:
        """Report each value that the number's transform cannot take."""
        name = self._feature.transform
        if name is None:
            return
        is_wrong = ~TRANSFORMS[name].takes(as_array(values, float) / 10**self._decimals)
        cause = Cause(f"a value that has no {name}", self._no_transform)
        for at in is_wrong.nonzero()[0].tolist():
            if values[at] is not None:
                problems.add_row(rows[at], cause, self.name, cells[at])

    def _by_code_alone(self, code: Value | Cause) -> Value | Cause:
        return code if self._takes_codes else self._labelled_code

    def _values(self, cells: Sequence[str]) -> Sequence[Value]:
        """A fine measurement seldom repeats, and `parse` on each one would take most of a run."""
        different = distinct(cells)
        if len(different if isinstance(cells, Encoded) else set(cells)) > _FEW_CELLS:
            # The first few show the decimal mark, and whether rounding flattens the column.
            mapped(self.__getitem__, different[:_FIRST_CELLS])
            if self._varies:
                return with_values(cells, self._in_bulk(different))
        return super()._values(cells)

    def _in_bulk(self, cells: Sequence[str]) -> Integers:
        import numpy as np

        from wardsum.tables.plain_numbers import scale_plain

        given = len(self._marks) == 1
        marks = set(self._marks) if given else self.marks.shown[self.name]
        marks = marks or ({"."} if self._points_are_decimal else set())
        mark = next(iter(marks)) if len(marks) == 1 else None
        settled = given or self._settled_cell is not None
        values, plain = scale_plain(cells, mark, self._factor, self._decimals, settled=settled)
        # A value that rounds to a special code or to a limit must be looked at as text.
        plain &= ~np.isin(values, self._near_special)
        if self._least_to_round:
            plain &= values >= self._least_to_round
        if self._limits:
            low, high = (round(each * 10**self._decimals) for each in self._limits)
            plain &= (low < values) & (values < high)
        others = np.flatnonzero(~plain)
        parsed = [self[cells[at]] for at in others.tolist()]
        values[others] = [Integers.MISSING if each is None else each for each in parsed]
        return Integers(values)

    def _parse(self, cell: str) -> Value | Cause:
        value = None if cell is NO_VALUE else self._value(cell)
        if not isinstance(value, Decimal):
            return value
        if value in self._missing_values:
            return None
        value = product(value, self._factor)
        if self._limits and not self._limits[0] <= value <= self._limits[1]:
            return self._past_limits
        try:
            scaled = quantise(value, self._decimals)
        except OverflowError as error:
            return Cause(f"the value {error}", self._too_large)
        if not self._varies:
            self._widen_span(value, scaled)
        if 0 < scaled < self._least_to_round and self._is_rounded(value, scaled):
            what = f"too small for a logarithm, once it is rounded to {self._decimals} places"
            return Cause(what, self._more_decimals)
        return scaled

    def _widen_span(self, value: Decimal, scaled: int) -> None:
        low, high = self._span or (value, value)
        self._span = min(low, value), max(high, value)
        self._was_rounded = self._was_rounded or self._is_rounded(value, scaled)
        low_steps, high_steps = (quantise(end, self._decimals) for end in self._span)
        self._varies = high_steps - low_steps >= self._enough_steps

    def _is_rounded(self, value: Decimal, scaled: int) -> bool:
        return abs(value - Decimal(scaled).scaleb(-self._decimals)) > abs(value) * _FLOAT_NOISE

    def _of_duration(self, cell: Duration) -> Decimal | Cause:
        return Cause("a duration, where a number is needed", "Save it as a number, such as days.")

    def _value(self, cell: str) -> Decimal | Cause | None:
        if isinstance(cell, Duration):
            return self._of_duration(cell)
        text = cell.strip()
        plain = parse_decimal(text) if len(text) <= MAX_NUMBER_LENGTH else None
        if plain is not None and (
            "." not in text or self._points_are_decimal or isinstance(cell, StoredNumber)
        ):
            return plain
        shown = self.marks.shown[self.name]
        if plain is not None and "." in shown and self._marks != "," and text[-4:-3] != ".":
            return plain
        if fold_text(text) in self._missing:
            return None
        found = readings(text, self._marks)
        if not found:
            return _A_DATE if text.startswith(DATE_PREFIX) else self._not_a_number
        if len(set(found.values())) == 1:
            if len(found) < len(self._marks):
                shown.update(found)
            return found.popitem()[1]
        mark = self.marks.settle(self.name, text)
        if mark is None:
            return AMBIGUOUS
        self._settled_cell = self._settled_cell or text
        self._points_are_decimal = mark == "."
        return found[mark]

    def check_marks(self, problems: Problems) -> None:
        """After a pass: a late cell may have undone what settled an early one."""
        if self._settled_cell and len(self.marks.shown[self.name]) > 1:
            problems.add(
                f"column {quoted(self.name)}: it has both decimal points and decimal commas, so "
                f"{quoted(self._settled_cell)} is ambiguous. Use one mark throughout, and name it "
                "in files.decimal."
            )

    def check_rounding(self, problems: Problems) -> None:
        """After a pass: rounding must not have taken much of the values' spread, or their size."""
        if self._varies or self._span is None or not self._was_rounded:
            return
        low, high = self._span
        size = max(abs(low), abs(high))
        is_tiny = self._enough_steps > 1 and quantise(size, self._decimals) < self._enough_steps
        if is_tiny or high - low > size * _FLOAT_NOISE:
            is_flat = quantise(low, self._decimals) == quantise(high, self._decimals)
            harm = "flatten it to one value" if is_flat else "leave too few of its digits"
            problems.add(
                f"column {quoted(self.name)}: rounding to {self._decimals} decimal places would "
                f"{harm}. {self._more_decimals}"
            )
