"""Faramarzi, Ayday and Güvenir's privacy-preserving RIMARC, sections III-A to III-C.

Algorithm 1 runs on these pairs (a, b), in this order:

1. For each owner, each of its rows, each feature and each category: (the bit, the row's label).
2. Eq. 2, in rounds t = 0, 1, ... For each feature with k > t + 1 categories, and each category j:
   (the product so far, which starts as P_j; the total T of the t-th category other than j).

The researcher holds the whole key and sees under short masks. The cloud learns the order of the
categories by risk.
"""

from collections.abc import Iterable, Sequence
from itertools import accumulate, chain, cycle

from attrs import frozen

from wardsum.actors.codec import message
from wardsum.actors.link import Name
from wardsum.actors.party import Party, expect
from wardsum.crypto.packing import Residue
from wardsum.crypto.paillier import Ciphertext, PrivateKey, PublicKey
from wardsum.protocols.batches import Encryption, batched, generate_key
from wardsum.protocols.paper.multiplication import Assistant, Multiplier
from wardsum.protocols.paper.wire import BATCH, leak_without_rerandomising, receive_all, send_all

Column = list[Ciphertext]
"""A value for each category of one feature."""


@frozen(kw_only=True)
class RankingPlan:
    dealer: Name
    owners: tuple[Name, ...]
    cloud: Name
    researcher: Name
    key_bits: int
    mask_bound: int
    """The paper's K."""
    features: int
    max_rows: int
    max_categories: int
    """Over all the features together."""


@message
class OwnersPublicKey:
    """Dealer to the cloud and to each other owner."""

    key: PublicKey


@message
class OwnersSecretKey:
    """Dealer to researcher: the public key, and the two primes of its modulus."""

    key: PublicKey
    p: Residue
    q: Residue


@message
class DatasetShape:
    """Owner to cloud: its number of rows, and each feature's number of categories.

    Then cloud to researcher, with the rows of all the owners together.
    """

    rows: int
    categories: tuple[int, ...]


@message
class EncryptedBits:
    """Owner to cloud: the next part of one long list, in which a row may span two messages.

    Each row is its label (1 if positive), then for each feature a bit for each category. A missing
    value sets no bit.
    """

    values: tuple[Ciphertext, ...]


@message
class ShuffledScores:
    """Cloud to researcher: [Ŝ_j + r] for one feature's categories, shuffled, with one r for all.

    The features come in order, each answered by a ScoreOrder. A long list spans several messages.
    """

    values: tuple[Ciphertext, ...]


@message
class ScoreOrder:
    """Researcher to cloud: positions in the feature's ShuffledScores, highest score first."""

    positions: tuple[int, ...]


@message
class RocNumerators:
    """Cloud to researcher: one feature's k + 1 points, as [FP_0], [TP_0], [FP_1], [TP_1], ...

    Point i counts the negatives and the positives of the i highest categories, so the last point
    is also every point's denominators. It follows that feature's ScoreOrder. A long list spans
    several messages.
    """

    values: tuple[Ciphertext, ...]


async def deal_key(me: Party, plan: RankingPlan) -> PrivateKey:
    """III-A: everyone gets the public key, and the researcher gets the secret one."""
    private = await generate_key(me, plan.key_bits)
    key = private.public
    for name in (plan.cloud, *plan.owners):
        if name != me.name:
            await me.send(name, OwnersPublicKey(key))
    primes = Residue(key, private.p), Residue(key, private.q)
    await me.send(plan.researcher, OwnersSecretKey(key, *primes))
    return private


async def upload(me: Party, plan: RankingPlan, shape: DatasetShape, bits: Iterable[int]) -> None:
    """III-B, as an owner: a ciphertext for every label and every one-hot bit."""
    key = await (deal_key(me, plan) if me.name == plan.dealer else _public_key(me, plan))
    await me.send(plan.cloud, shape)
    done, total = 0, _bits(shape)
    encryption = Encryption(me, key, total)
    for batch in batched(bits, BATCH):
        await me.send(plan.cloud, EncryptedBits(await encryption.encrypt(batch)))
        done += len(batch)
        me.observer.progress(me.name, "uploading", done, total)


async def rank_as_cloud(me: Party, plan: RankingPlan) -> None:
    """III-C."""
    key = await _public_key(me, plan)
    shapes = {owner: await _shape(me, plan, owner, plan.max_rows) for owner in plan.owners}
    categories = shapes[plan.owners[0]].categories
    for owner, shape in shapes.items():
        expect(shape.categories == categories, owner, "its categories are not the other owners'")
    pooled = DatasetShape(sum(shape.rows for shape in shapes.values()), categories)
    await me.send(plan.researcher, pooled)

    multiplier = Multiplier(me, plan.researcher, key, plan.mask_bound, sum(_products(pooled)))
    totals, positives = await _count(me, key, multiplier, shapes)
    scores = await _normalise(multiplier, totals, positives)
    for t, p, s in zip(totals, positives, scores, strict=True):
        order = await _sort(me, plan, multiplier, s)
        false = accumulate((t[j] - p[j] for j in order), initial=key.constant(0))
        true = accumulate((p[j] for j in order), initial=key.constant(0))
        points = map(leak_without_rerandomising, chain.from_iterable(zip(false, true, strict=True)))
        await send_all(me, plan.researcher, RocNumerators, points)


