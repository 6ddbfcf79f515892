import pytest

from wardsum.crypto import masks
from wardsum.crypto.identity import Identity
from wardsum.crypto.randomness import Randomness


def test_each_pair_and_no_one_else_shares_a_seed():
    random = Randomness("pairs")
    secrets = [random.token("key") for _ in range(4)]
    public = [masks.exchange_key(secret) for secret in secrets]
    seeds = [masks.pair_seeds(secret, at, public, b"one") for at, secret in enumerate(secrets)]
    assert all(seeds[i][j] == seeds[j][i] for i in range(4) for j in range(i))
    assert len({seed for own in seeds for seed in own.values()}) == 6
    assert masks.pair_seeds(secrets[0], 0, public, b"two")[1] != seeds[0][1]


def test_masks_differ_by_session_round_and_block_and_fill_the_modulus():
    n = 2**255 + 95
    drawn = {
        masks.expand(b"s", s, r, b, n) for s in (b"1", b"2") for r in range(8) for b in range(8)
    }
    assert len(drawn) == 128
    assert n * 0.9 < max(drawn) < n


def test_a_digest_keeps_the_boundaries_of_its_parts():
    assert masks.digest([b"ab", b"c"]) != masks.digest([b"a", b"bc"])


def test_a_letter_opens_for_its_recipient_in_its_context_only():
    ada, ben = (Identity.generate(Randomness()) for _ in range(2))
    sealed = ada.public.seal(b"cut points", b"here")
    assert ada.unseal(sealed, b"here") == b"cut points"
    for reader, context in [(ben, b"here"), (ada, b"there")]:
        with pytest.raises(ValueError, match="another key"):
            reader.unseal(sealed, context)


def test_a_signature_holds_for_its_signer_and_statement_only():
    ada, ben = (Identity.generate(Randomness()) for _ in range(2))
    signature = ada.sign(b"a", b"b")
    assert ada.public.has_signed(signature, b"a", b"b")
    assert not ada.public.has_signed(signature, b"ab")
    assert not ben.public.has_signed(signature, b"a", b"b")
    assert not ada.public.has_signed(b"", b"a", b"b")


def test_shuffles_reach_every_order_about_equally():
    random = Randomness("shuffle")
    orders = ["".join(random.shuffled("abc", "test")) for _ in range(3000)]
    assert sorted(400 < orders.count(order) < 600 for order in set(orders)) == [True] * 6
