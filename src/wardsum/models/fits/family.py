"""What a kind of model must provide. `families` lists the kinds that there are."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any, ClassVar, Protocol

from attrs import evolve, field, frozen

from wardsum.models.data.analysis import AnalysisKind, Sample
from wardsum.models.data.dictionary import Dictionary, Number, OutcomeKind
from wardsum.models.data.parts import Parts
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.records import Columns
from wardsum.models.data.roc import FeatureRank
from wardsum.models.data.site import Site
from wardsum.models.data.totals import Totals
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.rule import PooledTable
from wardsum.models.fits.additive import Additive
from wardsum.models.fits.coefficients import Findings
from wardsum.models.questions.kinds import Program

Output = Sequence[str] | Sequence[float]
"""One column of `wardsum predict`."""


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
        """A column for each of `outputs`, from `size` rows in the dictionary's columns."""

    def flaws(self) -> Iterator[str]:
        """The entries that would score wrongly. A file that has any is refused."""


@frozen(repr=False)
class Fit:
    """A model, and what a report says about it."""

    model: Model | None
    """None if the family only describes the patients."""
    totals: Totals
    """The statistics of the model's own features."""
    notes: tuple[str, ...] = ()
    """What its reader should know of the fit."""
    ranks: Mapping[str, FeatureRank] = field(factory=dict)
    """How well each feature ranks alone, if the model weighs its features by that."""
    findings: Findings = field(factory=Findings)
    warnings: tuple[str, ...] = ()
    """How the model differs from the one that the scenario asks for."""
    unused: tuple[str, ...] = ()
    """The features that it has no term for."""
    of_sites: tuple[str, ...] = ()
    """The features that were found to be constant within each site."""
    method: str = ""
    """What the data decided of how it was fitted, to follow the family's own `method`."""
    refits: "Refits | None" = None
    """Set by a family that can be validated, unless it is a `TableFamily`."""


FAR = 8
"""Standard deviations from the mean at which a value is far from the training data."""


class Family(ABC):
    """A kind of model. It is given the pooled table, and may then ask for further sums."""

    name: ClassVar[str]
    """As a scenario's `model` key gives it."""
    title: ClassVar[str]
    description: ClassVar[str]
    """A sentence or two for the report, on how the model scores a patient."""
    model_type: ClassVar[type[Model] | None]
    """None if it fits nothing."""
    options: ClassVar[type | None] = None
    """The keys of its own table in a scenario, if it has one. See `data.options`."""
    outcomes: ClassVar[tuple[OutcomeKind, ...]] = ("class",)
    """The kinds of outcome that it takes."""
    takes_counts: ClassVar[bool] = False
    """A numeric outcome must be a count, and may have an exposure."""
    two_classes: ClassVar[bool]
    """It sets `outcome.positive` against the rest."""
    bins_numbers: ClassVar[bool]
    """Its table counts numbers by bins, and does not hold their moments."""
    weighs_features: ClassVar[bool] = False
    """Its `Fit` has ranks, and its score is a rank and not a risk."""
    further_sums: ClassVar[str] = "the further totals that the model asks for"
    """What it opens besides the table, for the statement of who learns what."""
    further_risk: ClassVar[str] = "The model's further totals may describe very few patients."
    can_be_validated: ClassVar[bool] = False
    """Its model is a `ScoringModel`, and a site can refit it."""
    gives_risk: ClassVar[bool] = False
    """Its model's risks are calibrated as they stand."""

    @property
    def kind(self) -> AnalysisKind:
        """How the rules against subtracting two analyses treat it."""
        return "model of the table" if self.model_type else "description"

    def recipe(self, dictionary: Dictionary, min_cell: int = 1, *, noisy: bool = False) -> Recipe:
        """Noise protects only counts, so a noisy table bins its numbers."""
        outcome = dictionary.outcome.as_count() if self.takes_counts else dictionary.outcome
        return Recipe(
            kind=self.name,
            dictionary=evolve(dictionary, outcome=outcome),
            min_cell=min_cell,
            two_classes=outcome.has_two_groups(wanted=self.two_classes),
            bins_numbers=self.bins_numbers or noisy,
        )

    def with_options(self, recipe: Recipe, options: Any) -> Recipe:
        """The recipe under the scenario's options, which are an instance of `options`."""
        return evolve(recipe, options=options)

    def sample(self, recipe: Recipe) -> Sample:
        """Which rows it takes, before a plan narrows them."""
        return Sample()

    def problems(self, recipe: Recipe) -> Iterator[str]:
        """Why it cannot fit these features."""
        yield from ()

    def usual_values(self, model: Model) -> dict[str, tuple[Fraction, Fraction]]:
        """For each number that the model can tell of: past these ends it is far from training."""
        ranges = {x.name: x.range for x in model.dictionary.features if isinstance(x, Number)}
        return {k: ((3 * x[0] - x[1]) / 2, (3 * x[1] - x[0]) / 2) for k, x in ranges.items() if x}

    def method(self, recipe: Recipe) -> str:
        """How the model is fitted, for a manuscript's methods."""
        return self.description

    def additive(self, model: Model) -> Additive | None:
        """The model as a sum over its features, if it is one. The report then has a score card."""
        return None

    @abstractmethod
    def train(self, table: PooledTable, privacy: Privacy) -> Program[Fit]:
        """Fit the model. Whatever further counts it opens, it must first test by `threshold`."""


@frozen(repr=False)
class Assessment:
    """Some rows as validation sees them."""

    ranks: Sequence[float]
    """Higher for a likelier positive. Empty if the study names no positive class."""
    points: Sequence[float]
    """What a risk is worked out from: log-odds, or a sum that rises with them."""
    predicted: Sequence[int] = ()
    """Each row's likeliest class, by position. Empty if the model predicts none."""


class ScoringModel(Model, Protocol):
    """A model that validation can measure."""

    predicts_class: ClassVar[bool]

    def assess(self, size: int, columns: Columns) -> Assessment: ...

    def points(self, size: int, columns: Columns) -> Sequence[float]: ...

    def points_at(self, rank: float) -> float:
        """Those of a patient with every value, at a rank."""

    def score_at(self, rank: float) -> float:
        """The score or risk, from 0 to 1, at a rank."""

    def grid(self) -> Sequence[float]:
        """Rising ranks at which to cut a histogram. How many there are is the same for all."""


class Refits(Protocol):
    """How a site fits a model again without some patients, for its own eyes."""

    def alone(self, site: Site, parts: Parts) -> Sequence[ScoringModel]:
        """For each part, the model of the site's other parts alone. Those hold two classes."""

    def without_site(self, site: Site) -> ScoringModel | None:
        """The model of all the other sites, if it can be had."""


class TableFamily(Family):
    """A family whose model is a function of the pooled table alone.

    So its files are streamed, a cloud can serve it with the owners offline, noise can protect it,
    and a site can validate it by subtracting its own patients from the table.
    """

    can_be_validated = True

    @abstractmethod
    def fit(self, recipe: Recipe, totals: Totals) -> Fit:
        """The model is a `ScoringModel`. There is at least one patient, but perhaps one class."""

    def problems(self, recipe: Recipe) -> Iterator[str]:
        if recipe.patient:
            yield (
                f"patient: {self.title} counts each row as a patient. Use a regression, or keep "
                "one row for each patient with files.id and files.repeats"
            )

    def train(self, table: PooledTable, privacy: Privacy) -> Program[Fit]:
        yield from ()
        return self.fit(table.schema.recipe, table.totals())
