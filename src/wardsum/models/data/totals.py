"""A pooled table once it is open: what a family fits its model to."""

from collections.abc import Mapping, Sequence
from fractions import Fraction

from attrs import field, frozen

from wardsum.models.data.bins import Bins


@frozen(repr=False)
class Counts:
    """Patients in each bin (outer) and class (inner)."""

    bins: Bins
    cells: tuple[tuple[int, ...], ...]

    @property
    def sizes(self) -> list[int]:
        return [sum(cell) for cell in self.cells]

    @property
    def by_name(self) -> dict[str, tuple[int, ...]]:
        """The cell of each level or interval that holds anyone. Joined levels share theirs."""
        named = zip(self.bins.members, self.cells, strict=True)
        return {name: cell for names, cell in named if any(cell) for name in names}


@frozen(repr=False)
class Moments:
    """A count, sum and sum of squares, of values that were multiplied by `scale`.

    A site's own are exact. Pooled ones are usually made from a rounded mean and standard deviation.
    """

    count: int
    total: int | Fraction
    squares: int | Fraction
    scale: int
    decimals: int | None = None
    """The decimal places of the mean and the standard deviation, or None if they are exact."""
    is_counted: bool = True
    """If not, the number of values was not opened, and `count` is that of all the patients."""
    is_flag: bool = field()
    """Every value is 0 or 1."""

    @is_flag.default
    def _equals_its_squares(self) -> bool:
        return self.squares == self.total * self.scale

    @classmethod
    def of_figures(
        cls,
        count: int,
        mean: Fraction,
        deviation: Fraction,
        scale: int,
        *,
        decimals: int | None,
        is_counted: bool,
    ) -> "Moments":
        """The sums that have this mean and standard deviation, which are of scaled values."""
        squares = (count - 1) * deviation**2 + count * mean**2
        return cls(count, count * mean, squares, scale, decimals, is_counted, is_flag=False)

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(
            self.count + other.count,
            self.total + other.total,
            self.squares + other.squares,
            self.scale,
        )

    def __sub__(self, other: "Moments") -> "Moments":
        return self + Moments(-other.count, -other.total, -other.squares, other.scale)

    @property
    def mean(self) -> Fraction:
        return Fraction(self.total, self.count * self.scale)

    @property
    def variance(self) -> Fraction:
        spread = self.count * self.squares - self.total**2
        # Rounded moments, less a site's own, can come to just under zero.
        return Fraction(max(0, spread), self.count * (self.count - 1) * self.scale**2)


def pooled(classes: Sequence[Moments]) -> Moments:
    """The moments of some classes together."""
    return sum(classes[1:], classes[0])


@frozen(repr=False)
class Totals:
    """The patients in each class, and the statistics of each feature that was opened."""

    class_counts: tuple[int, ...]
    features: Mapping[str, Counts | tuple[Moments, ...]]
    """Counts for a binned feature; each class's moments for any other."""
