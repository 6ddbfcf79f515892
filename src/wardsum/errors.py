"""Expected failures. Each class says whose fault it is, and carries the exit status."""

from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from typing import Any


class WardsumError(Exception):
    exit_status = 3

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle it as it stands. Python would call `__init__` with the message alone, and a
        multiprocessing.Pool hangs on an error that it cannot rebuild."""
        return type(self).__new__, (type(self), *self.args), vars(self)


class InputError(WardsumError):
    """Something that the user gave is wrong."""

    exit_status = 2


class ScenarioError(InputError):
    """The scenario is wrong. Lists every problem found."""

    def __init__(self, source: str, problems: Iterable[str]) -> None:
        self.problems = tuple(problems)
        super().__init__("\n  ".join([f"{source} cannot be used:", *self.problems]))


class DataError(InputError):
    """A data file is wrong. The text may quote a cell, so it never leaves its own site."""


class Refused(InputError):
    """A privacy rule forbids the release. The text names the rule and no patient's value."""


class TooClose(Refused):
    """Some analyses differ by too few patients, and not every site has consented to that."""


class Withheld(Refused):
    """The totals are too few to release. Only a party that has seen them may know that."""


class Dominated(Withheld):
    """One patient would dominate a fit. `own_note` is given a site, and says which of its rows that
    is, if any. The note is for that site alone."""

    def __init__(self, text: str, own_note: Callable[[Any], str | None] | None = None) -> None:
        self.own_note = own_note
        super().__init__(text)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), self.args

    def among(self, patients: Callable[[Any], Any]) -> "Dominated":
        """The same refusal, whose note is about the part of a site that `patients` picks out."""
        note = self.own_note
        return Dominated(str(self), note and (lambda site: note(patients(site))))


class NoResults(Withheld):
    """Every analysis of a plan is withheld."""

    def __init__(self, refusals: Mapping[str, Withheld]) -> None:
        self.refusals = refusals
        lines = (f"{name}: {refusal}" for name, refusal in refusals.items())
        super().__init__("\n  ".join(["no analysis has a result:", *lines]))


class RunFailed(WardsumError):
    """The parties could not finish."""


class PeerSilent(RunFailed):
    """A peer is gone. `cause` is the reason that it gave for leaving, if it gave one.

    The failure is `transient` if a party or a link was lost, so that another try may succeed. That
    is so when the peer gave no cause, and when it said so.
    """

    def __init__(self, peer: str, cause: str | None = None, *, transient: bool = False) -> None:
        self.peer = peer
        self.cause = cause
        self.transient = transient or not cause
        super().__init__(cause or f"{peer} fell silent")


class LinkBroken(PeerSilent):
    """The link between the party `name` and a peer broke for good, though both may be healthy.

    It has no `cause`, since the peer gave none. `sequel` says what came of the break.
    """

    def __init__(self, name: str, peer: str, sequel: str) -> None:
        super().__init__(peer)
        self.args = (f"{self.between(name, peer)}, and {sequel}",)

    @staticmethod
    def between(one: str, other: str) -> str:
        """Say that a link broke, in the same words at both of its ends."""
        return f"the link between {min(one, other)} and {max(one, other)} broke"


class ProtocolViolation(RunFailed):
    """A peer sent something that the protocol does not allow."""

    def __init__(self, peer: str, what: str) -> None:
        self.peer = peer
        super().__init__(f"{peer} broke the protocol: {what}")


class Malformed(ValueError):
    """What a peer sent does not fit. Only this, and no other error, is blamed on that peer.

    Its text never quotes what was sent.
    """


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A clause naming the nearest valid spelling, or nothing if none is near."""
    by_fold = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(word[:100].casefold(), by_fold, n=1)
    return f'; did you mean "{by_fold[nearest[0]]}"?' if nearest else ""
