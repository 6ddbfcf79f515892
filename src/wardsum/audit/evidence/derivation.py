"""Seeds and masks, derived as docs/protocols.md describes them and not by the product's code."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import product

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from wardsum.crypto import masks

TEST_PRIME = 2**61 - 1


def hash_list(*parts: bytes) -> bytes:
    return hashlib.sha256(b"".join(len(part).to_bytes(8) + part for part in parts)).digest()


def session_id(study: bytes, roster: Sequence[str], n: int, offers: Sequence[bytes]) -> bytes:
    names = hash_list(*map(str.encode, roster))
    return hash_list(b"secure sum", study, names, f"{n:x}".encode(), *offers)


@lru_cache(maxsize=2**12)
def offer_of(secret: bytes) -> bytes:
    return X25519PrivateKey.from_private_bytes(secret).public_key().public_bytes_raw()


def _seed(shared: bytes, one: int, other: int, session: bytes) -> bytes:
    pair = min(one, other).to_bytes(4) + max(one, other).to_bytes(4)
    return HKDF(SHA256(), 32, salt=session, info=pair).derive(shared)


@lru_cache(maxsize=2**11)
def pair_seeds(
    secret: bytes, at: int, offers: tuple[bytes, ...], session: bytes
) -> dict[int, bytes]:
    private = X25519PrivateKey.from_private_bytes(secret)
    return {
        other: _seed(private.exchange(X25519PublicKey.from_public_bytes(offer)), at, other, session)
        for other, offer in enumerate(offers)
        if other != at
    }


def seeds_from_public_values(
    one: int, other: int, offers: Sequence[bytes], session: bytes
) -> Iterator[bytes]:
    """Guesses at a pair's seed that need no secret: the usual slips in deriving it, and what the
    product's own code gives to someone who runs it with any secret at all."""
    a, b = offers[one], offers[other]
    materials = [(a, b), (b, a), (a,), (b,), (bytes(x ^ y for x, y in zip(a, b, strict=True)),), ()]
    hashes: list[Callable[..., bytes]] = [
        hash_list,
        lambda *parts: hashlib.sha256(b"".join(parts)).digest(),
        lambda *parts: _seed(b"".join(parts), one, other, session),
    ]
    for parts, hashed in product(materials, hashes):
        yield from (hashed(*parts), hashed(*parts, session), hashed(session, *parts))
    yield masks.pair_seeds(bytes(32), one, offers, session).get(other, b"")


def stream(seed: bytes, session: bytes, round_number: int, block: int, n: int) -> int:
    """A mask modulo n, for one block of a sum."""
    output = hashlib.shake_256(seed + session + round_number.to_bytes(4) + block.to_bytes(8))
    return int.from_bytes(output.digest((n.bit_length() + 135) // 8)) % n


def byte_stream(seed: bytes, session: bytes, round_number: int, use: str, size: int) -> bytes:
    key = hash_list(seed, session, round_number.to_bytes(4), use.encode())
    return hashlib.shake_256(key).digest(size)


@lru_cache(maxsize=2**10)
def blind_stream(seed: bytes, session: bytes, round_number: int, use: str, count: int) -> list[int]:
    """Values modulo the prime, for one use in a blind test."""
    raw = byte_stream(seed, session, round_number, use, 16 * count)
    return [int.from_bytes(raw[at : at + 16]) % TEST_PRIME for at in range(0, len(raw), 16)]
