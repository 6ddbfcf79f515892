"""Guessing from a column's profile what feature it is, or why it makes none."""

import re
from collections.abc import Mapping
from decimal import Decimal
from math import ceil, floor

from attrs import evolve, frozen

from wardsum.models.dictionary import fold_text
from wardsum.models.exact import DEFAULT_DECIMALS, MAX_DECIMALS
from wardsum.tables.numbers import readings
from wardsum.tables.profile import FEW, Column, Values

_MAX_LEVELS = 100
_MAX_CODES = 10
"""A column of whole numbers with no more values than this is taken for a category."""
_MAX_MISSING_WORDS = 3

_DATE = re.compile(
    r"(\d{1,4}([-/.])(\d{1,2}|[a-z]{3,9})\2\d{2,4}|\d{1,2}\.? [a-z]{3,9}\.? \d{4}"
    r"|[a-z]{3,9}\.? \d{1,2},? \d{4})([ t]\d{1,2}:\d\d.*)?|\d{1,2}:\d\d(:\d\d)?"
)
_DATE_NAME = re.compile(r"\b(date|datum|dob|birthday|birthdate|timestamp)\b")
_ID_NAME = re.compile(r"^id\b|\b(id|no|nr|nbr|number|key|code)$|^(patient|subject|case|record)$")
_REMARK_NAME = re.compile(r"\b(note|comment|remark)s?\b")
_PERSONAL_NAME = re.compile(
    r"\b(mrn|ssn|surname|initials|address|phone|e ?mail|zip|post ?code)\b"
    r"|^((first|last|full|given|family|patient) ?)?name$"
)


@frozen
class Guess:
    """What to write for one column. No part of it quotes a rare cell."""

    keys: Mapping[str, object] | None = None
    """The feature's keys. If it is left out, those that would do once its rows are corrected."""
    left_out: str | None = None
    """Why it is no feature as the file stands."""
    checks: tuple[str, ...] = ()
    """What its owner should confirm."""


class _LeftOut(Exception):
    """The column makes no feature. The text says why, and quotes no cell."""


def guess_feature(column: Column) -> Guess:
    try:
        return _feature(column)
    except _LeftOut as why:
        return Guess(left_out=str(why))


def _feature(column: Column) -> Guess:
    levels, strays = column.levels(), column.strays()
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", column.name).strip().casefold()
    counted = column.counts.total()
    varied = 2 * levels.distinct > min(counted, 2 * _MAX_LEVELS)
    dates = sum(count for cell, count in column.words.items() if _DATE.fullmatch(fold_text(cell)))
    if levels.distinct < 2:
        raise _LeftOut("it has only one value" if levels.distinct else "it is empty")
    if 2 * dates > column.words.total() >= column.numeric / 2 or (
        _DATE_NAME.search(words) and levels.distinct > 2
    ):
        raise _LeftOut("it looks like a date or time")
    if _PERSONAL_NAME.search(words) or (varied and _ID_NAME.search(words)) or _is_serial(column):
        raise _LeftOut("it looks like an identifier")
    if 2 * column.numeric > column.known and len(strays.shared) <= _MAX_MISSING_WORDS:
        named_as_code = _ID_NAME.search(words)
        codes = levels.distinct <= _MAX_CODES or named_as_code
        if not (column.whole and codes and (not varied or levels.distinct == 2)):
            return _number(column, strays)
        # A count or a score thins out at its ends. As a number it runs, with no value listed.
        if levels.rare_rows and levels.distinct > 2 and not (named_as_code or strays.distinct):
            check = f"a number, not a category, as it has rare values in {levels.where}"
            guess = _number(column, strays)
            return evolve(guess, checks=(*guess.checks, check, "check that they are not codes"))
    if levels.distinct > _MAX_LEVELS:
        raise _LeftOut(f"it has over {_MAX_LEVELS} values: free text, or codes to group first")
    if varied and (levels.distinct >= min(FEW, counted) or _REMARK_NAME.search(words)):
        raise _LeftOut("most of its values differ, like names or free text")
    return _category(levels)


def _category(levels: Values) -> Guess:
    keys = {"type": "category", "levels": [*levels.shared]}
    if not levels.rare_rows:
        return Guess(keys)
    # Without its rare levels the feature would stop the run, as an undeclared level is an error.
    return Guess(
        keys,
        left_out=f"it has values that fewer than {FEW} patients share, in {levels.where}. "
        "Correct those cells, or add each value to levels if it points to no person",
    )


def _is_serial(column: Column) -> bool:
    """Whole numbers that never repeat, and that lead the row or run without many gaps."""
    if column.words or not column.whole or max(column.counts.values()) > 1:
        return False
    low, high = column.span
    if column.known < 20:
        return column.position == 1 and column.known >= FEW and high - low < column.known
    return high - low < 2 * column.known or (column.position == 1 and low >= 1000)


def _number(column: Column, strays: Values) -> Guess:
    if column.mark is None:
        raise _LeftOut("its decimal mark is ambiguous; say which it is with --decimal")
    if any(map(readings, column.words)):
        raise _LeftOut("not all of its numbers have the decimal mark that was given")
    low, high = column.span
    size = max(abs(low), abs(high))
    # Seven digits for the spread, if they fit under the bound of 9.2e18 with room for other sites.
    decimals = min(max(DEFAULT_DECIMALS, 6 - (high - low).adjusted()), 16 - size.adjusted())
    if low == high or (high - low).adjusted() < -decimals:
        raise _LeftOut("its numbers hardly differ")
    if decimals < 0 or (high - low).adjusted() < -MAX_DECIMALS:
        raise _LeftOut("its numbers are too large or too small")
    checks = ["check that these mean no value"] if strays.shared else []
    inner_low, inner_high = column.bulk
    if 10**-decimals < inner_high - inner_low < (high - low) / 2:  # or most would share one bin
        low, high = inner_low, inner_high
        checks.append("a few values lie far outside")
    step = _round_step((high - low) / 10)
    step = max(step, Decimal(1)) if column.whole else step
    # Strictly outside, so that no end is one patient's extreme. Zero is everyone's floor.
    first, last = 0 if low == 0 else ceil(low / step) - 1, floor(high / step) + 1
    keys: dict[str, object] = {
        "type": "number",
        "range": [first * step, last * step],
        "bins": last - first,
    }
    if decimals != DEFAULT_DECIMALS:
        keys["decimals"] = min(decimals, MAX_DECIMALS)
    if strays.shared:
        keys["missing"] = [*strays.shared]
    if strays.rare_rows:
        return Guess(
            keys,
            left_out=f"it has text among its numbers, in {strays.where}. Correct those cells, or "
            "if they mean that there is no value, empty them or name them with --missing",
        )
    return Guess(keys, checks=tuple(checks))


def _round_step(least: Decimal) -> Decimal:
    """The first of 1, 2, 5, 10, 20, ... (or of their tenths, and so on) to reach `least`."""
    steps = (Decimal(digit).scaleb(least.adjusted()) for digit in (1, 2, 5, 10))
    return next(step for step in steps if step >= least)
