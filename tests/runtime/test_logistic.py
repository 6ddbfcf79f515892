"""Logistic regression through the private sums, against statsmodels and known answers."""

import json
from collections import defaultdict
from functools import partial
from itertools import pairwise
from math import log
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from studies import COHORT, cohort, dealt, hospitals, run_frames, run_rows

import wardsum
from wardsum.actors.party import Observer
from wardsum.runtime.options import RunOptions

TRIAL = Path(__file__).parents[2] / "scenarios" / "indomethacin.toml"
NUMBER = '{ type = "number" }'
FLAG = '{ type = "category", levels = [0, 1] }'
GUARDED, INDICATOR = "privacy.min_cell=5", "logistic.missing=indicator"


def design(frame):
    columns = {
        "intercept": 1.0,
        "age": frame["age"],
        "stage=II": frame["stage"] == "II",
        "stage=III": frame["stage"] == "III",
        "smoker=yes": frame["smoker"] == "yes",
    }
    return pd.DataFrame(columns).astype(float)


def assert_equals_statsmodels(result, columns, outcomes, without=()):
    """To six digits with `min_cell = 1`. By default, to a twentieth of a standard error."""
    fit = sm.Logit(outcomes, columns).fit(disp=0, tol=1e-12, maxiter=100)
    found = result.summary["coefficients"]
    is_exact = result.summary["min_cell"] == 1
    assert [name for name in found if name not in without] == list(columns)
    for name in columns:
        reach = {"rel": 1e-6, "abs": 1e-7} if is_exact else {"abs": fit.bse[name] / 20}
        assert found[name]["estimate"] == pytest.approx(fit.params[name], **reach)
        assert found[name]["se"] == pytest.approx(fit.bse[name], rel=1e-6 if is_exact else 0.005)
    return fit


def estimates(result):
    return {name: each["estimate"] for name, each in result.summary["coefficients"].items()}


def of_counts(*groups):
    """Each group is its values, its positives and its patients."""
    return pd.DataFrame(
        [values | {"y": int(at < ones)} for values, ones, size in groups for at in range(size)]
    )


def departures(result):
    """What the methods paragraph says was done otherwise than the scenario asks."""
    return " ".join(result.summary["departures"])


def notes(result):
    return " ".join(result.summary["notes"])


@pytest.mark.slow
@settings(max_examples=8)
@given(
    st.integers(0, 2**32),
    st.integers(80, 300),
    st.lists(st.floats(0, 1), min_size=2, max_size=4),
    st.sampled_from(["ring", "star", "cloud"]),
    st.sampled_from([(1, 0), (1e-4, 0), (1e4, 0), (1, 1e5)]),
)
def test_any_table_and_split_gives_the_pooled_fit(seed, rows, cuts, topology, units):
    frame = cohort(rows, seed, slope=0.3)
    frame.loc[:11, ["stage", "y"]] = [[x, y] for x in ("I", "II", "III") for y in (0, 1, 0, 1)]
    frame["age"] = (frame["age"] * units[0] + units[1]).round(9)
    edges = [0, *sorted(int(each * rows) for each in cuts), rows]
    sites = {f"h{at}": frame.iloc[a:b] for at, (a, b) in enumerate(pairwise(edges))}
    features = COHORT | {"age": NUMBER}
    result = run_frames(sites, features, topology=topology)
    assert_equals_statsmodels(result, design(frame), frame["y"])
    alone = run_frames({"all": frame.iloc[::-1]}, features, topology="cloud", plaintext=True)
    assert result.model.to_json() == alone.model.to_json()


