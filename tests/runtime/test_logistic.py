"""Logistic regression through the private sums, against statsmodels and known answers."""

import json
from itertools import pairwise
from math import log

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from studies import COHORT, cohort, dealt, run_frames

import wardsum
from wardsum.models.regression.sums import LikelihoodSums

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


def assert_equals_statsmodels(result, columns, outcomes, se=1e-6):
    fit, found = sm.Logit(outcomes, columns).fit(disp=0, tol=1e-12), result.summary["coefficients"]
    assert list(found) == list(columns)
    for name, each in found.items():
        assert each["estimate"] == pytest.approx(fit.params[name], rel=1e-6, abs=1e-7)
        assert each["se"] == pytest.approx(fit.bse[name], rel=se)
    return fit


def estimates(result):
    return {name: each["estimate"] for name, each in result.summary["coefficients"].items()}


def of_counts(*groups):
    """Each group is its values, its positives and its patients."""
    return pd.DataFrame(
        [values | {"y": int(at < ones)} for values, ones, size in groups for at in range(size)]
    )


def notes(result):
    return " ".join(result.summary["notes"])


@settings(max_examples=30)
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
def test_the_guards_move_no_estimate_and_every_party_has_the_same_model(topology, names):
    frame = cohort(900)
    result = run_frames(dealt(frame, names), COHORT, GUARDED, topology=topology)
    assert_equals_statsmodels(result, design(frame), frame["y"], se=0.01)
    models = [x.fit.model for each in result.by_party.values() for x in each.analyses]
    assert models == [result.model.fitted] * (3 if topology == "star" else 1)


def test_a_spline_is_harrells():
    frame, knots = cohort(500), [45, 56, 64, 75]
    frame["y"] = np.where(frame["age"] < 48, 1 - frame["y"], frame["y"])

    def harrell(x, knot):
        def cube(at):
            return np.maximum(x - at, 0) ** 3

        return (cube(knot) - cube(64) * (75 - knot) / 11 + cube(75) * (64 - knot) / 11) / 30**2

    def columns(x):
        terms = {"intercept": 1.0, "age": x, "age'": harrell(x, 45), "age''": harrell(x, 56)}
        return pd.DataFrame(terms)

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
    assert_equals_statsmodels(result, design(complete), complete["y"].astype(int), se=0.01)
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
    with pytest.raises(wardsum.Refused, match="left out for a missing value"):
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
    assert "either is left out: it follows from the terms before it" in notes(result)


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
    assert "stage=IV has no estimate" in notes(result)


def test_a_calendar_year_has_the_slope_of_its_offset(tmp_path):
    frame = cohort(300)
    frame["year"] = 2018 - (frame["age"] // 10).astype(int)
    results = [
        run_frames(dealt(frame.assign(year=frame["year"] - x)), {"year": NUMBER}) for x in (0, 2018)
    ]
    assert estimates(results[0])["year"] == pytest.approx(estimates(results[1])["year"], rel=1e-9)
    assert results[0].summary["coefficients"]["intercept"]["odds_ratio"] is None
    results[0].save(tmp_path)
    assert wardsum.load_model(tmp_path) == results[0].model


def test_columns_that_are_missing_in_nearly_the_same_patients():
    frame = cohort(600).assign(weight=np.random.default_rng(5).normal(75, 9, 600).round())
    frame.loc[:99, ["age", "weight"]] = None
    frame.loc[frame.index[frame["y"] == 1][-1], "weight"] = None
    features = COHORT | {"weight": NUMBER}
    result = run_frames(dealt(frame), features, INDICATOR, GUARDED)
    assert "weight missing is left out: too few patients tell it apart from age" in notes(result)
    with pytest.raises(wardsum.Refused, match="for age missing and weight missing"):
        run_frames(dealt(frame), features, INDICATOR)


def test_a_level_needs_enough_of_each_class_outside_every_site():
    sites = dealt(cohort(900))
    for name, kept in [("b", 0), ("c", 2)]:
        rare = sites[name].query("stage == 'III' and y == 1").index
        sites[name] = sites[name].drop(rare[kept:])
    assert "stage=II or III" in estimates(run_frames(sites, COHORT, GUARDED))
    pooled = {"all": pd.concat(sites.values())}
    assert "stage=III" in estimates(run_frames(pooled, COHORT, GUARDED, topology="cloud"))


@pytest.mark.parametrize(
    ("column", "reason"),
    [
        (lambda x: x.index % 3 * 10, "differ from their own site's commonest"),
        (lambda x: (x["smoker"] == "yes") ^ (x.index == 7), "tell it apart from smoker=yes"),
        (lambda x: (x["smoker"] == "no") ^ (x.index == 7), "tell it apart from smoker=yes"),
        (lambda x: x["age"] + (x.index == 7), "tell it apart from age"),
    ],
    ids=["by site", "copy of a flag", "its opposite", "copy of a number"],
)
def test_a_term_that_would_single_patients_out_is_left_out(column, reason):
    frame = cohort(600)
    frame["extra"] = column(frame) * 1.0
    result = run_frames(dealt(frame), COHORT | {"extra": NUMBER}, GUARDED)
    assert f"extra is left out: too few patients {reason}" in notes(result)
    assert_equals_statsmodels(result, design(frame), frame["y"], se=0.01)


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


def test_no_two_matrices_differ_by_a_few_patients(monkeypatch):
    matrices, read = [], LikelihoodSums.read

    def recording(self, sums):
        found = read(self, sums)
        matrices.extend([] if found.information is None else [found.information])
        return found

    monkeypatch.setattr(LikelihoodSums, "read", recording)
    monkeypatch.setattr("wardsum.models.regression.newton._SETTLED", 0)
    run_frames(dealt(cohort(300)), COHORT, GUARDED, plaintext=True)
    assert len(matrices) > 5
    assert {np.linalg.matrix_rank(x - y, tol=1e-7) for x, y in pairwise(matrices)} == {5}


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("privacy.epsilon=1", "noise does not cover"),
        ("variant=paper", "the papers print"),
        ("cloud.release=curve", "curve"),
        ("cloud.release=weights", "weights"),
        ("features.age.knots=[40, 60]", "3 to 7"),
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
