"""Random intercepts, against statsmodels and against integrals that are taken directly."""

import warnings

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from regressions import columns, oracle
from scipy import special, stats
from statsmodels.tools.numdiff import approx_fprime, approx_hess
from visits import EXACT, TERMS, analysis, assert_near, groups, refusal, run_all, summary_of, visits

import wardsum

GRID = np.linspace(-8, 8, 321)
"""Of a group's effect, in standard deviations."""


def keys_for(column):
    return {"site": "random"} if column == "site" else {"random": column}


def by_group(frame, model, column, terms=TERMS):
    """Each group's log-likelihood by the trapezium rule, as a function of the estimates and sd."""
    design = columns(frame, terms).to_numpy()
    members = np.eye(groups(frame, column).max() + 1)[groups(frame, column)].T
    y = frame["died" if model == "logistic" else "visits"].to_numpy()[:, None]

    def log_likelihoods(parameters):
        eta = (design @ parameters[:-1])[:, None] + parameters[-1] * GRID
        if model == "logistic":
            rows = y * eta - np.logaddexp(0, eta)
        else:
            eta = eta + np.log(frame[["years"]].to_numpy())
            rows = y * eta - np.exp(eta) - special.gammaln(y + 1)
        logs = members @ rows + stats.norm.logpdf(GRID)
        return special.logsumexp(logs, axis=1) + np.log(GRID[1] - GRID[0])

    return log_likelihoods


def maximum(log_likelihoods, found, terms=TERMS):
    """Newton's method on numerical derivatives. It starts from the answer to be checked."""
    lines = [found["coefficients"][term] for term in terms]
    start = np.array([*(line["estimate"] for line in lines), found["random"]["sd"]])
    scales = np.array([*(line["se"] for line in lines), 0.1])

    def total(moves):
        return log_likelihoods(start + moves * scales).sum()

    moves = np.zeros(len(start))
    for _ in range(2):
        hessian = approx_hess(moves, total, 1e-3)
        moves = moves - np.linalg.solve(hessian, approx_fprime(moves, total, 1e-4, centered=True))
    assert np.linalg.eigvalsh(hessian).max() < 0
    return (
        start + moves * scales,
        np.sqrt(np.linalg.inv(-hessian).diagonal()) * scales,
        total(moves),
    )


@pytest.mark.parametrize(("model", "outcome"), [("logistic", "died"), ("poisson", "visits")])
@settings(max_examples=6)
@given(
    seed=st.integers(0, 2**32),
    column=st.sampled_from(["id", "ward", "site"]),
    spread=st.sampled_from([0, 0.6, 1.2]),
    exact=st.booleans(),
)
def test_the_fit_maximises_the_integral(model, outcome, seed, column, spread, exact):
    frame = visits(140, seed, own=spread, of_sites=spread / 2)
    one = analysis(model, outcome, se="model", **keys_for(column))
    found = summary_of(frame, one, exact=exact)
    estimates, errors, highest = maximum(by_group(frame, model, column), found)
    assert_near(found, TERMS, estimates[:-1], errors[:-1], 1e-3 if exact else None)
    assert abs(found["random"]["sd"] - estimates[-1]) < errors[-1] * (1e-3 if exact else 0.1)
    assert found["log_likelihood"] == pytest.approx(highest, abs=0.051)
    assert found["aic"] == pytest.approx(2 * (5 - highest), abs=0.11)


def test_the_integral_stays_exact_when_the_spread_is_huge():
    frame = visits(200, 1, own=7)
    found = summary_of(frame, analysis("logistic", "died", random="id"), exact=True)
    estimates, errors, _ = maximum(by_group(frame, "logistic", "id"), found)
    assert found["random"]["sd"] == pytest.approx(estimates[-1], 1e-3)
    assert estimates[-1] > 6
    assert_near(found, TERMS, estimates[:-1], errors[:-1], 1e-3)


