"""The results of weighting the patients, and of averaging an effect over them."""

from collections.abc import Mapping
from typing import Literal

from attrs import field, frozen

IMBALANCE = 0.1
"""A standardised difference above this is usually taken to matter."""


@frozen(kw_only=True)
class Balance:
    """A feature's standardised difference, the treated less the others, around the weighting.

    For a category of several levels, each figure is that of its most different level.
    """

    before: float | None = None
    after: float | None = None
    withheld: bool = False
    """A level has too few patients in one of the groups."""


@frozen(kw_only=True)
class ScoreBand:
    """The patients whose propensity score is from `low` to under `high`."""

    low: float
    high: float
    patients: Mapping[str, int]
    """By the treatment's level, and to the nearest `min_cell`."""


@frozen(kw_only=True)
class Weighting:
    """Where a fit's weights came from, and what they cost."""

    column: str | None = None
    treatment: str | None = None
    estimand: Literal["ate", "att", "overlap"] | None = None
    """Weights have either a `column`, or a `treatment` and an `estimand`."""
    effective_sizes: Mapping[str, int] = field(factory=dict)
    """(Σw)²/Σw², which is how many patients of equal weight would give the same precision. It is
    given for each level of the treatment, with the treated last, or else for "all"."""
    overlap: tuple[ScoreBand, ...] = ()


@frozen(kw_only=True)
class Contrast:
    """A difference or a ratio, with its standard error and its 95% interval, all on its scale."""

    estimate: float
    se: float
    interval: tuple[float, float]
    p: float | None


@frozen(kw_only=True)
class NumberNeeded:
    """How many patients must have a level, in place of its reference, for one outcome to change."""

    estimate: float
    prevents: bool
    """The level makes the outcome rarer. If not, it makes it commoner."""
    interval: tuple[float, float] | None
    """None if the difference's interval holds 0, so that this one has no end."""


@frozen(kw_only=True)
class MarginalEffect:
    """The mean prediction if every patient had one level, against that if all had the reference."""

    feature: str
    level: str
    reference: str
    withheld: bool = False
    mean: float | None = None
    reference_mean: float | None = None
    """The two mean predictions. There are none if any term of the model is withheld."""
    difference: Contrast | None = None
    ratio: Contrast | None = None
    """None if the outcome is a number that can be negative."""
    number_needed: NumberNeeded | None = None
    """Only for an outcome that is a class."""
