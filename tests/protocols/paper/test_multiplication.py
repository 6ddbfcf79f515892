"""Algorithm 1 gives the product, whatever the masks."""

import pytest
import trio
from hypothesis import given, settings
from hypothesis import strategies as st
from parties import make_parties
from strategies import keys, signed, small_key

from wardsum.errors import ProtocolViolation
from wardsum.protocols.paper.multiplication import Assistant, MaskedFactors, Multiplier
from wardsum.protocols.paper.wire import BATCH

bit_pairs = st.lists(st.tuples(st.integers(0, 1), st.integers(0, 1)), max_size=300)
mask_bounds = st.sampled_from([1, 2, 3, 100, 255, 256, 65536, 2**63 - 1])


async def products(key, pairs, mask_bound, of_bits):
    cloud, researcher = make_parties("cloud", "researcher")
    researcher.mailbox.codec.learn(key.public)
    cloud.mailbox.codec.learn(key.public)
    assistant = Assistant(researcher, "cloud", key, mask_bound, len(pairs))
    multiplier = Multiplier(cloud, "researcher", key.public, mask_bound, len(pairs))
    encrypted = [tuple(key.public.encrypt(x, cloud.random) for x in pair) for pair in pairs]
    async with trio.open_nursery() as nursery:
        nursery.start_soon(lambda: assistant.multiply(len(pairs), of_bits=of_bits))
        return [key.public.centred(key.decrypt(c)) for c in await multiplier.multiply(encrypted)]


@settings(max_examples=30)
@given(keys, bit_pairs, mask_bounds)
def test_products_of_bits(key, pairs, mask_bound):
    assert trio.run(products, key, pairs, mask_bound, True) == [a * b for a, b in pairs]


@settings(max_examples=30)
@given(keys, st.lists(st.tuples(signed, signed), max_size=5), mask_bounds)
def test_products_of_large_numbers(key, pairs, mask_bound):
    assert trio.run(products, key, pairs, mask_bound, False) == [a * b for a, b in pairs]


@pytest.mark.parametrize("bit", [0, 1])
def test_full_decryptions_and_several_messages(bit):
    """With K = 1 every masked bit is at an end of its range."""
    pairs = [(bit, bit)] * (BATCH + 1)
    assert trio.run(products, small_key(), pairs, 1, True) == [bit] * (BATCH + 1)


@pytest.mark.parametrize(("left", "right"), [(0, 0), (3, 3), (2, 1)])
def test_the_researcher_answers_only_the_products_that_are_due(left, right):
    async def ask():
        key, (cloud, researcher) = small_key(), make_parties("cloud", "researcher")
        researcher.mailbox.codec.learn(key.public)
        one = key.public.encrypt(1, cloud.random)
        await cloud.send("researcher", MaskedFactors((one,) * left, (one,) * right))
        await Assistant(researcher, "cloud", key, 100, 2).multiply(2, of_bits=True)

    with pytest.raises(ProtocolViolation, match="cloud broke the protocol"):
        trio.run(ask)