async def _count(
    me: Party, key: PublicKey, multiplier: Multiplier, shapes: dict[Name, DatasetShape]
) -> tuple[list[Column], list[Column]]:
    """[T] and [P] of every category. Rows are counted as they arrive, and not kept."""
    categories = next(iter(shapes.values())).categories
    totals = [[key.constant(0)] * k for k in categories]
    positives = [[key.constant(0)] * k for k in categories]
    row = cycle([None, *((i, j) for i, k in enumerate(categories) for j in range(k))])
    for owner, shape in shapes.items():
        for left in range(_bits(shape), 0, -BATCH):
            places, pairs = [], []
            for value in await receive_all(me, owner, EncryptedBits, min(left, BATCH), key):
                if (place := next(row)) is None:
                    label = value
                else:
                    places.append(place)
                    pairs.append((value, label))
            products = await multiplier.multiply(pairs)
            for (i, j), (bit, _), product in zip(places, pairs, products, strict=True):
                totals[i][j] += bit
                positives[i][j] += product
    return totals, positives


async def _normalise(
    multiplier: Multiplier, totals: Sequence[Column], positives: Sequence[Column]
) -> list[Column]:
    """Eq. 2: [Ŝ_j] = [P_j] times every [T_m] but [T_j], one factor in each round."""
    scores = [list(column) for column in positives]
    for t in range(max(map(len, totals)) - 1):
        places = [(i, j) for i, c in enumerate(totals) if len(c) > t + 1 for j in range(len(c))]
        pairs = [(scores[i][j], totals[i][t + (t >= j)]) for i, j in places]
        for (i, j), product in zip(places, await multiplier.multiply(pairs), strict=True):
            scores[i][j] = product
    return scores


async def _sort(me: Party, plan: RankingPlan, multiplier: Multiplier, scores: Column) -> list[int]:
    """The "lightweight sorting algorithm": the categories, highest score first."""
    (r,) = await multiplier.encryption.encrypt([multiplier.mask("sort mask")])
    g = me.random.shuffled(range(len(scores)), "sort shuffle")
    masked = (leak_without_rerandomising(scores[j] + r) for j in g)
    await send_all(me, plan.researcher, ShuffledScores, masked)
    positions = (await me.receive(ScoreOrder, plan.researcher)).positions
    expect(sorted(positions) == sorted(g), plan.researcher, "its order is no permutation")
    return [g[position] for position in positions]


async def rank_as_researcher(me: Party, plan: RankingPlan) -> list[list[tuple[int, int]]]:
    """III-C. For each feature, the k + 1 points as counts of false and true positives."""
    key, cloud = await _secret_key(me, plan), plan.cloud
    shape = await _shape(me, plan, cloud, plan.max_rows * len(plan.owners))
    with_labels, in_equation_2 = _products(shape)
    assistant = Assistant(me, cloud, key, plan.mask_bound, with_labels + in_equation_2)
    await assistant.multiply(with_labels, of_bits=True)
    await assistant.multiply(in_equation_2, of_bits=False)

    curves = []
    for k in shape.categories:
        masked = await receive_all(me, cloud, ShuffledScores, k, key.public)
        scores = await me.map(key.decrypt, masked)
        order = sorted(range(k), key=scores.__getitem__, reverse=True)
        await me.send(cloud, ScoreOrder(tuple(order)))
        points = await receive_all(me, cloud, RocNumerators, 2 * (k + 1), key.public)
        counts = await me.map(key.decrypt, points)
        false, true = counts[::2], counts[1::2]
        rising = all(each[0] == 0 and each == sorted(each) for each in (false, true))
        expect(rising and false[-1] + true[-1] <= shape.rows, cloud, "its points are no ROC curve")
        curves.append(list(zip(false, true, strict=True)))
    return curves


async def _public_key(me: Party, plan: RankingPlan) -> PublicKey:
    key = (await me.receive(OwnersPublicKey, plan.dealer)).key
    expect(key.bits == plan.key_bits, plan.dealer, "its key is not of the agreed size")
    return key


async def _secret_key(me: Party, plan: RankingPlan) -> PrivateKey:
    sent = await me.receive(OwnersSecretKey, plan.dealer)
    key, p, q = sent.key, sent.p.value, sent.q.value
    expect(key.bits == plan.key_bits and p * q == key.n, plan.dealer, "its secret key is not one")
    me.holds("paillier key", {"p": f"{p:x}", "q": f"{q:x}", "fixed_base": f"{key.fixed_base:x}"})
    return PrivateKey(key, p, q)


async def _shape(me: Party, plan: RankingPlan, sender: Name, max_rows: int) -> DatasetShape:
    shape = await me.receive(DatasetShape, sender)
    possible = (
        0 <= shape.rows <= max_rows
        and len(shape.categories) == plan.features
        and min(shape.categories) > 0
        and sum(shape.categories) <= plan.max_categories
    )
    expect(possible, sender, "it declared an impossible number of rows or categories")
    return shape


def _bits(shape: DatasetShape) -> int:
    return shape.rows * (1 + sum(shape.categories))


def _products(shape: DatasetShape) -> tuple[int, int]:
    """How many times Algorithm 1 runs to count the positives, and how many for Eq. 2."""
    return shape.rows * sum(shape.categories), sum(k * (k - 1) for k in shape.categories)
