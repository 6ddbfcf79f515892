"""Curves of survival or of cumulative incidence, as a result holds them."""

from collections.abc import Iterable, Mapping, Sequence
from math import exp, hypot, log

import numpy as np
from attrs import frozen
from numpy.typing import ArrayLike

from wardsum.models.data.outcomes import TimeOutcome
from wardsum.models.data.recipe import Recipe
from wardsum.models.fits.distributions import Z_95, two_sided_p

EVERYONE = "all"
"""The name of the curve of all the patients."""

_DECIMALS = 12


@frozen
class FollowUp:
    """What a study's times mean."""

    horizon: float
    unit: str | None = None
    curves: str | None = None
    """The category whose levels have curves."""
    entry: str | None = None
    censor_at: float | None = None
    competing: tuple[str, ...] = ()
    strata: tuple[str, ...] = ()

    @classmethod
    def of(cls, recipe: Recipe) -> "FollowUp | None":
        """None unless the outcome is a time to an event."""
        outcome = recipe.dictionary.outcome
        if not isinstance(outcome, TimeOutcome):
            return None
        return cls(
            float(outcome.horizon),
            outcome.unit,
            recipe.curves,
            outcome.entry,
            float(outcome.censor_at) if outcome.censor_at else None,
            outcome.competing,
            recipe.strata,
        )

    def in_words(self, time: float) -> str:
        return f"{time:,.10g} {self.unit or ''}".strip()


@frozen
class AtRisk:
    """How many patients were being followed at this time, with no earlier event."""

    time: float
    at_risk: int


@frozen
class OutlinePoint:
    """A curve's value at one time. In an outline it is only rough."""

    time: float
    survival: float | None = None
    """The share of patients with no event up to and at this time."""
    incidence: float | None = None
    """If an event competes, this takes its place: the share who have had the event by then."""

    @staticmethod
    def of(time: float, risk: float, *, is_incidence: bool) -> "OutlinePoint":
        if is_incidence:
            return OutlinePoint(time, incidence=round(risk, _DECIMALS))
        return OutlinePoint(time, survival=round(1 - risk, _DECIMALS))

    @property
    def value(self) -> float:
        """Whichever of the two it has."""
        return self.survival or self.incidence or 0.0

    @property
    def risk(self) -> float:
        return self.value if self.survival is None else 1 - self.survival


@frozen(kw_only=True)
class CurvePoint(OutlinePoint):
    """A precise value, with Greenwood's or Aalen's standard error."""

    at_risk: int
    se: float
    interval: tuple[float, float]

    @staticmethod
    def beside(point: OutlinePoint, at_risk: int, se: float) -> "CurvePoint":
        interval = log_log_interval(point.value, se)
        return CurvePoint(
            point.time, point.survival, point.incidence, at_risk=at_risk, se=se, interval=interval
        )


@frozen
class RestrictedMean:
    """The area under a curve up to the horizon. Under a survival curve, it is the mean time without
    the event. Under a cumulative incidence, it is the mean time that is lost to the event."""

    estimate: float
    se: float
    interval: tuple[float, float]

    @classmethod
    def of(cls, estimate: float, se: float) -> "RestrictedMean":
        return cls(estimate, se, (max(0, estimate - Z_95 * se), estimate + Z_95 * se))


@frozen
class Curve:
    """One group's curve. Unless it is exact, it is known precisely only at its `points`."""

    median: float | None
    """None if it is not reached while enough patients are still followed."""
    points: tuple[CurvePoint, ...]
    numbers_at_risk: tuple[AtRisk, ...]
    """At round times that all the curves share."""
    outline: tuple[OutlinePoint, ...] = ()
    median_interval: tuple[float | None, float | None] | None = None
    restricted_mean: RestrictedMean | None = None
    """There is none of these three before format 4."""

    @property
    def shape(self) -> list[OutlinePoint]:
        """The curve from its start, as well as it is known: the precise points, and the outline
        where it lies between them."""
        is_incidence = any(each.survival is None for each in (*self.points, *self.outline))
        known = {0.0: 0.0} | {each.time: each.risk for each in self.points}
        times, risks = zip(
            *sorted(({x.time: x.risk for x in self.outline} | known).items()), strict=True
        )
        risen = never_falling(risks, [time not in known for time in times])
        return [
            OutlinePoint.of(*x, is_incidence=is_incidence) for x in zip(times, risen, strict=True)
        ]


@frozen
class Difference:
    """One curve's figure less another's, with Wald's interval and test."""

    time: float
    estimate: float
    se: float
    interval: tuple[float, float]
    p: float | None

    @classmethod
    def of(cls, time: float, estimate: float, errors: Sequence[float]) -> "Difference":
        """The curves are of different patients, so their variances add."""
        estimate, se = round(estimate, _DECIMALS), hypot(*errors)
        interval = (estimate - Z_95 * se, estimate + Z_95 * se)
        return cls(time, estimate, se, interval, two_sided_p(estimate / se, None) if se else None)


@frozen
class CurveDifference:
    """One curve less the first. It comes from their opened figures, and so opens nothing more."""

    reference: str
    points: tuple[Difference, ...]
    restricted_mean: Difference | None


def differences_of(
    curves: Mapping[str, Curve], times: Iterable[float], horizon: float
) -> dict[str, CurveDifference]:
    """For each curve but the first, at those of these times at which both have a precise point."""
    if not curves:
        return {}
    (reference, first), *others = curves.items()
    wanted = set(times)
    theirs = {each.time: each for each in first.points if each.time in wanted}
    found = {}
    for name, curve in others:
        pairs = [(each, theirs[each.time]) for each in curve.points if each.time in theirs]
        points = (Difference.of(x.time, x.value - y.value, (x.se, y.se)) for x, y in pairs)
        mean = None
        if (own := curve.restricted_mean) and (base := first.restricted_mean):
            mean = Difference.of(horizon, own.estimate - base.estimate, (own.se, base.se))
        found[name] = CurveDifference(reference, tuple(points), mean)
    return found


def never_falling(risks: ArrayLike, roughness: ArrayLike) -> list[float]:
    """Some risks in order of time, mended where their rounding has made one fall.

    The least rough is taken first, and each other is held between those that were taken before it.
    """
    values = np.asarray(risks, dtype=float).tolist()
    floors, ceilings = np.zeros(len(values)), np.ones(len(values))
    for at in np.argsort(roughness, kind="stable").tolist():
        values[at] = float(min(max(values[at], floors[at]), ceilings[at]))
        np.maximum(floors[at:], values[at], out=floors[at:])
        np.minimum(ceilings[:at], values[at], out=ceilings[:at])
    return list(values)


def log_log_interval(share: float, se: float) -> tuple[float, float]:
    """The 95% interval on the scale of log(-log x), so that it stays between 0 and 1."""
    if not 0 < share < 1:
        return share, share
    power = exp(min(Z_95 * se / (share * -log(share)), 700))
    return share**power, share ** (1 / power)
