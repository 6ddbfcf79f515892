"""A sole owner's own bins, as it tells them to the cloud and to a researcher.

It cuts numbers from its own values and joins its own small groups, so its table is not laid out as
the dictionary says. The cloud is told only how many bins there are. The rest travels sealed, at a
length that depends on those counts alone.
"""

import struct
from collections.abc import Sequence
from fractions import Fraction
from itertools import islice, pairwise

from attrs import evolve, frozen

from wardsum.errors import Malformed
from wardsum.models.data.bins import Bins
from wardsum.models.data.dictionary import MAX_LEVELS
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.schema import Schema
from wardsum.models.data.table_shape import TableShape
from wardsum.models.disclosure.grouping import Grouping

MAX_STATISTICS = 200_000
_CUT_BYTES = 9  # twice a cut is the sum of two scaled values, so an integer below 2^64


@frozen(repr=False)
class OwnBins:
    """Empty where the bins are the dictionary's, as they are with several owners."""

    counts: tuple[int, ...] = ()
    """The bins of every feature if `joined`, and otherwise of each number with no public bins."""
    joined: bool = False
    cuts: bytes = b""
    groups: bytes = b""
    """If `joined`, for each feature: one more than the group that holds its missing values, or 0,
    and then the first bin of each group."""

    @classmethod
    def of(cls, schema: Schema, grouping: Grouping | None = None) -> "OwnBins":
        """`grouping` is how the owner joins the bins of its `schema`, if it does."""
        recipe, final = schema.recipe, grouping.widen(schema) if grouping else schema
        own = final.own_cuts
        cuts = b"".join(
            int(2 * feature.scale * cut).to_bytes(_CUT_BYTES, signed=True)
            for feature in recipe.without_public_bins
            for cut in own[feature.name]
        )
        if grouping is None:
            return cls(tuple(len(each) + 1 for each in own.values()), False, cuts)
        numbers: list[int] = []
        features = zip(recipe.dictionary.features, final.bins, grouping.features, strict=True)
        for feature, bins, groups in features:
            numbers.append(0 if bins is None or bins.missing_bin is None else bins.missing_bin + 1)
            numbers += range(len(groups.starts)) if feature.name in own else groups.starts
        counts = tuple(each.bins for each in final.shape.features)
        return cls(counts, True, cuts, struct.pack(f">{len(numbers)}H", *numbers))

    def shape(self, recipe: Recipe) -> TableShape:
        """From the counts alone. Raises Malformed on impossible ones."""
        public, counts = Schema(recipe).shape, self._counts(recipe)
        private = {feature.name for feature in recipe.without_public_bins}
        features = []
        for feature, each in zip(recipe.dictionary.features, public.features, strict=True):
            bins = counts.get(feature.name, each.bins)
            if (
                not 1 - self.joined
                <= bins
                <= (MAX_LEVELS if feature.name in private else each.bins)
            ):
                raise Malformed("it declared an impossible number of bins")
            features.append(evolve(each, bins=bins))
        shape = TableShape(public.columns, tuple(features))
        if shape.size > MAX_STATISTICS:
            raise Malformed("it declared an impossible number of bins")
        return shape

    def schema(self, recipe: Recipe) -> Schema:
        """From what was sealed. Raises Malformed if that does not fit the counts."""
        counts, places = self._counts(recipe), range(0, len(self.cuts), _CUT_BYTES)
        doubled = (int.from_bytes(self.cuts[at : at + _CUT_BYTES], signed=True) for at in places)
        own = {}
        for feature in recipe.without_public_bins:
            cuts = islice(doubled, max(0, counts[feature.name] - 1))
            own[feature.name] = Bins(feature, tuple(Fraction(x, 2 * feature.scale) for x in cuts))
        all_cuts = [bins.cuts or () for bins in own.values()]
        rising = all(low < high for each in all_cuts for low, high in pairwise(each))
        if not rising or len(self.cuts) != _CUT_BYTES * sum(map(len, all_cuts)):
            raise Malformed("its cut points do not fit its bins")
        schema = self._joined(Schema(recipe, own)) if self.joined else Schema(recipe, own)
        if schema.shape != self.shape(recipe):
            raise Malformed("its cut points do not fit its bins")
        return schema

    def _joined(self, schema: Schema) -> Schema:
        if len(self.groups) != 2 * (len(self.counts) + sum(self.counts)):
            raise Malformed("its groups do not fit its bins")
        numbers = (number for (number,) in struct.iter_unpack(">H", self.groups))
        wider, left_out = {}, set()
        features = schema.recipe.dictionary.features
        for feature, bins, count in zip(features, schema.bins, self.counts, strict=True):
            missing, *starts = islice(numbers, count + 1)
            if not starts:
                left_out.add(feature.name)
            elif bins is not None:
                if missing > count or not _are_starts(starts, len(bins)):
                    raise Malformed("its groups do not fit its bins")
                wider[feature.name] = bins.joined(starts, starts[missing - 1] if missing else None)
        return Schema(schema.recipe, wider, left_out)

    def _counts(self, recipe: Recipe) -> dict[str, int]:
        declared = recipe.dictionary.features if self.joined else recipe.without_public_bins
        if len(declared) != len(self.counts):
            raise Malformed("it declared an impossible number of bins")
        return {feature.name: count for feature, count in zip(declared, self.counts, strict=True)}


def _are_starts(starts: Sequence[int], bins: int) -> bool:
    return starts[0] == 0 and all(low < high for low, high in pairwise([*starts, bins]))
