"""A model as a sum over features, which is what a score card is made from."""

from collections.abc import Callable, Sequence

from attrs import frozen

from wardsum.models.data.bins import Cuts
from wardsum.models.data.dictionary import Feature
from wardsum.models.data.records import Value
from wardsum.models.fits.risk import LINKS, Link


@frozen(repr=False)
class Contribution:
    """What one feature adds. An unknown value adds nothing."""

    feature: Feature
    of: Callable[[Sequence[Value]], Sequence[Sequence[float]]]
    """For each total, what each of some values adds to it."""
    cuts: Cuts | None = None
    """If it is a number that counts by its bin."""
    normals: Sequence[tuple[float, float]] = ()
    """If it is a number that counts smoothly: means and standard deviations of its values."""


@frozen(repr=False)
class Additive:
    """One total, which is the model's `points`. Or a total of log-odds for each of `classes`."""

    contributions: Sequence[Contribution]
    starts: Sequence[float]
    """Each total, for a patient of whom nothing is known."""
    classes: Sequence[str] = ()
    link: Link = LINKS["log_odds"]
