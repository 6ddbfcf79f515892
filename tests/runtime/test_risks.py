"""Calibrated risks, the figures that TRIPOD asks for, and each site's own, against refits."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.metrics import brier_score_loss, roc_auc_score
from statsmodels.stats.proportion import proportion_confint
from studies import COHORT, cohort, dealt, run_frames

FOLDS, GUARDED = "validation.folds=5", "privacy.min_cell=5"
MODELS = ["rimarc", "naive-bayes", "logistic"]


def fitted(frame, model):
    return run_frames({"all": frame}, COHORT, topology="cloud", model=model, plaintext=True).model


def points(trained, frame):
    if trained.fitted.model != "rimarc":
        return trained.explain(frame)["log_odds"]
    weight = float(sum(each.weight for each in trained.fitted.features))
    return weight * (trained.predict(frame)["score"] - float(trained.fitted.base_rate))


def held_out(sites, model):
    """Every patient with its site, its part, and its points from an exact refit."""
    everyone = pd.concat(
        own.sort_values("y", kind="stable").assign(site=name, part=np.arange(len(own)) % 5)
        for name, own in sites.items()
    )
    folds = everyone.groupby(["site", "part"])
    return pd.concat(
        part.assign(points=points(fitted(everyone.drop(part.index), model), part))
        for _, part in folds
    )


def left_out_one_by_one(frame):
    """Every patient with their log-odds by statsmodels' fit to all the others."""
    design = sm.add_constant(pd.get_dummies(frame[list(COHORT)], drop_first=True, dtype=float))
    x, y = design.to_numpy(), frame["y"].to_numpy()
    fits = (sm.Logit(np.delete(y, at), np.delete(x, at, 0)).fit(disp=0) for at in range(len(y)))
    return frame.assign(points=[row @ each.params for row, each in zip(x, fits, strict=True)])


def line_of(scored):
    return sm.Logit(scored["y"], sm.add_constant(scored["points"])).fit(disp=0)


def expit(x):
    return 1 / (1 + np.exp(-x))


@pytest.mark.parametrize("model", MODELS[:2])
def test_a_risk_is_fitted_to_the_held_out_points(model):
    sites = dealt(frame := cohort(600))
    result, scored = run_frames(sites, COHORT, FOLDS, model=model), held_out(sites, model)
    line, found = line_of(scored), result.summary["validation"]
    a, b = line.params
    risks = result.model.predict(frame)
    assert list(risks["risk"]) == pytest.approx(list(expit(a + b * points(result.model, frame))))
    assert list(risks)[:-1] == list(fitted(frame, model).predict(frame))
    assert found["brier"] == pytest.approx(brier_score_loss(scored["y"], line.predict()), abs=1e-6)
    assert (found["calibration_slope"], found["observed_expected"]) == (None, None)


@pytest.mark.parametrize("model", MODELS)
def test_default_risks_hold_on_new_patients(model):
    trained = run_frames(dealt(cohort(6000)), COHORT, FOLDS, GUARDED, model=model).model
    new = cohort(20_000, seed=1)
    risks = trained.predict(new)["risk"]
    slope = line_of(new.assign(points=np.log(risks / (1 - risks)))).params["points"]
    assert (slope, new["y"].sum() / risks.sum()) == pytest.approx((1, 1), abs=0.08)


@pytest.mark.slow
def test_points_that_mislead_give_the_base_rate_and_perfect_ones_a_finite_line():
    noise = cohort(90, slope=0)
    model = run_frames(dealt(noise), COHORT, FOLDS, model="rimarc").model
    assert list(model.predict(noise)["risk"]) == pytest.approx([noise["y"].mean()] * 90)
    clear = cohort(90).assign(y=[0, 1] * 45, age=[40, 80, 41, 81, 42, 82] * 15)
    for min_cell in (1, 5):
        rule = f"privacy.min_cell={min_cell}"
        model = run_frames(dealt(clear, "abcde"), COHORT, FOLDS, rule, model="naive-bayes").model
        assert list(model.predict(clear)["risk"]) == pytest.approx(list(clear["y"]), abs=0.1)


