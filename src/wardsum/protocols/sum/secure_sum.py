"""One hospital's part in a study: the commit, and then a round for each sum or test.

After the commit a dropout ends the run, since the answers of two rosters would differ by one
hospital's patients.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Self

from attrs import frozen

from wardsum.actors.link import Name
from wardsum.actors.party import Party
from wardsum.crypto.packing import Packing
from wardsum.errors import RunFailed
from wardsum.protocols.batches import read_totals
from wardsum.protocols.checks import Check, in_batches
from wardsum.protocols.sum.blind_test import BlindTestRound
from wardsum.protocols.sum.commit import BEFORE_COMMIT, Consent, commit
from wardsum.protocols.sum.encrypted import add_encrypted, share_totals
from wardsum.protocols.sum.keys import KeyExchange, Session
from wardsum.protocols.sum.masked import add_masked
from wardsum.protocols.sum.roster import Dropout, Roster
from wardsum.protocols.sum.routes import Route

SLOTS_IN_A_TEST = 2**18


@frozen
class SumPlan:
    """What the hospitals agree on in public."""

    route: type[Route]
    hospitals: tuple[Name, ...]
    fewest: int
    """With fewer hospitals than this, the run fails before anyone commits."""
    key_bits: int
    study: bytes
    """The fingerprint of all that the hospitals have agreed on."""
    patience: float
    """Seconds of silence after which the transport gives a peer up."""


class SecureSum:
    """A series of rounds among the hospitals of one committed roster. `committed` makes one."""

    def __init__(self, route: Route, session: Session) -> None:
        self.route = route
        self.roster = route.roster
        self.session = session
        self._rounds = 0
        self._has_added = False

    @classmethod
    async def committed(
        cls,
        me: Party,
        plan: SumPlan,
        consent: Consent,
        close_entry: Callable[[], None] = lambda: None,
        *,
        has_patients: bool,
    ) -> Self:
        """Exchange keys with the other hospitals, and `commit` to a roster."""
        route = plan.route(me, Roster(plan.hospitals, plan.fewest, BEFORE_COMMIT), plan.patience)
        keys = KeyExchange(route, plan.study, plan.key_bits, has_patients=has_patients)
        return cls(route, await commit(route, keys, consent, close_entry))

    @contextmanager
    def round(self) -> Iterator[int]:
        """Begin a round, and give its number, which makes every mask of the round a new one.

        A dropout within the round raises RunFailed.
        """
        self._rounds += 1
        try:
            yield self._rounds
        except Dropout as dropout:
            raise RunFailed(
                f"{', '.join(sorted(dropout.gone - self.roster.gone))} fell silent after the sum "
                f"was committed; only the same roster ({', '.join(self.roster.present)}) may try "
                "again"
            ) from None

    async def add(self, vector: Sequence[int], bounds: Sequence[int]) -> list[int]:
        """Return the sum of every hospital's vector. Each value lies within ± its public bound.

        The first sum is the model's table, and travels under Paillier as well as the masks.
        """
        route = self.route
        session = self.session
        packing = Packing(session.key.bits, bounds, addends=len(self.roster.everyone))
        blocks = packing.pack(vector)
        add_up = add_masked if self._has_added else add_encrypted
        self._has_added = True
        with self.round() as number:
            masked = await route.me.compute.run(partial(session.masked, blocks, number))
            totals = await share_totals(route, session, await add_up(route, session, masked))
        return read_totals(packing, session.key, totals)

    async def test(self, vector: Sequence[int], checks: Sequence[Check]) -> list[bool]:
        """Return, for each check, whether any of its sums is one of its values. Nobody sees the
        sums."""
        hits: list[bool] = []
        for sums, batch in in_batches(checks, SLOTS_IN_A_TEST):
            with self.round() as number:
                test = BlindTestRound(self.route, self.session, number, batch)
                hits += await test.run(vector[sums])
        return hits