def test_odds_ratios_intervals_p_values_and_risks():
    frame, new = cohort(400), cohort(20, seed=1)
    result = run_frames(dealt(frame), COHORT)
    fit = assert_equals_statsmodels(result, design(frame), frame["y"])
    for name, each in result.summary["coefficients"].items():
        assert each["odds_ratio"] == pytest.approx(np.exp(fit.params[name]))
        assert each["interval"] == pytest.approx(list(np.exp(fit.conf_int().loc[name])))
        assert each["p"] == pytest.approx(fit.pvalues[name], rel=1e-5)
    assert result.summary["coefficients"]["stage=III"]["reference"] == "stage=I"
    explained = result.model.explain(new)
    assert list(explained["risk"]) == pytest.approx(list(fit.predict(design(new))))
    parts = explained[["from_age", "from_stage", "from_smoker", "baseline"]].sum(axis=1)
    assert list(parts) == pytest.approx(list(explained["log_odds"]))
    (unknown,) = result.model.predict([dict.fromkeys(COHORT)])
    assert unknown["risk"] == pytest.approx(fit.predict(design(frame).mean().to_numpy())[0])


@pytest.mark.parametrize(("topology", "names"), [("star", "abc"), ("cloud", "abc"), ("cloud", "a")])
def test_rounding_hardly_moves_an_estimate_and_every_party_has_the_same_model(topology, names):
    frame = cohort(900)
    result = run_frames(dealt(frame, names), COHORT, GUARDED, topology=topology)
    assert_equals_statsmodels(result, design(frame), frame["y"])
    models = [x.fit.model for each in result.by_party.values() for x in each.analyses]
    assert models == [result.model.fitted] * (3 if topology == "star" else 1)


def test_a_spline_is_harrells():
    frame, knots = cohort(500), [45, 56, 64, 75]
    frame["y"] = np.where(frame["age"] < 48, 1 - frame["y"], frame["y"])
    columns = partial(harrells_terms, knots=knots)
    result = run_frames(dealt(frame), {"age": f'{{ type = "number", knots = {knots} }}'})
    fit = assert_equals_statsmodels(result, columns(frame["age"]), frame["y"])
    ages = pd.Series([10.0, 45, 60, 74, 75, 120], name="age")
    risks = result.model.predict(ages.to_frame())["risk"]
    assert list(risks) == pytest.approx(list(fit.predict(columns(ages))))


def with_gaps():
    frame = cohort(600).astype({"y": object})
    frame.loc[::7, "age"], frame.loc[::9, "stage"], frame.loc[::100, "y"] = None, None, None
    return frame


@pytest.mark.filterwarnings("ignore:.*no outcome")
def test_complete_cases_are_the_default_and_the_rest_are_counted():
    frame = with_gaps()
    result, complete = run_frames(dealt(frame), COHORT, GUARDED), frame.dropna()
    assert_equals_statsmodels(result, design(complete), complete["y"].astype(int))
    assert result.summary["rows"] == len(complete)
    assert result.summary["left_out"] == {"no_outcome": 6, "incomplete": 594 - len(complete)}
    stricter = run_frames(dealt(frame), COHORT, "privacy.min_cell=7")
    assert stricter.summary["left_out"]["no_outcome"] is None


def test_indicators_keep_every_patient():
    frame = with_gaps().dropna(subset="y")
    columns = design(frame).fillna(frame["age"].mean())
    columns.insert(2, "age missing", frame["age"].isna().astype(float))
    columns.insert(5, "stage missing", frame["stage"].isna().astype(float))
    result = run_frames(dealt(frame), COHORT, INDICATOR)
    fit = assert_equals_statsmodels(result, columns, frame["y"].astype(int))
    assert list(result.model.predict(frame)["risk"]) == pytest.approx(list(fit.predict()))


def test_leaving_a_patient_out_of_a_second_model_needs_consent(tmp_path):
    frame = cohort(300)
    frame.loc[0, "age"] = None
    run_frames(dealt(frame), COHORT, GUARDED, model="rimarc", state=tmp_path)
    with pytest.raises(wardsum.Refused, match=r"too close(?s:.*) lack a value of"):
        run_frames(dealt(frame), COHORT, GUARDED, state=tmp_path)
    assert run_frames(dealt(frame), COHORT, GUARDED, INDICATOR, state=tmp_path).model


def test_a_ridge_penalises_the_standardised_coefficients():
    frame = cohort(200)
    columns = design(frame).drop(columns="intercept")
    peer = LogisticRegression(C=1 / 20, solver="newton-cholesky", tol=1e-12)
    peer.fit(columns / columns.std(ddof=0), frame["y"])
    expected = [*peer.intercept_, *(peer.coef_[0] / columns.std(ddof=0))]
    found = estimates(run_frames(dealt(frame), COHORT, "logistic.ridge=20"))
    assert list(found.values()) == pytest.approx(expected, rel=1e-6)


