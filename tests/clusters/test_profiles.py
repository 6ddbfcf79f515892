"""Hospital profiling: what each site sees of itself, and what `by_site` publishes."""

import json

import numpy as np
import pandas as pd
import pytest
from regressions import columns, oracle
from scipy import optimize, special
from visits import EXACT, analysis, run_all, visits

from wardsum.report.run_page import write_report

TERMS = ["intercept", "arm=T", "age"]
BY_SITE = {"validation": {"by_site": True}}


def profiled(frame, model="logistic", outcome="died", *, settings=None, **keys):
    result = run_all(
        frame, {"only": analysis(model, outcome, "arm", "age", **keys)}, **settings or {}
    )
    own = {name.partition("/")[0]: each.profile for name, each in result.comparisons.items()}
    return result, result.summary["analyses"]["only"], own


def with_tiny_sites(frame, *sizes):
    frame = frame.copy()
    frame.loc[: sum(sizes) - 1, "site"] = np.repeat([f"tiny{x}" for x in range(len(sizes))], sizes)
    return frame


def test_each_site_has_its_own_shrunken_effect_and_nobody_else_does(tmp_path):
    frame = with_tiny_sites(visits(600, most=1, own=0, of_sites=0.8), 1)
    result, found, own = profiled(frame, site="random", settings=EXACT)
    estimates = [found["coefficients"][term]["estimate"] for term in TERMS]
    for name, rows in frame.groupby("site"):
        eta = columns(rows, TERMS) @ estimates

        def slope(effect, rows=rows, eta=eta):
            return (rows["died"] - special.expit(eta + effect)).sum() - effect / found["random"][
                "sd"
            ] ** 2

        assert own[name].effect == pytest.approx(optimize.brentq(slope, -9, 9), abs=1e-6)
        assert own[name].value == pytest.approx(rows["died"].sum() / special.expit(eta).sum())
    assert found["profiles"] == {}
    result.save(tmp_path)
    written = json.loads((tmp_path / "sites" / "a" / "only" / "comparison.json").read_text())
    assert written["profile"]["effect"] == own["a"].effect


@pytest.mark.parametrize(
    ("model", "outcome"), [("logistic", "died"), ("linear", "weight"), ("poisson", "visits")]
)
@pytest.mark.parametrize("settings", [{}, {"patient": "id"}])
def test_the_limits_hold_about_95_percent_of_sites_that_do_not_differ(model, outcome, settings):
    sites = [f"s{at}" for at in range(40)]
    distances = []
    for seed in range(3):
        frame = visits(1600, seed, sites, most=5 if settings else 1, own=1.2, of_sites=0)
        _, _, own = profiled(frame, model, outcome, settings=settings, **BY_SITE)
        distances += ((x.value - (model != "linear")) / x.error for x in own.values())
    assert np.std(distances) == pytest.approx(1, abs=0.15)


def test_a_site_that_differs_lies_outside_the_funnel_and_the_page_shows_it(tmp_path):
    frame = visits(1500, most=1, own=0, of_sites=0)
    frame.loc[(frame["site"] == "d") & (frame.index % 2 == 0), "died"] = 1
    frame = with_tiny_sites(frame, 6, 7, 8)
    result, found, own = profiled(frame, site="random", **BY_SITE)
    assert found["profiles"]["d"]["place"] == own["d"].place == "above the 99.8% limit"
    assert found["sites_not_shown"] == 3
    for name, each in found["profiles"].items():
        assert each["value"] == pytest.approx(own[name].value, abs=each["error"] / 19)
        assert own[name].error <= each["error"] * 1.001 < own[name].error * 1.11
        reach = np.diff(each["effect_interval"]).item() / 2
        assert each["effect"] == pytest.approx(own[name].effect, abs=reach / 38)
    result.save(tmp_path)
    write_report(tmp_path)
    page = "".join(each.read_text() for each in tmp_path.rglob("report.html"))
    assert "Of the 11 sites, 3 could not be shown" in page
    assert list(tmp_path.rglob("funnel.svg"))


