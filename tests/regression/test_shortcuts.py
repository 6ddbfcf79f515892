"""The cheap tests that spare a regression its long circuits never change its result."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from wardsum.models.disclosure.regression.screening import OutcomeColumn, Screening
from wardsum.models.questions.rounding import EXACT
from wardsum.models.questions.running import InTheClear
from wardsum.models.regression.fitting import fit
from wardsum.models.regression.gaussian import Gaussian
from wardsum.models.regression.likelihood import Patients
from wardsum.models.regression.objective import Objective


def screening(rows):
    """The last of each site's columns is its outcome."""
    scales = 1 / np.sqrt(np.square(rows).sum(axis=1))
    outcome = OutcomeColumn(lambda site: site[-1], scales[-1])
    return Screening(
        lambda site: site[:-1], scales[:-1], outcome, patients=lambda _: None, within_sites=False
    )


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.integers(0, 3), st.sampled_from([0, 5, 20, 40, 100, 300]))
@example(0, 0, 0)
@example(0, 3, 300)
def test_evenly_spread_patients_have_no_lone_one_among_them(seed, column, extreme):
    rows = np.random.default_rng(seed).normal(size=(4, 120))
    rows[column, 0] += extreme
    run = InTheClear([np.ascontiguousarray(each) for each in np.hsplit(rows, 3)]).run
    is_even = run(screening(rows).is_evenly_spread())
    has_suspects = run(screening(rows).suspects()).any()
    assert not (is_even and has_suspects)
    assert is_even or extreme > 5
    assert has_suspects or extreme < 300


@pytest.mark.parametrize(("difference", "needs_full_solves"), [(1, False), (1e-3, True)])
def test_nearly_collinear_terms_get_full_solves_and_the_right_fit(difference, needs_full_solves):
    x, other, noise = np.random.default_rng(0).normal(size=(3, 300))
    columns = np.array([np.ones(300), x, x + difference * other])
    outcomes = (x + noise) / 2
    objective = Objective(Gaussian(), lambda site: site)
    sites = [Patients(columns[:, at::3], outcomes[at::3]) for at in range(3)]
    estimate = InTheClear(sites).run(fit(objective, [0, 0, 0], EXACT))

    assert estimate.has_converged
    assert estimate.progress.is_ill_conditioned == needs_full_solves
    expected = np.linalg.lstsq(columns.T, outcomes, rcond=None)[0]
    errors = np.sqrt(np.linalg.inv(columns @ columns.T).diagonal()) / 2
    assert (np.abs(estimate.coefficients - expected) < errors * 1e-5).all()
