"""The `curve` release: each feature's (N, P) pairs in a new random order, and no class totals."""

from collections.abc import Sequence
from typing import TypeVar

from wardsum.crypto.paillier import Ciphertext
from wardsum.models.analysing import Analysis
from wardsum.models.data import roc
from wardsum.models.data.outcomes import require_two_classes
from wardsum.models.data.table_shape import TableShape
from wardsum.models.disclosure.notes import left_out_note
from wardsum.protocols.blocks.pair import Pair
from wardsum.protocols.blocks.unpack import unpack
from wardsum.releases.release import Opened, Release, StoredForm

T = TypeVar("T")


def bins_of(shape: TableShape, slots: Sequence[T]) -> list[list[tuple[T, T]]]:
    """For each feature of a table of two classes, the negatives and positives in each bin."""
    return [
        [(slots[at], slots[at + 1]) for at in shape.counts(feature, 0)]
        for feature in range(len(shape.features))
    ]


class CurveRelease(Release):
    """The RIMARC paper's output."""

    name = "curve"
    gives_model = False
    opens_groups = True
    shows = (
        "Each feature's counts of positives and negatives by group, without the names of the "
        "groups. The order of a number's groups is easy to guess."
    )

    async def compute(
        self, pair: Pair, form: StoredForm, table: Sequence[Ciphertext]
    ) -> Sequence[Ciphertext]:
        (slots,) = await unpack(pair, [table], form.packing)
        shuffled = [pair.me.random.shuffled(x, "curve order") for x in bins_of(form.shape, slots)]
        counts = [count for feature in shuffled for each in feature for count in each]
        released = [pair.key.constant(0)] * 2 + counts
        return await pair.me.compute.run(lambda: form.packing.pack_encrypted(released))

    def read(self, opened: Opened) -> Analysis:
        recipe = opened.recipe
        tables = bins_of(opened.own_bins.shape(recipe), opened.values)
        named = zip(recipe.dictionary.features, tables, strict=True)
        kept = {feature.name: table for feature, table in named if any(map(any, table))}
        if kept:
            require_two_classes(roc.pool(map(roc.pool, kept.values())))
        ranks = {name: roc.FeatureRank.of(table) for name, table in kept.items()}
        return Analysis(release=self.name, ranks=ranks, notes=left_out_note(recipe, ranks))
