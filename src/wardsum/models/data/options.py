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
FeaturePairs = tuple[tuple[FeatureName, FeatureName], ...]


@frozen
class Between:
    """The limits of a number, as in `Annotated[Fraction, Between("0", "1")]`."""

    low: str
    high: str


@frozen(kw_only=True)
class RegressionOptions:
    """The options that every regression has."""

    missing: Literal["drop", "indicator"] = "drop"
    ridge: Annotated[Fraction, Between("0", "1e9")] = Fraction(0)
    interactions: FeaturePairs = ()
    site: Literal["ignored", "adjusted", "clustered", "random"] = "ignored"
    cluster: ColumnName | None = None
    random: ColumnName | None = None
    se: Literal["model", "robust"] | None = None
    crude: bool = False
