"""No one hospital's view of a circuit depends on the secret."""

from collections import defaultdict

import numpy as np
import pytest
from on_shares import on_shares
from scipy.stats import binomtest

from wardsum.actors.mailbox import Mailbox
from wardsum.circuits.fixed_point import to_bytes
from wardsum.models.questions.kinds import Figure
from wardsum.models.questions.revealing import reveal, shared
from wardsum.protocols.shares.holder import Holder
from wardsum.protocols.shares.randomness import Source
from wardsum.protocols.sum.routes import Ring, Star

COPIES = 256
"""Of each secret in one circuit. Each has masks of its own, and so is one sample of a view."""
WORLDS = [[0, 0, 0, 0], [-(2**45), 12345, 2**45 + 2**30, -1]]
"""Each hospital's part of the secret. Both sums give the same outputs."""
ON_SHARES = ("MaskedSums", "Corrections", "MaskedValues")


def program():
    x = shared(lambda site: [site] * COPIES, COPIES, 40)
    return reveal("", Figure(x * x, 1), x < -1, x[:, None] > [1, 2, 4])


def observed(monkeypatch, parts, route):
    """The messages that each hospital receives, and the values that the two holders open."""
    received, opened = defaultdict(list), []
    send, open_numbers, open_bits = Mailbox.send, Holder.open_numbers, Holder.open_bits

    async def recording_send(self, receiver, content):
        if type(content).__name__ in ON_SHARES:
            received[receiver].append((self.name, type(content).__name__, content.values))
        await send(self, receiver, content)

    def keep(raw):
        opened.append(np.unpackbits(np.frombuffer(raw, np.uint8)))

    def recording_numbers(self, *shares):
        values = yield from open_numbers(self, *shares)
        for each in values:
            keep(to_bytes(each))
        return values

    def recording_bits(self, share):
        bits = yield from open_bits(self, share)
        keep(bits.tobytes())
        return bits

    with monkeypatch.context() as patch:
        patch.setattr(Mailbox, "send", recording_send)
        patch.setattr(Holder, "open_numbers", recording_numbers)
        patch.setattr(Holder, "open_bits", recording_bits)
        assert not any(x.any() for found in on_shares(program, parts, route) for x in found)
    return received, opened


def is_uniform(samples):
    """Whether each bit is a fair coin over the copies, which lie along the first axis."""
    ones = samples.reshape(COPIES, -1).sum(axis=0)
    return binomtest(int(max(ones.max(), COPIES - ones.min())), COPIES).pvalue > 1e-9


def all_uniform(opened):
    return all(map(is_uniform, opened))


@pytest.mark.parametrize("route", [Ring, Star])
def test_each_view_has_one_shape_and_is_uniform_in_both_worlds(route, monkeypatch):
    shapes = []
    for parts in WORLDS:
        received, opened = observed(monkeypatch, parts, route)
        shapes.append({k: sorted((*x[:2], len(x[2])) for x in v) for k, v in received.items()})
        assert len(opened) == 2 * (1 + 3 + 5 + 5)  # each holder opens once in each exchange
        assert all_uniform(opened)
        for _, kind, values in (each for view in received.values() for each in view):
            if kind == "MaskedSums":
                assert is_uniform(np.unpackbits(np.frombuffer(values, np.uint8)))
    assert shapes[0] == shapes[1]


@pytest.mark.parametrize(("route", "holders", "supplier"), [(Ring, "ab", "c"), (Star, "da", "b")])
def test_only_the_holders_see_their_exchanges(route, holders, supplier, monkeypatch):
    received, _ = observed(monkeypatch, WORLDS[1], route)
    assert supplier not in received
    for name, view in received.items():
        for sender, kind, _ in view:
            assert kind != "MaskedValues" or {name, sender} == set(holders)


def test_randomness_of_zeros_would_be_noticed(monkeypatch):
    monkeypatch.setattr(Source, "seeded", classmethod(lambda cls, *_: cls(bytes)))
    assert not all_uniform(observed(monkeypatch, WORLDS[1], Ring)[1])
