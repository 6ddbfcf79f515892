"""No two analyses may differ by a few patients, whether in one plan or in two studies."""

import contextlib
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openings import openings
from plans import FLAG, describe, lacking, linear, logistic, patients, rows_of, run_plan
from regressions import assert_agrees, oracle

import wardsum

MIN_CELL = 5


def assert_stops(frame, analyses, cause, **settings):
    with openings() as opened, pytest.raises(wardsum.Refused, match=cause):
        run_plan(frame, analyses, **settings)
    assert not opened.numbers


def diagnosed_and_treated():
    """Every diagnosed patient but one was treated."""
    frame = patients(600)
    frame["diagnosed"] = frame["treated"] = (np.arange(600) % 10 == 0).astype(int)
    frame.loc[590, "treated"] = 0
    return frame


FLAGS = {"diagnosed": FLAG, "treated": FLAG}
FLAGS_DIFFER = "terms for diagnosed and treated differ in only a few patients"


@pytest.mark.parametrize("topology", ["ring", "star", "cloud"])
def test_two_flags_that_differ_in_one_patient_stop_a_plan(topology):
    analyses = {"one": linear("diagnosed"), "two": linear("treated")}
    settings = {"features": FLAGS, "topology": topology, "private": True}
    assert_stops(diagnosed_and_treated(), analyses, f"one and two: .*{FLAGS_DIFFER}", **settings)


@pytest.mark.parametrize("topology", ["ring", "cloud"])
def test_two_such_flags_in_two_studies_need_consent(tmp_path, topology):
    frame = diagnosed_and_treated()
    settings = {"features": FLAGS, "state": tmp_path, "topology": topology}
    run_plan(frame, {"one": linear("diagnosed")}, **settings)
    second = {"two": linear("treated")}
    assert_stops(frame, second, f"one in the earlier study .*{FLAGS_DIFFER}", **settings)
    allowed = run_plan(frame, second, consent=True, **settings)
    assert (
        run_plan(frame, second, **settings).analyses["two"].model == allowed.analyses["two"].model
    )


def test_what_the_two_flags_would_give_away():
    """This is why they are refused: a reader of both results gets one patient's weight."""
    frame = diagnosed_and_treated()
    frame.loc[590, "weight"] += 700
    sums = []
    for flag in FLAGS:
        result = run_plan(frame, {"one": linear(flag)}, features=FLAGS)
        lines = result.summary["analyses"]["one"]["coefficients"]
        mean = lines["intercept"]["estimate"] + lines[f"{flag}=1"]["estimate"]
        sums.append(mean * frame[flag].sum())
    assert abs(sums[0] - sums[1] - frame.weight[590]) < frame.weight.std() / 3


def test_within_one_table_the_later_of_two_such_flags_is_not_shown_by_class():
    analyses = {"table": describe("diagnosed", "treated", outcome="died")}
    result = run_plan(diagnosed_and_treated(), analyses, features=FLAGS)
    baseline = result.summary["analyses"]["table"]["baseline"]
    assert all(line["by_class"] for line in baseline["diagnosed"]["lines"])
    assert not any(line["by_class"] for line in baseline["treated"]["lines"])


BY_SEX = {
    "everyone": linear("arm"),
    "women": linear("arm", where={"sex": ["F"]}),
    "men": linear("arm", where={"sex": ["M"]}),
}


@pytest.mark.parametrize("private", [False, True])
def test_everyone_less_each_subgroup_is_nobody(private):
    frame = lacking(patients(), "sex", [7])
    result = run_plan(frame, BY_SEX, private=private)
    rows = rows_of(result)
    assert rows["everyone"] == rows["women"] + rows["men"] == 799
    assert "lack a value of sex were left out" in result.analyses["everyone"].summary.warnings[-1]


def test_many_patients_in_no_subgroup_stay_in():
    assert rows_of(run_plan(lacking(patients(), "sex", slice(0, 60)), BY_SEX))["everyone"] == 800


def test_a_subgroup_never_costs_the_other_analyses_over_a_twentieth():
    """Many have no sex recorded, but only two of those died."""
    frame = patients()
    rows = [*np.flatnonzero(frame.died == 0)[:100], *np.flatnonzero(frame.died == 1)[:2]]
    frame = lacking(frame, "sex", rows)
    analyses = {name: each | logistic("arm") for name, each in BY_SEX.items()}
    assert_stops(frame, analyses, "in none of the others' subgroups by sex")
    del analyses["men"]
    assert rows_of(run_plan(frame, analyses))["everyone"] == 800


def test_subgroups_in_later_studies_cannot_leave_one_patient_of_everyone(tmp_path):
    frame = lacking(patients(), "sex", [7])
    for name in ("everyone", "women"):
        run_plan(frame, {name: BY_SEX[name]}, state=tmp_path)
    assert_stops(frame, {"men": BY_SEX["men"]}, "in none of the others' subgroups", state=tmp_path)


