"""What a party comes away with."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from fractions import Fraction
from pathlib import Path

from attrs import field, frozen

from wardsum.actors.party import Party
from wardsum.models import roc
from wardsum.models.fitting import Fit, fit
from wardsum.models.statistics import Counts, Schema
from wardsum.models.strata import Cohort
from wardsum.models.validation.metrics import Validation
from wardsum.models.validation.respondent import Comparison
from wardsum.protocols.cloud.plan import Policy
from wardsum.runtime.sites import Site
from wardsum.scenario.settings import Scenario


@frozen
class FeatureRank:
    """How well one feature ranks, on the training data."""

    weight: Fraction
    curve: tuple[roc.Point, ...] | None = None
    """None when only a rounded weight was released."""
    bins: int | None = None

    @classmethod
    def of(cls, groups: Sequence[roc.Group]) -> "FeatureRank":
        ranked = roc.rank(groups)
        return cls(2 * roc.area(ranked) - 1, tuple(roc.points(ranked)), sum(map(any, groups)))

    @property
    def auc(self) -> Fraction | None:
        return None if self.curve is None else (self.weight + 1) / 2


@frozen(kw_only=True, repr=False)
class Analysis:
    """One answer: a model, or as much of one as the release allows."""

    parties: tuple[str, ...]
    """Whose data is in it."""
    cohort: Cohort = field(factory=dict)
    class_counts: tuple[int, ...] | None = None
    ranks: Mapping[str, FeatureRank] = field(factory=dict)
    fit: Fit | None = None
    validation: Validation | None = None

    @property
    def release(self) -> Policy:
        if self.fit:
            return "model"
        return "curve" if any(rank.curve for rank in self.ranks.values()) else "weights"

    @classmethod
    def of_totals(cls, schema: Schema, totals: Sequence[int], parties: Sequence[str]) -> "Analysis":
        fitted = fit(schema, totals)
        ranks = {
            name: FeatureRank.of(statistics.cells)
            for name, statistics in fitted.released.features.items()
            if schema.recipe.kind == "rimarc" and isinstance(statistics, Counts)
        }
        counts = fitted.released.class_counts
        return cls(parties=tuple(parties), class_counts=counts, ranks=ranks, fit=fitted)


@frozen(repr=False)
class PartyResult:
    analyses: tuple[Analysis, ...] = ()
    comparison: Comparison | None = None
    """For this site alone."""


@frozen(kw_only=True, repr=False)
class Local:
    """What one party has at its own site."""

    site: Site | None = None
    store: Path | None = None
    """With None, it remembers nothing after the run."""
    standing: bool = False
    """A cloud serves until it is stopped."""
    allowed: tuple[str, ...] = ()
    """Researchers whom an owner allows an exact answer from a replaced upload."""


RoleFunction = Callable[[Party, Scenario, Local], Awaitable[PartyResult]]
"""A party's whole part in a study."""