def test_a_regressions_figures_are_those_of_leaving_each_patient_out():
    found = run_frames(dealt(cohort(900)), COHORT, FOLDS).summary["validation"]
    scored = left_out_one_by_one(cohort(900))
    y, risks, line = scored["y"], expit(scored["points"]), line_of(scored)
    # The intercept is not held out. It would add about 2/n of itself to the Brier score.
    assert found["brier"] == pytest.approx(brier_score_loss(y, risks) * (1 - 2 / 900), abs=2e-4)
    assert found["brier_base_rate"] == pytest.approx(y.var(ddof=0))
    assert found["calibration_slope"] == pytest.approx(line.params["points"], abs=0.01)
    interval = list(line.conf_int().loc["points"])
    assert found["calibration_slope_interval"] == pytest.approx(interval, abs=0.01)
    assert found["observed_expected"] == pytest.approx(y.sum() / risks.sum(), abs=2e-3)
    reach = np.log(found["observed_expected_interval"][1] / found["observed_expected"])
    assert reach == pytest.approx(1.96 * np.sqrt((1 - y.mean()) / y.sum()), abs=1e-4)
    assert len(found["net_benefit"]) > 10
    for each in found["net_benefit"]:
        gain = np.where(y, 1, -each["threshold"] / (1 - each["threshold"]))
        assert each["treat_all"] == pytest.approx(gain.mean())
        assert each["model"] == pytest.approx(
            (gain * (risks >= each["threshold"])).mean(), abs=3e-3
        )
    for band in found["calibration"]:
        interval = proportion_confint(band["positives"], band["people"], method="wilson")
        assert band["interval"] == pytest.approx(interval)
        assert band["low"] <= band["mean_risk"] <= band["high"]


@pytest.mark.parametrize("model", MODELS)
def test_each_site_has_its_own_figures(model):
    frame = cohort(900)
    frame.loc[::3, "y"] = np.random.default_rng(0).permutation(frame.loc[::3, "y"])
    sites = dealt(frame)
    result = run_frames(sites, COHORT, FOLDS, model=model)
    assert "sites" not in result.summary["validation"]
    for name, own in result.comparisons.items():
        low, high = own.pooled_auc_interval
        assert (low < 0.5 < high) == (name == "a")
        assert low < own.pooled_auc < high
        assert own.own_auc_interval[0] < own.own_auc < own.own_auc_interval[1]
        assert own.observed_expected_interval[0] < own.observed_expected
        if model == "logistic":
            assert own.others_auc is None
        else:
            others = points(fitted(frame.drop(sites[name].index), model), sites[name])
            assert own.others_auc == pytest.approx(roc_auc_score(sites[name]["y"], others))


@pytest.mark.parametrize("topology", ["ring", pytest.param("cloud", marks=pytest.mark.slow)])
def test_only_sites_with_enough_of_each_class_publish(topology):
    frame = cohort(930)
    small = pd.concat([frame.iloc[900:].query("y == 0"), frame.iloc[900:].query("y == 1").iloc[:4]])
    sites = dealt(frame.iloc[:900]) | {"d": small}
    result = run_frames(sites, COHORT, FOLDS, GUARDED, "validation.by_site=true", topology=topology)
    published = result.summary["validation"]["sites"]
    assert list(published) == ["a", "b", "c"]
    for name, each in published.items():
        own = result.comparisons[name]
        assert each["auc"] == pytest.approx(own.pooled_auc, abs=0.007)
        assert each["observed_expected"] == pytest.approx(own.observed_expected, abs=0.02)
        assert each["auc_interval"] == pytest.approx(own.pooled_auc_interval, abs=0.015)
    assert result.comparisons["d"].pooled_auc is not None
