"""The commit, by which the hospitals fix their roster before any of their data is sent.

They exchange keys, each answers a roll call, and the leader announces the commit. If a hospital is
lost on the way, the others start again with new keys. No message so far depends on a patient's
values, so a late one does no harm.
"""

from collections.abc import Callable, Sequence
from typing import Protocol

from wardsum.actors.codec import message
from wardsum.actors.link import Name
from wardsum.protocols.sum.keys import AllKeyOffers, KeyExchange, KeyOffers, Session, SumKey
from wardsum.protocols.sum.roster import Dropout
from wardsum.protocols.sum.routes import Route


@message
class Ready:
    """The roll call. Each item says that a hospital has its seeds, and consents to the roster."""

    items: tuple[bool, ...]


@message
class Commit:
    """The leader's word that every hospital has answered. From here on the roster cannot change."""


BEFORE_COMMIT = (SumKey, KeyOffers, AllKeyOffers, Ready)
"""The messages that may still be under way when an attempt is abandoned."""


class Consent(Protocol):
    """A hospital's own rules on whom its data may be summed with."""

    def answered(self, roster: Sequence[Name]) -> tuple[bytes, ...]:
        """A digest of each analysis that the hospital has answered before with this roster."""

    def check(self, roster: Sequence[Name], with_patients: Sequence[Name]) -> None:
        """Raise Refused if the hospital will not answer the roll call of this roster."""

    def bind(self, roster: Sequence[Name]) -> None:
        """Remember the committed roster, before anything of the hospital's data is sent."""


async def commit(
    route: Route, keys: KeyExchange, consent: Consent, close_entry: Callable[[], None]
) -> Session:
    """Return the session of the first attempt that loses no hospital.

    `close_entry` is called once no lost hospital can be taken back: at the commit, or when the
    others go on without one.
    """
    while True:
        try:
            session = await keys.run(consent.answered(route.roster.present))
            consent.check(route.roster.present, session.with_patients)
            await _roll_call(route)
        except Dropout as dropout:
            close_entry()
            await route.regroup(dropout.gone)
        else:
            close_entry()
            consent.bind(route.roster.present)
            route.roster.committed = True
            return session


async def _roll_call(route: Route) -> None:
    if route.leading:
        await route.gather(Ready, True)
        await route.announce(Commit())
    else:
        await route.contribute(Ready, True)
        await route.hear(Commit)
