"""Hand-wired parties, for testing one protocol step or a peer that misbehaves."""

import trio

from wardsum.actors.compute import Inline
from wardsum.actors.mailbox import Mailbox
from wardsum.actors.party import Observer, Party
from wardsum.actors.trace import Recorder, Trace
from wardsum.crypto.identity import Identity
from wardsum.crypto.randomness import Randomness
from wardsum.transports.memory import MemoryNetwork


def make_parties(*names, seed=0, max_wait=3600):
    """Call it inside trio."""
    network, recorder = MemoryNetwork(names), Recorder(Trace(), trio.current_time)
    random = {name: Randomness(f"{seed} {name}") for name in names}
    identities = {name: Identity.generate(random[name]) for name in names}
    directory = {name: identity.public for name, identity in identities.items()}
    return [
        Party(
            name,
            Mailbox(name, network.link(name), recorder, max_wait),
            random[name],
            Inline(),
            identities[name],
            directory,
            recorder,
            Observer(),
        )
        for name in names
    ]
