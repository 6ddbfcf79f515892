"""Dropouts and late messages on the simulated network."""

import os
import re
from functools import cache

import pytest
from hypothesis import event, given, settings
from hypothesis import strategies as st
from studies import fit_alone, patients, run_rows, table

from wardsum.errors import Refused, RunFailed, ScenarioError
from wardsum.runtime.options import RunOptions

SCHEDULES = int(os.environ.get("WARDSUM_SCHEDULES", "200"))

# Each hospital has a different number of rows, so no two rosters have the same model.
SITES = {
    name: [(row % 2, (row + at) % 3, row * at) for row in range(2 + 2**at)]
    for at, name in enumerate("abcdefg")
}


# Enough of each class for any three to pass min_cell = 3, and few enough for groups to be joined.
LARGER = {name: patients(14 + at, name, share=0.5) for at, name in enumerate(SITES)}
GUARDED = ("privacy.min_cell=3", "validation.folds=2")


def first(count, sites=SITES):
    return dict(list(sites.items())[:count])


def fewest(holders):
    return max(3, len(holders) // 2 + 1)


def simulate(holders, *faults, seed=1, state=None, overrides=(), **settings):
    """Each fault is (kind, party, after_messages), and perhaps more TOML."""
    extra = "\n".join(
        f'[[faults]]\nkind = "{kind}"\nparty = "{party}"\nafter_messages = {after}\n{"".join(more)}'
        for kind, party, after, *more in faults
    )
    options = RunOptions(transport="simulated", seed=seed, state=state)
    going_on = [] if settings.get("topology") == "cloud" else [f"min_hospitals={fewest(holders)}"]
    return run_rows(holders, *going_on, *overrides, extra=extra, options=options, **settings)


def assert_exact_for_the_parties_that_it_names(result):
    for own in result.by_party.values():
        for analysis in own.analyses:
            pooled = table([row for name in analysis.parties for row in SITES[name]])
            assert analysis.fit.model == fit_alone(result.scenario.recipe, pooled).model


@cache
def in_the_clear(parties, overrides, topology, model):
    holders, options = {name: LARGER[name] for name in parties}, RunOptions(transport="plaintext")
    result = run_rows(holders, *overrides, topology=topology, model=model, options=options)
    return result.model.fitted, result.answers[0].summary.validation


def assert_equal_to_plaintext_for_the_parties_that_it_names(result, overrides):
    study = result.scenario.topology.name, result.scenario.recipe.kind
    for own in result.by_party.values():
        for analysis in own.analyses:
            expected = in_the_clear(analysis.parties, overrides, *study)
            assert (analysis.fit.model, analysis.validation) == expected


def assert_a_result_or_a_named_failure(result, holders):
    if result.failure:
        assert isinstance(result.failure, RunFailed)
        blamed = re.match(r"(?:the hub, )?(\w+)|$", str(result.failure).split(" with ")[-1])
        assert blamed[1] in result.scenario.parties
        assert "broke the protocol" not in str(result.failure)
        assert "waiting" not in str(result.failure)  # nobody sat out the mailbox's own deadline
    elif result.summary["parties"] != list(holders):
        assert result.scenario.topology.name != "cloud"
        assert len(result.summary["parties"]) >= fewest(holders)


@st.composite
def schedules(draw, sites=SITES, latest=40):
    topology = draw(st.sampled_from(["ring", "star", "cloud"]))
    holders = first(draw(st.integers(3, 7)), sites)
    names = [*holders, "cloud", "researcher"] if topology == "cloud" else [*holders]
    faults = []
    for _ in range(draw(st.integers(1, 3))):
        kind = draw(st.sampled_from(["crash", "drop", "delay", "partition"]))
        party, more = draw(st.sampled_from(names)), ""
        if kind == "delay":
            more = f"seconds = {draw(st.sampled_from([1, 59, 61, 500]))}"
        elif kind == "partition" and draw(st.booleans()):
            others = st.sampled_from([name for name in names if name != party])
            more = f"peers = {draw(st.lists(others, min_size=1, max_size=3))}"
        faults.append(
            (
                kind,
                party,
                draw(st.integers(0, 4) | st.integers(0, 40) | st.integers(0, latest)),
                more,
            )
        )
    return topology, holders, faults


@settings(max_examples=SCHEDULES)
@given(schedules(), st.integers(0, 10**6))
def test_a_run_ends_with_an_exact_model_or_a_named_failure(schedule, seed):
    topology, holders, faults = schedule
    result = simulate(holders, *faults, seed=seed, topology=topology, model="naive-bayes")
    assert_exact_for_the_parties_that_it_names(result)
    assert_a_result_or_a_named_failure(result, holders)
    event("a named failure" if result.failure else "a model")


@pytest.mark.slow
@settings(max_examples=SCHEDULES // 5)
@given(
    schedules(LARGER, latest=1200),
    st.sampled_from([GUARDED, GUARDED[:1], GUARDED[1:]]),
    st.sampled_from(["rimarc", "naive-bayes", "logistic"]),
    st.integers(0, 10**6),
)
def test_a_run_with_blind_tests_or_folds_ends_as_in_the_clear_or_with_a_named_failure(
    schedule, overrides, model, seed
):
    topology, holders, faults = schedule
    overrides = (*overrides, "logistic.missing=indicator", "logistic.ridge=1")
    result = simulate(
        holders, *faults, seed=seed, overrides=overrides, topology=topology, model=model
    )
    assert_equal_to_plaintext_for_the_parties_that_it_names(result, overrides)
    assert_a_result_or_a_named_failure(result, holders)
    event("a named failure" if result.failure else "a model")


@pytest.mark.parametrize(
    ("topology", "party", "kind"),
    [
        ("ring", "d", "MaskedCounts"),
        ("ring", "b", "BlindedSlots"),
        ("ring", "a", "Verdicts"),
        ("ring", "c", "MaskedPart"),
        ("star", "c", "MaskedCounts"),
        ("star", "a", "BlindedSlots"),
        ("star", "d", "Verdicts"),
        ("star", "b", "MaskedPart"),
        ("ring", "d", "MaskedSums"),
        ("ring", "c", "Corrections"),
        ("ring", "b", "MaskedValues"),
        ("ring", "a", "Outputs"),
        ("star", "c", "MaskedSums"),
        ("star", "b", "Corrections"),
        ("star", "a", "MaskedValues"),
        ("star", "d", "Outputs"),
        ("cloud", "b", "Forward"),
        ("cloud", "d", "Collect"),
        ("cloud", "d", "Deposit"),
        ("cloud", "cloud", "Forward"),
    ],
)
def test_a_crash_in_a_blind_test_a_later_sum_or_a_circuit_ends_the_run(topology, party, kind):
    holders, study = first(4, LARGER), {"topology": topology, "overrides": GUARDED}
    sent = [x.type for x in simulate(holders, **study).trace.entries if x.sender == party]
    result = simulate(holders, ("crash", party, sent.index(kind)), **study)
    assert isinstance(result.failure, RunFailed)
    assert re.match(rf"(the hub, )?{party},? (fell silent|crashed)", str(result.failure))
    assert not result.answers


@pytest.mark.parametrize("topology", ["ring", "star"])
def test_the_survivors_of_an_early_crash_test_and_validate_their_own_patients(topology):
    result = simulate(first(4, LARGER), ("crash", "b", 1), topology=topology, overrides=GUARDED)
    assert result.summary["parties"] == ["a", "c", "d"]
    assert_equal_to_plaintext_for_the_parties_that_it_names(result, GUARDED)


@pytest.mark.parametrize("topology", ["ring", "star"])
@pytest.mark.parametrize("kind", ["crash", "drop", "delay", "partition"])
@pytest.mark.parametrize("after", [0, 1])
def test_before_the_commit_the_survivors_go_on(topology, kind, after):
    result = simulate(first(4), (kind, "b", after), topology=topology)
    assert result.summary["parties"] == ["a", "c", "d"]
    assert any("b dropped out" in note for note in result.summary["notes"])
    assert_exact_for_the_parties_that_it_names(result)


@given(
    st.sampled_from(["ring", "star"]),
    st.dictionaries(st.sampled_from("abcdef"), st.integers(0, 1), min_size=1, max_size=3),
    st.integers(0, 10**6),
)
def test_a_majority_that_survives_any_early_crashes_finishes(topology, crashes, seed):
    faults = [("crash", name, after) for name, after in crashes.items()]
    result = simulate(SITES, *faults, seed=seed, topology=topology)
    assert result.summary["parties"] == [name for name in SITES if name not in crashes]


def test_a_ring_closes_over_its_leader_and_over_two_neighbours():
    result = simulate(first(7), ("crash", "a", 2), ("crash", "d", 1), ("crash", "e", 0))
    assert result.summary["parties"] == ["b", "c", "f", "g"]
    assert_exact_for_the_parties_that_it_names(result)


def test_a_ring_closes_over_two_gaps_that_open_at_once():
    result = simulate(first(5), ("crash", "a", 0), ("crash", "c", 0))
    assert result.summary["parties"] == ["b", "d", "e"]


def test_two_broken_links_leave_nobody_waiting_for_ever():
    result = simulate(first(6), ("drop", "a", 0), ("partition", "d", 0, 'peers = ["e"]'))
    assert "waiting" not in str(result.failure)
    assert_exact_for_the_parties_that_it_names(result)


@pytest.mark.parametrize("hospitals", [6, 7])
def test_a_split_network_cannot_give_two_models(hospitals):
    holders = first(hospitals)
    split = [("partition", name, 0, f"peers = {list(holders)[3:]}") for name in "abc"]
    with pytest.raises(ScenarioError, match=r"min_hospitals: must be a majority .* 4 or more"):
        simulate(holders, *split, overrides=["min_hospitals=3"])
    finished = set(simulate(holders, *split).by_party)
    assert finished == (set("defg") if hospitals == 7 else set())


def test_a_short_delay_costs_only_time():
    result = simulate(first(4), ("delay", "b", 1, "seconds = 30"))
    assert result.summary["parties"] == ["a", "b", "c", "d"]
    assert 30 < result.summary["timings"]["network"] < 31


@pytest.mark.parametrize(
    ("topology", "hospitals", "fault", "cause"),
    [
        ("star", 4, ("crash", "d", 1), "the hub, d, fell silent"),
        ("ring", 3, ("crash", "b", 1), "b fell silent, leaving fewer than three"),
        ("ring", 4, ("crash", "b", 5), "b fell silent after the sum was committed"),
        ("ring", 4, ("partition", "c", 5), "c fell silent after the sum was committed"),
        ("star", 4, ("crash", "b", 2), "b fell silent after the sum was committed"),
        ("cloud", 3, ("crash", "b", 2), "b fell silent"),
        ("cloud", 3, ("crash", "cloud", 3), "cloud fell silent"),
        ("cloud", 3, ("crash", "researcher", 1), "researcher crashed"),
    ],
)
def test_a_failure_names_its_first_cause(topology, hospitals, fault, cause):
    assert str(simulate(first(hospitals), fault, topology=topology).failure).startswith(cause)


def test_an_owner_may_go_offline_once_it_has_uploaded():
    assert simulate(first(3), ("crash", "b", 4), topology="cloud").summary["parties"] == [*"abc"]


def test_after_the_commit_only_the_same_roster_may_retry(tmp_path):
    assert "committed" in str(simulate(first(4), ("crash", "d", 2), state=tmp_path).failure)
    for changed in [
        simulate(first(3), state=tmp_path),
        simulate(first(3), state=tmp_path, model="naive-bayes", topology="star"),
        simulate(first(4), ("crash", "d", 0), state=tmp_path),
        simulate(first(5), state=tmp_path),
    ]:
        assert isinstance(changed.failure, Refused)
        assert "has already committed to a sum with other sites" in str(changed.failure)
        assert not any(entry.type == "SumTotals" for entry in changed.trace.entries)
    assert simulate(first(4), state=tmp_path).summary["parties"] == [*"abcd"]


def test_the_first_commit_binds_the_validation_rounds():
    result = simulate(first(5), ("crash", "b", 7), overrides=["validation.folds=2"])
    assert "b fell silent after the sum was committed" in str(result.failure)


@pytest.mark.parametrize("topology", ["ring", "star", "cloud"])
def test_the_same_seed_gives_the_same_trace(topology):
    def trace(seed):
        return simulate(first(5), ("delay", "b", 1), seed=seed, topology=topology).trace.dump()

    assert len({trace(7) for _ in range(5)}) == 1
    assert trace(7) != trace(8)


def test_network_time_follows_latency_and_bandwidth():
    slow = simulate(first(4), overrides=["network.latency_ms=1000"])
    rounds = slow.summary["rounds"]
    assert rounds <= slow.summary["timings"]["network"] <= 1.2 * rounds
    narrow = simulate(first(4), overrides=["network.latency_ms=0", "network.megabits=0.001"])
    sent = sum(entry.bytes for entry in narrow.trace.entries if entry.sender == "b")
    assert narrow.summary["timings"]["network"] > sent / 125


@pytest.mark.parametrize("topology", ["ring", "star"])
@pytest.mark.parametrize("settings", [[], ["min_hospitals=5"]])
def test_too_few_hospitals_fail_the_run_and_bind_no_roster(tmp_path, topology, settings):
    options = RunOptions(transport="simulated", seed=1, state=tmp_path)
    crashes = 'faults=[{kind="crash", party="b"}, {kind="crash", party="d"}]'
    failed = run_rows(first(6), *settings, crashes, topology=topology, options=options)
    assert "min_hospitals" in str(failed.failure)
    assert not failed.by_party
    again = run_rows(first(6), *settings, topology=topology, options=options)
    assert again.summary["parties"] == list("abcdef")


@pytest.mark.parametrize(
    ("topology", "fewest", "problem"),
    [("ring", 2, "from 3 to"), ("star", 5, "has only 4 hospitals"), ("cloud", 3, "a ring or star")],
)
def test_an_impossible_min_hospitals_is_refused(topology, fewest, problem):
    with pytest.raises(ScenarioError, match=f"min_hospitals: .*{problem}"):
        run_rows(first(4), f"min_hospitals={fewest}", topology=topology)
