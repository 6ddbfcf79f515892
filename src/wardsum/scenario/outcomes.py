"""From the keys of `[outcome]` to an outcome of the kind that they describe, and back."""

from decimal import Decimal

from wardsum.models.data.dictionary import Label, Outcome, OutcomeKind, fold_text
from wardsum.models.data.exact import DEFAULT_DECIMALS
from wardsum.models.data.outcomes import KINDS_IN_WORDS, ClassOutcome, NumberOutcome, TimeOutcome
from wardsum.models.model_format import converter
from wardsum.scenario import keys, values
from wardsum.scenario.references import level_of
from wardsum.scenario.structuring import Place
from wardsum.scenario.values import shown
from wardsum.text import listed

_CLASSES = 'list them, as in ["no", "yes"]'
_NEEDED: dict[OutcomeKind, dict[str, str]] = {
    "class": {"classes": f'{_CLASSES}, or set type = "number"'},
    "number": {},
    "time": {
        "classes": "list the values of the status, as in { censored = [0], died = [1] }",
        "positive": "name the class that is the event",
        "time": "name the column of follow-up",
        "horizon": "give the time at which curves end, and by which a risk is given",
    },
}
_NUMBER = 'type = "number"'
_TIME = "a time to an event, which outcome.time declares"
_OF_A_TIME = ["horizon", "times", "entry", "censor_at", "competing"]
_FORBIDDEN: dict[OutcomeKind, dict[str, str]] = {
    "class": {
        **dict.fromkeys(["exposure", "cap", "transform"], _NUMBER),
        "time": 'type = "time"',
        **dict.fromkeys(_OF_A_TIME, _TIME),
        **dict.fromkeys(["unit", "decimals"], f"{_NUMBER}, or to {_TIME}"),
    },
    "number": {
        **dict.fromkeys(["classes", "positive"], "a class"),
        **dict.fromkeys(["time", *_OF_A_TIME], "a time to an event"),
    },
    "time": dict.fromkeys(["exposure", "cap", "transform"], _NUMBER),
}
"""For each kind, the keys that it cannot have, and what they belong to."""


def build_outcome(given: keys.Outcome, place: Place) -> Outcome | None:
    """The outcome that the keys describe, or None if `place` has been told what is wrong."""
    if "type" in place and given.type is None:
        return None
    before = len(place.problems)
    kind = given.type or ("time" if "time" in place else "class")
    for key, advice in _NEEDED[kind].items():
        if key not in place:
            place.report(key, f"is missing; {advice}")
    for key, owner in _FORBIDDEN[kind].items():
        place.forbid([key], f"belongs to {owner}, and this outcome is {KINDS_IN_WORDS[kind]}")
    for key, name in [("time", given.time), ("entry", given.entry), ("exposure", given.exposure)]:
        if name is not None and fold_text(name) in ("", fold_text(given.column or "")):
            place.report(key, "needs a column of its own, apart from outcome.column")
    if given.entry and fold_text(given.entry) == fold_text(given.time or ""):
        place.report("entry", "needs a column of its own, apart from outcome.time")
    decimals = DEFAULT_DECIMALS if given.decimals is None else given.decimals
    if given.horizon and not all(0 < each <= given.horizon for each in given.times):
        place.report("times", "each must be above 0, and no later than outcome.horizon")
    elif any(each * 10**decimals % 1 for each in given.times):
        place.report("times", f"each can have at most {decimals} decimals, as the times are read")
    if given.censor_at and given.horizon and given.censor_at < given.horizon:
        place.report("censor_at", "is before outcome.horizon, to which nobody would be followed")
    elif given.censor_at and given.censor_at * 10**decimals % 1:
        place.report("censor_at", f"can have at most {decimals} decimals, as the times are read")
    classes = given.classes or ()
    at = place.resolve("positive", level_of(classes)) if classes else None
    competing = place.resolve("competing", values.list_of(level_of(classes))) if classes else None
    if len(place.problems) > before or not place.is_sound:
        return None
    column = given.column or ""
    if kind == "number":
        label = Label(given.label, given.unit)
        return NumberOutcome(
            column,
            given.exposure,
            given.missing,
            decimals,
            cap=given.cap,
            transform=given.transform,
            label=label,
        )
    positive = None if at is None else classes[at].name
    if given.time is None or given.horizon is None:
        return ClassOutcome(column, classes, positive, given.missing, Label(given.label))
    outcome = TimeOutcome(
        column,
        classes,
        positive,
        given.missing,
        Label(given.label),
        time=given.time,
        horizon=given.horizon,
        unit=given.unit,
        decimals=decimals,
        entry=given.entry,
        censor_at=given.censor_at,
        competing=tuple(classes[each].name for each in sorted({*(competing or ())})),
    )
    _check_statuses(outcome, place)
    return outcome if len(place.problems) == before else None


def _check_statuses(outcome: TimeOutcome, place: Place) -> None:
    """Each class of a time must be the event, a competing event or censoring, and say which."""
    if outcome.positive in outcome.competing:
        place.report("competing", f"lists {shown(outcome.positive)}, which is the event itself")
    elif outcome.names[2:] and "competing" not in place:
        others = listed(list(map(shown, outcome.censoring)), joint="or")
        place.report(
            "competing",
            f"is missing; list any of {others} that prevents the event, as death prevents a "
            "relapse. If they are all censoring, write competing = []",
        )
    elif outcome.censor_at and not outcome.censoring:
        place.report("censor_at", 'needs a class of the censored; add one, such as "censored"')


def outcome_keys(outcome: Outcome) -> dict[str, object]:
    """The keys of `[outcome]` that declare this outcome again."""
    found: dict[str, object] = converter.unstructure(outcome)
    found.pop("is_count", None)  # the model says that
    if outcome.classes:
        found["classes"] = {level.name: level.spellings for level in outcome.classes}
    if isinstance(outcome, TimeOutcome):
        found["competing"] = list(outcome.competing)
    for key in found.keys() & {"horizon", "censor_at", "cap"}:
        found[key] = Decimal(str(found[key]))
    return found