@pytest.mark.parametrize(("below", "start"), [(60, 60.1), (60.1, 60)], ids=["gap", "overlap"])
def test_ranges_that_nearly_divide_everyone(below, start):
    frame = patients()
    assert 0 < (frame.age == 60).sum() < MIN_CELL
    analyses = {
        "everyone": linear("arm"),
        "younger": linear("arm", where={"age": {"below": below}}),
        "older": linear("arm", where={"age": {"from": start}}),
    }
    assert_stops(frame, analyses, "everyone, younger and older: a few patients of the first")


def test_a_subgroup_of_nearly_everyone():
    frame = patients()
    nearly_all = {"age": {"from": frame.age.nsmallest(3).max()}}
    analyses = {"all": logistic("arm"), "most": logistic("arm", where=nearly_all)}
    assert_stops(frame, analyses, "all and most: .*just one of their subgroups.*change where")


def test_nested_models_are_fitted_to_the_rows_that_they_share():
    frame = lacking(patients(), "bmi", [3, 4])
    result = run_plan(frame, {"small": logistic("arm"), "large": logistic("arm", "age", "bmi")})
    small, large = result.summary["analyses"].values()
    expected = oracle(frame.dropna(subset="bmi"), "logistic", "died", ["intercept", "arm=T"])
    line = small["coefficients"]["arm=T"]
    assert_agrees(line, expected.params["arm=T"], expected.bse["arm=T"], exact=False)
    assert small["rows"] == large["rows"] == 798
    assert "lack a value of bmi were left out" in small["departures"][0]
    assert large["departures"] == []


def test_rows_are_not_shared_if_that_costs_over_a_twentieth():
    """Many lack the value, but only two of those died."""
    frame = patients()
    rows = [*np.flatnonzero(frame.died == 0)[:60], *np.flatnonzero(frame.died == 1)[:2]]
    analyses = {"small": logistic("arm"), "large": logistic("arm", "age", "bmi")}
    cause = 'small and large: .* lack a value of bmi\\. .*complete.*"impute" or "indicator"'
    assert_stops(lacking(frame, "bmi", rows), analyses, cause)
    for mended in (
        analyses | {"small": logistic("arm", complete=["bmi"])},
        analyses | {"large": logistic("arm", "age", "bmi", missing="indicator")},
    ):
        assert len({*rows_of(run_plan(lacking(frame, "bmi", rows), mended)).values()}) == 1


def test_a_difference_that_is_thin_outside_one_site():
    frame = patients()
    own, others = np.flatnonzero(frame.site == "a"), np.flatnonzero(frame.site != "a")
    frame = lacking(frame, "bmi", [*own[:60], others[0]])
    assert_stops(frame, {"one": linear("arm"), "two": linear("arm", "bmi")}, "lack a value of bmi")


def test_every_pair_that_is_too_close_is_named():
    frame = diagnosed_and_treated()
    frame["again"] = frame.weight.mask(frame.index == 5, frame.weight + 100)
    analyses = {
        "one": linear("diagnosed"),
        "two": linear("treated"),
        "three": linear("arm", outcome="again"),
    }
    settings = {"features": FLAGS, "outcomes": {"again": {"column": "again", "type": "number"}}}
    cause = r"(?s)one and two: .*one and three: their values of weight and again.*two and three"
    assert_stops(frame, analyses, cause, **settings)


def test_two_outcomes_that_differ_in_one_patient():
    frame = patients()
    frame["survived"] = (1 - frame.died).mask(frame.index == 5, frame.died)
    outcomes = {"survived": {"column": "survived", "classes": ["0", "1"], "positive": "1"}}
    analyses = {"one": logistic("arm"), "two": logistic("arm", outcome="survived")}
    assert_stops(frame, analyses, "another class in died and survived", outcomes=outcomes)


def test_terms_that_set_a_patient_apart_only_between_two_regressions():
    """A score is the sum of two others in all but one patient."""
    frame = patients()
    frame["score"] = (frame.age + frame.bmi + 9 * (frame.index == 11)).round(1)
    analyses = {"parts": linear("age", "bmi"), "whole": linear("score")}
    result = run_plan(frame, analyses, features={"score": {"type": "number"}})
    assert list(result.analyses) == ["parts"]
    assert "set one patient apart between them" in result.withheld["whole"]


def test_a_third_regression_with_all_their_terms_does_not_excuse_those_two():
    frame = patients()
    frame["score"] = (frame.age + frame.bmi + 9 * (frame.index == 11)).round(1)
    analyses = {"parts": linear("age", "bmi"), "whole": linear("score")}
    analyses["all"] = linear("age", "bmi", "score")
    result = run_plan(frame, analyses, features={"score": {"type": "number"}})
    assert list(result.analyses) == ["parts"]


