"""One line of a regression's table of results."""

from math import erfc, exp, floor, log10, sqrt
from statistics import NormalDist

from attrs import evolve, frozen

Z_95 = NormalDist().inv_cdf(0.975)
_LARGEST_LOG = 700


@frozen
class Coefficient:
    """An estimate on the data's own scale, with Wald's interval and test."""

    estimate: float | None = None
    se: float | None = None
    odds_ratio: float | None = None
    interval: tuple[float, float] | None = None
    """The odds ratio's 95% interval. Both are None if they are too large for a number."""
    p: float | None = None
    withheld: bool = False
    """The term was adjusted for, but has too few patients of some class to be shown."""
    reference: str | None = None
    """The level with which this one is compared."""
    feature: str | None = None
    level: str | None = None
    """The levels that the term stands for, or "missing"."""
    spline_term: int | None = None
    """From 1, if the feature has knots."""

    @classmethod
    def of(cls, estimate: float, se: float, *, is_log_odds: bool = True) -> "Coefficient":
        line = cls(float(estimate), float(se), p=erfc(abs(estimate) / se / sqrt(2)))
        reach = Z_95 * se
        if not is_log_odds or estimate + reach > _LARGEST_LOG:
            return line
        interval = exp(estimate - reach), exp(estimate + reach)
        return evolve(line, odds_ratio=exp(estimate), interval=interval)

    def texts(self) -> list[str]:
        """The estimate, standard error, odds ratio, interval and p-value, for a table."""
        if self.estimate is None or self.se is None or self.p is None:
            return ["withheld", "", "", "", ""]
        ratio = ["", ""]
        if self.odds_ratio is not None and self.interval:
            low, high = self.interval
            # Enough digits to tell the ends of a narrow interval apart.
            digits = min(12, max(3, 1 - floor(log10(self.se))))
            ratio = [f"{self.odds_ratio:#.{digits}g}", f"{low:#.{digits}g} to {high:#.{digits}g}"]
        p = "<0.001" if self.p < 0.001 else f"{self.p:.3f}"
        return [f"{self.estimate:#.4g}", f"{self.se:#.3g}", *ratio, p]
