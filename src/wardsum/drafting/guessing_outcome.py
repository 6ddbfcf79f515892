"""Guessing what kind of outcome a column is, and drafting `[outcome]` and a model for it."""

import re
from collections.abc import Mapping, Sequence
from decimal import ROUND_DOWN, Context, Decimal

from attrs import field, frozen

from wardsum.drafting.guess import LeftOut
from wardsum.drafting.guessing import MAX_CODES, is_follow_up, name_in_words
from wardsum.drafting.guessing_numbers import guess_number, quantile
from wardsum.errors import DataError
from wardsum.models.data.dictionary import MAX_CLASSES
from wardsum.scenario.toml_writing import comment, entry, literal
from wardsum.tables.column_profile import FEW, Column, Values
from wardsum.tables.problems import quoted
from wardsum.tables.profile import Profile

_MOST_SKIPPED = 0.2
"""The share of rows that may be left out for a rare outcome. With more, it is another study."""
_FEWEST_DEALT = 2 * FEW - 1
"""The blind test refuses a smaller class among several hospitals, however it is split."""
_POSITIVE = re.compile(r"1|y|yes|true|pos|positive|case|dead|died|death|malignant|1_\w+")
_EVENT = re.compile(r"dead|died|death|deceased|event")
_STATUS_NAME = re.compile(rf"\b(status|{_EVENT.pattern})\b")
_NO_EVENT_NAME = re.compile(r"cens|cnsr|alive|surviv|free")
"""In a column with such a name, 1 may well mean that there was no event."""

Classes = Mapping[str | Decimal, int]


@frozen
class OutcomeGuess:
    """What to write for the outcome."""

    model: str
    """The line that sets the model."""
    lines: Sequence[str]
    """The rest of `[outcome]`, after its column."""
    cautions: Sequence[str] = ()
    recode: Mapping[str, Mapping[str, Decimal]] = field(factory=dict)
    skipped: Sequence[int] = ()
    """The rows whose class is too rare to declare."""
    time: int | None = None
    """The position of the column of follow-up, which is then no feature."""


def guess_outcome(profile: Profile) -> OutcomeGuess:
    """Raises DataError if the column can be no outcome."""
    column = profile.outcome
    if _is_number(column):
        return _number(column, profile.others)
    classes = column.levels()
    _check_classes(column.name, classes)
    cautions = []
    if classes.rare_rows:
        # An undeclared class would stop the run, and so would a declared one this small.
        cautions.append(
            f"Left out {classes.where}: fewer than {FEW} patients share their outcome. Correct "
            "them, or merge their class with another in outcome.classes. Then delete other_classes."
        )
    declared, set_aside, advice = _without_small(classes.shared)
    time = next((each for each in profile.others if is_follow_up(each) and _is_number(each)), None)
    guess = _time(column, declared, time) if time and len(declared) == 2 else _class(declared)
    lines = [entry("classes", [*declared]), *guess.lines]
    lines += [line for each in advice for line in comment(each)]
    lines += [entry("missing", set_aside)] if set_aside else []
    cautions += [*advice, *guess.cautions]
    return OutcomeGuess(guess.model, lines, cautions, skipped=classes.rare_rows, time=guess.time)


def _is_number(column: Column) -> bool:
    """Whether it has too many different numbers for them to be codes."""
    numbers = column.levels().distinct - column.strays().distinct
    return 2 * column.numeric > column.known and numbers > MAX_CODES


def _number(column: Column, others: Sequence[Column]) -> OutcomeGuess:
    try:
        guess = guess_number(column, column.strays())
    except LeftOut as why:
        raise DataError(f"column {quoted(column.name)}: {why}.") from None
    if guess.left_out or guess.keys is None:
        raise DataError(f"column {quoted(column.name)}, {guess.rare_rows}: {guess.left_out}.")
    lines = ['type = "number"  # a guess: check that its values are not codes']
    if "decimals" in guess.keys:
        lines.append(entry("decimals", guess.keys["decimals"]))
    if "missing" in guess.keys:
        lines.append(f"{entry('missing', guess.keys['missing'])}  # check that these mean no value")
    cautions = []
    if is_follow_up(column):
        statuses = (x.name for x in others if _STATUS_NAME.search(name_in_words(x)))
        status = next(map(quoted, statuses), "and the column that says how it ended")
        cautions.append(
            f"{quoted(column.name)} looks like a time of follow-up, and a linear model ignores "
            f"censoring. For survival, draft again with --outcome {status}."
        )
    model = 'model = "linear"'
    if column.whole and column.span[0] >= 0:
        model += '  # or "poisson", for a count'
    return OutcomeGuess(model, lines, cautions, {column.name: guess.recode} if guess.recode else {})


