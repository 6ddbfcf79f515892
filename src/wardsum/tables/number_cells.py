"""The parser of a column of numbers, which scales each one exactly to an integer."""

from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction

from wardsum.models.data.columns import Encoded, Integers, as_array, distinct, mapped, with_values
from wardsum.models.data.dictionary import (
    Number,
    fold_text,
    match_key,
)
from wardsum.models.data.exact import (
    VALUE_BOUND,
    exact_text,
    parse_decimal,
    product,
    quantise,
)
from wardsum.models.data.records import Value
from wardsum.models.data.transforms import TRANSFORMS, capped_and_transformed
from wardsum.tables.cells import AMBIGUOUS, Cells
from wardsum.tables.grid import (
    DATE_PREFIX,
    NO_VALUE,
    Duration,
    StoredNumber,
)
from wardsum.tables.numbers import MAX_NUMBER_LENGTH, DecimalMarks, readings
from wardsum.tables.options import FileOptions
from wardsum.tables.problems import Cause, Problems, quoted
from wardsum.tables.rounding_loss import RoundingLoss
from wardsum.text import plain

_FEW_CELLS = 150
_FIRST_CELLS = 20

_A_DATE = Cause(
    "a date or a time of day, where a number is needed",
    "Work out a number from it, such as the days between two dates, or clear the column's format.",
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
        self.rounding = RoundingLoss(feature, self._key, scoring=scoring)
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
            if self.rounding.keeps_a_spread:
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
        if least := self.rounding.least_to_round:
            plain &= values >= least
        if self._limits:
            low, high = (round(each * 10**self._decimals) for each in self._limits)
            plain &= (low < values) & (values < high)
        others = np.flatnonzero(~plain)
        # By slices, since to ask `TextCells` for a single cell would make all of them.
        parsed = [self[cell] for at in others.tolist() for cell in cells[at : at + 1]]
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
        return self.rounding.add(value, scaled) or scaled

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
