"""Paillier in batches, on a party's workers. Randomness is drawn first, by the party itself."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice, starmap
from typing import TypeVar

from wardsum.actors.link import Name
from wardsum.actors.party import Party, expect
from wardsum.crypto.fixed_base import Encryptor, draw_exponent, encrypt_with_kept_tables
from wardsum.crypto.packing import Packing
from wardsum.crypto.paillier import DEFAULT_KEY_BITS, Blinding, Ciphertext, PrivateKey, PublicKey
from wardsum.errors import RunFailed

T = TypeVar("T")

_MANY_ENCRYPTIONS = 6_000
"""At 3072 bits, so many repay starting a process for each core. Larger tables gain little."""


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch


async def generate_key(me: Party, bits: int) -> PrivateKey:
    key = await me.compute.run(partial(PrivateKey.generate, bits, me.random))
    parts = {"p": key.p, "q": key.q, "fixed_base": key.public.fixed_base}
    me.holds("paillier key", {name: f"{value:x}" for name, value in parts.items()})
    return key


async def blindings(me: Party, key: PublicKey, count: int) -> list[Blinding]:
    units = [key.random_unit(me.random) for _ in range(count)]
    return await me.map(key.blinding, units, "blinding", apart=me.compute.has_cluster)


async def refresh(me: Party, ciphertexts: Sequence[Ciphertext]) -> tuple[Ciphertext, ...]:
    """Rule Z: the same plaintexts, each under a new uniform r^n."""
    factors = await blindings(me, ciphertexts[0].key, len(ciphertexts))
    return tuple(map(Ciphertext.refreshed, ciphertexts, factors))


class Encryption:
    """A party's first-time encryption under one key. Its tables grow with the work."""

    def __init__(self, me: Party, key: PublicKey | PrivateKey, expected: int = 0) -> None:
        self._me = me
        self._key = key
        self._public = key.public if isinstance(key, PrivateKey) else key
        self._expected = expected
        self._used = 0
        self._encryptor: Encryptor | None = None

    async def encrypt(self, plaintexts: Sequence[int]) -> tuple[Ciphertext, ...]:
        me, public = self._me, self._public
        self._used += len(plaintexts)
        if not self._expected or self._used > 4 * self._expected:
            self._expected, self._encryptor = max(self._expected, self._used), None
        jobs = [(plaintext, draw_exponent(public, me.random)) for plaintext in plaintexts]
        is_large = self._expected * public.bits**2 >= _MANY_ENCRYPTIONS * DEFAULT_KEY_BITS**2
        if me.compute.has_cluster or (is_large and me.compute.has_processes):
            return tuple(await self._encrypt_apart(jobs))
        if self._encryptor is None:
            count = max(self._expected, self._used)
            self._encryptor = await me.compute.run(partial(Encryptor, self._key, count))
        encrypt = self._encryptor.encrypt
        # Work from a table keeps the GIL, and threads that take turns at it only spoil the cache.
        shares = [jobs] if self._encryptor.has_tables else list(batched(jobs, 1))
        done = await me.map(lambda own: list(starmap(encrypt, own)), shares)
        return tuple(chain.from_iterable(done))

    async def _encrypt_apart(self, jobs: Sequence[tuple[int, int]]) -> list[Ciphertext]:
        key = self._public if self._me.compute.has_cluster else self._key
        encrypt = partial(encrypt_with_kept_tables, key, min(self._expected, _MANY_ENCRYPTIONS))
        values = await self._me.map(encrypt, jobs, apart=True)
        return [Ciphertext(self._public, value, fresh=True) for value in values]


def expect_ciphertexts(
    ciphertexts: Sequence[Ciphertext], count: int, key: PublicKey, sender: Name
) -> None:
    expect(len(ciphertexts) == count, sender, f"it sent {len(ciphertexts)} values, not {count}")
    expect(all(each.key == key for each in ciphertexts), sender, "it used another key")


def read_totals(packing: Packing, key: PublicKey, residues: Iterable[int]) -> list[int]:
    try:
        return packing.unpack(map(key.centred, residues))
    except OverflowError:
        # Any of the contributors may be to blame, and nobody can tell which.
        raise RunFailed("the decrypted totals are no sum of valid contributions") from None
