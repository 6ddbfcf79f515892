"""The `weights` release: the two class totals, and floor(128·w) for each feature, at most 127."""

from collections.abc import Sequence
from fractions import Fraction
from itertools import combinations

from wardsum.crypto.packing import Packing
from wardsum.crypto.paillier import Ciphertext
from wardsum.models.analysing import Analysis
from wardsum.models.data.outcomes import require_two_classes
from wardsum.models.data.roc import FeatureRank
from wardsum.models.disclosure.notes import left_out_note
from wardsum.protocols.blocks.compare import at_least_zero
from wardsum.protocols.blocks.dot import dot, multiply
from wardsum.protocols.blocks.pair import Pair
from wardsum.protocols.blocks.unpack import unpack
from wardsum.releases.curve import bins_of
from wardsum.releases.release import Opened, Release, StoredForm

WEIGHT_BITS = 7
"""An exact weight, with the class totals, would give away a binary feature's whole table."""

Bin = tuple[Ciphertext, Ciphertext]
"""Its negatives and its positives."""


class WeightsRelease(Release):
    """RIMARC's weights, computed under encryption."""

    name = "weights"
    gives_model = opens_groups = False
    shows = "Each feature's weight, rounded down to 1/128, and the two class totals."

    def packing(self, form: StoredForm) -> Packing:
        weights = [2**WEIGHT_BITS - 1] * len(form.shape.features)
        return Packing(form.key_bits, [form.people] * 2 + weights)

    async def compute(
        self, pair: Pair, form: StoredForm, table: Sequence[Ciphertext]
    ) -> Sequence[Ciphertext]:
        (slots,) = await unpack(pair, [table], form.packing)
        weights = await rounded_weights(pair, bins_of(form.shape, slots), form.people)
        packing = self.packing(form)
        return await pair.me.compute.run(lambda: packing.pack_encrypted(slots[:2] + weights))

    def read(self, opened: Opened) -> Analysis:
        recipe, (negatives, positives, *weights) = opened.recipe, opened.values
        require_two_classes((negatives, positives))
        shapes = opened.own_bins.shape(recipe).features
        ranks = {
            feature.name: FeatureRank(Fraction(weight, 2**WEIGHT_BITS))
            for feature, shape, weight in zip(
                recipe.dictionary.features, shapes, weights, strict=True
            )
            if shape.bins
        }
        return Analysis(
            release=self.name,
            class_counts=(negatives, positives),
            ranks=ranks,
            notes=left_out_note(recipe, ranks),
        )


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
            remainders[at] = await spread(pair, bins, count_bits, product_bits)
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


async def spread(pair: Pair, bins: Sequence[Bin], count_bits: int, product_bits: int) -> Ciphertext:
    """Σ |Pᵢ·Nⱼ - Pⱼ·Nᵢ|, as 2·Σ [d ≥ 0]·d - Σ d."""
    terms = [[(p_i, [n_j]), (p_j, [-n_i])] for (n_i, p_i), (n_j, p_j) in combinations(bins, 2)]
    differences = [d for (d,) in await dot(pair, terms, count_bits)]
    signs = await at_least_zero(pair, differences, product_bits)
    kept = [(sign, [d]) for sign, d in zip(signs, differences, strict=True)]
    ((positive_part,),) = await dot(pair, [kept], 1)
    return (positive_part << 1) - pair.key.total(differences)
