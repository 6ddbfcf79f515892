"""Noticing that rounding a number to its `decimals` would change the analysis."""

from decimal import Decimal

from wardsum.models.data.dictionary import Number
from wardsum.models.data.exact import DEFAULT_DECIMALS, quantise
from wardsum.tables.problems import Cause, Problems, quoted

_FLOAT_NOISE = Decimal("1e-14")
_ENOUGH_STEPS = 1_000
"""Rounding does no harm to values that span this many steps of their last decimal place."""


class RoundingLoss:
    """Watches one column's values as they are read. Its advice names the number's `key`.

    When `scoring`, the decimals are a finished model's, so no single value is refused.
    """

    def __init__(self, number: Number, key: str, *, scoring: bool) -> None:
        self._name = number.name
        self._decimals = number.decimals
        self._advice = f"Raise {key}.decimals, or use a smaller unit."
        # Fewer decimals than the default are the user's own choice, which need only leave a spread.
        self._enough_steps = _ENOUGH_STEPS if number.decimals >= DEFAULT_DECIMALS else 1
        self._span: tuple[Decimal, Decimal] | None = None
        self._was_rounded = False
        self.keeps_a_spread = False
        """Whether the rounded values are already known to span enough steps."""
        is_logged = number.transform in ("log", "log2", "log10") and not scoring
        self.least_to_round = self._enough_steps if is_logged else 0
        """A logarithm magnifies the rounding of a scaled value that is below this."""

    def add(self, value: Decimal, scaled: int) -> Cause | None:
        """Take note of a value and its rounded form. Returns the cause if it cannot be used."""
        if not self.keeps_a_spread:
            low, high = self._span or (value, value)
            self._span = min(low, value), max(high, value)
            self._was_rounded = self._was_rounded or self._is_rounded(value, scaled)
            self.keeps_a_spread = self._steps_between(*self._span) >= self._enough_steps
        if 0 < scaled < self.least_to_round and self._is_rounded(value, scaled):
            what = f"too small for a logarithm, once it is rounded to {self._decimals} places"
            return Cause(what, self._advice)
        return None

    def check(self, problems: Problems) -> None:
        """After a pass: rounding must not have taken much of the values' spread, or their size."""
        if self.keeps_a_spread or self._span is None or not self._was_rounded:
            return
        low, high = self._span
        size = max(abs(low), abs(high))
        is_tiny = self._enough_steps > 1 and quantise(size, self._decimals) < self._enough_steps
        if is_tiny or high - low > size * _FLOAT_NOISE:
            is_flat = not self._steps_between(low, high)
            harm = "flatten it to one value" if is_flat else "leave too few of its digits"
            problems.add(
                f"column {quoted(self._name)}: rounding to {self._decimals} decimal places would "
                f"{harm}. {self._advice}"
            )

    def _steps_between(self, low: Decimal, high: Decimal) -> int:
        return quantise(high, self._decimals) - quantise(low, self._decimals)

    def _is_rounded(self, value: Decimal, scaled: int) -> bool:
        return abs(value - Decimal(scaled).scaleb(-self._decimals)) > abs(value) * _FLOAT_NOISE