def test_separation_names_its_term_and_a_ridge_mends_it():
    frame = of_counts(({"x": 0}, 6, 18), ({"x": 1}, 6, 6)).assign(z=[1, 5, 2, 7] * 6)
    features = {"z": NUMBER, "x": FLAG}
    with pytest.raises(wardsum.Refused, match=r"no finite estimate for x=1: .*logistic\.ridge"):
        run_frames(dealt(frame), features)
    assert 0 < estimates(run_frames(dealt(frame), features, "logistic.ridge=1"))["x=1"] < 5


@pytest.mark.parametrize("min_cell", [1, 5])
def test_a_number_that_separates_the_classes_is_named(min_cell):
    frame = cohort(300)
    frame["y"] = (frame["age"] > 62).astype(int)
    with pytest.raises(wardsum.Refused, match="no finite estimate for age:"):
        run_frames(dealt(frame), COHORT, f"privacy.min_cell={min_cell}")


def test_a_sum_of_two_terms_is_left_out_by_name():
    frame = of_counts(
        ({"p": 0, "q": 0}, 3, 12), ({"p": 1, "q": 0}, 6, 12), ({"p": 0, "q": 1}, 9, 12)
    )
    frame["either"] = frame["p"] + frame["q"]
    result = run_frames(dealt(frame), dict.fromkeys(["p", "q", "either"], NUMBER))
    assert estimates(result) == pytest.approx({"intercept": -log(3), "p": log(3), "q": log(9)})
    assert "either was left out, as it follows from the terms before it" in departures(result)


def test_sites_may_lack_levels_or_events_and_an_empty_level_has_no_estimate():
    sites = {
        "a": of_counts(({"stage": "I"}, 2, 10), ({"stage": "II"}, 4, 8)),
        "b": of_counts(({"stage": "II"}, 6, 9), ({"stage": "III"}, 6, 8)),
        "c": of_counts(({"stage": "III"}, 10, 12)),
        "d": of_counts(({"stage": "II"}, 0, 3)),
    }
    levels = '{ type = "category", levels = ["0", "I", "II", "III", "IV"] }'
    result = run_frames(sites, {"stage": levels})
    expected = {"intercept": -log(4), "stage=II": log(4), "stage=III": log(16)}
    assert estimates(result) == pytest.approx(expected)
    assert "stage: IV has no estimate" in notes(result)


