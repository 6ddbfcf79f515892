"""DOT: Σ aᵢ·Xᵢ for small encrypted aᵢ and any encrypted vectors Xᵢ. The safe form of Algorithm 1.

The researcher decrypts each aᵢ under a statistical mask, and gets each Xᵢ under a uniform one.
The cloud sees only ciphertexts, which the researcher has refreshed.
"""

from collections.abc import Sequence
from itertools import groupby

from attrs import frozen

from wardsum.actors.codec import message
from wardsum.crypto.paillier import Ciphertext
from wardsum.crypto.randomness import SIGMA
from wardsum.crypto.split_key import Partial
from wardsum.protocols.batches import batched, refresh
from wardsum.protocols.blocks.pair import Pair

Vector = Sequence[Ciphertext]
Term = tuple[Ciphertext, Vector]

_CIPHERTEXTS_IN_A_REQUEST = 256


@frozen(repr=False)
class MaskedTerm:
    product: int
    """Which dot product it belongs to."""
    scalar: Partial
    vector: tuple[Ciphertext, ...]


@message
class DotRequest:
    terms: tuple[MaskedTerm, ...]


@message
class DotReply:
    sums: tuple[Ciphertext, ...]


async def dot(pair: Pair, products: Sequence[Sequence[Term]], bits: int) -> list[list[Ciphertext]]:
    """As the cloud: each product's sum. Every scalar is from 0 to 2^bits - 1, and every vector is
    of one length."""
    terms = [(at, a, x) for at, product in enumerate(products) for a, x in product]
    length = len(terms[0][2])
    sums = [[pair.key.constant(0)] * length for _ in products]
    for batch in batched(terms, max(1, _CIPHERTEXTS_IN_A_REQUEST // (length + 2))):
        for at, part in await _exchange(pair, batch, length, bits):
            sums[at] = list(map(Ciphertext.__add__, sums[at], part))
    return sums


async def multiply(
    pair: Pair, scalars: Sequence[Ciphertext], values: Sequence[Ciphertext], bits: int
) -> list[Ciphertext]:
    """As the cloud: each small scalar times its value."""
    products = [[(a, [x])] for a, x in zip(scalars, values, strict=True)]
    return [product for (product,) in await dot(pair, products, bits)]


async def _exchange(
    pair: Pair, terms: Sequence[tuple[int, Ciphertext, Vector]], length: int, bits: int
) -> list[tuple[int, Vector]]:
    """Vectors that add up to each product's sum, each with the product that it belongs to."""
    me = pair.me
    owners, scalars, vectors = zip(*terms, strict=True)
    r = [me.random.bits(bits + SIGMA, "dot scalar mask") for _ in terms]
    x = [block for vector in vectors for block in vector]
    s = [me.random.below(pair.key.n, "dot vector mask") for _ in x]
    masked_a = await pair.begin_opening(list(map(Ciphertext.__add__, scalars, r)))
    masked_x = batched(await refresh(me, list(map(Ciphertext.__add__, x, s))), length)
    await me.send(
        pair.peer, DotRequest(tuple(map(MaskedTerm, owners, masked_a, map(tuple, masked_x))))
    )

    # The researcher computes (a + r)(X + s), which is a·X + r·X + s·(a + r).
    excess = await me.map(
        lambda at: -(x[at] * r[at // length] + masked_a[at // length].ciphertext * s[at]),
        range(len(x)),
    )
    answered = sorted(set(owners))
    reply = await me.receive(DotReply, pair.peer)
    pair.expect_ciphertexts(reply.sums, len(answered) * length)
    return list(zip([*answered, *owners], batched([*reply.sums, *excess], length), strict=True))


async def help_dot(pair: Pair, request: DotRequest) -> None:
    """As the researcher."""
    terms = request.terms
    pair.expect(terms and terms[0].vector, "it asked for an empty product")
    for term in terms:
        pair.expect_ciphertexts(term.vector, len(terms[0].vector))
    scalars = await pair.finish_opening([term.scalar for term in terms])
    scaled = await pair.me.map(
        lambda at: [block * scalars[at] for block in terms[at].vector], range(len(terms))
    )
    sums = [
        pair.key.total(blocks)
        for _, members in groupby(range(len(terms)), key=lambda at: terms[at].product)
        for blocks in zip(*(scaled[at] for at in members), strict=True)
    ]
    await pair.me.send(pair.peer, DotReply(await refresh(pair.me, sums)))