def test_the_published_sites_do_not_add_up_to_a_lone_patients_outcome():
    guesses, truths = [], []
    for seed in range(25):
        frame = with_tiny_sites(visits(120, seed, sites="abc", most=1, of_sites=0), 1)
        _, found, own = profiled(frame, "linear", "weight", **BY_SITE)
        # The residuals add up to 0. Site c knows its own exactly, and the sites' sizes.
        values = {name: x["value"] for name, x in found["profiles"].items()} | {"c": own["c"].value}
        guesses.append(-frame["site"].value_counts()[list(values)] @ list(values.values()))
        truths.append(own["tiny0"].value)
    assert any("b and c are rounded coarsely" in note for note in found["notes"])
    assert np.std(np.subtract(guesses, truths)) > np.std(truths)


def test_validation_rounds_those_sites_events_coarsely_too():
    frame = with_tiny_sites(visits(400, sites="abcd", most=1), 1)
    result, found, _ = profiled(frame, validation={"folds": 5, "by_site": True})
    for name in "cd":
        expected = frame["died"][frame["site"] == name].sum()
        expected /= result.comparisons[f"{name}/only"].observed_expected
        step = 0.1 if expected > 50 else 0.2
        steps = found["validation"]["sites"][name]["observed_expected"] / step
        assert steps == pytest.approx(round(steps))


def test_sites_are_not_blamed_for_their_patients_random_intercepts():
    frame = visits(900, own=2.5, of_sites=0).assign(died=lambda x: (x["weight"] > 4200).astype(int))
    keys = {"random": "id", "validation": {"folds": 2, "by_site": True}}
    _, found, own = profiled(frame, settings={"patient": "id"}, **keys)
    assert np.mean([each.value for each in own.values()]) == pytest.approx(1, abs=0.15)
    assert sum(not each.place.startswith("within") for each in own.values()) <= 1
    assert found["validation"]["observed_expected"] == pytest.approx(1, abs=0.1)


def test_groups_that_are_the_sites_leave_the_funnel_its_width():
    frame = visits(600, most=1, of_sites=0).assign(ward="the only one")
    _, _, own = profiled(frame, "linear", "weight", cluster="ward", **BY_SITE)
    sizes = frame["site"].value_counts()
    spread = oracle(frame, "linear", "weight", TERMS).resid.std()
    assert own["a"].error == pytest.approx(spread / np.sqrt(sizes["a"]), 0.03)


def test_overdispersed_counts_widen_a_sites_effect():
    frame = visits(800, most=1, own=2, of_sites=1)
    widths = [
        np.diff(profiled(frame, "poisson", "visits", site="random", **keys)[2]["h"].effect_interval)
        for keys in ({}, {"se": "model"})
    ]
    assert widths[0] > 1.8 * widths[1]


def test_beside_a_tiny_site_enough_random_effects_stay_hidden():
    frame = visits(1500, most=1)
    _, alone, _ = profiled(frame, "linear", "weight", site="random", **BY_SITE)
    _, beside, _ = profiled(with_tiny_sites(frame, 1), "linear", "weight", site="random", **BY_SITE)
    assert (alone["sites_not_shown"], beside["sites_not_shown"]) == (0, 5)


def test_a_site_needs_enough_patients_and_not_rows():
    frame = visits(600)
    few = frame[:40].assign(site="few", id=np.arange(40) % 4, died=np.arange(40) // 20)
    frame = pd.concat([frame, few])
    assert "few" in profiled(frame, **BY_SITE)[1]["profiles"]
    assert "few" not in profiled(frame, settings={"patient": "id"}, **BY_SITE)[1]["profiles"]


def test_a_model_with_random_intercepts_can_be_validated():
    frame = visits(900, most=1, own=0)
    keys = {"validation": {"folds": 5, "by_site": True}}
    _, found, _ = profiled(frame, site="random", **keys)
    _, fixed, _ = profiled(frame, **keys)
    assert found["validation"]["auc"] == pytest.approx(fixed["validation"]["auc"], abs=0.01)
    assert list(found["validation"]["sites"]) == list(found["profiles"])
