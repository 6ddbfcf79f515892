"""One hospital's part in all the sums and tests of a study, with dropouts handled around them.

The hospitals first *commit* to a roster. Until then the survivors of a dropout start again with new
keys. From then on a dropout ends the run, since the answers of two rosters would differ by one
hospital's patients.
"""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol, TypeVar

from attrs import frozen

from wardsum.actors.codec import message
from wardsum.actors.link import Name
from wardsum.actors.party import Party
from wardsum.crypto.packing import Packing
from wardsum.crypto.paillier import Ciphertext
from wardsum.errors import RunFailed
from wardsum.protocols.batches import read_totals
from wardsum.protocols.checks import Check, in_batches
from wardsum.protocols.sum import encrypted
from wardsum.protocols.sum.blind_test import BlindTestRound
from wardsum.protocols.sum.keys import AllKeyOffers, KeyExchange, KeyOffers, Session, SumKey
from wardsum.protocols.sum.masked import add_masked
from wardsum.protocols.sum.roster import Dropout, Roster
from wardsum.protocols.sum.routes import Route

T = TypeVar("T")

SLOTS_IN_A_TEST = 2**18


@message
class Ready:
    """In place of a first sum, when the study begins with a test: everyone has its seeds."""

    items: tuple[bool, ...]


@message
class Commit:
    """Every hospital has answered. From here on the roster cannot change."""


_BEFORE_COMMIT = (SumKey, KeyOffers, AllKeyOffers, encrypted.MaskedSum, Ready)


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


class Consent(Protocol):
    """A hospital's own rules on whom its data may be summed with."""

    def check(self, roster: Sequence[Name], with_patients: Sequence[Name]) -> None:
        """Before anything of its data is sent. Raises Refused."""

    def bind(self, roster: Sequence[Name]) -> None:
        """At the commit, before any answer can be known."""


class SecureSum:
    """A series of sums and blind tests, all over the roster that commits to the first.

    `close_entry` is called once no lost hospital can be taken back: at the commit, or when the
    others go on without one.
    """

    def __init__(
        self,
        me: Party,
        plan: SumPlan,
        consent: Consent,
        close_entry: Callable[[], None] = lambda: None,
        *,
        has_patients: bool,
    ) -> None:
        self._close_entry = close_entry
        self._me = me
        self._plan = plan
        self._consent = consent
        self.roster = Roster(plan.hospitals, plan.fewest, _BEFORE_COMMIT)
        self._route = plan.route(me, self.roster, plan.patience)
        self._keys = KeyExchange(self._route, plan.study, plan.key_bits, has_patients=has_patients)
        self.session: Session | None = None
        """Set at the commit."""
        self._round = 0
        self._has_added = False

    async def add(self, vector: Sequence[int], bounds: Sequence[int]) -> list[int]:
        """The sum of every hospital's vector. Each value lies within ± its public bound.

        The first is the model's table, and travels under Paillier too.
        """
        packing = Packing(self._plan.key_bits, bounds, addends=len(self._plan.hospitals))
        blocks = packing.pack(vector)
        self._round += 1
        with self._no_more_dropouts():
            if self.session is None:
                totals = await self._commit_with_a_sum(blocks)
            elif not self._has_added:
                totals = await self._sum_under_paillier(self.session, blocks)
            else:
                totals = await self._sum_under_masks(self.session, blocks)
        self._has_added = True
        assert self.session is not None
        return read_totals(packing, self.session.key, totals)

    async def test(self, vector: Sequence[int], checks: Sequence[Check]) -> list[bool]:
        """For each check, whether any of its sums is one of its values. Nobody sees the sums."""
        hits: list[bool] = []
        with self._no_more_dropouts():
            session = self.session or (await self._commit(self._roll_call))[0]
            for sums, batch in in_batches(checks, SLOTS_IN_A_TEST):
                self._round += 1
                test = BlindTestRound(self._route, session, self._round, batch)
                hits += await test.run(vector[sums])
        return hits

    async def _commit_with_a_sum(self, blocks: Sequence[int]) -> list[int]:
        route = self._route

        async def contribute(session: Session) -> tuple[bytes, list[Ciphertext]]:
            seed, masked = self._me.random.token("self seed"), await self._masked(session, blocks)
            own = encrypted.with_self_mask(session, masked, seed)
            return seed, await encrypted.add_encrypted(route, session, own)

        session, (seed, sums) = await self._commit(contribute)
        if route.leading:
            seeds = await route.gather(encrypted.SelfSeeds, seed)
            return await encrypted.open_sum(route, session, sums, seeds)
        await route.contribute(encrypted.SelfSeeds, seed)
        return await encrypted.hear_totals(route)

    async def _sum_under_paillier(self, session: Session, blocks: Sequence[int]) -> list[int]:
        route = self._route
        sums = await encrypted.add_encrypted(route, session, await self._masked(session, blocks))
        if route.leading:
            return await encrypted.open_sum(route, session, sums)
        return await encrypted.hear_totals(route)

    async def _sum_under_masks(self, session: Session, blocks: Sequence[int]) -> list[int]:
        route = self._route
        totals = await add_masked(route, session, await self._masked(session, blocks))
        if route.leading:
            return await encrypted.announce_totals(route, session, totals)
        return await encrypted.hear_totals(route)

    async def _masked(self, session: Session, blocks: Sequence[int]) -> list[int]:
        return await self._me.compute.run(lambda: session.masked(blocks, self._round))

    async def _roll_call(self, session: Session) -> None:
        await (self._route.gather if self._route.leading else self._route.contribute)(Ready, True)

    async def _commit(self, first_pass: Callable[[Session], Awaitable[T]]) -> tuple[Session, T]:
        """Exchange keys and make one pass through everyone, again and again until nobody drops."""
        route = self._route
        while True:
            try:
                session = await self._keys.run()
                self._consent.check(self.roster.present, session.with_patients)
                result = await first_pass(session)
                await (route.announce(Commit()) if route.leading else route.hear(Commit))
            except Dropout as dropout:
                self._close_entry()
                await route.regroup(dropout.gone)
                continue
            self._close_entry()
            self._consent.bind(self.roster.present)
            self.session, self.roster.committed = session, True
            return session, result

    @contextmanager
    def _no_more_dropouts(self) -> Iterator[None]:
        try:
            yield
        except Dropout as dropout:
            raise RunFailed(
                f"{', '.join(sorted(dropout.gone - self.roster.gone))} fell silent after the sum "
                f"was committed; only the same roster ({', '.join(self.roster.present)}) may try "
                "again"
            ) from None