@settings(max_examples=12)
@given(
    seed=st.integers(0, 2**32),
    column=st.sampled_from(["id", "ward", "site"]),
    spread=st.sampled_from([0.5, 1, 4]),
    exact=st.booleans(),
)
def test_a_linear_fit_is_statsmodels(seed, column, spread, exact):
    frame = visits(200, seed, own=spread, of_sites=spread)
    found = summary_of(frame, analysis("linear", "weight", **keys_for(column)), exact=exact)
    design, codes = columns(frame, TERMS), groups(frame, column)
    with warnings.catch_warnings(action="ignore"):  # it tries several optimisers in turn
        mixed = sm.MixedLM(frame["weight"], design, codes)
        expected = mixed.fit(reml=False, method="powell", xtol=1e-10, ftol=1e-14)
    between, within = float(expected.cov_re.iloc[0, 0]), expected.scale
    # statsmodels inverts the whole Hessian. These are the errors of R's lmer, which does not.
    variance = between * (codes[:, None] == codes) + within * np.eye(len(codes))
    errors = np.sqrt(np.linalg.inv(design.T @ np.linalg.solve(variance, design)).diagonal())
    assert_near(found, TERMS, expected.fe_params, errors, 1e-3 if exact else None)
    figures = [np.sqrt(between), np.sqrt(within), between / (between + within)]
    own = [found["random"][key] for key in ("sd", "residual_sd", "icc")]
    assert own == pytest.approx(figures, 1e-3 if exact else 0.02, 1e-3)
    assert found["log_likelihood"] == pytest.approx(expected.llf, abs=0.06)


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize(
    ("model", "outcome"), [("logistic", "died"), ("poisson", "visits"), ("linear", "weight")]
)
def test_a_spread_of_zero_is_an_ordinary_answer(model, outcome, exact):
    one = visits(60, sites="a", own=0)
    frame = one.loc[one.index.repeat(6)].assign(site=list("abcdef") * len(one))
    found = summary_of(frame, analysis(model, outcome, site="random"), exact=exact)
    expected = oracle(frame, model, outcome, TERMS, se="model")
    errors = expected.bse * np.sqrt(expected.df_resid / len(frame) if model == "linear" else 1)
    assert_near(found, TERMS, expected.params, errors, 1e-3 if exact else None)
    assert (found["random"]["sd"], found["random"]["icc"]) == (0, 0)


@pytest.mark.parametrize(("model", "outcome"), [("logistic", "died"), ("poisson", "visits")])
def test_a_few_huge_groups_are_nearly_fixed_intercepts(model, outcome):
    frame = visits(30_000, most=1, own=0, of_sites=1.5)
    means = frame["years"] * np.exp(8 + frame["teaching"] + frame["age"] / 100)
    frame["visits"] = np.random.default_rng(0).poisson(means)
    found = summary_of(frame, analysis(model, outcome, "arm", "age", site="random"))
    terms = ["arm=T", "age"]
    expected = oracle(frame, model, outcome, terms, site="adjusted", se="model")
    assert_near(found, terms, expected.params[terms], expected.bse[terms], None)
    intercepts = expected.params[list("abcdefgh")]
    assert found["random"]["sd"] == pytest.approx(intercepts.std(ddof=0), 0.01)


def test_the_correlation_and_the_median_ratio_follow_from_the_spread():
    frame = visits()
    logistic = summary_of(frame, analysis("logistic", "died", random="id"))["random"]
    poisson = summary_of(frame, analysis("poisson", "visits", random="id"))["random"]
    # Half of all pairs of patients differ by more than this.
    gaps = np.abs(np.subtract(*np.random.default_rng(0).normal(size=(2, 10**6))))
    for own, key in [(logistic, "median_odds_ratio"), (poisson, "median_rate_ratio")]:
        assert own[key] == pytest.approx(np.exp(np.median(gaps) * own["sd"]), 0.005)
        assert own["groups"] == 240
    assert logistic["icc"] == pytest.approx(
        1 / (1 + stats.logistic.var() / logistic["sd"] ** 2), 0.002
    )


