import cbor2
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import keys, randomness, signed, small_key

from wardsum.actors.codec import MAX_FRAME_BYTES, Codec, NotRefreshed, message
from wardsum.crypto.packing import Residue
from wardsum.crypto.paillier import Ciphertext, PublicKey
from wardsum.crypto.randomness import Randomness
from wardsum.crypto.split_key import KeyShare, Partial, split
from wardsum.errors import Malformed


@message
class Everything:
    key: PublicKey
    ciphertexts: tuple[Ciphertext, ...]
    residue: Residue
    share: KeyShare
    partial: Partial
    text: str


@message
class Plain:
    count: int
    flag: bool
    names: tuple[str, ...]


@message
class Carrier:
    key: PublicKey
    ciphertext: Ciphertext


def everything(key, random, plaintexts, text=""):
    public, shares = key.public, split(key, random)
    ciphertexts = tuple(public.encrypt(each, random) for each in plaintexts)
    residue = Residue(public, plaintexts[0] % public.n)
    return Everything(
        public, ciphertexts, residue, shares[1], shares[0].begin(ciphertexts[0]), text
    )


@given(keys, randomness, st.lists(signed, min_size=1, max_size=3), st.text())
def test_messages_survive_the_round_trip(key, random, plaintexts, text):
    sent = everything(key, random, plaintexts, text)
    assert Codec().decode(Codec().encode(sent)) == sent


@given(randomness, signed)
def test_the_size_shows_nothing_of_the_values(random, plaintext):
    reference = Codec().encode(everything(small_key(), Randomness("size"), [0]))
    assert len(Codec().encode(everything(small_key(), random, [plaintext]))) == len(reference)


def test_rule_z_stops_derived_and_forwarded_ciphertexts():
    public, random, codec = small_key().public, Randomness(), Codec()
    fresh = public.encrypt(1, random)
    received = codec.decode(codec.encode(Carrier(public, fresh))).ciphertext
    for stale in (fresh + fresh, fresh + 0, fresh * 1, -fresh, public.constant(1), received):
        with pytest.raises(NotRefreshed):
            codec.encode(Carrier(public, stale))
        refreshed = stale.refreshed(public.blinding(public.random_unit(random)))
        assert codec.decode(codec.encode(Carrier(public, refreshed))).ciphertext != stale


@pytest.mark.parametrize("value", ["zero", "a factor", "n squared"])
def test_a_ciphertext_outside_the_group_is_refused(value):
    key = small_key()
    values = {"zero": 0, "a factor": key.p, "n squared": key.public.n_squared + 1}
    frame = Codec().encode(Carrier(key.public, Ciphertext(key.public, values[value], fresh=True)))
    with pytest.raises(Malformed, match=r"outside Z\*"):
        Codec().decode(frame)


@pytest.mark.parametrize(
    "change",
    [
        {"count": 2.9},
        {"count": "2"},
        {"count": True},
        {"count": 2**70},
        {"flag": "false"},
        {"flag": 0},
        {"names": "ab"},
        {"names": [1]},
        {"extra": 1},
    ],
)
def test_nothing_is_coerced(change):
    fields = {"count": 2, "flag": False, "names": ["a"]}
    assert Codec().decode(cbor2.dumps(["Plain", fields])) == Plain(2, False, ("a",))
    with pytest.raises(Malformed):
        Codec().decode(cbor2.dumps(["Plain", fields | change]))


def test_the_wrong_type_a_tail_and_an_oversized_frame_are_refused():
    frame = Codec().encode(Plain(1, True, ()))
    with pytest.raises(Malformed, match="Plain where Carrier was due"):
        Codec().decode(frame, [Carrier])
    with pytest.raises(Malformed, match="follow its end"):
        Codec().decode(frame + b"\0")
    with pytest.raises(Malformed, match="size limit"):
        Codec().decode(bytes(MAX_FRAME_BYTES + 1))


@given(st.data())
def test_a_cut_frame_is_refused(data):
    frame = Codec().encode(everything(small_key(), Randomness("cut"), [1]))
    with pytest.raises(Malformed):
        Codec().decode(frame[: data.draw(st.integers(0, len(frame) - 1))])
