"""Guessing from a column's profile what feature it is, or why it makes none."""

import re
from contextlib import suppress

from attrs import evolve

from wardsum.drafting.guess import Guess, LeftOut
from wardsum.drafting.guessing_numbers import guess_number
from wardsum.models.data.dictionary import fold_text
from wardsum.tables.column_profile import FEW, Column, Values
from wardsum.tables.grid import NEVER_CALCULATED

_MAX_LEVELS = 100
MAX_CODES = 10
"""A column of whole numbers with no more values than this is taken for a category."""
_MAX_MISSING_WORDS = 3

_DATE = re.compile(
    r"(\d{1,4}([-/.])(\d{1,2}|[a-z]{3,9})\2\d{2,4}|\d{1,2}\.? [a-z]{3,9}\.? \d{4}"
    r"|[a-z]{3,9}\.? \d{1,2},? \d{4})([ t]\d{1,2}:\d\d.*)?|\d{1,2}:\d\d(:\d\d)?|date [-\d.]+"
)
_DATE_NAME = re.compile(r"\b(date|datum|dob|birthday|birthdate|timestamp)\b")
_ID_NAME = re.compile(r"^id\b|\b(id|no|nr|nbr|number|key|code)$|^(patient|subject|case|record)$")
_PATIENT_NAME = re.compile(
    r"((patient|subject|participant|person|record|study|case|pat|pt) ?(id|no|nr|nbr|number)?"
    r"|p?id|mrn|u?subjid)"
)
_FOLLOW_UP_NAME = re.compile(
    r"^(time|futime|fu|os|pfs)( (days|months|years))?$|follow ?up|surv\w* ?(time|days|months)"
    r"|(time|days|months|years) to "
)
_REMARK_NAME = re.compile(r"\b(note|comment|remark)s?\b")
_PERSONAL_NAME = re.compile(
    r"\b(mrn|ssn|surname|initials|address|phone|e ?mail|zip|post ?code)\b"
    r"|^((first|last|full|given|family|patient) ?)?name$"
)


def guess_feature(column: Column) -> Guess:
    try:
        guess = _feature(column)
    except LeftOut as why:
        return Guess(left_out=str(why))
    if guess.keys and is_follow_up(column):
        check = "is this the follow-up time? If so delete it, since it gives the outcome away"
        return evolve(guess, checks=(check, *guess.checks))
    return guess


def is_follow_up(column: Column) -> bool:
    """Whether it holds numbers, and is named like a time of follow-up."""
    return column.numeric > 0 and _FOLLOW_UP_NAME.search(name_in_words(column)) is not None


def repeats_patients(column: Column) -> bool:
    """Whether it looks like the patients' identifier, and some have several rows."""
    counts = column.counts.values()
    is_named = _PATIENT_NAME.fullmatch(name_in_words(column)) is not None
    return is_named and not column.empty and len(counts) > MAX_CODES and max(counts) > 1


def name_in_words(column: Column) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", column.name).strip().casefold()


def _feature(column: Column) -> Guess:
    levels, strays = column.levels(), column.strays()
    words = name_in_words(column)
    counted = column.counts.total()
    varied = 2 * levels.distinct > min(counted, 2 * _MAX_LEVELS)
    dates = sum(count for cell, count in column.words.items() if _DATE.fullmatch(fold_text(cell)))
    if NEVER_CALCULATED in column.words:
        raise LeftOut("its formulas were never calculated; open the file and save it")
    if len(levels.shared) == levels.distinct == 1 and column.empty >= FEW:
        keys = {"type": "category", "levels": {"unticked": "", "ticked": [*levels.shared]}}
        return Guess(keys, checks=("check that an empty cell means not ticked",))
    if levels.distinct < 2:
        raise LeftOut("it has only one value" if levels.distinct else "it is empty")
    if 2 * dates > column.words.total() >= column.numeric / 2 or (
        _DATE_NAME.search(words) and levels.distinct > 2
    ):
        raise LeftOut("it looks like a date or time")
    if _PERSONAL_NAME.search(words) or (varied and _ID_NAME.search(words)) or _is_serial(column):
        raise LeftOut("it looks like an identifier")
    if 2 * column.numeric > column.known and len(strays.shared) <= _MAX_MISSING_WORDS:
        named_as_code = _ID_NAME.search(words)
        codes = levels.distinct <= MAX_CODES or named_as_code
        if not (column.whole and codes and (not varied or levels.distinct == 2)):
            return guess_number(column, strays)
        # A count or a score thins out at its ends. As a number it runs, with no value listed.
        if levels.rare_rows and levels.distinct > 2 and not (named_as_code or strays.distinct):
            with suppress(LeftOut):
                guess = guess_number(column, strays)
                checks = (*guess.checks, "check that its values are not codes")
                return evolve(guess, checks=checks, rare_rows=levels.where)
    if levels.distinct > _MAX_LEVELS:
        raise LeftOut(f"it has over {_MAX_LEVELS} values: free text, or codes to group first")
    if counted < column.known:
        raise LeftOut("it mixes text with many different numbers")
    if varied and (levels.distinct >= min(FEW, counted) or _REMARK_NAME.search(words)):
        raise LeftOut("most of its values differ, like names or free text")
    return _category(levels)


def _category(levels: Values) -> Guess:
    keys = {"type": "category", "levels": [*levels.shared]}
    if not levels.rare_rows:
        return Guess(keys)
    # Without its rare levels the feature would stop the run, as an undeclared level is an error.
    return Guess(
        keys,
        left_out=f"it has values that fewer than {FEW} patients share. "
        "Correct those cells, or add each value to levels if it points to no person",
        rare_rows=levels.where,
    )


def _is_serial(column: Column) -> bool:
    """Whole numbers that never repeat, and that lead the row or run without many gaps."""
    if column.words or not column.whole or max(column.counts.values()) > 1:
        return False
    low, high = column.span
    if column.known < 20:
        return column.position == 1 and column.known >= FEW and high - low < column.known
    return high - low < 2 * column.known or (column.position == 1 and low >= 1000)
