"""A pooled table once it is open: what a family fits its model to."""

from collections.abc import Mapping
from fractions import Fraction

from attrs import frozen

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
    """A count, sum and sum of squares, of values that were multiplied by `scale`."""

    count: int
    total: int
    squares: int
    scale: int

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(
            self.count + other.count,
            self.total + other.total,
            self.squares + other.squares,
            self.scale,
        )

    @property
    def mean(self) -> Fraction:
        return Fraction(self.total, self.count * self.scale)

    @property
    def variance(self) -> Fraction:
        spread = self.count * self.squares - self.total**2
        return Fraction(spread, self.count * (self.count - 1) * self.scale**2)


@frozen(repr=False)
class Totals:
    """The patients in each class, and the statistics of each feature that was opened."""

    class_counts: tuple[int, ...]
    features: Mapping[str, Counts | tuple[Moments, ...]]
    """Counts for a binned feature; each class's moments for any other."""
