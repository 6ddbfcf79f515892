"""An intercept for each site, and a column that tells only of the site."""

import logging

import numpy as np
import pandas as pd
import pytest
from regressions import FEATURES, FLAG, MODELS, NUMBER, assert_matches, fit, oracle, trial, warned

import wardsum

TERMS = ["arm=T", "stage=II", "stage=III", "age"]
SITES = '{ type = "category", levels = ["a", "b", "c", "d"] }'


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize(("model", "outcome"), MODELS)
def test_sites_may_be_tiny_or_have_no_events(model, outcome, exact):
    frame = trial(500)
    frame.loc[:0, "site"] = "one patient"
    frame.loc[1:3, "site"] = "three patients"
    frame.loc[4:30, ["site", "died", "visits"]] = ["no events", 0, 0]
    frame.loc[31:36, ["site", "died"]] = ["no survivors", 1]
    frame["site"] = frame["site"].str.replace(" ", "-")
    result = fit(frame, model, outcome, *["privacy.min_cell=1"] * exact, site="adjusted")
    assert list(result.summary["coefficients"]) == TERMS
    assert result.summary["rows"] == 500
    assert_matches(result, oracle(frame, model, outcome, TERMS, site="adjusted"), exact=exact)


@pytest.mark.parametrize(("model", "outcome"), [MODELS[0], MODELS[1], MODELS[3]])
def test_new_patients_are_scored_with_one_intercept_that_suits_all_the_sites(model, outcome):
    frame = trial(400)
    frame.loc[:40, ["site", "died", "visits"]] = ["e", 0, 0]
    result = fit(frame, model, outcome, "privacy.min_cell=1", site="adjusted")
    means = result.model.predict(frame).iloc[:, 0]
    assert means.sum() == pytest.approx(frame[outcome].sum())


def test_a_shift_of_one_sites_outcomes_changes_no_estimate():
    frame = trial(400)
    shifted = frame.assign(weight=frame["weight"] + 150 * (frame["site"] == "b"))
    first, second = (
        fit(each, "linear", "weight", "privacy.min_cell=1", site="adjusted").summary["coefficients"]
        for each in (frame, shifted)
    )
    for name, line in first.items():
        assert second[name]["estimate"] == pytest.approx(line["estimate"])


@pytest.mark.parametrize("kind", [SITES, NUMBER])
def test_a_column_that_is_constant_within_each_site_gets_advice(kind, caplog):
    frame = trial(400)
    frame["centre"] = frame["site"] if kind == SITES else frame["site"].map(ord)
    features = FEATURES | {"centre": kind}
    with caplog.at_level(logging.INFO, "wardsum"):
        result = fit(frame, "logistic", "died", features=features)
    assert 'logistic.site = "adjusted"' in " ".join(result.summary["advice"])
    assert "codes and units" not in caplog.text

    adjusted = fit(frame, "logistic", "died", features=features, site="adjusted")
    assert list(adjusted.summary["coefficients"]) == TERMS
    assert "centre: it is constant within each site" in warned(adjusted)


def test_a_feature_of_the_sites_can_still_modify_an_effect():
    frame = trial(600)
    frame["teaching"] = frame["site"].isin(["a", "c"]).astype(int)
    options = {"features": FEATURES | {"teaching": FLAG}, "interactions": [("arm", "teaching")]}
    result = fit(frame, "logistic", "died", site="adjusted", **options)
    terms = [*TERMS, "arm=T:teaching=1"]
    assert list(result.summary["coefficients"]) == terms
    assert_matches(result, oracle(frame, "logistic", "died", terms, site="adjusted"), exact=False)
    assert [x["subgroup"] for x in result.summary["subgroups"]["arm:teaching"]] == ["0", "1"]


def test_a_level_counts_only_the_patients_who_differ_from_their_site():
    frame = trial(400)
    frame["ward"] = (frame["site"] == "a").astype(int)
    frame.loc[frame.index[frame["site"] == "b"][:2], "ward"] = 1
    features = FEATURES | {"ward": FLAG}
    assert "ward=1" in fit(frame, "logistic", "died", features=features).summary["coefficients"]
    result = fit(frame, "logistic", "died", features=features, site="adjusted")
    assert list(result.summary["coefficients"]) == TERMS
    assert "ward: 0 and 1 were joined" in warned(result)


def test_a_level_that_no_site_can_compare_is_not_the_reference():
    frame = trial(400).replace({"stage": {"I": "II"}})
    frame.loc[:29, ["site", "stage"]] = ["e", "I"]
    result = fit(frame, "logistic", "died", site="adjusted")
    assert result.summary["coefficients"]["stage=III"]["reference"] == "stage=II"
    assert "stage=I was left out" in warned(result)


def test_one_patient_who_decides_a_term_within_sites_stops_the_study():
    """Over all the sites the column is far from the sum of others. Within each it is that sum."""
    frame = trial(400)
    frame["score"] = frame["age"] + frame["site"].map(ord) + 3 * (frame["arm"] == "T")
    frame.loc[7, "score"] += 1
    features = FEATURES | {"score": NUMBER}
    assert "score" in fit(frame, "linear", "weight", features=features).summary["coefficients"]
    with pytest.raises(wardsum.Refused, match=r"one patient alone decides .* score"):
        fit(frame, "linear", "weight", features=features, site="adjusted")


def test_patients_who_add_nothing_to_the_gradient_do_not_make_up_the_numbers():
    frame = trial(400)
    frame.loc[frame["site"] != "a", "died"] = 0
    others = trial(24, seed=1, sites="ef").assign(died=np.arange(24) % 2)
    frame = pd.concat([frame, others[:18]], ignore_index=True)
    assert fit(frame, "logistic", "died").summary["coefficients"]
    with pytest.raises(wardsum.Refused, match="4 coefficients need 20 patients with others at"):
        fit(frame, "logistic", "died", site="adjusted")
