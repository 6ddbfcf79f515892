"""The blind test on every topology: its bits against plain integers, and its referee's view."""

from collections import Counter
from itertools import permutations, product
from types import SimpleNamespace

import pytest
import trio
from hypothesis import given, settings
from hypothesis import strategies as st
from parties import make_parties
from strategies import small_key

from wardsum.crypto.split_key import split
from wardsum.protocols.blocks.blind_test import BlindTestStart, Slot, blind_test, referee
from wardsum.protocols.blocks.pair import Pair
from wardsum.protocols.sum import blind_test as among_hospitals
from wardsum.protocols.sum import secure_sum
from wardsum.protocols.sum.blind_test import BlindTestRound, Coins
from wardsum.protocols.sum.routes import Ring, Star
from wardsum.protocols.sum.secure_sum import SecureSum, SumPlan

ANY_ROSTER = SimpleNamespace(answered=lambda _: (), check=lambda *_: None, bind=lambda _: None)
LARGEST = 2**40


@st.composite
def questions(draw):
    """Each site's vector, and some checks."""
    values = st.lists(st.integers(0, 9) | st.just(LARGEST), min_size=1, max_size=4, unique=True)
    checks = draw(st.lists(st.tuples(st.integers(1, 3), values), min_size=1, max_size=5))
    size = sum(count for count, _ in checks)
    vector = st.lists(st.integers(0, 2) | st.just(LARGEST), min_size=size, max_size=size)
    return draw(st.lists(vector, min_size=3, max_size=5)), checks


def plain_bits(vectors, checks):
    sums = list(map(sum, zip(*vectors, strict=True)))
    return [bool({sums.pop(0) for _ in range(count)} & set(values)) for count, values in checks]


@pytest.mark.parametrize("route", [Ring, Star])
@settings(max_examples=30)
@given(questions(), st.integers(0, 2**32), st.sampled_from([5, 2**18]))
def test_every_hospital_gets_the_plain_bits(route, question, seed, slots_in_a_message):
    (vectors, checks), found = question, []
    names = tuple("abcde"[: len(vectors)])

    async def hospital(me, vector):
        plan = SumPlan(route, names, 3, 256, b"", 60)
        sums = await SecureSum.committed(me, plan, ANY_ROSTER, has_patients=True)
        found.append(await sums.test(vector, checks))

    async def everyone():
        async with trio.open_nursery() as nursery:
            for me, vector in zip(make_parties(*names, seed=seed), vectors, strict=True):
                nursery.start_soon(hospital, me, vector)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(secure_sum, "SLOTS_IN_A_TEST", slots_in_a_message)
        trio.run(everyone)
    assert found == [plain_bits(vectors, checks)] * len(names)


@given(questions(), st.integers(0, 2**32))
def test_the_cloud_gets_the_plain_bits(question, seed):
    (vectors, checks), key = question, small_key()

    async def assist(pair):
        await referee(pair, await pair.me.receive(BlindTestStart, "cloud"))

    async def both():
        cloud, researcher = make_parties("cloud", "researcher", seed=seed)
        for party in (cloud, researcher):
            party.mailbox.codec.learn(key.public)
        clouds, researchers = split(key, cloud.random)
        sums = [key.public.encrypt(sum(x), cloud.random) for x in zip(*vectors, strict=True)]
        async with trio.open_nursery() as nursery:
            nursery.start_soon(assist, Pair(researcher, "cloud", researchers))
            return await blind_test(Pair(cloud, "researcher", clouds), sums, checks, 5 * LARGEST)

    assert trio.run(both) == plain_bits(vectors, checks)


class WithCoins(BlindTestRound):
    """A's or B's step 3 for given coins, as the leader sees it once its own stream is removed."""

    def __init__(self, checks, coins):
        route = SimpleNamespace(leader="L", roster=SimpleNamespace(present="LAB"))
        super().__init__(route, None, 1, checks)
        self.coins = lambda partner: coins
        self.stream = lambda other, use, count: [0] * count


def assert_views_depend_on_the_hits_alone(views):
    """`views` gives, for each input, its number of hits and the distribution of the view."""
    by_hits = {}
    for hits, view in views:
        assert by_hits.setdefault(hits, view) == view
    assert len(by_hits) == len({frozenset(view.items()) for view in by_hits.values()}) > 1


@pytest.mark.parametrize("check", [(2, [1]), (1, [1, 2])], ids=["two sums", "two values"])
def test_modulo_3_the_leaders_whole_view_depends_on_the_hits_alone(monkeypatch, check):
    prime, (count, values) = 3, check
    monkeypatch.setattr(among_hospitals, "PRIME", prime)
    scales, pads = product(range(1, prime), repeat=2), product(range(prime), repeat=2)
    rounds = [WithCoins([check], Coins(*x)) for x in product(scales, pads, permutations(range(2)))]

    def views():
        for a, b in product(product(range(prime), repeat=count), repeat=2):
            hits = sum((x + y) % prime in values for x, y in zip(a, b, strict=True))
            yield hits, Counter((*each.part_of_a(a), *each.part_of_b(b)) for each in rounds)

    assert_views_depend_on_the_hits_alone(views())


def test_modulo_7_a_slot_of_the_cloud_depends_on_the_hit_alone():
    def views():
        for x, v, padding in product(range(7), range(7), range(3)):
            slots = (Slot(x, v, scale, padding).blinded(7) for scale in range(1, 7))
            yield x == v, Counter(slot % 7 for slot in slots)

    assert_views_depend_on_the_hits_alone(views())