def _class(classes: Classes) -> OutcomeGuess:
    if len(classes) > 2:
        lines = [
            "# To merge classes: classes = { well = [0], ill = [1, 2] }",
            '# For an AUC, name the class whose risk is scored: positive = "ill"',
        ]
        return OutcomeGuess('model = "naive-bayes"  # "logistic" needs two classes', lines)
    likeliest = min(
        reversed([*classes]),
        key=lambda each: (not _POSITIVE.fullmatch(str(each).casefold()), classes[each]),
    )
    line = f"positive = {literal(likeliest)}  # a guess: the class whose risk is scored"
    return OutcomeGuess('model = "logistic"  # or "rimarc", or "naive-bayes"', [line])


def _time(status: Column, classes: Classes, time: Column) -> OutcomeGuess:
    cautions = [
        f"{quoted(time.name)} looks like the time of follow-up, so this is a study of survival. "
        'If it is not, set model = "logistic", and delete outcome.time and outcome.horizon.'
    ]
    event = _event(status, classes)
    if event is None:
        choices = " or ".join(map(literal, classes))
        cautions.append(
            f"Which value of {quoted(status.name)} is the event, {choices}? The draft does not "
            "run until outcome.positive says so, since the wrong one gives a wrong result."
        )
        lines = [f"# Which is the event, {choices}? Complete this line:", "# positive ="]
    else:
        lines = [f"positive = {literal(event)}  # the event; the other class is censoring"]
    # Rounded to one digit, so that it is no patient's own time.
    horizon = Context(prec=1, rounding=ROUND_DOWN).plus(quantile(time.rough, 9, 10))
    lines += [
        entry("time", time.name),
        f"{entry('horizon', horizon or 1)}  # curves end here, and a risk is by this time",
        '# unit = "days"',
    ]
    return OutcomeGuess('model = "cox"', lines, cautions, time=time.position)


def _event(status: Column, classes: Classes) -> str | Decimal | None:
    """The class that is the event, or None if that is not plain, as with 1 and 2."""
    by_text = {literal(each).strip('"').casefold(): each for each in classes}
    named = [text for text in by_text if _EVENT.fullmatch(text)]
    if len(named) == 1:
        return by_text[named[0]]
    if not _NO_EVENT_NAME.search(name_in_words(status)):
        for no, yes in [("0", "1"), ("no", "yes"), ("false", "true")]:
            if by_text.keys() == {no, yes}:
                return by_text[yes]
    return None


def _check_classes(name: str, classes: Values) -> None:
    needs = f"column {quoted(name)}: an outcome needs 2 to {MAX_CLASSES} classes"
    if not 2 <= classes.distinct <= MAX_CLASSES:
        raise DataError(
            f"{needs}, and this has {classes.distinct if classes.distinct < 2 else 'more'}."
        )
    rare = len(classes.rare_rows)
    if len(classes.shared) < 2 or rare > _MOST_SKIPPED * (rare + sum(classes.shared.values())):
        raise DataError(
            f"{needs} of {FEW} or more patients each, and it has rarer values in {classes.where}. "
            "Correct or group them, or draft from a file with more patients."
        )


def _without_small(
    classes: Classes,
) -> tuple[Classes, list[str | Decimal], list[str]]:
    """The classes to declare, those that would stop the rehearsal, and what to say of them."""
    small = [each for each, count in classes.items() if count < _FEWEST_DEALT]
    if not small:
        return classes, [], []
    names = ", ".join(map(literal, small))
    why = f"Too few patients to share among hospitals have the outcome {names}"
    lost = sum(classes[each] for each in small)
    if len(classes) - len(small) < 2 or lost > _MOST_SKIPPED * sum(classes.values()):
        return classes, [], [f"{why}, so privacy.min_cell stops a run until there are more."]
    advice = f"{why}, so outcome.missing leaves out {lost} rows. To keep them, merge classes."
    return {each: count for each, count in classes.items() if each not in small}, small, [advice]
