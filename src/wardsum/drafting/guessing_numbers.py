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
from wardsum.tables.column_profile import FEW, Column, Values
from wardsum.tables.numbers import readings

_FEWEST_FOR_DECILES = 100
_FEW_VALUES = 11
"""With no more than these, ten equal bins could each be a single value."""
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
    codes = _missing_codes(column)
    ends = [(value, count) for value, count in column.ends if value not in codes]
    low, high = _inner_span(ends)
    size = max(map(abs, column.span))
    # Seven digits for the spread, if they fit under the bound of 9.2e18 with room for other sites.
    decimals = min(max(DEFAULT_DECIMALS, 6 - (high - low).adjusted()), 16 - size.adjusted())
    if decimals < 0 or (high - low).adjusted() < -MAX_DECIMALS:
        raise LeftOut("its numbers are too large or too small")
    if (high - low).adjusted() < -decimals:
        raise LeftOut("its numbers hardly differ")
    recode = {
        text: bound
        for text in map(str, strays.shared)
        if (bound := _uncensored(text, column)) is not None
    }
    missing = [*(each for each in strays.shared if each not in recode), *codes]
    checks = ["check that these mean no value"] if missing else []
    checks += ["check its entry in files.recode"] if recode else []
    numbers = [(value, count) for value, count in column.rough if value not in codes.values()]
    usual_low = max(low, quantile(numbers, 1, 40))
    usual_high = min(high, quantile(numbers, 39, 40))
    # Those quantiles have three digits, so rounding alone can bring them this much closer.
    blur = Decimal(1).scaleb(max(abs(usual_low), abs(usual_high)).adjusted() - 2)
    if 10**-decimals < usual_high - usual_low < (high - low - blur) / 2:
        low, high = usual_low, usual_high  # or most patients would share one bin
        ends = numbers
        checks.append("a few values lie far outside")
    inside = [(value, count) for value, count in ends if low <= value <= high]
    inside += [(low, 0), (high, 0), *((value, FEW) for value in recode.values())]
    keys = {"type": "number", **_bins(sorted(inside), numbers)}
    if decimals != DEFAULT_DECIMALS:
        keys["decimals"] = min(decimals, MAX_DECIMALS)
    if missing:
        keys["missing"] = missing
    if strays.rare_rows:
        return Guess(
            keys,
            left_out="it has text among its numbers. Correct those cells, or "
            "if they mean that there is no value, empty them or name them with --missing",
            rare_rows=strays.where,
        )
    return Guess(keys, checks=tuple(checks), recode=recode)


def _inner_span(ends: Numbers) -> tuple[Decimal, Decimal]:
    """The least and the greatest number, but for those of the few most extreme patients."""
    values = [value for value, count in ends for _ in range(min(count, FEW))]
    if len(values) < FEW or values[FEW - 1] >= values[-FEW]:
        raise LeftOut(f"too few patients differ in it to draft bins that hold {FEW}")
    return values[FEW - 1], values[-FEW]


def _bins(inside: Numbers, numbers: Numbers) -> dict[str, object]:
    """The keys for bins that cover `inside`, and in which no end or cut gives a rare value."""
    values = sorted({value for value, _ in inside})
    low, high = values[0], values[-1]
    if len(values) > _FEW_VALUES:
        step = _round_step((high - low) / 10)
        if cuts := _cuts_if_skewed(numbers, step):
            return {"cuts": cuts}
    else:
        shared = sorted({value for value, count in inside if count >= FEW})
        if len(shared) > 1:
            return {"cuts": shared[1:]}
        step = _round_step(2 * (high - low))
    # Strictly outside, so that no end is a patient's value. Zero is everyone's floor.
    first = 0 if low == 0 else ceil(low / step) - 1
    last = floor(high / step) + 1
    return {"range": [first * step, last * step], "bins": last - first}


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


def quantile(numbers: Numbers, share: int, of: int) -> Decimal:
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
    deciles = {Context(prec=2).plus(quantile(numbers, at, 10)) for at in range(1, 10)}
    return sorted(each for each in deciles if each > numbers[0][0])


def _round_step(least: Decimal) -> Decimal:
    """The first of 1, 2, 5, 10, 20, ... (or of their tenths, and so on) to reach `least`."""
    steps = (Decimal(digit).scaleb(least.adjusted()) for digit in (1, 2, 5, 10))
    return next(step for step in steps if step >= least)
