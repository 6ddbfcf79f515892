"""How closely a study's figures are opened. `disclosure.policy` chooses the values."""

from attrs import evolve, frozen

EXACT_BITS = 30
"""The significant bits of a figure when nothing need be hidden."""


@frozen(kw_only=True)
class Rounding:
    """The steps to which a regression's figures are rounded as they are opened."""

    estimate_step: float
    """For a coefficient, in its standard errors with the other terms held fixed."""
    first_grid: float
    """For a coefficient during the first steps of a fit, as a change in the linear predictor."""
    variance_bits: int
    """The significant bits of a variance, and of a test's χ²."""
    average_step: float
    """For what a category adds to the linear predictor on average."""
    proportion_step: float
    """For the proportion of the patients who have a level."""
    imputation_step: float
    """For a coefficient of an imputation model, in the same unit as `estimate_step`."""
    is_exact: bool = False
    """Nothing need be hidden, so each step is as fine as the arithmetic allows."""
    coarseness: float = 1
    """How many times coarser than usual the coefficients are to be opened."""

    def bits(self, guarded: int) -> int:
        """The significant bits of a figure that has only `guarded` of them unless it is exact."""
        return EXACT_BITS if self.is_exact else guarded

    def coarser(self, times: float) -> "Rounding":
        return self if self.is_exact else evolve(self, coarseness=self.coarseness * times)


EXACT = Rounding(
    estimate_step=2.0**-28,
    first_grid=0,
    variance_bits=EXACT_BITS,
    average_step=2.0**-EXACT_BITS,
    proportion_step=2.0**-EXACT_BITS,
    imputation_step=2.0**-10,
    is_exact=True,
)