def test_two_numbers_that_are_opposites_in_all_but_two_patients():
    frame = diagnosed_and_treated()
    frame["untreated"] = (1 - frame.treated).mask(frame.index == 0, 1)
    features = {name: {"type": "number"} for name in ("diagnosed", "untreated")}
    analyses = {"one": linear("diagnosed"), "two": linear("untreated")}
    assert_stops(frame, analyses, "diagnosed and untreated differ", features=features)


def test_the_coefficients_of_a_series_of_studies_are_counted_together(tmp_path):
    frame = patients(120)
    names = [f"x{at}" for at in range(18)]
    frame[names] = np.random.default_rng(0).normal(size=(120, 18)).round(2)
    settings = {"features": {x: {"type": "number"} for x in names}, "state": tmp_path}
    run_plan(frame, {"one": linear(*names[:9])}, **settings)
    with pytest.raises(wardsum.Refused, match="19 coefficients between them"):
        run_plan(frame, {"two": linear(*names[9:])}, **settings)


def test_a_second_table_leaves_out_the_groups_that_nearly_equal_the_first():
    frame = patients()
    cut = {x: {"column": "age", "type": "category", "cuts": [x]} for x in (60, 60.1, 70)}
    features = {"sixty": cut[60], "nearly": cut[60.1], "seventy": cut[70]}
    analyses = {"one": describe("sixty"), "two": describe("nearly", "seventy", outcome="died")}
    found = run_plan(frame, analyses, features=features).summary["analyses"]
    assert [list(each["baseline"]) for each in found.values()] == [["sixty"], ["seventy"]]


@st.composite
def random_plans(draw):
    """Some patients lack each value, often just a few, and some subgroups are nearly everyone."""
    frame = patients(400, seed=draw(st.integers(0, 9)), sites="abc")
    source = np.random.default_rng(draw(st.integers(0, 999)))
    for column in ("sex", "age", "bmi", "stage", "weight"):
        count = draw(st.sampled_from([0, 0, 1, 3, 8, 15, 60]))
        frame = lacking(frame, column, source.choice(400, count, replace=False))
    where = st.sampled_from(
        [{}, {}, {}, {"sex": ["F"]}, {"sex": ["M"]}, {"stage": ["I", "II"]}]
        + [{"age": {"from": x}} for x in (40, 60, 61)]
    )
    some = st.lists(st.sampled_from(["sex", "age", "bmi"]), unique=True, max_size=2)
    analysis = st.builds(
        lambda kind, features, complete, where: (
            kind("stage", *features, complete=complete) | ({"where": where} if where else {})
        ),
        st.sampled_from([logistic, logistic, linear, describe]),
        some,
        some,
        where,
    )
    return frame, dict(zip("wxyz", draw(st.lists(analysis, min_size=2, max_size=4)), strict=False))


def opened_sample(frame, analysis, summary):
    """Who is in an analysis, worked out from the scenario and from what its result says."""
    said = " ".join(x for x in summary["departures"] if "does not differ from another" in x)
    required = [analysis["outcome"], *analysis["complete"], *(x for x in frame if f" {x}" in said)]
    required += analysis["features"] if analysis["model"] != "describe" else []
    is_in = frame[required].notna().all(axis=1)
    for column, rule in analysis.get("where", {}).items():
        is_in &= frame[column] >= rule["from"] if column == "age" else frame[column].isin(rule)
    assert is_in.sum() == summary["rows"]
    return is_in


def is_thin(frame, is_counted):
    outside = [(is_counted & (frame.site != site)).sum() for site in frame.site.unique()]
    return any(0 < count < MIN_CELL for count in [is_counted.sum(), *outside])


@pytest.mark.slow
def test_no_two_opened_samples_of_a_random_plan_are_too_close():
    compared = []

    @settings(max_examples=80)
    @given(random_plans())
    def check(drawn):
        frame, analyses = drawn
        found = {}
        with contextlib.suppress(wardsum.Refused):
            found = run_plan(frame, analyses).summary["analyses"]
        opened = [
            (analyses[name], opened_sample(frame, analyses[name], summary))
            for name, summary in found.items()
            if "withheld" not in summary
        ]
        for (one, in_one), (other, in_other) in combinations(opened, 2):
            outcomes = [one["outcome"], other["outcome"]]
            if outcomes[0] == outcomes[1]:
                assert not is_thin(frame, in_one ^ in_other)
            if "weight" not in outcomes:
                first, second = (frame[x] for x in outcomes)
                for x, y in product(first.unique(), second.unique()):
                    assert not is_thin(frame, (in_one & (first == x)) ^ (in_other & (second == y)))
            compared.append((in_one != in_other).any())

    check()
    assert sum(compared) > 30, "too few plans ran for the test to show anything"
