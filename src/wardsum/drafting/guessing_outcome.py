"""Guessing what kind of outcome a column is, and drafting `[outcome]` and a model for it."""

import re
from collections.abc import Mapping
from decimal import Decimal

from attrs import evolve

from wardsum.drafting.guess import LeftOut, OutcomeGuess
from wardsum.drafting.guessing import MAX_CODES, is_number
from wardsum.drafting.guessing_numbers import guess_number
from wardsum.drafting.guessing_survival import guess_time, is_cnsr, is_status, survival_outcome
from wardsum.drafting.special_columns import Hints, find, is_follow_up, named
from wardsum.errors import DataError
from wardsum.models.data.dictionary import MAX_CLASSES
from wardsum.models.data.outcomes import KINDS_IN_WORDS
from wardsum.models.families import FAMILIES
from wardsum.scenario.toml_writing import comment, entry, literal
from wardsum.tables.column_profile import FEW, Column, Values
from wardsum.tables.problems import quoted
from wardsum.tables.profile import Profile

_MOST_SKIPPED = 0.2
"""The share of rows that may be left out for a rare outcome. With more, it is another study."""
_FEWEST_DEALT = 2 * FEW - 1
"""The blind test refuses a smaller class among several hospitals, however it is split."""
_POSITIVE = re.compile(r"1|y|yes|true|pos|positive|case|dead|died|death|event|malignant|1_\w+")

Classes = Mapping[str | Decimal, int]


def guess_outcome(profile: Profile, hints: Hints) -> OutcomeGuess:
    """Raises DataError if the column can be no outcome, or none of the model that was asked for."""
    column = profile.outcome
    kinds = FAMILIES[hints.model].outcomes if hints.model else tuple(KINDS_IN_WORDS)
    time = named(profile, hints.time, "--time") if hints.time else None
    if time and 2 * time.numeric <= time.known:
        raise DataError(f"--time: column {quoted(time.name)} does not hold numbers.")
    wants_a_number = hints.model in ("linear", "poisson")
    if is_number(column, 2 if wants_a_number else MAX_CODES):
        if "number" not in kinds:
            raise DataError(
                f"column {quoted(column.name)} is a number, and --model {hints.model} needs an "
                "outcome with classes, such as a status."
            )
        return _number(profile, hints.model, time)
    if time and "time" not in kinds:
        raise DataError(f"--model {hints.model} takes no --time for an outcome with classes.")
    if hints.time is None and "time" in kinds:
        time = guess_time(profile, hints, is_wanted=kinds == ("time",))
    if time is None and "class" not in kinds:
        raise DataError(
            f"--model {hints.model} needs the column of follow-up: name it with --time."
        )

    def with_classes(classes: Classes) -> OutcomeGuess:
        if time is None:
            return _class(classes, hints)
        return survival_outcome(profile, [*classes], time, hints)

    if is_cnsr(column):
        codes = {"event": [0], "censored": [*range(1, int(column.span[1]) + 1)]}
        guess = with_classes(dict.fromkeys(codes, 0))
        line = f"{entry('classes', codes)}  # as CDISC codes them"
        return evolve(guess, lines=[line, *guess.lines], event=Decimal(0))

    values = column.levels()
    _check_classes(column.name, values)
    if hints.model == "ordinal":
        return _ordered(values)
    cautions = []
    if values.rare_rows:
        # An undeclared class would stop the run, and so would a declared one this small.
        cautions.append(
            f"Left out {values.where}: fewer than {FEW} patients share their outcome. Correct "
            "them, or merge their class with another in outcome.classes. Then delete other_classes."
        )
    declared, set_aside, advice = _without_small(values.shared)
    guess = with_classes(declared)
    lines = [entry("classes", [*declared]), *guess.lines]
    lines += [line for each in advice for line in comment(each)]
    lines += [entry("missing", set_aside)] if set_aside else []
    cautions += [*advice, *guess.cautions]
    return evolve(guess, lines=lines, cautions=cautions, skipped=values.rare_rows)


def _number(profile: Profile, model: str | None, exposure: Column | None) -> OutcomeGuess:
    column = profile.outcome
    is_count = column.whole and column.span[0] >= 0
    if exposure and not (is_count and model in (None, "poisson")):
        raise DataError(
            f"--time goes with an outcome that is a status or a count, and {quoted(column.name)} "
            "is taken for a measurement."
        )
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
    if not model and is_follow_up(column, beside_a_status=bool(find(profile, "CNSR"))):
        statuses = (x.name for x in profile.others if is_status(x))
        status = next(map(quoted, statuses), "and the column that says how it ended")
        cautions.append(
            f"{quoted(column.name)} looks like a time of follow-up, and a linear model ignores "
            f"censoring. For survival, draft again with --outcome {status}."
        )
    recode = {column.name: guess.recode} if guess.recode else {}
    others = 'or "poisson", for a count' if is_count else ""
    found = OutcomeGuess(model or "linear", others, lines, cautions, recode, has_classes=False)
    if exposure is None:
        return found
    lines.append(entry("exposure", exposure.name))
    return evolve(found, model="poisson", other_models="", lines=lines, time=exposure.position)


def _ordered(values: Values) -> OutcomeGuess:
    """A small class is declared like any other, since the model joins it to its neighbour."""
    lines = [f"{entry('classes', [*values.shared])}  # check that they run from lowest to highest"]
    # To leave these out would choose patients by their outcome, and the draft must not name them.
    caution = (
        f"Fewer than {FEW} patients share the outcome in {values.where}, so the draft does not "
        "name it, and will not run until you add it to outcome.classes in its place."
    )
    return OutcomeGuess("ordinal", "", lines, [caution] if values.rare_rows else [])


def _class(classes: Classes, hints: Hints) -> OutcomeGuess:
    model = hints.model or ("logistic" if hints.exposure else None)  # an effect needs a regression
    if len(classes) > 2 and model in (None, "naive-bayes", "describe"):
        lines = [
            "# To merge classes: classes = { well = [0], ill = [1, 2] }",
            '# For an AUC, name the class whose risk is scored: positive = "ill"',
        ]
        return OutcomeGuess(model or "naive-bayes", '"logistic" needs two classes', lines)
    likeliest = min(
        reversed([*classes]),
        key=lambda each: (not _POSITIVE.fullmatch(str(each).casefold()), classes[each]),
    )
    line = f"positive = {literal(likeliest)}  # a guess: the class whose risk is scored"
    others = 'or "poisson", for risk ratios' if hints.exposure else 'or "rimarc", or "naive-bayes"'
    caution = (
        f"The outcome has {len(classes)} classes, and the draft sets {literal(likeliest)} against "
        "the rest. If they have an order, draft again with --model ordinal."
    )
    cautions = [caution] if len(classes) > 2 and not hints.model else []
    return OutcomeGuess(model or "logistic", others, [line], cautions, event=likeliest)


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
