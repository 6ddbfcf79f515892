"""Guessing that an outcome is a time to an event, and which column and which class are those."""

import re
from collections.abc import Sequence
from decimal import ROUND_DOWN, Context, Decimal

from wardsum.drafting.guess import OutcomeGuess
from wardsum.drafting.guessing import MAX_CODES, is_number
from wardsum.drafting.guessing_numbers import quantile
from wardsum.drafting.special_columns import Hints, find, is_follow_up, likeliest_time
from wardsum.models.data.dictionary import fold_text
from wardsum.models.data.time_units import time_unit
from wardsum.scenario.toml_writing import entry, literal
from wardsum.tables.column_names import in_words
from wardsum.tables.column_profile import Column
from wardsum.tables.problems import quoted
from wardsum.tables.profile import Profile

_EVENT = re.compile(r"dead|died|death|deceased|event")
_STATUS = re.compile(rf"\b(status|cnsr|cens\w*|recur\w*|relaps\w*|{_EVENT.pattern})\b")
_NO_EVENT_NAME = re.compile(r"cens|cnsr|alive|surviv|free")
"""In a column with such a name, 1 may well mean that there was no event."""
_CENSORED = re.compile(r"cens|alive|lost|withdr|free|\b(none|no|0)\b")
_ENTRY_NAME = re.compile(r"t?start( time)?|entry( time| age)?|age (at )?(entry|start)")


def is_status(column: Column) -> bool:
    """Whether its name or its values say that it tells how each patient's follow-up ended."""
    values = (fold_text(str(each)) for each in column.levels().shared)
    return any(map(_STATUS.search, [in_words(column.name), *values]))


def guess_time(profile: Profile, hints: Hints, *, is_wanted: bool) -> Column | None:
    """The column of follow-up, if the file has one and the outcome could be how it ended."""
    status = profile.outcome
    is_sure = is_wanted or is_status(status)
    if not (is_sure or len(status.levels().shared) == 2):
        return None
    times = [x for x in profile.others if is_follow_up(x, beside_a_status=is_sure)]
    times = [x for x in times if not hints.is_exposure(x)]
    return likeliest_time(status, [x for x in times if is_number(x, 2 if is_sure else MAX_CODES)])


def is_cnsr(column: Column) -> bool:
    """CDISC's CNSR is 0 for an event, and 1 or a higher code for each kind of censoring."""
    is_codes = column.known == column.numeric > 0 and column.whole
    return (
        fold_text(column.name) == "cnsr" and is_codes and column.span[0] == 0 < column.span[1] < 20
    )


def survival_outcome(
    profile: Profile, classes: Sequence[str | Decimal], time: Column, hints: Hints
) -> OutcomeGuess:
    """The keys of a time to an event, but for its classes."""
    status = profile.outcome
    cautions = []
    if hints.time is None:
        cautions.append(
            f"{quoted(time.name)} looks like the time of follow-up, so this is a study of "
            "survival. If it is not, draft again with --time and the right column, or with "
            "--model logistic."
        )
    event = _event(status, classes)
    if event is None:
        choices = " or ".join(map(literal, classes))
        cautions.append(
            f"Which value of {quoted(status.name)} is the event, {choices}? The draft does not "
            "run until outcome.positive says so, since the wrong one gives a wrong result."
        )
        lines = [f"# Which is the event, {choices}? Complete this line:", "# positive ="]
    else:
        lines = [f"positive = {literal(event)}  # a guess: the event"]
    if classes[2:]:
        lines += _competing([each for each in classes if each != event], is_known=event is not None)
        cautions.append(
            f"Check outcome.competing. It must list each value of {quoted(status.name)} that "
            "prevents the event, as death prevents a relapse. Any other counts as censoring."
        )
    if start := next((x for x in profile.others if _ENTRY_NAME.fullmatch(in_words(x.name))), None):
        lines.append(f"# {entry('entry', start.name)}")
        cautions.append(
            f"{quoted(start.name)} looks like the start of each row's follow-up. If it is, "
            "uncomment outcome.entry and take it out of the features. If a patient's rows are "
            "intervals of time, also set patient, in place of files.id and files.repeats."
        )
    # Rounded to one digit, so that it is no patient's own time.
    horizon = Context(prec=1, rounding=ROUND_DOWN).plus(quantile(time.rough, 9, 10))
    unit = _unit(profile, time)
    lines += [
        entry("time", time.name) + ("" if hints.time else "  # a guess"),
        f"{entry('horizon', horizon or 1)}  # curves end here, and a risk is by this time",
        entry("unit", f"{unit}s") if unit else '# unit = "days"',
    ]
    return OutcomeGuess(hints.model or "cox", "", lines, cautions, time=time.position, event=event)


def _competing(others: Sequence[str | Decimal], *, is_known: bool) -> list[str]:
    """The lines for the classes besides the event. Any that is not plainly censoring competes."""
    competing = [each for each in others if not _CENSORED.search(in_words(str(each)))]
    if is_known and len(competing) < len(others):
        return [f"{entry('competing', competing)}  # a guess: these prevent the event"]
    return ["# Which classes prevent the event, if any? Complete this line:", "# competing = []"]


def _unit(profile: Profile, time: Column) -> str | None:
    """The unit of a time, from its name or from CDISC's column AVALU."""
    words = in_words(time.name).split()
    if words == ["aval"] and (units := find(profile, "AVALU")) and units.levels().distinct == 1:
        words = [*units.counts]
    return next(filter(None, map(time_unit, words)), None)


def _event(status: Column, classes: Sequence[str | Decimal]) -> str | Decimal | None:
    """The class that is the event, or None if that is not plain, as with 1 and 2."""
    by_text = {literal(each).strip('"').casefold(): each for each in classes}
    events = [text for text in by_text if _EVENT.fullmatch(text)]
    if len(events) == 1:
        return by_text[events[0]]
    if not _NO_EVENT_NAME.search(in_words(status.name)):
        for no, yes in [("0", "1"), ("no", "yes"), ("false", "true")]:
            if by_text.keys() == {no, yes}:
                return by_text[yes]
    return None
