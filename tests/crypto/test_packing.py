import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import randomness, small_key

from wardsum.crypto.packing import Packing

bounds_lists = st.lists(st.integers(0, 70) | st.integers(0, 2**150), min_size=1, max_size=12)


def within(bounds):
    return st.tuples(*(st.sampled_from([-b, b]) | st.integers(-b, b) for b in bounds))


@given(bounds_lists, st.integers(1, 9), randomness, st.data())
def test_encrypted_sums_are_exact_up_to_the_bounds(bounds, addends, random, data):
    key, packing = small_key(), Packing(256, bounds, addends)
    vectors = data.draw(st.lists(within(bounds), min_size=addends, max_size=addends))
    blocks = zip(*map(packing.pack, vectors), strict=True)
    sums = [key.public.total(key.public.encrypt(x, random) for x in block) for block in blocks]
    totals = packing.unpack(key.public.centred(key.decrypt(each)) for each in sums)
    assert totals == [sum(slot) for slot in zip(*vectors, strict=True)]


@pytest.mark.parametrize("sign", [1, -1])
def test_every_slot_can_be_at_its_limit_at_once(sign):
    packing = Packing(256, [2**16 - 1] * 30, addends=4)
    blocks = [4 * block for block in packing.pack([sign * (2**16 - 1)] * 30)]
    assert packing.unpack(blocks) == [sign * 4 * (2**16 - 1)] * 30


@given(bounds_lists, st.data())
def test_packing_under_encryption_is_the_same(bounds, data):
    key, packing, vector = small_key(), Packing(256, bounds), data.draw(within(bounds))
    blocks = packing.pack_encrypted([key.public.constant(x) for x in vector])
    assert [key.public.centred(key.decrypt(each)) for each in blocks] == packing.pack(vector)


@pytest.mark.parametrize("value", [11, -11])
def test_a_value_past_its_bound_is_refused(value):
    with pytest.raises(OverflowError, match="bound of ±10"):
        Packing(256, [10, 10]).pack([0, value])


@pytest.mark.parametrize("blocks", [[11], [1 << 10], [0, 0], []])
def test_what_no_sum_could_give_is_refused(blocks):
    with pytest.raises(OverflowError):
        Packing(256, [10, 10]).unpack(blocks)


def test_a_wdbc_row_takes_three_ciphertexts():
    packing = Packing(3072, [1000] * (2 + 2 * 389))
    assert (packing.widths[0], packing.blocks, packing.places[273]) == (11, 3, (1, 0))
