"""Algorithm 1 of the RIMARC paper, for many products at once. The steps have the paper's numbers.

The masks come from 1..K however large the factors are, so they leak: a bit a is 1 if a - r is 0,
and 0 if a - r is -K.
"""

from collections.abc import Sequence
from functools import reduce
from itertools import chain
from operator import mul

from gmpy2 import powmod

from wardsum.actors.codec import message
from wardsum.actors.link import Name
from wardsum.actors.party import Party, expect
from wardsum.crypto.paillier import Ciphertext, PrivateKey, PublicKey
from wardsum.protocols.batches import Encryption, batched, expect_ciphertexts
from wardsum.protocols.paper.wire import BATCH, leak_without_rerandomising, receive_all

Factors = tuple[Ciphertext, Ciphertext]


@message
class MaskedFactors:
    """Step 3, cloud to researcher: for the i-th product, a[i] is [a - r1] and b[i] is [b - r2].

    The module `rimarc` says which products are taken, and in what order.
    """

    a: tuple[Ciphertext, ...]
    b: tuple[Ciphertext, ...]


@message
class MaskedProducts:
    """Step 6, researcher to cloud: [(a - r1)(b - r2)] for each pair of the last MaskedFactors."""

    values: tuple[Ciphertext, ...]


class Multiplier:
    """The cloud's side. `total` is how many products the whole run takes."""

    def __init__(
        self, me: Party, researcher: Name, key: PublicKey, mask_bound: int, total: int
    ) -> None:
        self.encryption = Encryption(me, key, 2 * total)
        self._me = me
        self._researcher = researcher
        self._key = key
        self._mask_bound = mask_bound
        self._done, self._total = 0, total

    def mask(self, purpose: str) -> int:
        """A number from {1, ..., K}: one more than the draw."""
        return 1 + self._me.random.below(self._mask_bound, purpose)

    async def multiply(self, pairs: Sequence[Factors]) -> list[Ciphertext]:
        """[a], [b] -> [ab] for each pair."""
        products = []
        for batch in batched(pairs, BATCH):
            products += await self._exchange(batch)
            self._done += len(batch)
            self._me.observer.progress(self._me.name, "multiplying", self._done, self._total)
        return products

    async def _exchange(self, pairs: Sequence[Factors]) -> list[Ciphertext]:
        me = self._me
        a, b = zip(*pairs, strict=True)
        r1 = [self.mask("algorithm 1 mask r1") for _ in pairs]  # step 1
        r2 = [self.mask("algorithm 1 mask r2") for _ in pairs]
        masked = MaskedFactors(await self._minus(a, r1), await self._minus(b, r2))  # step 2
        await me.send(self._researcher, masked)  # step 3

        reply = await receive_all(me, self._researcher, MaskedProducts, len(pairs), self._key)
        return await me.map(_unmask, list(zip(reply, a, b, r1, r2, strict=True)))  # step 7

    async def _minus(
        self, values: Sequence[Ciphertext], masks: Sequence[int]
    ) -> tuple[Ciphertext, ...]:
        negated = await self.encryption.encrypt([-mask for mask in masks])
        return tuple(map(leak_without_rerandomising, map(Ciphertext.__add__, values, negated)))


def _unmask(job: tuple[Ciphertext, Ciphertext, Ciphertext, int, int]) -> Ciphertext:
    """Step 7. Masks this short are no secret worth the five times slower constant-time power."""
    product, a, b, r1, r2 = job
    n_squared = product.key.n_squared
    cross = powmod(a.value, r2, n_squared) * powmod(b.value, r1, n_squared) % n_squared
    return product + Ciphertext(product.key, cross) - r1 * r2


class Assistant:
    """The researcher's side. `total` is how many products the whole run takes."""

    def __init__(
        self, me: Party, cloud: Name, key: PrivateKey, mask_bound: int, total: int
    ) -> None:
        self._me = me
        self._cloud = cloud
        self._key = key
        self._width = mask_bound.bit_length()
        self._encryption = Encryption(me, key, total)

    async def multiply(self, count: int, *, of_bits: bool) -> None:
        """Answer the next `count` products. `of_bits` says that every factor is 0 or 1."""
        me, cloud = self._me, self._cloud
        while count:
            masked = await me.receive(MaskedFactors, cloud)
            size, factors = len(masked.a), [*masked.a, *masked.b]
            expect(
                0 < size <= min(count, BATCH), cloud, "it asked for too many or too few products"
            )
            expect_ciphertexts(factors, 2 * size, self._key.public, cloud)
            opened = await self._decrypt(factors, of_bits=of_bits)  # step 4
            products = list(map(mul, opened[:size], opened[size:]))  # step 5
            encrypted = await self._encryption.encrypt(products)  # step 6
            await me.send(cloud, MaskedProducts(encrypted))
            count -= size

    async def _decrypt(self, factors: Sequence[Ciphertext], *, of_bits: bool) -> list[int]:
        if not of_bits:
            return await self._me.map(self._key.decrypt, factors)
        groups = list(batched(factors, (self._key.public.bits - 1) // self._width))
        return list(chain.from_iterable(await self._me.map(self._decrypt_together, groups)))

    def _decrypt_together(self, masked_bits: Sequence[Ciphertext]) -> list[int]:
        """A masked bit lies from -K to 0, so dozens fit side by side in one decryption."""
        width = self._width
        joined = reduce(lambda high, low: (high << width) + low, reversed(masked_bits))
        digits = self._key.decrypt(-joined)
        return [-(digits >> at * width & (1 << width) - 1) for at in range(len(masked_bits))]
