from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

from wardsum.crypto.noise import Noise


def fit_of(sample, rate):
    """The chi-squared p-value against the two-sided geometric law, over about 20 cells."""
    edges = np.unique(stats.dlaplace.ppf(np.linspace(0.02, 0.98, 20), rate))
    observed = np.bincount(np.searchsorted(edges, sample), minlength=len(edges) + 1)
    shares = np.diff([0, *stats.dlaplace.cdf(edges, rate), 1])
    return stats.chisquare(observed, shares * len(sample)).pvalue


@pytest.mark.parametrize(("epsilon", "sensitivity"), [("1", 31), ("3/2", 2)])
def test_noise_is_two_sided_geometric_at_the_right_scale(epsilon, sensitivity):
    # OpenDP takes no seed, so the threshold allows one false alarm in a billion runs.
    sample = Noise(Fraction(epsilon), sensitivity).draw(40_000)
    rate = float(Fraction(epsilon) / sensitivity)
    assert fit_of(sample, rate) > 1e-9
    assert fit_of(sample, rate * 1.15) < 1e-9
