"""The printed ring and both readings of the star add exactly."""

import pytest
import trio
from hypothesis import given, settings
from hypothesis import strategies as st
from parties import make_parties
from strategies import small_key

from wardsum.crypto.packing import Residue
from wardsum.errors import ProtocolViolation
from wardsum.protocols.paper.addition import AdditionKey, AdditionPlan, PooledStatistics
from wardsum.protocols.paper.ring import PrintedRing, RingPrefix
from wardsum.protocols.paper.star import FlatStar, RecursiveStar
from wardsum.protocols.paper.wire import BATCH

readings = pytest.mark.parametrize("reading", [PrintedRing, RecursiveStar, FlatStar])


async def totals_at_each(reading, vectors, bound):
    names = tuple(f"p{number}" for number in range(len(vectors)))
    totals = []

    async def hospital(me, vector):
        addition = reading(me, AdditionPlan(names, 256, bound))
        await addition.exchange_keys()
        own = await addition.add(vector)
        assert bool(own) == (me.name == addition.leader)
        totals.append(await addition.announce(PooledStatistics, own, len(vector)))

    async with trio.open_nursery() as nursery:
        for me, vector in zip(make_parties(*names), vectors, strict=True):
            nursery.start_soon(hospital, me, vector)
    return totals


@readings
@settings(max_examples=15)
@given(st.lists(st.tuples(*[st.integers(-(2**80), 2**80)] * 3), min_size=3, max_size=6))
def test_every_hospital_gets_the_signed_totals(reading, vectors):
    expected = [sum(column) for column in zip(*vectors, strict=True)]
    assert trio.run(totals_at_each, reading, vectors, 6 * 2**80) == [expected] * len(vectors)


@readings
def test_totals_of_zero_and_at_the_bound(reading):
    vectors = [[1, -1, 0, 1], [1, -1, 0, -1], [1, -1, 0, 0]]
    assert trio.run(totals_at_each, reading, vectors, 3) == [[3, -3, 0, 0]] * 3


@readings
def test_a_vector_longer_than_a_message(reading):
    vector = range(BATCH + 2)
    assert trio.run(totals_at_each, reading, [vector] * 3, 10**4)[1] == [3 * x for x in vector]


@pytest.mark.parametrize(
    ("modulus", "count", "other_key", "complaint"),
    [(5, 2, False, "modulus"), (7, 1, False, "1 values, not 2"), (7, 2, True, "another key")],
)
def test_a_neighbour_that_breaks_the_protocol_is_named(modulus, count, other_key, complaint):
    async def run():
        first, second, _ = make_parties("a", "b", "c")
        key, other = small_key().public, small_key(seed="other").public
        second.mailbox.codec.learn(other)
        value = (other if other_key else key).encrypt(1, first.random)
        await first.send("b", AdditionKey(key, Residue(key, modulus)))
        await first.send("b", RingPrefix((value,) * count))
        ring = PrintedRing(second, AdditionPlan(("a", "b", "c"), 256, 3))
        await ring.exchange_keys()
        await ring.add([0, 0])

    with pytest.raises(ProtocolViolation, match=f"a broke the protocol.*{complaint}"):
        trio.run(run)
