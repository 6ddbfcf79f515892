"""What a kind of model must provide. `families` lists the kinds that there are."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar, Protocol

from attrs import field, frozen

from wardsum.models.dictionary import Dictionary
from wardsum.models.questions import Program
from wardsum.models.recipe import Recipe
from wardsum.models.records import Columns
from wardsum.models.roc import FeatureRank
from wardsum.models.totals import Totals

Output = list[str | float]
"""One patient's line of `wardsum predict`."""


class Model(Protocol):
    """A fitted model: a frozen attrs class, whose fields are what `model.json` holds."""

    @property
    def model(self) -> str:
        """Its family's name."""

    @property
    def dictionary(self) -> Dictionary: ...

    def outputs(self, *, explain: bool) -> list[str]:
        """The names of what `predict` gives for each row."""

    def predict(self, size: int, columns: Columns, *, explain: bool) -> list[Output]:
        """Score `size` rows, given in the dictionary's columns. `explain` adds the reasons."""

    def flaws(self) -> Iterator[str]:
        """The entries that would score wrongly. A file that has any is refused."""


@frozen(repr=False)
class Fit:
    """A model, and what a report says about it."""

    model: Model
    totals: Totals
    """The statistics of the model's own features."""
    notes: tuple[str, ...] = ()
    """What was left out, and why."""
    ranks: Mapping[str, FeatureRank] = field(factory=dict)
    """How well each feature ranks alone, if the model weighs its features by that."""


class Family(ABC):
    """A kind of model. It is given the pooled table, and may then ask for further sums."""

    name: ClassVar[str]
    """As a scenario's `model` key gives it."""
    title: ClassVar[str]
    description: ClassVar[str]
    """A sentence or two for the report, on how the model scores a patient."""
    model_type: ClassVar[type[Model]]
    two_classes: ClassVar[bool]
    """It sets `outcome.positive` against the rest."""
    bins_numbers: ClassVar[bool]
    """Its table counts numbers by bins, and does not hold their moments."""
    weighs_features: ClassVar[bool] = False
    """Its `Fit` has ranks, and its score is a rank and not a risk."""

    def recipe(self, dictionary: Dictionary, min_cell: int = 1, *, noisy: bool = False) -> Recipe:
        """Noise protects only counts, so a noisy table bins its numbers."""
        return Recipe(
            kind=self.name,
            dictionary=dictionary,
            min_cell=min_cell,
            two_classes=self.two_classes,
            bins_numbers=self.bins_numbers or noisy,
        )

    @abstractmethod
    def train(self, recipe: Recipe, totals: Totals) -> Program[Fit]:
        """Fit the model. Whatever further counts it opens, it must first test blindly."""


@frozen(repr=False)
class Assessment:
    """Some rows as validation sees them."""

    ranks: Sequence[float]
    """Higher for a likelier positive. Empty if the study names no positive class."""
    predicted: Sequence[int] = ()
    """Each row's likeliest class, by position. Empty if the model predicts none."""


class TableModel(Model, Protocol):
    """A model that validation can measure."""

    predicts_class: ClassVar[bool]

    def assess(self, size: int, columns: Columns) -> Assessment: ...

    def score_at(self, rank: float) -> float:
        """The score or risk, from 0 to 1, at a rank."""

    def grid(self) -> Sequence[float]:
        """Rising ranks at which to cut a histogram. How many there are is the same for all."""


class TableFamily(Family):
    """A family whose model is a function of the pooled table alone.

    So its files are streamed, a cloud can serve it with the owners offline, noise can protect it,
    and a site can validate it by subtracting its own patients from the table.
    """

    @abstractmethod
    def fit(self, recipe: Recipe, totals: Totals) -> Fit:
        """The model is a `TableModel`. There is at least one patient, but perhaps one class."""

    def train(self, recipe: Recipe, totals: Totals) -> Program[Fit]:
        yield from ()
        return self.fit(recipe, totals)
