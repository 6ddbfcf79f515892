"""Kaplan-Meier curves, as a result holds them."""

from math import exp, log

from attrs import frozen

from wardsum.models.data.outcomes import TimeOutcome
from wardsum.models.data.recipe import Recipe
from wardsum.models.fits.distributions import Z_95

EVERYONE = "all"
"""The name of the curve of all the patients."""


@frozen
class FollowUp:
    """What a study's times mean."""

    horizon: float
    unit: str | None = None
    curves: str | None = None
    """The category whose levels have curves."""

    @classmethod
    def of(cls, recipe: Recipe) -> "FollowUp | None":
        """None unless the outcome is a time to an event."""
        outcome = recipe.dictionary.outcome
        if not isinstance(outcome, TimeOutcome):
            return None
        return cls(float(outcome.horizon), outcome.unit, recipe.curves)

    def in_words(self, time: float) -> str:
        return f"{time:,.10g} {self.unit or ''}".strip()


@frozen
class AtRisk:
    """How many patients were followed for at least this time, with no earlier event."""

    time: float
    at_risk: int


@frozen
class CurvePoint(AtRisk):
    """The share of patients with no event up to and at this time."""

    survival: float
    se: float
    """Greenwood's."""
    interval: tuple[float, float]

    @classmethod
    def of(cls, time: float, at_risk: int, survival: float, se: float) -> "CurvePoint":
        return cls(time, at_risk, survival, se, survival_interval(survival, se))


@frozen
class OutlinePoint:
    """The share of patients with no event by this time, only roughly."""

    time: float
    survival: float


@frozen
class Curve:
    """One group's curve. Unless it is exact, it is known precisely only at its `points`."""

    median: float | None
    """None if it is not reached by the curve's end."""
    points: tuple[CurvePoint, ...]
    numbers_at_risk: tuple[AtRisk, ...]
    """At round times that all the curves share."""
    outline: tuple[OutlinePoint, ...] = ()
    """There is none before format 4."""

    @property
    def shape(self) -> list[OutlinePoint]:
        """The curve from its start, as well as it is known: the precise points, and the outline
        where it lies between them."""
        known = {0.0: 1.0} | {each.time: each.survival for each in self.points}
        rough = {}
        for each in self.outline:
            ceiling = min(x for time, x in known.items() if time <= each.time)
            floor = max((x for time, x in known.items() if time >= each.time), default=0)
            rough[each.time] = min(max(each.survival, floor), ceiling)
        return [OutlinePoint(*each) for each in sorted((rough | known).items())]


def survival_interval(survival: float, se: float) -> tuple[float, float]:
    """The 95% interval on the scale of log(-log S), so that it stays between 0 and 1."""
    if not 0 < survival < 1:
        return survival, survival
    power = exp(min(Z_95 * se / (survival * -log(survival)), 700))
    return survival**power, survival ** (1 / power)
