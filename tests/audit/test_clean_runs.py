"""No false alarms: the hardened protocols, in each of their settings."""

from pathlib import Path

import pytest
from audits import QUICK, assert_clean, audit, guarded_study, leaking, patients, study, table_of
from hypothesis import given, settings
from hypothesis import strategies as st
from studies import write_study

import wardsum
from wardsum.audit import api
from wardsum.audit.findings import READER

SCENARIOS = Path(__file__).parents[2] / "scenarios"
SMALL_KEYS = ("key_bits=512", "insecure_keys=true")
OWN_CUTS = 'features.dose={type="number", decimals=0}'
ROWS = ("cloud.layout=rows", 'cloud.strata=["colour", "dose"]')
RED = '{colour=["red"]}'
BY_COLOUR = ('cloud.strata=["colour"]', f"cloud.approved=[{RED}]", f"query.where={RED}")
SECOND_RESEARCHER = f'parties.other={{role="researcher", where={RED}}}'


def slow(*case):
    return pytest.param(*case, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("holders", "topology", "overrides"),
    [
        ("abcd", "ring", ["model=naive-bayes"]),
        slow("abc", "star", ["validation.folds=2"]),
        slow("abc", "ring", ["privacy.epsilon=50"]),
        ("a", "cloud", [OWN_CUTS, "validation.folds=2"]),
        ("a", "cloud", [OWN_CUTS, "cloud.release=curve"]),
        slow("abc", "cloud", ["validation.folds=2", "parties.z.role=dealer", "model=naive-bayes"]),
        slow("ab", "cloud", ["privacy.epsilon=50", "cloud.layout=rows"]),
        slow("a", "cloud", [*ROWS, f"cloud.approved=[{RED}]", SECOND_RESEARCHER]),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else value,
)
def test_every_check_is_silent(tmp_path, holders, topology, overrides):
    result = audit(study(tmp_path, holders, topology=topology), *overrides)
    assert_clean(result)
    assert [check.name for check in result.checks] == list(api.CHECKS)


@pytest.mark.parametrize(
    ("holders", "topology", "overrides"),
    [
        ("abc", "ring", ["validation.folds=2", "model=naive-bayes"]),
        ("abcd", "star", []),
        ("ab", "cloud", [*BY_COLOUR, "cloud.layout=rows", "privacy.min_cell=2"]),
        ("a", "cloud", [OWN_CUTS, "validation.folds=2"]),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else value,
)
@pytest.mark.slow
def test_every_check_is_silent_on_the_blind_tests(tmp_path, holders, topology, overrides):
    assert_clean(audit(guarded_study(tmp_path, holders, topology=topology), *overrides))


@pytest.mark.parametrize(
    ("holders", "overrides"),
    [
        slow("abc", ["validation.folds=2", "model=naive-bayes"]),
        slow("abc", ["validation.folds=2"]),
        ("ab", ["cloud.release=curve"]),
        ("ab", ["cloud.release=weights"]),
        ("ab", [*ROWS, f"cloud.approved=[{RED}]", SECOND_RESEARCHER, "privacy.min_cell=2"]),
        ("ab", [*ROWS[:1], *BY_COLOUR, "model=naive-bayes", "privacy.min_cell=2"]),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else value,
)
def test_the_clouds_blind_tests_are_accounted_for(tmp_path, holders, overrides):
    assert_clean(
        audit(guarded_study(tmp_path, holders, topology="cloud"), *overrides, checks=QUICK)
    )


@pytest.mark.parametrize(("topology", "testers"), [("ring", "abc"), ("star", "eab")])
def test_the_three_pairs_that_see_through_a_blind_test_are_declared(tmp_path, topology, testers):
    result = audit(guarded_study(tmp_path, "abcde", topology=topology), checks=QUICK)
    assert_clean(result)
    seeing = {x.coalition for x in result.findings if "counts that were tested" in x.learns}
    assert seeing == {each for each in result.declared if len(set(each) & set(testers)) > 1}
    assert all("counts that were tested" in result.declared[each] for each in seeing)


@pytest.mark.slow
def test_weights_are_accounted_for(tmp_path):
    path = study(tmp_path, "ab", topology="cloud")
    checks = [*QUICK, "Ciphertext lineage"]
    assert_clean(audit(path, "cloud.release=weights", checks=checks))


@pytest.mark.parametrize("path", sorted(SCENARIOS.glob("*.toml")), ids=lambda path: path.stem)
@pytest.mark.slow
def test_the_bundled_scenarios(path):
    assert_clean(audit(path, *SMALL_KEYS, checks=QUICK))


@st.composite
def faults(draw):
    kind = st.sampled_from(["crash", "drop", "delay", "partition"])
    one = st.tuples(kind, st.sampled_from("abcde"), st.integers(0, 8))
    chosen = draw(st.lists(one, min_size=1, max_size=2))
    return ", ".join(f'{{kind="{k}", party="{p}", after_messages={n}}}' for k, p, n in chosen)


@pytest.mark.slow
@settings(max_examples=15)
@given(st.sampled_from(["ring", "star"]), faults())
def test_dropouts_and_late_messages_leak_nothing(tmp_path_factory, topology, schedule):
    path = study(tmp_path_factory.getbasetemp() / "faults", "abcde", topology=topology)
    assert_clean(audit(path, f"faults=[{schedule}]", "min_hospitals=3", checks=QUICK))


def test_after_a_dropout_fewer_hospitals_can_subtract_their_way_to_the_last(tmp_path):
    fault = 'faults=[{kind="crash", party="d"}]'
    result = audit(
        study(tmp_path, "abcd"), fault, "min_hospitals=3", checks=QUICK, coalitions=["a,b"]
    )
    assert_clean(result)
    last = next(each for each in result.findings if "The table of c" in each.learns)
    assert last.witness["recovered"].items() >= table_of(patients(2)).items()


def test_a_withheld_model_is_audited_but_a_refused_query_is_an_error(tmp_path):
    path = study(tmp_path, "a", topology="cloud")
    result = audit(path, "privacy.min_cell=100", checks=QUICK)
    assert_clean(result)
    assert "ended with no model" in result.notes[1]
    cohort = 'cloud.strata=["colour"]', f"query.where={RED}"
    with pytest.raises(wardsum.Refused, match="some stratum"):
        audit(path, "privacy.min_cell=100", *cohort)


@pytest.mark.slow
def test_a_regression_that_separates_its_classes_stops_before_its_steps_are_too_fine():
    path = SCENARIOS / "wdbc-ring.toml"
    result = audit(path, *SMALL_KEYS, "model=logistic", checks=["Opened values"])
    assert_clean(result)
    assert "predicted perfectly" in result.notes[1]


def test_either_of_two_researchers_may_come_to_referee_the_blind_tests(tmp_path):
    path = guarded_study(tmp_path, "ab", topology="cloud")
    second = 'parties.other={role="researcher", release="curve"}'
    result = audit(path, "cloud.release=curve", second, checks=QUICK)
    assert_clean(result)
    assert all("too few" in result.declared[name,] for name in ("researcher", "other"))


def test_a_large_ring_is_sampled_and_says_so(tmp_path):
    path = write_study(tmp_path, {"h": patients(30)})
    result = audit(path, "parties.h.count=12", checks=[*QUICK, "Repeats"])
    assert_clean(result)
    sample = [each for each in result.declared if READER not in each]
    assert {len(each) for each in sample} == {1, 2, 3, 5, 10}
    assert f"A sample of {len(sample)} coalitions" in result.notes[0]


def test_the_cloud_with_a_researcher_reads_rows(tmp_path):
    path = study(tmp_path, "a", topology="cloud")
    result = wardsum.audit_study(
        path, overrides=["cloud.layout=rows"], coalitions=[["researcher", "cloud"]]
    )
    (found,) = result.leaks
    assert (result.verdict, found.coalition) == ("leak", ("cloud", "researcher"))
    rows = [(row["y"], row["colour"]) for row in found.witness["recovered"].values()]
    assert rows == [row[:2] for row in patients(0)]


def test_the_cloud_with_the_dealer_reads_other_owners_tables(tmp_path):
    path = study(tmp_path, "ab", topology="cloud")
    result = audit(path, checks=QUICK, coalitions=["a,cloud", "b,cloud", "b,researcher"])
    assert leaking(result) == {"acloud"}
    assert result.leaks[0].witness["recovered"].items() >= table_of(patients(1)).items()


def test_small_and_pure_bins_are_disclosures_and_no_leak():
    result = audit(SCENARIOS / "toy.toml", *SMALL_KEYS, checks=QUICK)
    assert_clean(result)
    small, pure = result.findings
    assert small.kind == pure.kind == "output-disclosure"
    assert "5 groups with fewer than 5 people" in small.learns
    assert pure.witness["recovered"]["color G, P"] == 4
    assert "color Y, P" not in pure.witness["recovered"]


@pytest.mark.slow
def test_the_totals_of_a_validation_are_declared(tmp_path):
    result = audit(study(tmp_path, "abc", topology="cloud"), "validation.folds=2", checks=QUICK)
    assert_clean(result)
    for name in ("researcher", "b"):
        assert "the pooled table; the further totals" in result.declared[name,]
    assert "totals" not in result.declared["cloud",]


def test_a_curve_discloses_the_order_of_an_owners_own_bins(tmp_path):
    doses = {1: "nnnn", 2: "nnny", 3: "nyyy"}
    rows = [({"n": "no", "y": "yes"}[y], "red", x) for x, labels in doses.items() for y in labels]
    path = write_study(tmp_path, {"a": rows}, topology="cloud")
    result = audit(path, OWN_CUTS, "cloud.release=curve", checks=QUICK)
    assert_clean(result)
    found = next(each for each in result.findings if "Which bin of dose" in each.learns)
    assert found.witness["recovered"] == [[4, 0], [3, 1], [1, 3]]


WITH_GREEN = '{colour=["red", "green"]}'


@pytest.mark.parametrize(
    "asking",
    [
        pytest.param([], id="approved alone"),
        pytest.param([f"query.where=[{RED}, {WITH_GREEN}]"], id="asked in turn"),
        pytest.param(
            [f"query.where={RED}", f'parties.other={{role="researcher", where={WITH_GREEN}}}'],
            id="one for each researcher",
        ),
    ],
)
def test_two_approved_cohorts_disclose_the_patient_between_them(tmp_path, asking):
    rows = [row for row in patients(3) if row[1] != "green"] + [("yes", "green", 3)]
    path = write_study(tmp_path, {"a": rows}, topology="cloud")
    result = audit(path, *ROWS, f"cloud.approved=[{RED}, {WITH_GREEN}]", *asking, checks=QUICK)
    assert_clean(result)
    found = next(each for each in result.findings if "the one patient" in each.learns)
    assert (found.kind, found.coalition) == ("output-disclosure", ("researcher",))
    assert found.witness["recovered"] == {"y": "yes", "colour": "green", "dose": "2..5"}


def test_an_audit_asks_for_every_approved_cohort(tmp_path):
    path = study(tmp_path, "a", topology="cloud")
    result = audit(path, *ROWS, f"cloud.approved=[{RED}, {WITH_GREEN}]", checks=QUICK)
    answers = result.findings[0].messages
    assert len(answers) == 3  # the researcher's own question was for everyone


def test_under_naive_bayes_the_patients_exact_value_is_disclosed(tmp_path):
    rows = [row for row in patients(3) if row[1] != "green"] + [("no", "green", -7)]
    path = write_study(tmp_path, {"a": rows}, topology="cloud", model="naive-bayes")
    result = audit(path, *ROWS, f"cloud.approved=[{RED}, {WITH_GREEN}]", checks=QUICK)
    found = next(each for each in result.findings if "the one patient" in each.learns)
    assert found.witness["recovered"] == {"y": "no", "colour": "green", "dose": "-7"}


def test_with_min_cell_off_the_one_other_patient_of_a_class_is_shown(tmp_path):
    sites = {"a": patients(0), "b": [("no", "red", 1)] * 4, "c": [("yes", "blue", 7)]}
    result = audit(write_study(tmp_path, sites, model="naive-bayes"), checks=QUICK)
    assert_clean(result)
    found = next(each for each in result.findings if "the one other patient" in each.learns)
    assert found.coalition == ("a",)
    assert found.witness["recovered"] == {"y": "yes", "colour": "blue", "dose": "7"}


def test_with_min_cell_off_two_values_follow_from_their_sums(tmp_path):
    others = [("yes", "blue", 7), ("yes", "red", -2)]
    sites = {"a": patients(0), "b": [("no", "red", 1)] * 4, "c": others}
    result = audit(write_study(tmp_path, sites, model="naive-bayes"), checks=QUICK)
    found = next(each for each in result.findings if "The dose of 2 other" in each.learns)
    assert found.witness["recovered"] == found.witness["truth"] == ["-2", "7"]
