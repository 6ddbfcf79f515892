"""Outcomes that are numbers: of any size, with little noise, and with one patient apart."""

import numpy as np
import pandas as pd
import pytest
from regressions import FEATURES, FLAG, NUMBER, assert_matches, fit, oracle, trial, warned

import wardsum

EXACT = "privacy.min_cell=1"
TERMS = ["intercept", "arm=T", "stage=II", "stage=III", "age"]


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize(("factor", "shift"), [(1e-6, 0), (1e5, 0), (1e-3, 1e6)])
def test_a_linear_outcome_may_be_of_any_size(factor, shift, exact):
    frame = trial(300)
    frame["weight"] = (frame["weight"] * factor + shift).round(6)
    result = fit(frame, "linear", "weight", *[EXACT] * exact)
    assert_matches(result, oracle(frame, "linear", "weight", TERMS), exact=exact)


@pytest.mark.parametrize("noise", [1, 0.03, 0.001])
def test_the_grid_follows_the_residuals_spread(noise):
    frame = trial(400)
    frame["y"] = (frame["age"] / 10 + np.random.default_rng(1).normal(0, noise, 400)).round(6)
    result = fit(frame, "linear", "y")
    expected = oracle(frame, "linear", "y", TERMS)
    assert_matches(result, expected, exact=False)
    # No finer than is needed, either: some estimate is visibly rounded.
    lines = result.summary["coefficients"].values()
    assert max(abs([x["estimate"] for x in lines] - expected.params) / expected.bse) > 1 / 1000


@pytest.mark.parametrize("exact", [True, False])
def test_a_perfect_fit_is_refused_on_shares_too(exact):
    frame = trial(200)
    frame["y"] = 2 * frame["age"] + (frame["stage"] == "II")
    with pytest.raises(wardsum.Refused, match="almost exactly a function of the features"):
        fit(frame, "linear", "y", *[EXACT] * exact, plaintext=False)


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize(("rate", "years"), [(1e6, 1), (1, 1e5), (300, 1e-3)])
def test_counts_and_exposures_may_be_of_any_size(rate, years, exact):
    frame = trial(400)
    source = np.random.default_rng(2)
    steep = np.where(frame["stage"] == "III", 40, 1) * source.gamma(8, 1 / 8, 400)
    frame["visits"] = source.poisson(rate * steep * frame["years"])
    frame["years"] = (frame["years"] * years).round(9)
    result = fit(frame, "poisson", "visits", *[EXACT] * exact)
    expected = oracle(frame, "poisson", "visits", TERMS)
    for name, line in result.summary["coefficients"].items():
        error = expected.bse[name]
        assert abs(line["estimate"] - expected.params[name]) < error * (1e-6 if exact else 0.05)
        assert line["se"] == pytest.approx(error, rel=1e-6 if exact else 0.005)


def counts(visits):
    rows = {"visits": visits, "years": [1, 3, 2, 2], "x": [0, 0, 1, 1], "site": list("abca")}
    return fit(pd.DataFrame(rows), "poisson", "visits", EXACT, features={"x": FLAG})


def test_a_rate_ratio_by_hand_and_one_that_is_not_finite():
    assert counts([2, 4, 7, 11]).summary["coefficients"]["x=1"]["rate_ratio"] == pytest.approx(3)
    with pytest.raises(wardsum.Refused, match=r"no finite estimate for x=1: .*poisson\.ridge"):
        counts([2, 4, 0, 0])


@pytest.mark.parametrize(("column", "cell"), [("visits", -1), ("visits", 2.5), ("years", 0)])
def test_a_bad_count_or_exposure_is_named_by_its_row(column, cell):
    frame = trial(100).astype({"visits": float})
    frame.loc[0, column] = cell
    with pytest.raises(wardsum.DataError, match=f'column "{column}", row'):
        fit(frame, "poisson", "visits")


@pytest.mark.parametrize(("model", "outcome"), [("poisson", "visits"), ("linear", "flag")])
def test_a_level_with_few_events_is_withheld_although_the_outcome_is_a_number(model, outcome):
    frame = trial(500)
    frame.loc[frame.index[frame["stage"] == "II"][3:], ["visits", "died"]] = 0
    result = fit(frame.assign(flag=frame["died"]), model, outcome)
    assert result.summary["coefficients"]["stage=II"]["withheld"]
    assert result.summary["tests"]["stage"]["df"] == 1


def test_one_extreme_outcome_would_give_its_record_away_and_stops_the_study():
    frame = trial(400)
    frame.loc[5, "weight"] = 999999
    exact = fit(frame, "linear", "weight", EXACT).summary["coefficients"]
    assert (exact["arm=T"]["estimate"] > 1000) == (frame.loc[5, "arm"] == "T")
    assert abs(exact["arm=T"]["estimate"]) > 1000
    for model in ("linear", "poisson"):
        with pytest.raises(wardsum.Refused, match="one patient's outcome lies so far"):
            fit(frame, model, "weight")


def test_an_outcome_that_is_a_sum_of_features_but_for_one_patient_stops_the_study():
    frame = trial(400)
    frame["y"] = frame["age"] + (frame["arm"] == "T") + (frame.index == 9)
    with pytest.raises(wardsum.Refused, match="one patient's outcome lies so far"):
        fit(frame, "linear", "y")


def test_a_site_cannot_subtract_its_own_patients_from_a_levels_mean():
    frame = trial(400)
    on_the_ward = [*frame.index[frame["site"] == "a"][:11], frame.index[frame["site"] == "b"][0]]
    frame["ward"] = frame.index.isin(on_the_ward).astype(int)
    result = fit(frame, "linear", "weight", features=FEATURES | {"ward": FLAG})
    assert list(result.summary["coefficients"]) == TERMS
    assert "ward: 0 and 1 were joined" in warned(result)


@pytest.mark.parametrize("others", [0, 3])
def test_an_outcome_that_hardly_varies_is_refused(others):
    frame = trial(200).assign(y=7.0)
    frame.loc[: others - 1, "y"] = 9
    with pytest.raises(wardsum.Refused, match="too few patients' y differs"):
        fit(frame, "linear", "y", features={"age": NUMBER})


def test_too_few_patients_are_refused_with_no_word_of_classes():
    with pytest.raises(wardsum.Refused) as refusal:
        fit(trial(3).assign(site=list("abc")), "linear", "weight")
    assert "class" not in str(refusal.value)


def test_the_baseline_table_starts_with_the_outcome_as_a_paper_prints_it():
    frame = trial(300)
    (name, entry), *_ = fit(frame, "linear", "weight").summary["baseline"].items()
    assert name == "weight"
    assert list(entry["means"]) == [round(frame["weight"].mean())]
    assert list(entry["deviations"]) == [round(frame["weight"].std())]


def test_a_count_is_expected_for_each_rows_exposure_or_else_for_one():
    model = fit(trial(300), "poisson", "visits").model
    patient = {"arm": "T", "stage": "I", "age": 60}
    with pytest.warns(UserWarning, match="scored for an exposure of 1"):
        (rate,) = model.predict([patient])
    (count,) = model.predict([patient | {"years": 2.5}])
    assert count["expected"] == pytest.approx(2.5 * rate["expected"])
    with pytest.raises(wardsum.DataError, match="no exposure"):
        model.predict([patient | {"years": None}])
