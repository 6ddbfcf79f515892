"""UNPACK, DOT, GE and what is built from them, against plain integers."""

from fractions import Fraction
from itertools import product

import pytest
import trio
from hypothesis import example, given, settings
from hypothesis import strategies as st
from parties import make_parties
from strategies import signed, small_key
from strategies import values as doses

from wardsum.crypto.packing import Packing
from wardsum.crypto.split_key import split
from wardsum.models.data.table_shape import FeatureShape, TableShape
from wardsum.protocols.blocks.compare import CompareRequest, at_least_zero, help_compare
from wardsum.protocols.blocks.dot import DotRequest, dot, help_dot
from wardsum.protocols.blocks.pair import Pair
from wardsum.protocols.blocks.unpack import UnpackRequest, help_unpack, unpack
from wardsum.releases.weights import rounded_weights

HELPERS = {UnpackRequest: help_unpack, DotRequest: help_dot, CompareRequest: help_compare}
seeds = st.integers(0, 2**32)


def between_cloud_and_researcher(step, seed=0, key_bits=256):
    """Decrypts what `step(pair, encrypt)` leaves the cloud with."""
    key = small_key(key_bits)

    async def assist(pair):
        while True:
            request = await pair.me.receive(tuple(HELPERS), "cloud")
            await HELPERS[type(request)](pair, request)

    async def both():
        cloud, researcher = make_parties("cloud", "researcher", seed=seed)
        for party in (cloud, researcher):
            party.mailbox.codec.learn(key.public)
        clouds, researchers = split(key, cloud.random)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(assist, Pair(researcher, "cloud", researchers))
            pair = Pair(cloud, "researcher", clouds)
            result = await step(pair, lambda x: key.public.encrypt(x, cloud.random))
            nursery.cancel_scope.cancel()
        return result

    return [key.public.centred(key.decrypt(each)) for each in trio.run(both)]


def unpacked(tables, packing, seed=0, key_bits=256, **options):
    """The slots of all the tables, end to end."""

    async def step(pair, encrypt):
        packed = [list(map(encrypt, packing.pack(each))) for each in tables]
        return [slot for each in await unpack(pair, packed, packing, **options) for slot in each]

    return between_cloud_and_researcher(step, seed, key_bits)


def within(bounds):
    return st.tuples(*(st.sampled_from([0, bound]) | st.integers(0, bound) for bound in bounds))


widths = st.lists(
    st.integers(1, 2**20) | st.sampled_from([1, 2**63, 2**130]), min_size=1, max_size=12
)


@given(st.integers(1, 2**20), st.integers(1, 25), st.data(), seeds)
def test_unpack_gives_each_slot(bound, count, data, seed):
    values = data.draw(within([bound] * count))
    assert unpacked([values], Packing(256, [bound] * count), seed) == list(values)


@given(widths, st.data(), seeds)
def test_unpack_gives_slots_of_unequal_widths_from_several_tables(bounds, data, seed):
    tables = data.draw(st.lists(within(bounds), min_size=1, max_size=3))
    assert unpacked(tables, Packing(256, bounds), seed) == [x for each in tables for x in each]


@given(widths, st.data(), seeds)
def test_unpack_can_stop_after_the_first_slots(bounds, data, seed):
    one, other = data.draw(within(bounds)), data.draw(within(bounds))
    first = data.draw(st.integers(1, len(bounds)))
    found = unpacked([one, other], Packing(256, bounds), seed, first=first)
    assert found == [*one[:first], *other[:first]]


def test_unpack_takes_more_blocks_than_one_batch_holds():
    values = [2**130 - at for at in range(70)]
    assert unpacked([values], Packing(256, [2**130] * 70)) == values


@pytest.mark.parametrize(
    ("bits", "straddling"), [(256, {True}), (448, {True, False}), (1024, {False})]
)
@settings(max_examples=30)
@given(st.lists(st.lists(doses, max_size=3), min_size=4, max_size=4), seeds)
@example([[-3], [-(2**63) + 1] * 3, [], [-1, 1]], 0)
def test_unpack_gives_the_counts_of_a_gaussian_table_and_keeps_its_sums(
    bits, straddling, groups, seed
):
    # Under a small key a sum ends its block, and its sum of squares lies in the next.
    shape = TableShape(2, (FeatureShape("moments", 1),) * 2)
    packing, signs = Packing(bits, shape.bounds(3)), set(shape.signed_slots)
    assert {packing.places[at][0] != packing.places[at + 1][0] for at in signs} == straddling
    values = [3, 3, *(x for xs in groups for x in (len(xs), sum(xs), sum(x * x for x in xs)))]
    expected = list(values)
    for at in signs:
        if packing.places[at][0] == packing.places[at + 1][0]:
            expected[at : at + 2] = values[at] + (values[at + 1] << packing.widths[at]), 0
    assert unpacked([values], packing, seed, bits, signed=signs) == expected
    assert unpacked([values], packing, seed, bits, signed=signs, first=3) == values[:3]

    async def there_and_back(pair, encrypt):
        packed = list(map(encrypt, packing.pack(values)))
        (slots,) = await unpack(pair, [packed], packing, signed=signs)
        return packing.pack_encrypted(slots)

    assert packing.unpack(between_cloud_and_researcher(there_and_back, seed, bits)) == values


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
