"""What every kind of release must provide, and the one that opens the whole table."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar

from attrs import frozen

from wardsum.crypto.packing import Packing
from wardsum.crypto.paillier import Ciphertext
from wardsum.models.analysing import Analysis, analyse_opened
from wardsum.models.data.dictionary import Number
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.table_shape import TableShape
from wardsum.models.disclosure.grouping import Grouping
from wardsum.models.disclosure.own_bins import OwnBins
from wardsum.models.disclosure.rule import PooledTable
from wardsum.models.families import FAMILIES
from wardsum.protocols.blocks.pair import Pair


@frozen
class StoredForm:
    """The public form of the table in a cloud's store."""

    shape: TableShape
    packing: Packing
    key_bits: int
    people: int
    """A bound on the pooled rows."""
    differing: Packing | None = None
    """Of the counts that are stored after the table, to be tested and never opened."""

    @property
    def blocks(self) -> int:
        """In all, in a stored total or record."""
        return self.packing.blocks + (self.differing.blocks if self.differing else 0)

    def pack(self, tested: Sequence[int]) -> list[int]:
        """The blocks of a table, which its counts of differing patients may follow."""
        size = self.shape.size
        further = self.differing.pack(tested[size:]) if self.differing else []
        return self.packing.pack(tested[:size]) + further


@frozen(repr=False)
class Opened:
    """A release as its researcher has it."""

    recipe: Recipe
    own_bins: OwnBins
    groups: bytes
    """The flags of the grouping that the blind tests found."""
    values: Sequence[int]

    def table(self) -> PooledTable:
        """For a release that gives a model. Raises Malformed if its parts do not fit."""
        schema = self.own_bins.schema(self.recipe)
        return PooledTable(schema, Grouping.from_flags(schema.shape, self.groups), self.values)


class Release(ABC):
    """A policy: what the cloud computes from the encrypted table, and how a researcher reads it."""

    name: ClassVar[str]
    gives_model: ClassVar[bool]
    """The researcher is told what every count is of."""
    opens_groups: ClassVar[bool]
    """It opens counts besides the class totals, so small groups must be joined first."""
    shows: ClassVar[str]
    """What the researcher learns, as a sentence, if that is less than the model."""

    def problems(self, recipe: Recipe) -> Iterator[str]:
        """Why a study cannot have this release."""
        if self.gives_model:
            return
        if not FAMILIES[recipe.kind].weighs_features:
            yield f'cloud.release: "{self.name}" belongs to model = "rimarc"'
        for each in recipe.dictionary.features:
            if isinstance(each, Number) and each.range:
                reason = f'under "{self.name}" nobody can merge a grid'
                yield f"features.{each.name}: give it cuts; {reason}"

    def packing(self, form: StoredForm) -> Packing:
        return form.packing

    @abstractmethod
    async def compute(
        self, pair: Pair, form: StoredForm, table: Sequence[Ciphertext]
    ) -> Sequence[Ciphertext]:
        """As the cloud: the blocks to open."""

    @abstractmethod
    def read(self, opened: Opened) -> Analysis:
        """As the researcher. Raises Withheld if there are not two classes."""


class ModelRelease(Release):
    """The table as it is."""

    name = "model"
    gives_model = opens_groups = True
    shows = ""

    async def compute(
        self, pair: Pair, form: StoredForm, table: Sequence[Ciphertext]
    ) -> Sequence[Ciphertext]:
        return table

    def read(self, opened: Opened) -> Analysis:
        return analyse_opened(opened.table())
