"""The lines of a regression's tables of results."""

from collections.abc import Mapping
from math import exp, floor, log10
from typing import Any, Literal, Self

from attrs import evolve, field, frozen

from wardsum.models.fits.causal import Balance, MarginalEffect, Weighting
from wardsum.models.fits.curves import Curve, CurveDifference
from wardsum.models.fits.distributions import chi_squared_tail, f_tail, reach_95, two_sided_p

Ratio = Literal["odds_ratio", "rate_ratio", "hazard_ratio"]

_LARGEST_LOG = 700


@frozen
class Coefficient:
    """An estimate on the data's own scale, with Wald's interval and test."""

    estimate: float | None = None
    se: float | None = None
    """Beside an estimate, it is None if too few sites bear on that to give it an error."""
    odds_ratio: float | None = None
    rate_ratio: float | None = None
    hazard_ratio: float | None = None
    """The estimate's exponential, under the name that its model gives it."""
    interval: tuple[float, float] | None = None
    """The 95% interval of the ratio or, in a model that has none, of the estimate. A ratio and its
    interval are None if they are too large for a number."""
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
    interaction: str | None = None
    """The name of the interaction that it belongs to."""
    df: int | None = None
    """The degrees of freedom of its interval and test, if those are by Student's t."""
    fraction_missing: float | None = None
    """After multiple imputation: the fraction of the information on it that is missing."""

    @property
    def ratio(self) -> float | None:
        ratios = (self.odds_ratio, self.rate_ratio, self.hazard_ratio)
        return next((each for each in ratios if each is not None), None)

    def with_figures(
        self,
        estimate: float,
        se: float | None,
        ratio: Ratio | None,
        degrees_of_freedom: int | None = None,
    ) -> Self:
        """The same line with an estimate. The degrees of freedom are for Student's t, if any."""
        estimate = float(estimate)
        line = evolve(self, estimate=estimate, se=None if se is None else float(se))
        line = evolve(line, df=degrees_of_freedom if se else None)
        reach = 0.0
        if se:
            line = evolve(line, p=two_sided_p(float(estimate / se), degrees_of_freedom))
            reach = reach_95(degrees_of_freedom) * float(se)
        interval = (estimate - reach, estimate + reach)
        if ratio is not None:
            if estimate + reach > _LARGEST_LOG:
                return line
            named: dict[str, Any] = {ratio: exp(estimate)}
            line, interval = evolve(line, **named), (exp(interval[0]), exp(interval[1]))
        return line if se is None else evolve(line, interval=interval)

    def texts(self) -> list[str]:
        """The estimate, standard error, ratio, interval and p-value, for a table."""
        if self.estimate is None:
            return ["withheld", "", "", "", ""]
        if self.se is None:
            return [f"{self.estimate:#.4g}", "", f"{self.ratio:#.3g}" if self.ratio else "", "", ""]
        ratio = ""
        interval = ""
        if self.interval and self.se:
            # Enough digits to tell the ends of a narrow interval apart.
            size = 1 if self.ratio is not None else max(map(abs, self.interval))
            digits = min(12, max(3, 1 - floor(log10(self.se / size))))
            interval = " to ".join(f"{end:#.{digits}g}".removesuffix(".") for end in self.interval)
            ratio = "" if self.ratio is None else f"{self.ratio:#.{digits}g}"
        return [f"{self.estimate:#.4g}", f"{self.se:#.3g}", ratio, interval, _p_text(self.p)]


@frozen
class Effect(Coefficient):
    """A `feature`'s effect: of a `level` or a `value` against its `reference`, or of one unit."""

    value: float | None = None
    subgroup: str | None = None
    """In an interaction: the other feature's level, or its value."""

    @property
    def comparison(self) -> str:
        """What it compares, in a few words."""
        if self.reference is None:
            return "per 1"
        reference = self.reference.removeprefix(f"{self.feature}=")
        return f"{self.level or format(self.value, '.4g')} against {reference}"


@frozen
class JointTest:
    """A test by χ², such as Wald's that several coefficients are all zero."""

    chi2: float | None = None
    df: int | None = None
    p: float | None = None
    withheld: bool = False
    """All of its terms are withheld."""
    withheld_terms: int = 0
    """How many of its terms are. The test is of the others."""

    @classmethod
    def of(
        cls, chi2: float | None, shown: int, terms: int, denominator: int | None = None
    ) -> "JointTest":
        """With clustered errors, χ²/df is an F whose `denominator` has that many degrees."""
        if chi2 is None:
            return cls(withheld=not shown, withheld_terms=terms - shown)
        if denominator is None:
            p = chi_squared_tail(chi2, shown)
        else:
            p = f_tail(chi2 / shown, shown, denominator)
        return cls(float(chi2), shown, p, False, terms - shown)

    def texts(self) -> list[str]:
        """The statistic, its degrees of freedom and the p-value, for a table."""
        if self.chi2 is None:
            return ["withheld" if self.withheld else "", "", ""]
        return [f"{self.chi2:.2f}", str(self.df), _p_text(self.p)]


@frozen
class ErrorMethod:
    """How a regression's standard errors were worked out."""

    method: Literal["model", "robust", "clustered", "jackknife"]
    column: str | None = None
    """The column whose groups are the clusters. The jackknife's are the sites."""
    clusters: int | None = None
    """How many there are."""

    @property
    def degrees_of_freedom(self) -> int | None:
        """Those of its intervals and tests, if it has clusters."""
        return self.clusters - 1 if self.clusters else None


@frozen(kw_only=True)
class RandomIntercept:
    """How much the groups differ, beyond what their patients' features explain."""

    column: str | None
    """The column that names the groups, or None if they are the sites."""
    groups: int
    sd: float
    """The standard deviation of their intercepts, on the scale of the estimates."""
    icc: float | None
    """The intraclass correlation: the share of the unexplained variance that lies between them."""
    residual_sd: float | None = None
    median_odds_ratio: float | None = None
    median_rate_ratio: float | None = None
    """The median ratio between two like patients of different groups, the higher over the lower."""


@frozen
class Imputation:
    """What was imputed."""

    copies: int
    features: tuple[str, ...]
    auxiliary: tuple[str, ...]
    """The features that helped to impute those, and have no term in the model."""


@frozen
class Findings:
    """A regression's tables. Each is the key of that name in `result.json`."""

    coefficients: Mapping[str, Coefficient] = field(factory=dict)
    crude: Mapping[str, Coefficient] = field(factory=dict)
    """The same terms, from fits of each feature alone."""
    tests: Mapping[str, JointTest] = field(factory=dict)
    subgroups: Mapping[str, tuple[Effect, ...]] = field(factory=dict)
    """By interaction."""
    splines: Mapping[str, tuple[Effect, ...]] = field(factory=dict)
    """By feature."""
    curves: Mapping[str, Curve] = field(factory=dict)
    curve_differences: Mapping[str, CurveDifference] = field(factory=dict)
    log_rank: JointTest | None = None
    proportional_hazards: Mapping[str, JointTest] = field(factory=dict)
    proportional_odds: Mapping[str, JointTest] = field(factory=dict)
    errors: ErrorMethod | None = None
    random: RandomIntercept | None = None
    imputation: Imputation | None = None
    weighting: Weighting | None = None
    balance: Mapping[str, Balance] = field(factory=dict)
    marginal: Mapping[str, MarginalEffect] = field(factory=dict)
    log_likelihood: float | None = None
    aic: float | None = None


def _p_text(p: float | None) -> str:
    if p is None:
        return ""
    return "<0.001" if p < 0.001 else f"{p:.3f}"
