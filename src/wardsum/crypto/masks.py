"""Masks for a secure sum: each pair of parties shares one, and they cancel in the total."""

import hashlib
from collections.abc import Iterable, Sequence

import numpy as np
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF


def digest(parts: Iterable[bytes]) -> bytes:
    """SHA-256 of a list. Each part is prefixed with its length, so no two lists collide."""
    return hashlib.sha256(b"".join(len(part).to_bytes(8) + part for part in parts)).digest()


def exchange_key(secret: bytes) -> bytes:
    """The X25519 public key of a 32-byte secret."""
    return X25519PrivateKey.from_private_bytes(secret).public_key().public_bytes_raw()


def pair_seeds(
    secret: bytes, position: int, exchange_keys: Sequence[bytes], session: bytes
) -> dict[int, bytes]:
    """The seed shared with every other party, by its position. Raises ValueError on a bad key."""
    private = X25519PrivateKey.from_private_bytes(secret)
    seeds = {}
    for other, key in enumerate(exchange_keys):
        if other != position:
            shared = private.exchange(X25519PublicKey.from_public_bytes(key))
            pair = b"".join(each.to_bytes(4) for each in sorted([position, other]))
            seeds[other] = HKDF(SHA256(), 32, salt=session, info=pair).derive(shared)
    return seeds


def expand(seed: bytes, session: bytes, round_number: int, block: int, n: int) -> int:
    """A mask modulo n, for one block of one round. The 128 spare bits remove any bias."""
    stream = hashlib.shake_256(seed + session + round_number.to_bytes(4) + block.to_bytes(8))
    return int.from_bytes(stream.digest((n.bit_length() + 128 + 7) // 8)) % n


def expand_bytes(seed: bytes, session: bytes, round_number: int, use: str, size: int) -> bytes:
    """Uniform bytes. Each `use` in each round has a stream of its own."""
    stream = hashlib.shake_256(digest([seed, session, round_number.to_bytes(4), use.encode()]))
    return stream.digest(size)


def expand_many(
    seed: bytes, session: bytes, round_number: int, use: str, count: int, prime: int
) -> list[int]:
    """Masks modulo a prime, each from 16 bytes so that the 64 spare bits remove any bias.

    The prime is 2⁶¹ - 1 or is below 2³², so that no step here overflows.
    """
    raw = expand_bytes(seed, session, round_number, use, 16 * count)
    high, low = np.frombuffer(raw, ">u8").reshape(count, 2).T % np.uint64(prime)
    masks: list[int] = ((high * (2**64 % prime) % prime + low) % prime).tolist()
    return masks
