"""The hospitals' protocol as it appears on the wire: its attempts, and their rounds."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from attrs import Factory, define

from wardsum.audit.evidence.recording import Message
from wardsum.crypto.paillier import PublicKey
from wardsum.protocols.shares.circuit_round import Corrections, MaskedSums, MaskedValues, Outputs
from wardsum.protocols.sum.blind_test import BlindedSlots, MaskedCounts, Verdicts
from wardsum.protocols.sum.commit import Commit
from wardsum.protocols.sum.encrypted import MaskedSum, SumTotals
from wardsum.protocols.sum.keys import AllKeyOffers, SumKey
from wardsum.protocols.sum.masked import MaskedPart
from wardsum.protocols.sum.roster import Regroup
from wardsum.scenario.settings import Scenario

BySender = defaultdict[int, dict[str, Message]]
"""By round, which counts from 1, and then by sender."""


def is_ring(scenario: Scenario) -> bool:
    return scenario.topology.centre(scenario.roles) is None


def testers(scenario: Scenario, roster: Sequence[str]) -> list[str]:
    """The three hospitals that run the blind tests and the circuits, with the leader first."""
    return list(roster if is_ring(scenario) else [roster[-1], *roster[:-1]])[:3]


@define(repr=False, eq=False)
class Attempt:
    """One roster's messages."""

    roster: tuple[str, ...]
    key: PublicKey | None = None
    offers: tuple[bytes, ...] = ()
    committed: bool = False
    sums: BySender = Factory(lambda: defaultdict(dict))
    counts: BySender = Factory(lambda: defaultdict(dict))
    slots: BySender = Factory(lambda: defaultdict(dict))
    on_shares: defaultdict[int, list[Message]] = Factory(lambda: defaultdict(list))
    announced: defaultdict[int, list[Message]] = Factory(lambda: defaultdict(list))
    """Each round's answer, on every link that it took."""

    @property
    def totals(self) -> dict[int, Message]:
        firsts = {number: each[0] for number, each in self.announced.items()}
        return {number: x for number, x in firsts.items() if isinstance(x.content, SumTotals)}

    @property
    def uncommitted(self) -> frozenset[str]:
        """The hospitals that never agreed to this roster."""
        return frozenset(() if self.committed else self.roster)


def attempts(scenario: Scenario, messages: Iterable[Message]) -> list[Attempt]:
    """A message belongs to the roster that its sender last announced on that link."""
    found: dict[tuple[str, ...], Attempt] = {}
    rosters: dict[tuple[str, str], tuple[str, ...]] = {}
    hospitals = scenario.holders
    for message in messages:
        link, content, number = (message.sender, message.receiver), message.content, message.round
        if isinstance(content, Regroup):
            rosters[link] = tuple(name for name in hospitals if name not in content.gone)
        roster = rosters.get(link, hospitals)
        if isinstance(content, SumKey):
            found.setdefault(roster, Attempt(roster)).key = content.key
        if (attempt := found.get(roster)) is None:
            continue
        match content:
            case AllKeyOffers():
                attempt.offers = tuple(offer.exchange_key for offer in content.offers)
            case Commit():
                attempt.committed = True
            case MaskedSum() | MaskedPart():
                attempt.sums[number][message.sender] = message
            case MaskedCounts():
                attempt.counts[number][message.sender] = message
            case BlindedSlots():
                attempt.slots[number][message.sender] = message
            case MaskedSums() | Corrections() | MaskedValues():
                attempt.on_shares[number].append(message)
            case SumTotals() | Verdicts() | Outputs():
                attempt.announced[number].append(message)
    return list(found.values())
