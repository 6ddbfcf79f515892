"""Guessing a number's bins, its codes for no value, and what its censored cells mean."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from decimal import Context, Decimal
from itertools import accumulate
from math import ceil, floor

from wardsum.drafting.guess import Guess, LeftOut
from wardsum.models.data.exact import DEFAULT_DECIMALS, MAX_DECIMALS
from wardsum.tables.column_profile import Column, Values
from wardsum.tables.numbers import readings

_FEWEST_FOR_DECILES = 100
_CROWDED = 0.5
"""The share of patients in one bin, besides those with its commonest value, that is too many."""

Numbers = Sequence[tuple[Decimal, int]]
_CENSORED = re.compile(r"(?P<sign>[<>≤≥]=?) ?(?P<bound>.+)|(?P<least>[\d.,]+) ?\+")
_MISSING_CODE = re.compile(r"-(9+|88+|77+|1)|(999+|888+|777+)")


def guess_number(column: Column, strays: Values) -> Guess:
    if column.mark is None:
        raise LeftOut("its decimal mark is ambiguous; say which it is with --decimal")
    if any(map(readings, column.words)):
        raise LeftOut("not all of its numbers have the decimal mark that was given")
    low, high = column.span
    size = max(abs(low), abs(high))
    # Seven digits for the spread, if they fit under the bound of 9.2e18 with room for other sites.
    decimals = min(max(DEFAULT_DECIMALS, 6 - (high - low).adjusted()), 16 - size.adjusted())
    if low == high or (high - low).adjusted() < -decimals:
        raise LeftOut("its numbers hardly differ")
    if decimals < 0 or (high - low).adjusted() < -MAX_DECIMALS:
        raise LeftOut("its numbers are too large or too small")
    recode = {
        text: bound
        for text in map(str, strays.shared)
        if (bound := _uncensored(text, column)) is not None
    }
    codes = _missing_codes(column)
    missing = [*(each for each in strays.shared if each not in recode), *codes]
    checks = ["check that these mean no value"] if missing else []
    checks += ["check its entry in files.recode"] if recode else []
    numbers = [(value, count) for value, count in column.rough if value not in codes.values()]
    if codes:
        low, high = numbers[0][0], numbers[-1][0]
    inner_low, inner_high = _quantile(numbers, 1, 40), _quantile(numbers, 39, 40)
    if 10**-decimals < inner_high - inner_low < (high - low) / 2:  # or most would share one bin
        low, high = inner_low, inner_high
        checks.append("a few values lie far outside")
    low, high = min([low, *recode.values()]), max([high, *recode.values()])
    step = _round_step((high - low) / 10)
    step = max(step, Decimal(1)) if column.whole else step
    # Strictly outside, so that no end is one patient's extreme. Zero is everyone's floor.
    first, last = 0 if low == 0 else ceil(low / step) - 1, floor(high / step) + 1
    keys: dict[str, object] = {
        "type": "number",
        "range": [first * step, last * step],
        "bins": last - first,
    }
    if cuts := _cuts_if_skewed(numbers, step):
        keys = {"type": "number", "cuts": cuts}
    if decimals != DEFAULT_DECIMALS:
        keys["decimals"] = min(decimals, MAX_DECIMALS)
    if missing:
        keys["missing"] = missing
    if strays.rare_rows:
        return Guess(
            keys,
            left_out=f"it has text among its numbers, in {strays.where}. Correct those cells, or "
            "if they mean that there is no value, empty them or name them with --missing",
        )
    return Guess(keys, checks=tuple(checks), recode=recode)


def _uncensored(text: str, column: Column) -> Decimal | None:
    """A number on the right side of the bound in `> 89`, `<5` or `90+`."""
    match = _CENSORED.fullmatch(text)
    bound = match and readings(match["bound"] or match["least"]).get(column.mark or ".")
    if match is None or bound is None:
        return None
    if match["sign"] == "<" and bound > 0:  # under a limit of detection
        return bound / 2
    step = Decimal(1).scaleb(min(0, int(bound.as_tuple().exponent)))
    return bound + {">": step, "<": -step}.get(match["sign"], 0)


def _missing_codes(column: Column) -> dict[Decimal, Decimal]:
    """Values such as -999 that recur far from all the others, each with its three-digit form."""
    codes = {
        Decimal(int(value)): Context(prec=3).plus(value)
        for value in column.levels().shared
        if isinstance(value, Decimal) and _MISSING_CODE.fullmatch(f"{value.normalize():f}")
    }
    rest = [value for value, _ in column.rough if value not in codes.values()]
    if len(rest) < 2:
        return {}
    low, high = rest[0], rest[-1]
    lowest = 0 if low >= 0 else low - (high - low)
    return {x: rough for x, rough in codes.items() if not lowest <= x <= high + (high - low)}


def _quantile(numbers: Numbers, share: int, of: int) -> Decimal:
    up_to = [*accumulate(count for _, count in numbers)]
    return numbers[bisect_left(up_to, up_to[-1] * share / of)][0]


def _cuts_if_skewed(numbers: Numbers, step: Decimal) -> list[Decimal]:
    """Round deciles, if equal bins would put most patients in one that they need not share."""
    bins: defaultdict[int, list[int]] = defaultdict(list)
    for value, count in numbers:
        bins[floor(value / step)].append(count)
    fullest, patients = max(bins.values(), key=sum), sum(count for _, count in numbers)
    if patients < _FEWEST_FOR_DECILES or sum(fullest) - max(fullest) < patients * _CROWDED:
        return []
    deciles = {Context(prec=2).plus(_quantile(numbers, at, 10)) for at in range(1, 10)}
    return sorted(each for each in deciles if each > numbers[0][0])


def _round_step(least: Decimal) -> Decimal:
    """The first of 1, 2, 5, 10, 20, ... (or of their tenths, and so on) to reach `least`."""
    steps = (Decimal(digit).scaleb(least.adjusted()) for digit in (1, 2, 5, 10))
    return next(step for step in steps if step >= least)
