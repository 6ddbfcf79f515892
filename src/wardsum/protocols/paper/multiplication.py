"""Algorithm 1 of the RIMARC paper, for many products at once. The steps have the paper's numbers.

The masks come from 1..K however large the factors are, so they leak: a bit a is 1 if a - r is 0,
and 0 if a - r is -K.
"""

from collections.abc import Callable, Sequence

from wardsum.actors.codec import message
from wardsum.actors.link import Name
from wardsum.actors.party import Party, expect
from wardsum.crypto.paillier import Ciphertext, PrivateKey, PublicKey
from wardsum.protocols.batches import Encryption, batched, expect_ciphertexts
from wardsum.protocols.paper.wire import BATCH, leak_without_rerandomising, receive_all, send_all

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
        self.encryption = Encryption(me, key, 3 * total)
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
        me, encrypt = self._me, self.encryption.encrypt
        a, b = zip(*pairs, strict=True)
        r1 = [self.mask("algorithm 1 mask r1") for _ in pairs]  # step 1
        r2 = [self.mask("algorithm 1 mask r2") for _ in pairs]
        masked = MaskedFactors(await self._minus(a, r1), await self._minus(b, r2))  # step 2
        await me.send(self._researcher, masked)  # step 3

        cross = await encrypt([-x * y for x, y in zip(r1, r2, strict=True)])  # step 7
        rest = await me.map(lambda i: a[i] * r2[i] + b[i] * r1[i] + cross[i], range(len(pairs)))
        reply = await receive_all(me, self._researcher, MaskedProducts, len(pairs), self._key)
        return list(map(Ciphertext.__add__, reply, rest))

    async def _minus(
        self, values: Sequence[Ciphertext], masks: Sequence[int]
    ) -> tuple[Ciphertext, ...]:
        negated = await self.encryption.encrypt([-mask for mask in masks])
        return tuple(map(leak_without_rerandomising, map(Ciphertext.__add__, values, negated)))


class Assistant:
    """The researcher's side. `total` is how many products the whole run takes."""

    def __init__(self, me: Party, cloud: Name, key: PrivateKey, total: int) -> None:
        self._me = me
        self._cloud = cloud
        self._key = key
        self._encryption = Encryption(me, key, total)

    async def multiply(self, count: int, decrypt: Callable[[Ciphertext], int]) -> None:
        """Answer the next `count` products."""
        me, cloud = self._me, self._cloud
        while count:
            masked = await me.receive(MaskedFactors, cloud)
            size = len(masked.a)
            expect(
                0 < size <= min(count, BATCH), cloud, "it asked for the wrong number of products"
            )
            expect_ciphertexts([*masked.a, *masked.b], 2 * size, self._key.public, cloud)
            products = await me.map(
                lambda pair: decrypt(pair[0]) * decrypt(pair[1]),  # steps 4 and 5
                list(zip(masked.a, masked.b, strict=True)),
            )
            await send_all(me, cloud, MaskedProducts, await self._encryption.encrypt(products))  # 6
            count -= size
