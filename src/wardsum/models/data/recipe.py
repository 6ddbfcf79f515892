"""What is counted for a model: which classes, and which features by bins."""

from bisect import bisect_right
from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise
from typing import Any, Literal

from attrs import field, frozen

from wardsum.models.data.columns import mapped
from wardsum.models.data.dictionary import Dictionary, Feature, Number
from wardsum.models.data.options import Propensity

DEFAULT_MIN_CELL = 5


@frozen
class Clusters:
    """Groups of rows that may be alike. Each group lies within one site."""

    column: str | None = None
    """The column that names them, or None if they are the sites themselves."""

    def __str__(self) -> str:
        return self.column or "site"


SITES = Clusters()


@frozen(kw_only=True)
class Recipe:
    """All that a model depends on, besides the pooled rows. `Family.recipe` makes one."""

    kind: str
    """The family's name."""
    dictionary: Dictionary
    min_cell: int
    two_classes: bool
    """The positive class is set against all the others together."""
    bins_numbers: bool
    """Numbers are counted by bins. If not, each class has their count, sum and sum of squares."""
    stores_moments: bool = False
    """A cloud may open the numbers' exact sums from its store, with the owners offline."""
    published: frozenset[str] = frozenset()
    """The categories of `privacy.publish`."""
    complete_cases: bool = False
    """A row that lacks any value is left out as its file is read."""
    imputations: int = 0
    """How many times each missing value is imputed. It is 0 if none is."""
    weights: str | None = None
    """The feature that holds each row's weight."""
    propensity: Propensity | None = None
    without_terms: tuple[str, ...] = ()
    """The features that serve only to impute or to weight, and so have no term in the model."""
    marginal: str | None = None
    """The category whose effect is also averaged over the patients."""
    ridge: Fraction = Fraction(0)
    interactions: tuple[tuple[str, str], ...] = ()
    patient: str | None = None
    """The column that tells patients apart, if a patient may have several rows."""
    adjusts_for_site: bool = False
    random: Clusters | None = None
    """The groups that each have a random intercept."""
    errors: Literal["model", "robust"] | None = None
    """The standard errors that the scenario asks for by name."""
    robust_errors: bool = False
    cluster: Clusters | None = None
    """The groups by which the scenario asks for the errors to be clustered."""
    crude: bool = False
    """Each feature is also fitted alone."""
    options: Any = field(default=None, eq=False)
    """The family's own table, as an instance of its `options`."""
    strata: tuple[str, ...] = ()
    """The categories within whose levels the patients of a site are compared."""
    has_curves: bool = False
    curves: str | None = None
    """The category for each of whose levels there is a survival curve."""
    times: tuple[Fraction, ...] = ()
    """The times at which to give survival precisely. If there are none, round ones are chosen."""
    has_ordered_classes: bool = False
    """Neighbouring classes are alike, so a class with too few patients may join the one before."""
    class_starts: tuple[int, ...] = ()
    """If neighbouring classes are joined: the position of the first class of each group."""

    @property
    def classes(self) -> tuple[str, ...]:
        """The outcome's groups, which are counted. Of two, the positive one comes second."""
        outcome = self.dictionary.outcome
        if self.class_starts:
            return tuple(map(" or ".join, self.class_groups))
        if not self.two_classes:
            return outcome.names
        assert outcome.positive is not None
        others = [name for name in outcome.names if name != outcome.positive]
        return (others[0] if len(others) == 1 else f"not {outcome.positive}", outcome.positive)

    @property
    def class_groups(self) -> list[tuple[str, ...]]:
        """The names of the classes in each group. There are no groups unless some are joined."""
        names = self.dictionary.outcome.names
        return [names[first:end] for first, end in pairwise([*self.class_starts, len(names)])]

    @property
    def positive(self) -> int | None:
        """The position of the positive class among `classes`, if the study names one."""
        name = self.dictionary.outcome.positive
        if name is None or self.class_starts:
            return None
        return 1 if self.two_classes else self.classes.index(name)

    def group(self, labels: Sequence[int]) -> Sequence[int]:
        """Turn positions among the outcome's classes into positions among `classes`."""
        if self.class_starts:
            return mapped(lambda label: bisect_right(self.class_starts, label) - 1, labels)
        if not self.two_classes:
            return labels
        outcome = self.dictionary.outcome
        groups = [int(name == outcome.positive) for name in outcome.names]
        return mapped(groups.__getitem__, labels)

    @property
    def is_weighted(self) -> bool:
        return bool(self.weights or self.propensity)

    @property
    def needed_features(self) -> tuple[Feature, ...]:
        """Those without which a row is left out. A missing weight is an error instead."""
        features = self.dictionary.features if self.complete_cases else ()
        return tuple(each for each in features if each.name != self.weights)

    @property
    def error_clusters(self) -> Clusters | None:
        """The groups by which its errors are clustered, unless the data calls for the sites."""
        if self.cluster or self.errors == "model":
            return self.cluster
        if self.random:
            # The intercepts of larger groups do not allow for a patient's rows being alike.
            has_patients_within = self.patient not in (None, self.random.column)
            return self.random if self.robust_errors or has_patients_within else None
        return Clusters(self.patient) if self.patient else None

    @property
    def clusters(self) -> tuple[Clusters, ...]:
        """All the groups that its fit or its errors rest on."""
        return tuple(dict.fromkeys(filter(None, [self.random, self.error_clusters])))

    def is_binned(self, feature: Feature) -> bool:
        return self.bins_numbers or not isinstance(feature, Number)

    @property
    def without_bins(self) -> tuple[Feature, ...]:
        """The numbers that have moments in the table."""
        return tuple(each for each in self.dictionary.features if not self.is_binned(each))

    @property
    def without_public_bins(self) -> tuple[Number, ...]:
        """The numbers that a sole data holder must bin from its own values."""
        return tuple(
            feature
            for feature in self.dictionary.features
            if isinstance(feature, Number)
            and self.is_binned(feature)
            and feature.cuts is None
            and feature.range is None
        )
