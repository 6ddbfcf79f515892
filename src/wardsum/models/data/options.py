"""A model's options: the keys of its own table in a scenario, such as `[logistic]`.

A family names a frozen attrs class as its `options`. Each field is a key, and has a default. Its
type says what the key takes: true or false, a whole number, a number, text, one of a `Literal`'s
words, or one of the kinds below.
"""

from fractions import Fraction
from typing import Annotated, Literal, NewType

from attrs import frozen

FeatureName = NewType("FeatureName", str)
"""The name of one of the analysis's features."""
FurtherFeatures = NewType("FurtherFeatures", tuple[str, ...])
"""The names of some features. An analysis of a plan has them even if it does not list them."""
ColumnName = NewType("ColumnName", str)
"""The name of a column of the sites' files."""
NumberColumn = NewType("NumberColumn", str)
"""The name of a column of numbers. It is read as a feature, even if `[features]` lacks it."""
FeaturePairs = tuple[tuple[FeatureName, FeatureName], ...]


@frozen
class Between:
    """The limits of a number, as in `Annotated[Fraction, Between("0", "1")]`."""

    low: str
    high: str


@frozen(kw_only=True)
class Propensity:
    """Weights that make the treated and the untreated patients alike in some features."""

    treatment: str
    """A category of two levels, of which the second is the treated one."""
    features: tuple[str, ...]
    estimand: Literal["ate", "att", "overlap"] = "ate"
    """Whom both groups are made to resemble: everyone, the treated, or those who could well have
    had either treatment."""


@frozen(kw_only=True)
class RegressionOptions:
    """The options that every regression has."""

    missing: Literal["drop", "indicator", "impute"] = "drop"
    imputations: Annotated[int, Between("5", "200")] | None = None
    auxiliary: FurtherFeatures | None = None
    ridge: Annotated[Fraction, Between("0", "1e9")] = Fraction(0)
    interactions: FeaturePairs = ()
    site: Literal["ignored", "adjusted", "clustered", "random"] = "ignored"
    cluster: ColumnName | None = None
    random: ColumnName | None = None
    se: Literal["model", "robust"] | None = None
    crude: bool = False
    weights: NumberColumn | None = None
    propensity: Propensity | None = None
    marginal: FeatureName | None = None