@pytest.mark.parametrize(
    ("model", "outcome", "output", "mean"),
    [("logistic", "died", "risk", special.expit), ("poisson", "visits", "expected", np.exp)],
)
def test_a_prediction_is_the_mean_over_the_groups(tmp_path, model, outcome, output, mean):
    frame = visits(own=2)
    result = run_all(frame, {"only": analysis(model, outcome, random="id")}, **EXACT)
    result.save(tmp_path)
    found = result.summary["analyses"]["only"]
    patients = frame[:5].assign(years=1)
    etas = columns(patients, TERMS) @ [found["coefficients"][x]["estimate"] for x in TERMS]
    means = [stats.norm(x, found["random"]["sd"]).expect(mean, lb=-30, ub=30) for x in etas]
    predicted = wardsum.load_model(tmp_path / "analyses" / "only").predict(patients)
    assert list(predicted[output]) == pytest.approx(means, 1e-5)


def test_robust_errors_are_the_sandwich_of_the_groups():
    frame = visits(140)
    one = analysis("poisson", "visits", random="id", se="robust")
    found = summary_of(frame, one, exact=True)
    log_likelihoods = by_group(frame, "poisson", "id")
    estimates = np.array([found["coefficients"][term]["estimate"] for term in TERMS])

    def with_the_spread_held(coefficients):
        return log_likelihoods(np.append(coefficients, found["random"]["sd"]))

    scores = approx_fprime(estimates, with_the_spread_held, 1e-6, centered=True)
    bread = np.linalg.inv(approx_hess(estimates, lambda x: with_the_spread_held(x).sum(), 1e-5))
    errors = np.sqrt((bread @ scores.T @ scores @ bread).diagonal() * 140 / 139)
    assert_near(found, TERMS, estimates, errors, 1e-3)


@pytest.mark.parametrize(("own", "method"), [(0, "model"), (2, "jackknife")])
def test_overdispersed_counts_get_clustered_errors_unasked(own, method):
    found = summary_of(
        visits(800, most=1, own=own), analysis("poisson", "visits", "arm", site="random")
    )
    assert found["errors"]["method"] == method
    assert any("counts vary more" in each for each in found["warnings"]) == bool(own)


def test_patients_within_random_sites_still_have_clustered_errors():
    found = summary_of(visits(), analysis("logistic", "died", site="random"), patient="id")
    assert found["errors"]["method"] == "jackknife"
    alone = summary_of(visits(), analysis("logistic", "died", random="id"), patient="id")
    assert alone["errors"]["method"] == "model"


@pytest.mark.parametrize(("model", "outcome"), [("logistic", "died"), ("linear", "weight")])
def test_an_outcome_that_never_varies_within_a_group_is_refused(model, outcome):
    frame = visits()
    frame[outcome] = frame.groupby(["site", "id"])[outcome].transform("first")
    told = refusal(frame, analysis(model, outcome, "arm", "age", random="id"))
    assert "the rows of a group hardly differ in their outcome" in told


def test_a_level_with_no_events_is_withheld_or_has_no_estimate():
    frame = visits().assign(rare=lambda x: ((x["died"] == 0) & (x.index % 9 == 0)).astype(int))
    one = analysis("logistic", "died", "age", "rare", random="id")
    assert summary_of(frame, one)["coefficients"]["rare=1"]["withheld"]
    assert "no finite estimate for rare=1" in refusal(frame, one, exact=True)


def test_a_patient_cannot_hide_an_extreme_outcome_in_their_own_intercept():
    frame = visits()
    frame.loc[groups(frame, "id") == 3, "weight"] += 14_000
    told = refusal(frame, analysis("linear", "weight", random="id"), patient="id")
    assert "one patient's outcome lies so far from the fit" in told
