"""A study's privacy policy: which counts are too few to open, and how figures are rounded.

Write t for `min_cell`. A count is *small* if it is from 1 to t - 1.

An *insider* is a party that holds data and sees totals, so that it can subtract its own patients.
A count must then be safe outside each site too. One test covers all k sites at once. Each gives its
own count if that is under t, and otherwise a public number M > k·t. The count is *thin* if the sum
lies in 1..2t-2 or in M+1..M+t-1. If it is not thin, every site finds outside itself either nobody
or at least t patients. *Too few* means thin if there are insiders, and otherwise small. A count of
zero is neither.

A cloud has each owner's counts, encrypted, but cannot ask an owner who is away for its M.
`Privacy.gaps` gives it the same answer from the counts themselves.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from math import ceil
from typing import Any

from attrs import evolve, frozen

from wardsum.models.data.recipe import Recipe
from wardsum.models.questions.rounding import EXACT, Rounding

GUARDED = Rounding(
    estimate_step=2.0**-6,
    first_grid=1 / 16,
    variance_bits=9,
    average_step=1 / 64,
    proportion_step=1 / 16,
    # These models are of nearly the same patients as each other, so they must be far too rough to
    # show one patient. They can be, since each imputation adds an error of a whole standard error.
    imputation_step=1 / 2,
)
"""The rounding of a regression's figures, unless `min_cell` is 1. These steps keep an estimate
within a twentieth of its standard error, and a standard error within 0.5%, with room to spare."""


@frozen
class Privacy:
    """What a study may open. Every rule in this package is given one."""

    min_cell: int
    insiders: int = 0
    """k, the number of sites that see the totals. It is 0 if one site holds all the patients."""
    published: frozenset[str] = frozenset()
    """The categories whose results the sites have agreed to release in full."""

    @classmethod
    def of(cls, recipe: Recipe, insiders: int = 0) -> "Privacy":
        return cls(recipe.min_cell, insiders, recipe.published)

    @property
    def is_exact(self) -> bool:
        """Whether the tests and the rounding are off, as `min_cell = 1` asks."""
        return self.min_cell == 1

    @property
    def rounding(self) -> Rounding:
        return EXACT if self.is_exact else GUARDED

    @property
    def extreme_patients(self) -> int:
        """How many of the most extreme patients, at each end, no quantile may come from."""
        return 0 if self.is_exact else self.min_cell

    @property
    def pooled(self) -> "Privacy":
        """The same policy for a count that need only be large enough over all the sites."""
        return evolve(self, insiders=0)

    @property
    def _plenty(self) -> int:
        """M, which no sum of counts under t can reach."""
        return self.insiders * self.min_cell + 1

    @cached_property
    def too_few(self) -> tuple[int, ...]:
        t, m = self.min_cell, self._plenty
        return (*range(1, 2 * t - 1), *range(m + 1, m + t)) if self.insiders else (*range(1, t),)

    def tested_part(self, count: int) -> int:
        """What a site gives to the test for a count of its own."""
        return self._plenty if self.insiders and count >= self.min_cell else count

    def gaps(self, by_site: Sequence[Any]) -> Iterator[Any]:
        """The gaps between a count and each way in which it could be thin. So the count is thin if
        and only if some gap is zero. Each gap is linear in the sites' parts, so that it can be
        computed on ciphertexts."""
        t = self.min_cell
        total = sum(by_site)
        for own in by_site:
            outside = total - own
            yield from (outside - few for few in range(1, t))
        # The test with M also fails a total under 2t - 1 that has t or more outside each site.
        # Such a count is safe, but it must fail here too, so that the two tests agree.
        # One term tests the total and a part together, as two digits in base 2t.
        high_digit = total * (2 * t)
        for own in by_site:
            digits = high_digit + own
            for count in range(t + 1, 2 * t - 1):
                parts = range(ceil(count / len(by_site)), count - t + 1)
                yield from (digits - (2 * t * count + part) for part in parts)

    def largest_gap(self, people: int) -> int:
        base = 2 * self.min_cell
        return max(people, base) * (base + 1)
