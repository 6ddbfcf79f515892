"""Validating a Cox regression, against lifelines."""

import numpy as np
import pytest
from cohorts import EXACT, cohort, fit, study_text
from lifelines import CoxPHFitter, KaplanMeierFitter
from lifelines.utils import concordance_index
from regressions import by_site

import wardsum
from wardsum.models.survival.concordance import concordance
from wardsum.models.survival.episodes import FROM_THE_START, Episodes


@pytest.fixture(scope="module")
def model():
    return fit(cohort(300, seed=5), horizon=300).model


def validated(model, frame, *overrides):
    sites = by_site(frame)
    scenario = wardsum.parse_scenario(study_text(sites, horizon=300), overrides, given=model)
    return wardsum.run(scenario, data=sites, plaintext=True).summary


def pairs(times, is_event, scores):
    """Each pair's concordance, or NaN, with the patient whose event is first along the rows."""
    outlives = (times > times[:, None]) | ((times == times[:, None]) & ~is_event)
    return np.where(
        is_event[:, None] & outlives, (1 + np.sign(scores[:, None] - scores)) / 2, np.nan
    )


def within_sites(frame):
    own = [x for _, x in frame.groupby("site")]
    found = [pairs(*(x[k].to_numpy() for k in ("time", "is_event", "eta"))) for x in own]
    return np.nanmean(np.concatenate([each.ravel() for each in found]))


def scored(model, frame):
    risks = model.predict(frame)["risk"]
    return frame.assign(risk=risks, eta=np.log(-np.log1p(-risks)), is_event=frame["died"] == 1)


@pytest.mark.parametrize("rows", [0, 1, 7, 200])
def test_the_pairs_of_each_patient(rows):
    source = np.random.default_rng(rows)
    times, scores = source.integers(0, 12, (2, rows)).astype(float)
    is_event = source.random(rows) < 0.6
    nobody = np.zeros(rows, int)
    episodes = Episodes(times, is_event, nobody > 0, nobody + FROM_THE_START, nobody)
    good, comparable = concordance(episodes, scores)
    expected = pairs(times, is_event, scores)
    assert list(good) == list(np.nansum(expected, 0) + np.nansum(expected, 1))
    assert list(comparable) == list(np.isfinite(expected).sum(0) + np.isfinite(expected).sum(1))
    if rows > 1:
        assert good.sum() / comparable.sum() == pytest.approx(
            concordance_index(times, -scores, is_event)
        )


def error_of(interval):
    return (interval[1] - interval[0]) / 3.92


@pytest.mark.parametrize("exact", [True, False])
def test_a_finished_model_on_new_patients(model, exact):
    frame = scored(model, cohort(500, seed=1))
    found = validated(model, frame, *[EXACT] * exact)["validation"]
    line = CoxPHFitter().fit(frame, "time", "died", strata="site", formula="eta")
    observed = 1 - KaplanMeierFitter().fit(frame["time"], frame["died"]).predict(300)
    for name, expected in {
        "c_index": within_sites(frame),
        "calibration_slope": line.params_["eta"],
        "observed_expected": observed / frame["risk"].mean(),
    }.items():
        error = error_of(found[f"{name}_interval"])
        # The bands move a slope most, since they pull in the extreme scores.
        by_default = 0.4 if name == "calibration_slope" else 0.2
        assert abs(found[name] - expected) < error * (1e-3 if exact else by_default)
    assert error_of(found["calibration_slope_interval"]) == pytest.approx(
        line.standard_errors_["eta"], 1e-3 if exact else 0.05
    )
    if not exact:
        assert all(group["people"] % 5 == 0 for group in found["groups"])
        return
    rest = frame.sort_values("eta")
    for group in found["groups"]:
        own, rest = rest[: group["people"]], rest[group["people"] :]
        curve = KaplanMeierFitter().fit(own["time"], own["died"])
        assert group["observed"] == pytest.approx(1 - curve.predict(300))
        assert group["expected"] == pytest.approx(own["risk"].mean())
    assert rest.empty


def test_the_interval_of_c_is_the_jackknifes(model):
    frame = scored(model, cohort(120, seed=2))
    without_each = [within_sites(frame.drop(row)) for row in frame.index]
    found = validated(model, frame, EXACT)["validation"]["c_index_interval"]
    assert error_of(found) == pytest.approx(np.std(without_each) * len(frame) ** 0.5, 0.08)


def test_folds_take_away_what_noise_seems_to_explain():
    frame = cohort(240)
    noise = {f"x{at}": np.random.default_rng(at).normal(size=240).round(2) for at in range(12)}
    frame = frame.assign(**noise)
    result = fit(frame, "validation.folds=4", features=dict.fromkeys(noise, '{ type = "number" }'))
    found = result.summary["validation"]
    assert found["c_index"] < within_sites(scored(result.model, frame)) - 0.04
    assert found["c_index_interval"][0] < 0.5 < found["c_index_interval"][1]
    assert found["calibration_slope"] < 0.6


def test_no_risk_is_observed_where_few_are_followed_to_the_horizon(model):
    frame = cohort(200)
    frame.loc[frame.index[frame["time"] >= 300][3:], ["time", "died"]] = [250, 0]
    summary = validated(model, frame)
    assert summary["validation"]["c_index"] > 0.5
    assert summary["validation"]["observed_expected"] is None
    assert "no observed risk" in " ".join(summary["notes"])


def test_patients_who_all_have_one_score(model):
    found = validated(model, cohort(100).assign(arm="P", stage="I", age=60))["validation"]
    assert (found["c_index"], found["calibration_slope"]) == (0.5, None)
    assert len(found["groups"]) == 1
