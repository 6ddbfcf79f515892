from math import gcd

import gmpy2
import numpy as np
import phe
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import keys, randomness, signed, small_key

from wardsum.crypto.fixed_base import Encryptor, PowerTable, draw_exponent, exponent_bits
from wardsum.crypto.paillier import Ciphertext, PrivateKey
from wardsum.crypto.randomness import SIGMA, Randomness
from wardsum.crypto.split_key import split


def decrypt(key, ciphertext):
    return key.public.centred(key.decrypt(ciphertext))


@given(keys, randomness, signed, signed, signed)
def test_operators_follow_the_homomorphic_laws(key, random, a, b, k):
    x, y = key.public.encrypt(a, random), key.public.encrypt(b, random)
    assert decrypt(key, x + y) == a + b
    assert decrypt(key, x - y) == a - b
    assert decrypt(key, -x) == -a
    assert decrypt(key, k + x) == decrypt(key, x + k) == a + k
    assert decrypt(key, k - x) == -decrypt(key, x - k) == k - a
    assert decrypt(key, k * (x + y)) == decrypt(key, x * k + y * k) == k * (a + b)
    assert decrypt(key, x << 7) == a * 128


@given(keys, randomness, st.integers(0, 2**250))
def test_phe_and_wardsum_decrypt_each_other(key, random, plaintext):
    public = phe.PaillierPublicKey(int(key.public.n))
    private = phe.PaillierPrivateKey(public, int(key.p), int(key.q))
    assert key.decrypt(Ciphertext(key.public, public.raw_encrypt(plaintext))) == plaintext
    fast = Encryptor(key, 1).encrypt(plaintext, draw_exponent(key.public, random))
    for ours in (key.public.encrypt(plaintext, random), fast):
        assert private.raw_decrypt(int(ours.value)) == plaintext


@pytest.mark.parametrize("bits", [256, 257, 511, 1024])
def test_keys_have_the_size_and_form_that_fast_encryption_needs(bits):
    key = PrivateKey.generate(bits, Randomness())
    assert key.public.bits == bits
    assert gmpy2.is_prime(key.p)
    assert gmpy2.is_prime(key.q)
    assert (key.p % 4, key.q % 4, gcd(key.p - 1, key.q - 1)) == (3, 3, 2)
    assert key.decrypt(Ciphertext(key.public, key.public.fixed_base)) == 0
    assert exponent_bits(key.public) * 2 >= bits


@given(st.integers(1, 7), st.integers(0, 2**128 - 1) | st.sampled_from([0, 2**128 - 1]))
def test_a_power_table_agrees_with_pow(window, exponent):
    public = small_key().public
    table = PowerTable(public.fixed_base, public.n, 128, window)
    assert table.power(exponent) == pow(int(public.fixed_base), exponent, int(public.n_squared))


@given(keys, randomness, signed, st.sampled_from([1, 50]), st.booleans())
def test_fast_encryption_is_the_textbook_formula(key, random, plaintext, batch, by_holder):
    n, base = int(key.public.n), int(key.public.fixed_base)
    exponent = draw_exponent(key.public, random)
    ciphertext = Encryptor(key if by_holder else key.public, batch).encrypt(plaintext, exponent)
    assert ciphertext.value == pow(1 + n, plaintext % n, n * n) * pow(base, exponent, n * n) % n**2


def test_numpy_integers_are_integers():
    key, random = small_key(), Randomness("numpy")
    three = key.public.encrypt(np.int64(3), random)
    large = np.int64(2**62)
    assert key.decrypt(large * three + large - np.int8(1)) == 4 * 2**62 - 1
    with pytest.raises(TypeError):
        key.public.encrypt(2.9, random)


def test_a_blinding_factor_is_used_once():
    public = small_key().public
    blinding = public.blinding(public.random_unit(Randomness()))
    assert public.constant(1).refreshed(blinding).fresh
    with pytest.raises(ValueError, match="twice"):
        public.constant(1).refreshed(blinding)


def test_keys_do_not_mix():
    ours, theirs = small_key(), small_key(seed="other")
    with pytest.raises(ValueError, match="different keys"):
        ours.public.constant(1) + theirs.public.constant(1)
    with pytest.raises(ValueError, match="another key"):
        ours.decrypt(theirs.public.constant(1))


def test_secrets_have_no_revealing_repr():
    key = small_key()
    share, _ = split(key, Randomness())
    assert str(key.p) not in repr(key)
    assert str(share.exponent) not in repr(share)


@given(keys, randomness, st.integers(0, 2**250))
def test_two_matching_shares_decrypt_and_no_others_do(key, random, plaintext):
    (clouds, researchers), (_, strangers) = split(key, random), split(key, random)
    partial = clouds.begin(key.public.encrypt(plaintext, random))
    assert researchers.finish(partial) == plaintext
    with pytest.raises(ValueError, match="matching share"):
        strangers.finish(partial)


def test_the_clouds_share_is_drawn_from_the_whole_range():
    key, bounds = small_key(), []
    split(key, Randomness(listener=lambda purpose, bound, value: bounds.append(bound)))
    assert bounds == [key.public.n**2 * 2**SIGMA]
