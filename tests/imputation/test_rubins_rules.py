"""One fit to all the imputed copies gives what Rubin's rules give for a fit to each."""

import cohorts
import follow_ups
import numpy as np
import pytest
from imputed import IMPUTE, imputed_copies, incomplete
from plans import OUTCOMES, logistic, patients
from regressions import oracle
from scipy import stats
from weighted import propensity, propensity_weights, summary_of, weighted_glm

FEATURES = ("arm", "age", "stage", "bmi")


def pooled(fits, terms):
    """The mean estimates, and the variances within and between the copies."""
    estimates = np.array([each.params[terms] for each in fits])
    within = np.mean([np.square(each.bse[terms]) for each in fits], axis=0)
    return estimates.mean(axis=0), within, (1 + 1 / len(fits)) * estimates.var(axis=0, ddof=1)


def assert_follows_rubins_rules(lines, fits, complete_degrees=np.inf):
    for line, estimate, within, between in zip(
        lines.values(), *pooled(fits, list(lines)), strict=True
    ):
        error, share = np.sqrt(within + between), between / (within + between)
        assert line["estimate"] == pytest.approx(estimate, abs=0.1 * error)
        assert line["se"] == pytest.approx(error, rel=0.03)
        observed = (1 - 2 / (complete_degrees + 3)) * complete_degrees * (1 - share)
        degrees = 1 / (share**2 / (len(fits) - 1) + 1 / observed)
        assert line["fraction_missing"] == pytest.approx(
            share + (1 - share) * 2 / (degrees + 3), abs=0.05
        )
        reach = stats.t.ppf(0.975, line["df"] or np.inf)
        assert reach == pytest.approx(stats.t.ppf(0.975, degrees), abs=0.015)


@pytest.mark.parametrize(
    ("model", "outcome", "keys"),
    [
        ("logistic", "died", {"interactions": [["arm", "bmi"]]}),
        ("logistic", "died", {"site": "adjusted", "auxiliary": ["sex"]}),
        ("linear", "weight", {}),
        ("poisson", "visits", {"imputations": 10}),
        ("poisson", "visits", {"se": "model"}),
    ],
)
def test_a_regression(model, outcome, keys):
    frame = incomplete()
    analysis = logistic(*FEATURES, **IMPUTE, **keys) | {"model": model, "outcome": outcome}
    with imputed_copies(frame) as copies:
        summary = summary_of(frame, analysis)
    assert len(copies) == keys.get("imputations", 20) == summary["imputation"]["copies"]
    assert (summary["rows"], summary["log_likelihood"]) == (600, None)
    lines = summary["coefficients"]
    assert "sex=M" not in lines
    assert lines["bmi"]["fraction_missing"] > 0.15
    options = {"site": keys.get("site", "ignored"), "se": keys.get("se")}
    fits = [oracle(each, model, outcome, list(lines), **options) for each in copies]
    assert_follows_rubins_rules(lines, fits, 600 - len(lines) if model == "linear" else np.inf)
    for each in copies:
        assert each[list(FEATURES)].notna().all(axis=None)
        assert (each["bmi"] - frame["bmi"]).abs().max() < 1e-9


def test_cox_regression():
    frame = follow_ups.registry(500)
    frame["stage"] = frame["stage"].mask(np.arange(500) % 4 == 0)
    frame["age"] = frame["age"].mask(frame["site"] == "b")
    analysis = follow_ups.analysis("cox", "arm", "stage", "age", **IMPUTE)
    with imputed_copies(frame) as copies:
        summary = follow_ups.summary_of(frame, analysis, follow_ups.outcome(competing=()))
    fits = [cohorts.oracle(x.assign(died=x["end"] == "relapse"), cohorts.TERMS) for x in copies]
    assert_follows_rubins_rules(summary["coefficients"], fits)
    assert summary["proportional_hazards"]["age"]["p"] > 0


@pytest.mark.filterwarnings("ignore:cov_type not fully supported")
def test_each_copy_has_propensity_weights_of_its_own():
    frame = incomplete(900)
    frame = frame[(frame["arm"] == "T") | (frame["stage"] != "III") | (frame["age"] < 62)]
    with imputed_copies(frame) as copies:
        lines = summary_of(frame, logistic("arm", propensity=propensity(), **IMPUTE))[
            "coefficients"
        ]
    fits = [weighted_glm(x, "logistic", "died", list(lines), propensity_weights(x)) for x in copies]
    assert_follows_rubins_rules(lines, fits)


@pytest.mark.parametrize(
    ("model", "estimand"),
    [("linear", "ate"), ("linear", "att"), ("ordinal", "overlap"), ("cox", "ate")],
)
def test_the_variance_is_as_if_each_copy_had_its_own_propensity_model(model, estimand):
    """Here the confounder is strong and mostly missing, so one common model would understate it."""
    frame, source = patients(600), np.random.default_rng(0)
    risk = (frame["bmi"] - 27) / 4
    frame["arm"] = np.where(source.logistic(size=600) < risk / 2, "T", "P")
    frame["weight"] = (risk + source.normal(size=600)).round(2)
    frame["grade"] = np.digitize(frame["weight"], [-0.5, 0.5])
    frame["years"] = (stats.rankdata(-frame["weight"]) / 100).round(2)
    frame["died"] = (source.random(600) < 0.8) * 1
    frame["bmi"] = frame["bmi"].mask(source.random(600) < 0.6)
    outcomes = {
        "linear": OUTCOMES["weight"],
        "ordinal": {"column": "grade", "classes": [0, 1, 2]},
        "cox": OUTCOMES["died"] | {"time": "years", "horizon": 3},
    }
    analysis = {"model": model, "outcome": "own", "features": ["arm"]}
    analysis["propensity"] = propensity(estimand, ["bmi"])

    def line(rows, keys):
        found = summary_of(rows, analysis | keys, outcomes={"own": outcomes[model]}, exact=True)
        return found["coefficients"]["arm=T"]

    with imputed_copies(frame) as copies:
        ours = line(frame, IMPUTE | {"imputations": 8})
    fits = [line(each.round(6), {}) for each in copies]
    between = (1 + 1 / 8) * np.var([each["estimate"] for each in fits], ddof=1)
    within = np.mean([each["se"] ** 2 for each in fits])
    assert between > within / 12
    assert ours["se"] == pytest.approx(np.sqrt(within + between), rel=0.025)


def test_a_joint_test_is_that_of_li_raghunathan_and_rubin():
    frame, terms = incomplete(), ["stage=II", "stage=III"]
    with imputed_copies(frame) as copies:
        summary = summary_of(frame, logistic(*FEATURES, **IMPUTE))
    fits = [oracle(x, "logistic", "died", list(summary["coefficients"])) for x in copies]
    estimates = np.array([each.params[terms] for each in fits])
    within = np.mean([each.cov_params().loc[terms, terms] for each in fits], axis=0)
    increase = 1.05 * np.trace(np.linalg.solve(within, np.cov(estimates.T))) / 2
    chi2 = estimates.mean(axis=0) @ np.linalg.solve(within, estimates.mean(axis=0)) / (1 + increase)
    test = summary["tests"]["stage"]
    assert increase > 0.1
    assert test["chi2"] == pytest.approx(chi2, rel=0.05)
    degrees = 4 + 34 * (1 + (1 - 2 / 38) / increase) ** 2
    assert test["p"] == pytest.approx(stats.f.sf(test["chi2"] / 2, 2, degrees), rel=0.02)
    assert summary["tests"]["bmi"]["p"] == summary["coefficients"]["bmi"]["p"]