def test_a_calendar_year_has_the_slope_of_its_offset(tmp_path):
    frame = cohort(300)
    frame["year"] = 2018 - (frame["age"] // 10).astype(int)
    results = [
        run_frames(dealt(frame.assign(year=frame["year"] - x)), {"year": NUMBER}) for x in (0, 2018)
    ]
    assert estimates(results[0])["year"] == pytest.approx(estimates(results[1])["year"], rel=1e-7)
    assert results[0].summary["coefficients"]["intercept"]["odds_ratio"] is None
    results[0].save(tmp_path)
    assert wardsum.load_model(tmp_path) == results[0].model


def test_columns_that_are_missing_in_the_same_patients_but_one():
    frame = cohort(600).assign(weight=np.random.default_rng(5).normal(75, 9, 600).round())
    frame.loc[:99, ["age", "weight"]] = None
    frame.loc[frame.index[frame["y"] == 1][-1], "weight"] = None
    features = COHORT | {"weight": NUMBER}
    with pytest.raises(wardsum.Refused, match="decides the estimate for age missing and weight m"):
        run_frames(dealt(frame), features, INDICATOR, GUARDED)
    with pytest.raises(wardsum.Refused, match="no finite estimate for age missing and weight miss"):
        run_frames(dealt(frame), features, INDICATOR)


def test_no_level_is_joined_for_where_its_events_lie():
    sites = dealt(cohort(900))
    for name, kept in [("b", 0), ("c", 2)]:
        rare = sites[name].query("stage == 'III' and y == 1").index
        sites[name] = sites[name].drop(rare[kept:])
    frame = pd.concat(sites.values())
    result = run_frames(sites, COHORT, GUARDED, plaintext=True)
    assert_equals_statsmodels(result, design(frame), frame["y"])


@pytest.mark.parametrize(
    "column",
    [
        lambda x: (x["smoker"] == "yes") ^ (x.index == 7),
        lambda x: (x["smoker"] == "no") ^ (x.index == 7),
        lambda x: x["age"] + (x.index == 7),
        lambda x: 2.54 * x["age"] - (x["smoker"] == "yes") + (x.index == 7),
    ],
    ids=["copy of a flag", "its opposite", "copy of a number", "rescaled sum"],
)
def test_a_fit_that_one_patient_decides_is_refused_by_name(column):
    frame = cohort(600)
    frame["extra"] = column(frame) * 1.0
    with pytest.raises(wardsum.Refused, match=r"one patient alone decides .* and extra"):
        run_frames(dealt(frame), COHORT | {"extra": NUMBER}, GUARDED, plaintext=True)


def test_a_number_that_is_constant_in_each_site_is_left_out_with_a_warning():
    frame = cohort(600).assign(extra=np.arange(600) % 3 * 10.0)
    frame.loc[:17, "extra"] = None
    result = run_frames(dealt(frame), COHORT | {"extra": NUMBER}, GUARDED, plaintext=True)
    assert_equals_statsmodels(result, design(frame[18:]), frame["y"][18:])
    for key in ("warnings", "departures"):
        assert "extra: it was left out" in " ".join(result.summary[key])
    assert "would bring its patients back" in " ".join(result.summary["advice"])


def with_a_ward(frame, patients, events):
    """The first patients are on a ward of their own, where so many have the event."""
    frame.loc[: patients - 1, "y"] = (np.arange(patients) < events).astype(int)
    return frame.assign(ward=(frame.index < patients).astype(int))


@pytest.mark.parametrize("kind", [FLAG, NUMBER, FLAG.replace("0, 1", "1, 0")])
@pytest.mark.parametrize(("events", "reason"), [(60, "no patient in the class 0"), (2, "fewer")])
def test_a_level_with_few_of_a_class_is_adjusted_for_and_withheld(kind, events, reason):
    frame = with_a_ward(cohort(900), 60, events)
    result = run_frames(dealt(frame), COHORT | {"ward": kind}, GUARDED, plaintext=True)
    name = "ward" if kind == NUMBER else "ward=1"
    line = result.summary["coefficients"][name]
    assert line["withheld"]
    assert [line[key] for key in ("estimate", "se", "odds_ratio", "interval", "p")] == [None] * 5
    assert f"ward: 1 has {reason}" in departures(result)
    effect = np.diff(result.model.explain(frame.iloc[[0, 0]].assign(ward=[0, 1]))["log_odds"])[0]
    assert effect == pytest.approx(round(effect))
    assert (effect > 3) if events == 60 else (effect < -1)
    if events == 60:  # at the limit, such patients say nothing of the other terms
        assert_equals_statsmodels(result, design(frame[60:]), frame["y"][60:], without=[name])


def test_a_level_of_12_patients_among_200_000():
    frame = with_a_ward(cohort(200_000), 12, 5)
    result = run_frames(dealt(frame), COHORT | {"ward": FLAG}, GUARDED, plaintext=True)
    assert_equals_statsmodels(result, design(frame).assign(**{"ward=1": frame["ward"]}), frame["y"])


def test_the_bundled_trial_keeps_all_16_features():
    scenario = wardsum.load_scenario(TRIAL, ["model=logistic", "validation.folds=0"])
    result = wardsum.run(scenario, plaintext=True)
    frame = pd.concat(map(pd.read_csv, (TRIAL.parent / "data" / "indomethacin").glob("*.csv")))
    frame["asa"] = frame["asa"].replace("NA_NA", "0_no")
    columns = {"intercept": 1.0}
    for feature in scenario.dictionary.features:
        if feature.type == "number":
            columns[feature.name] = frame[feature.name]
        for level in getattr(feature, "levels", ())[1:]:
            columns[f"{feature.name}={level.name}"] = frame[feature.name] == level.spellings[0]
    assert len(result.model.fitted.features) == 16
    assert_equals_statsmodels(
        result, pd.DataFrame(columns).astype(float), frame["outcome"] == "1_yes"
    )


def test_a_few_missing_values_join_the_commonest_level_whatever_the_order():
    frame = cohort(600)
    frame.loc[:2, "stage"] = None
    commonest = frame["stage"].mode()[0]
    risks = []
    for levels in (["I", "II", "III"], ["III", "I", "II"], ["II", "III", "I"]):
        features = COHORT | {"stage": f'{{ type = "category", levels = {levels} }}'}
        result = run_frames(dealt(frame), features, GUARDED, INDICATOR, plaintext=True)
        assert f"counted as {commonest}." in departures(result)
        risks.append(result.model.predict(frame)["risk"])
    filled = frame.fillna(commonest)
    expected = sm.Logit(filled["y"], design(filled)).fit(disp=0).predict()
    assert np.array(risks) == pytest.approx(np.array([expected] * 3), abs=0.002)


def test_an_empty_level_is_not_joined_but_a_rare_one_is():
    frame = cohort(600)
    features = COHORT | {"stage": '{ type = "category", levels = ["I", "II", "III", "IV"] }'}
    assert "stage=III" in estimates(run_frames(dealt(frame), features, GUARDED, plaintext=True))
    frame.loc[:1, "stage"] = "IV"
    result = run_frames(dealt(frame), features, GUARDED, plaintext=True)
    assert "stage=III or IV" in estimates(result)
    assert "stage: III and IV were joined" in " ".join(result.summary["warnings"])


def harrells_terms(x, knots):
    def cube(at):
        return np.maximum(x - at, 0) ** 3

    first, *_, before, last = knots
    terms = {"intercept": 1.0, x.name: x}
    for order, knot in enumerate(knots[:-2], 1):
        ends = (cube(before) * (last - knot) - cube(last) * (before - knot)) / (last - before)
        terms[x.name + "'" * order] = (cube(knot) - ends) / (last - first) ** 2
    return pd.DataFrame(terms)


def skewed(rows=1500):
    source = np.random.default_rng(2)
    marker = source.lognormal(3, 1.3, rows).round(1)
    return pd.DataFrame({"marker": marker, "y": source.random(rows) < marker / (marker + 30)}) * 1


@pytest.mark.parametrize("min_cell", [1, 5])
@pytest.mark.parametrize("count", [4, 7])
def test_a_count_of_knots_puts_them_at_harrells_percentiles(count, min_cell):
    frame = skewed()
    features = {"marker": f'{{ type = "number", knots = {count} }}'}
    result = run_frames(dealt(frame), features, f"privacy.min_cell={min_cell}", plaintext=True)
    knots = list(map(float, result.model.fitted.dictionary.features[0].knots))
    percents = {4: [5, 35, 65, 95], 7: [2.5, 18.33, 34.17, 50, 65.83, 81.67, 97.5]}[count]
    expected = np.percentile(frame["marker"], percents)
    assert knots == pytest.approx(expected, abs=1e-9 if min_cell == 1 else np.ptp(expected) / 60)
    # Harrell's own terms are too nearly collinear here for statsmodels to keep six digits.
    turned, triangle = np.linalg.qr(harrells_terms(frame["marker"], knots))
    fit, back = sm.Logit(frame["y"].to_numpy(), turned).fit(disp=0), np.linalg.inv(triangle)
    errors = np.sqrt(np.diag(back @ fit.cov_params() @ back.T))
    found = pd.DataFrame(result.summary["coefficients"]).T
    assert max(abs(found["estimate"] - back @ fit.params) / errors) < (
        1e-6 if min_cell == 1 else 0.05
    )
    assert list(found["se"]) == pytest.approx(errors, rel=1e-6 if min_cell == 1 else 0.005)


def test_knots_for_which_too_few_patients_differ_are_dropped_with_a_warning():
    frame = cohort(400)
    frame["age"] = np.where(frame["age"] > 68, 70, 60)
    result = run_frames(dealt(frame), {"age": '{ type = "number", knots = 4 }'}, GUARDED)
    assert list(estimates(result)) == ["intercept", "age"]
    assert "age: it is a straight line" in departures(result)


def test_one_extreme_value_is_fitted_exactly_or_else_refused_with_its_row(caplog):
    caplog.set_level("INFO")
    frame = cohort(400)
    frame["age"] = (frame["age"] / 50).round(2)
    frame.loc[frame["y"].idxmax(), "age"] = 99_999
    result = run_frames(dealt(frame), COHORT | {"age": NUMBER}, plaintext=True)
    rest = frame[frame["age"] < 9]  # its own risk is 1, so it adds nothing
    assert_equals_statsmodels(result, design(rest), rest["y"])
    with pytest.raises(wardsum.Refused, match="one patient alone decides the estimate for age,"):
        run_frames(dealt(frame), COHORT | {"age": NUMBER}, GUARDED, plaintext=True)
    (told,) = {text for text in caplog.messages if "far from all the others" in text}
    row = frame["age"].idxmax()
    assert told.startswith("abc"[row % 3])
    assert f'row {row // 3 + 1}: its "age"' in told


@pytest.mark.parametrize(("outside", "refused"), [(24, True), (26, False)])
def test_there_must_be_enough_patients_outside_every_site(outside, refused):
    source = np.random.default_rng(0)
    frame = pd.DataFrame(source.normal(size=(200, 4)).round(2), columns=list("pqrs"))
    frame["y"] = frame.index // 2 % 2
    sites = dealt(frame.iloc[:outside], "ab") | {"c": frame.iloc[outside:]}
    study = sites, dict.fromkeys("pqrs", NUMBER), GUARDED
    if refused:
        with pytest.raises(wardsum.Refused, match="5 coefficients need 25 patients outside"):
            run_frames(*study)
    else:
        assert len(estimates(run_frames(*study))) == 5


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("privacy.epsilon=1", "noise does not cover"),
        ("variant=paper", "the papers print"),
        ("cloud.release=curve", "curve"),
        ("cloud.release=weights", "weights"),
        ("features.age.knots=[40, 60]", "3 to 7"),
        ("features.age.knots=8", "3 to 7"),
        ('features.intercept.type="number"', "a term could have this name"),
        (f"features.stage.levels={[*range(300)]}", "limit of 200"),
    ],
)
def test_what_it_cannot_do_is_refused_in_the_scenario(setting, cause):
    with pytest.raises(wardsum.ScenarioError, match=cause):
        run_frames(dealt(cohort(9)), COHORT, setting, topology="cloud")


