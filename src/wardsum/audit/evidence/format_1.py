"""Reading the messages of a full trace of format 1, which wardsum 0.1 wrote."""

from collections.abc import Sequence

import cbor2
from attrs import evolve, frozen

from wardsum.actors.trace import Entry
from wardsum.scenario.settings import Scenario

_RETIRED = ("Survey", "SurveyReply", "SurveyTotals", "StrataTest", "StrataVerdict")


@frozen
class Retired:
    """Stands for a message of a step that no longer exists, and so cannot be examined."""


def as_it_ran(scenario: Scenario) -> Scenario:
    """It opened the whole table whatever `min_cell` said, and its folds were of another kind."""
    return evolve(scenario, recipe=evolve(scenario.recipe, min_cell=1), folds=None)


def is_retired(entry: Entry, earlier: Sequence[Entry]) -> bool:
    """Among hospitals, that is whatever follows the first total on a link."""
    link = entry.sender, entry.receiver
    again = entry.type in ("MaskedSum", "Commit", "SelfSeeds", "SumTotals") and any(
        each.type == "SumTotals"
        and ((each.sender, each.receiver) == link or entry.type != each.type)
        and entry.sender in (each.sender, each.receiver)
        for each in earlier
    )
    return again or entry.type in _RETIRED


def upgraded(entry: Entry, payload: bytes) -> bytes:
    """UNPACK took a number of slots of one width."""
    if entry.type != "UnpackRequest":
        return payload
    try:
        name, fields = cbor2.loads(payload)
        widths = [fields["width"]] * min(fields["slots"], 2**13)
        return cbor2.dumps([name, {"masked": fields["masked"], "widths": widths}])
    except (cbor2.CBORDecodeError, LookupError, TypeError, ValueError):
        return payload
