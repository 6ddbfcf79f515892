"""Exact numbers: decimal text in, scaled integers in the sums, exact text out."""

import re
from decimal import ROUND_HALF_EVEN, Context, Decimal
from fractions import Fraction

DEFAULT_DECIMALS = 9
MAX_DECIMALS = 30
VALUE_BOUND = 2**63 - 1
"""The largest magnitude of a value once it is scaled to an integer."""

# Decimal() alone would also take "1_000", "Infinity" and exponents too large to work with.
_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d{1,4})?", re.ASCII)
_FRACTION = re.compile(r"-?\d{1,2000}(\.\d{1,2000}|/[1-9]\d{0,2000})?", re.ASCII)
_WIDE = Context(prec=10_000, rounding=ROUND_HALF_EVEN)


def parse_decimal(text: str) -> Decimal | None:
    """The value of a plain decimal such as `-1.5` or `2e3`, or None for any other text."""
    return Decimal(text) if _NUMBER.fullmatch(text) else None


def product(value: Decimal, factor: Decimal) -> Decimal:
    """With no rounding."""
    return value if factor == 1 else _WIDE.multiply(value, factor)


def quantise(value: Decimal, decimals: int) -> int:
    """`value` times 10^decimals, rounded half-even. Raises OverflowError past VALUE_BOUND."""
    scaled = _WIDE.to_integral_value(_WIDE.scaleb(value, decimals))
    if not -VALUE_BOUND <= scaled <= VALUE_BOUND:
        largest = exact_text(Fraction(VALUE_BOUND, 10**decimals))
        raise OverflowError(f"is past the bound of ±{largest} for decimals = {decimals}")
    return int(scaled)


def exact_text(value: Fraction) -> str:
    """A decimal where one is exact, and otherwise `numerator/denominator`."""
    if 10 ** value.denominator.bit_length() % value.denominator:
        return str(value)
    return f"{_WIDE.divide(value.numerator, value.denominator):f}"


def parse_exact(text: str) -> Fraction:
    """The inverse of `exact_text`, and of `str` on a fraction."""
    if not _FRACTION.fullmatch(text):
        raise ValueError("expected a decimal or a fraction, as text")
    return Fraction(text)
