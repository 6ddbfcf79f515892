"""What the cloud computes from the encrypted totals, under each release policy.

`model`    the totals as they are.
`curve`    each feature's (N, P) pairs in a new random order, and no class totals.
`weights`  the two class totals, and floor(128·w) for each feature, at most 127.
"""

from collections.abc import Sequence
from itertools import combinations, islice

from wardsum.crypto.packing import Packing
from wardsum.crypto.paillier import Ciphertext
from wardsum.protocols.blocks.compare import at_least_zero
from wardsum.protocols.blocks.dot import dot, multiply
from wardsum.protocols.blocks.pair import Pair
from wardsum.protocols.blocks.unpack import unpack
from wardsum.protocols.cloud.plan import CloudPlan, Policy, Shape

WEIGHT_BITS = 7
"""An exact weight, with the class totals, would give away a binary feature's whole table."""

Bin = tuple[Ciphertext, Ciphertext]
"""Its negatives and its positives."""


def release_packing(plan: CloudPlan, policy: Policy, shape: Shape) -> Packing:
    if policy != "weights":
        return shape.packing
    return Packing(plan.key_bits, [plan.people] * 2 + [2**WEIGHT_BITS - 1] * len(shape.bins))


async def compute_release(
    pair: Pair, plan: CloudPlan, shape: Shape, totals: Sequence[Ciphertext]
) -> Sequence[Ciphertext]:
    policy = plan.researchers[pair.peer]
    if policy == "model":
        return totals
    slots = await unpack(pair, totals, shape.packing)
    bins = iter(zip(slots[2::2], slots[3::2], strict=True))
    features = [list(islice(bins, count)) for count in shape.bins]
    if policy == "curve":
        shuffled = [pair.me.random.shuffled(feature, "curve order") for feature in features]
        counts = [count for feature in shuffled for each in feature for count in each]
        released = [pair.key.constant(0)] * 2 + counts
    else:
        released = slots[:2] + await rounded_weights(pair, features, plan.people)
    packing = release_packing(plan, policy, shape)
    return await pair.me.compute.run(lambda: packing.pack_encrypted(released))


async def rounded_weights(
    pair: Pair, features: Sequence[Sequence[Bin]], people: int
) -> list[Ciphertext]:
    """w = Σ |Pᵢ·Nⱼ - Pⱼ·Nᵢ| / (P·N) over pairs of bins i < j, which needs no sorting."""
    key, count_bits = pair.key, people.bit_length()
    product_bits = max(1, (people * people // 4).bit_length())
    remainders = [key.constant(0)] * len(features)
    for at, bins in enumerate(features):
        pair.me.observer.progress(pair.me.name, "weighing", at, len(features) + WEIGHT_BITS)
        if len(bins) > 1:
            remainders[at] = await _spread(pair, bins, count_bits, product_bits)
    negatives = [key.total(n for n, _ in bins) for bins in features]
    positives = [key.total(p for _, p in bins) for bins in features]
    divisors = await multiply(pair, positives, negatives, count_bits)

    quotients = [key.constant(0)] * len(features)
    for step in range(1, WEIGHT_BITS + 1):  # long division, one bit at a time
        excess = [(rest << 1) - divisor for rest, divisor in zip(remainders, divisors, strict=True)]
        bits = await at_least_zero(pair, excess, product_bits + 1)
        taken = await multiply(pair, bits, divisors, 1)
        remainders = [(rest << 1) - part for rest, part in zip(remainders, taken, strict=True)]
        quotients = [(so_far << 1) + bit for so_far, bit in zip(quotients, bits, strict=True)]
        done = len(features) + step
        pair.me.observer.progress(pair.me.name, "weighing", done, len(features) + WEIGHT_BITS)
    both_classes = await at_least_zero(pair, [divisor - 1 for divisor in divisors], product_bits)
    return await multiply(pair, both_classes, quotients, 1)


async def _spread(
    pair: Pair, bins: Sequence[Bin], count_bits: int, product_bits: int
) -> Ciphertext:
    """Σ |Pᵢ·Nⱼ - Pⱼ·Nᵢ|, as 2·Σ [d ≥ 0]·d - Σ d."""
    terms = [[(p_i, [n_j]), (p_j, [-n_i])] for (n_i, p_i), (n_j, p_j) in combinations(bins, 2)]
    differences = [d for (d,) in await dot(pair, terms, count_bits)]
    signs = await at_least_zero(pair, differences, product_bits)
    kept = [(sign, [d]) for sign, d in zip(signs, differences, strict=True)]
    ((positive_part,),) = await dot(pair, [kept], 1)
    return (positive_part << 1) - pair.key.total(differences)