@pytest.mark.parametrize(
    "damage",
    [
        lambda model: model["features"][0]["coefficients"].append("1"),
        lambda model: model["features"][1]["levels"].update(IV="1"),
        lambda model: model["dictionary"]["features"][0].update(knots=["1", "1", "2"]),
        lambda model: model.update(intercept="9" * 400),
        lambda model: model.update(calibration={"intercept": "0", "slope": "1"}),
    ],
)
def test_a_damaged_model_is_refused(damage, tmp_path):
    model = json.loads(run_frames(dealt(cohort(200)), COHORT, plaintext=True).model.to_json())
    damage(model)
    (tmp_path / "model.json").write_text(json.dumps(model))
    with pytest.raises(wardsum.InputError, match="is not a wardsum model"):
        wardsum.load_model(tmp_path)


def test_every_owner_is_shown_how_far_the_rounds_have_come():
    shown = defaultdict(list)

    class Watcher(Observer):
        def progress(self, party, work, done, total):
            shown[party, work].append((done, total))

    options = RunOptions(observer=Watcher())
    run_rows(hospitals(60), INDICATOR, model="logistic", topology="cloud", options=options)
    for owner in "abc":
        *under_way, (done, total) = shown[owner, "fitting"]
        assert under_way == [(step, None) for step in range(done)]
        assert done == total > 2
