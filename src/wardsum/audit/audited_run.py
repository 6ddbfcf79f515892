"""One run under examination: its recording, its truth, and each coalition's view and ideal."""

from collections.abc import Iterable, Iterator
from functools import cache, cached_property

from wardsum.audit.evidence import derivation, view
from wardsum.audit.evidence.attempts import attempts
from wardsum.audit.evidence.recording import Recording
from wardsum.audit.findings import Coalition, Finding
from wardsum.audit.oracle.claims import Claim, score
from wardsum.audit.oracle.ideal import ideal
from wardsum.audit.oracle.rounds import DeclaredTotal
from wardsum.audit.oracle.truth import Roster, Truth


class AuditedRun:
    """`view` and `ideal` take a coalition, and are worked out once for each."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.scenario = recording.scenario
        self.view = cache(self._view)
        self.ideal = cache(lambda members: ideal(self.truth, members))

    @cached_property
    def truth(self) -> Truth:
        return Truth.of(self.recording)

    @property
    def everyone(self) -> view.View:
        return self.view(tuple(self.scenario.parties))

    def confirmed(self, members: Coalition, claims: Iterable[Claim]) -> Iterator[Finding]:
        """Those of a coalition's claims that are true."""
        return filter(None, (score(claim, self.truth, self.ideal(members)) for claim in claims))

    def _view(self, members: Coalition) -> view.View:
        def known_sum(roster: Roster, number: int) -> view.KnownSum | None:
            found = self.truth.sent_rounds(roster).get(number)
            own = self.truth.summed([name for name in roster if name in members], number, roster)
            if not isinstance(found, DeclaredTotal) or own is None:
                return None
            return view.KnownSum(found.what, found.is_table, found.bounds, own)

        return view.view_of(self.recording, members, known_sum, self._public_seeds)

    @cached_property
    def _public_seeds(self) -> view.PublicSeeds:
        """Any seed that a hospital used and that public values give is known to everyone."""
        recording, found = self.recording, dict[tuple[bytes, ...], dict[int, dict[int, bytes]]]()
        for attempt in attempts(self.scenario, recording.messages):
            roster, offers = attempt.roster, attempt.offers
            if attempt.key is None or not offers:
                continue
            session = derivation.session_id(recording.study, roster, attempt.key.n, offers)
            for at, name in enumerate(roster):
                used = recording.pair_seeds.get((name, offers[at]), {})
                other = (at + 1) % len(roster)
                # Guessing is slow, so it goes on only if it works for one of the hospital's seeds.
                for peer in sorted(used, key=lambda peer: peer != other):
                    if used[peer] not in derivation.seeds_from_public_values(
                        at, peer, offers, session
                    ):
                        break
                    found.setdefault(offers, {}).setdefault(at, {})[peer] = used[peer]
        return found
