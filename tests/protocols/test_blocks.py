"""UNPACK, DOT, GE and what is built from them, against plain integers."""

from fractions import Fraction
from itertools import product

import trio
from hypothesis import example, given, settings
from hypothesis import strategies as st
from parties import make_parties
from strategies import signed, small_key

from wardsum.crypto.packing import Packing
from wardsum.crypto.split_key import split
from wardsum.protocols.blocks.compare import CompareRequest, at_least_zero, help_compare
from wardsum.protocols.blocks.dot import DotRequest, dot, help_dot
from wardsum.protocols.blocks.pair import Pair
from wardsum.protocols.blocks.unpack import UnpackRequest, help_unpack, unpack
from wardsum.protocols.cloud.releases import rounded_weights

KEY = small_key()
HELPERS = {UnpackRequest: help_unpack, DotRequest: help_dot, CompareRequest: help_compare}
seeds = st.integers(0, 2**32)


def between_cloud_and_researcher(step, seed=0):
    """Decrypts what `step(pair, encrypt)` leaves the cloud with."""

    async def assist(pair):
        while True:
            request = await pair.me.receive(tuple(HELPERS), "cloud")
            await HELPERS[type(request)](pair, request)

    async def both():
        cloud, researcher = make_parties("cloud", "researcher", seed=seed)
        for party in (cloud, researcher):
            party.mailbox.codec.learn(KEY.public)
        clouds, researchers = split(KEY, cloud.random)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(assist, Pair(researcher, "cloud", researchers))
            pair = Pair(cloud, "researcher", clouds)
            result = await step(pair, lambda x: KEY.public.encrypt(x, cloud.random))
            nursery.cancel_scope.cancel()
        return result

    return [KEY.public.centred(KEY.decrypt(each)) for each in trio.run(both)]


@given(st.integers(1, 2**20), st.data(), seeds)
def test_unpack_gives_each_slot(bound, data, seed):
    slot = st.sampled_from([0, bound]) | st.integers(0, bound)
    values = data.draw(st.lists(slot, min_size=1, max_size=25))
    packing = Packing(256, [bound] * len(values))

    def step(pair, encrypt):
        return unpack(pair, list(map(encrypt, packing.pack(values))), packing)

    assert between_cloud_and_researcher(step, seed) == values


terms = st.tuples(st.integers(0, 255), st.tuples(signed, signed))


@given(st.lists(st.lists(terms, min_size=1, max_size=4), min_size=1, max_size=3), seeds)
@example([[(a, (a, -1)) for a in range(100)], [(255, (1, 2))] * 40], 0)  # spans three requests
def test_dot_gives_each_sum_of_products(products, seed):
    async def step(pair, encrypt):
        encrypted = [[(encrypt(a), list(map(encrypt, x))) for a, x in each] for each in products]
        return [block for sums in await dot(pair, encrypted, 8) for block in sums]

    expected = [sum(a * x[at] for a, x in each) for each in products for at in (0, 1)]
    assert between_cloud_and_researcher(step, seed) == expected


def compare(values, bits, seed=0):
    def step(pair, encrypt):
        return at_least_zero(pair, list(map(encrypt, values)), bits)

    return between_cloud_and_researcher(step, seed)


def test_comparison_is_right_for_every_small_value():
    values = list(range(-7, 8)) * 12
    assert compare(values, 3) == [int(value >= 0) for value in values]


@settings(max_examples=25)
@given(st.integers(1, 62), st.data(), seeds)
def test_comparison_is_right_at_any_width(bits, data, seed):
    top = 2**bits - 1
    values = [0, -1, top, -top, data.draw(st.integers(-top, top))]
    assert compare(values, bits, seed) == [int(value >= 0) for value in values]


def exact_weight(bins):
    """From the definition of the AUC: the chance that a positive outranks a negative."""
    people = [(Fraction(p, n + p), y) for n, p in bins for y in [0] * n + [1] * p]
    pairs = list(product((s for s, y in people if y), (s for s, y in people if not y)))
    return Fraction(sum((a > b) - (a < b) for a, b in pairs), len(pairs)) if pairs else 0


bins = st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=1, max_size=4)


@settings(max_examples=15)
@given(st.lists(bins, min_size=1, max_size=2))
@example([[(20, 0), (0, 20)], [(3, 0), (2, 0)], [(0, 0)]])  # perfect, one class, and nobody
def test_weights_are_rounded_down_to_128ths(features):
    def step(pair, encrypt):
        encrypted = [[(encrypt(n), encrypt(p)) for n, p in feature] for feature in features]
        return rounded_weights(pair, encrypted, people=40)

    expected = [min(127, int(128 * exact_weight(feature))) for feature in features]
    assert between_cloud_and_researcher(step) == expected
