"""Guessing from a column's profile what feature it is, or why it makes none."""

import re
from contextlib import suppress

from attrs import evolve

from wardsum.drafting.guess import Guess, LeftOut
from wardsum.drafting.guessing_numbers import guess_number
from wardsum.drafting.special_columns import is_follow_up
from wardsum.models.data.dictionary import fold_text
from wardsum.tables.column_names import in_words
from wardsum.tables.column_profile import FEW, Column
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
_TREATMENT_NAME = re.compile(r"\b(arm|treat\w*|trt\w*|rx|tx|therapy|intervention|drug|group)\b")
_CONTROL = re.compile(r"(placebo|control|sham|untreated|no treatment)\b.*")
_CONTROL_ARM = re.compile(
    rf"{_CONTROL.pattern}|(standard|usual|conventional|best supportive|observation|vehicle)\b.*"
    r"|obs|none|no|pbo|ctrl|soc|p"
)
"""Among the levels of a treatment, more words than elsewhere can only mean the control."""
_REMARK_NAME = re.compile(r"\b(note|comment|remark)s?\b")
_PERSONAL_NAME = re.compile(
    r"\b(mrn|ssn|surname|initials|address|phone|e ?mail|zip|post ?code)\b"
    r"|^((first|last|full|given|family|patient) ?)?name$"
)


def guess_feature(column: Column, *, is_exposure: bool = False) -> Guess:
    try:
        guess = _feature(column, is_exposure=is_exposure)
    except LeftOut as why:
        return Guess(left_out=str(why))
    if guess.keys and is_follow_up(column, beside_a_status=True):
        check = "is this the follow-up time? If so delete it, since it gives the outcome away"
        return evolve(guess, checks=(check, *guess.checks))
    return guess


def is_number(column: Column, most_codes: int) -> bool:
    """Whether it has too many different numbers for them to be codes."""
    numbers = column.levels().distinct - column.strays().distinct
    return 2 * column.numeric > column.known and numbers > most_codes


def _feature(column: Column, *, is_exposure: bool) -> Guess:
    levels, strays = column.levels(), column.strays()
    words = in_words(column.name)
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
    return guess_category(column, is_exposure=is_exposure)


def guess_category(column: Column, *, is_exposure: bool = False) -> Guess:
    """A regression compares each level with the first, so a control is put there."""
    levels = column.levels()
    is_treatment = is_exposure or _TREATMENT_NAME.search(in_words(column.name))
    control = _CONTROL_ARM if is_treatment else _CONTROL
    in_order = sorted(levels.shared, key=lambda each: not control.fullmatch(fold_text(str(each))))
    keys = {"type": "category", "levels": in_order}
    if not levels.rare_rows:
        is_a_guess = is_treatment or in_order != [*levels.shared]
        check = "a guess: the first level is the control, with which the others are compared"
        return Guess(keys, checks=(check,) if is_a_guess else ())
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
