"""A standing cloud in a study with folds, whose further rounds need the owners."""

import json

import pytest

from wardsum.runtime.result import read_trace

FOLDS = ("validation.folds=2", "privacy.min_cell=2")
PATIENCE = "network.patience=4"


def result(hosts):
    """All of the researcher's result that does not depend on how it travelled."""
    found = json.loads((hosts.root / "researcher/out/result.json").read_text())
    return hosts.model("researcher"), found["validation"], found["baseline"], found["notes"]


@pytest.mark.slow
def test_owners_stay_for_the_rounds_once_for_each_version_of_the_data(hosts, sites):
    hosts.set_up(sites("abc", 45), *FOLDS, topology="cloud")
    cloud, owners = hosts.start("cloud"), [hosts.start(name) for name in "abc"]
    assert hosts.here("researcher") == 0
    for owner in owners:
        owner.ends(0, "stays online for the rounds with researcher", "may now go offline")
    first, settings = result(hosts), [f"--set={each}" for each in FOLDS]
    assert first[0] == hosts.pooled_model(sites("abc", 45), *settings, topology="cloud")
    assert first[1]["folds"] == 2

    assert hosts.here("researcher") == 0
    assert result(hosts) == first
    cloud.kill()
    cloud = hosts.start("cloud")
    assert hosts.here("researcher") == 0
    assert result(hosts) == first
    assert "Waiting" not in [
        entry.type for entry in read_trace(hosts.root / "researcher/out").entries
    ]

    comparison = hosts.root / "b/out/sites/b/comparison.json"
    compared = comparison.read_bytes()
    comparison.unlink()
    assert hosts.here("b") == 0
    assert comparison.read_bytes() == compared

    hosts.replace_data("b", sites("b", 55)["b"])
    changed = hosts.start("b", "--allow=researcher")
    cloud.says("b stays online for researcher")
    researcher = hosts.start("researcher").says("waiting for a, c to reach the cloud")
    for process in [hosts.start("a"), hosts.start("c"), changed]:
        process.ends(0)
    researcher.ends(0, "145 patients from a, b, c")


def test_a_sole_owner_need_not_meet_the_researcher(hosts, sites):
    hosts.set_up(sites("a", 60), *FOLDS, topology="cloud")
    hosts.start("cloud")
    assert [hosts.here("a"), hosts.here("researcher")] == [0, 0]
    model, validation, *_ = result(hosts)
    settings = [f"--set={each}" for each in FOLDS]
    assert model == hosts.pooled_model(sites("a", 60), *settings, topology="cloud")
    assert (
        validation == json.loads((hosts.root / "pooled/out/result.json").read_text())["validation"]
    )


def test_a_refusal_leaves_no_owner_waiting_and_the_cloud_lives_on(hosts, sites, capsys):
    rows = {name: [("no", *row[1:]) for row in own] for name, own in sites("abc").items()}
    rows["a"].append(("yes", "red", 1))
    hosts.set_up(rows | {"c": []}, *FOLDS, topology="cloud")
    cloud = hosts.start("cloud")

    def refused(reason):
        owners = [hosts.start(name) for name in "abc"]
        assert hosts.here("researcher") == 2
        assert reason in capsys.readouterr().err
        return owners

    for owner in refused("fewer than three sites have patients"):  # before the rounds
        owner.ends(2, "researcher was refused", "fewer than three sites have patients")
    hosts.replace_data("c", rows["c"])
    for owner in refused("min_cell"):  # in them
        owner.ends(2, "min_cell")

    assert hosts.here("researcher") == 2  # from the transcript, with the owners gone
    cloud.popen.terminate()
    cloud.ends(0, "refused researcher")
    assert not list(hosts.root.glob("*/out/**/*.json"))


@pytest.mark.slow
def test_the_rounds_wait_for_an_owner_that_has_left_to_come_back(hosts, sites):
    hosts.set_up(sites("abc"), "validation.folds=2", PATIENCE, topology="cloud")
    cloud, owners = hosts.start("cloud"), {name: hosts.start(name) for name in "abc"}
    cloud.says(*(f"{name} stays online" for name in owners))
    owners.pop("b").kill()
    cloud.says("gave up the link with b")
    researcher = hosts.start("researcher").says("waiting for b to reach the cloud")
    assert hosts.here("b") == 0
    researcher.ends(0, "2 folds")
    for owner in owners.values():
        owner.ends(0)


@pytest.mark.slow
def test_wait_bounds_the_wait_for_other_parties_and_names_those_still_absent(hosts, sites):
    hosts.set_up(sites("abc"), "validation.folds=2", topology="cloud")
    cloud = hosts.start("cloud").says("serving")
    hosts.start("researcher", "--wait=1").ends(3, "a did not reach the cloud within 1 s")
    hosts.start("a").says("waiting for b, c, researcher to reach the cloud")
    hosts.start("researcher", "--wait=1").ends(3, "b, c did not reach the cloud within 1 s")
    hosts.start("b", "--wait=1").ends(3, "c, researcher did not reach the cloud within 1 s")
    researcher = hosts.start("researcher").says("waiting for b, c to reach the cloud")
    hosts.start("c")
    researcher.says("waiting for b to reach the cloud")
    assert cloud.popen.poll() is None


def lose_in_the_rounds(hosts, lost, when, kind):
    """Returns every party's process, once one of them has died."""

    def start(name):
        return hosts.start_and_die(name, when, kind) if name == lost else hosts.start(name)

    running = {name: start(name) for name in ("cloud", *"abc")}
    for name in "abc":  # so that the researcher's request starts the rounds at once
        running[name].says("waiting for researcher to reach the cloud")
    running["researcher"] = start("researcher")
    running[lost].ends(9)
    return running


def assert_the_model_is_the_pooled_one(hosts, rows):
    settings = [f"--set={each}" for each in FOLDS]
    assert result(hosts)[0] == hosts.pooled_model(rows, *settings, topology="cloud")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("lost", "when", "kind"), [("b", "sent", "Forward"), ("cloud", "received", "Collect")]
)
def test_the_owners_wait_for_the_retry_when_a_party_is_lost(hosts, sites, lost, when, kind):
    hosts.set_up(sites("abc", 45), *FOLDS, PATIENCE, "cloud.layout=strata", topology="cloud")
    running = lose_in_the_rounds(hosts, lost, when, kind)
    broke = "between b and cloud broke" if lost == "b" else "between cloud and researcher broke"
    running["researcher"].ends(3, broke)
    owners = [running[name] for name in "abc" if name != lost]
    for owner in owners:
        owner.says("within 4 s. It uploads again, and waits for researcher to ask again")

    hosts.start(lost)
    for process in [hosts.start("researcher"), *owners]:
        process.ends(0)
    assert_the_model_is_the_pooled_one(hosts, sites("abc", 45))


@pytest.mark.slow
def test_the_owners_finish_their_rounds_without_a_researcher_that_is_lost(hosts, sites):
    hosts.set_up(sites("abc", 45), *FOLDS, PATIENCE, "cloud.layout=rows", topology="cloud")
    running = lose_in_the_rounds(hosts, "researcher", "sent", "RoundsRequest")
    for name in "abc":
        running[name].ends(0)
    hosts.start("researcher").ends(0)
    assert_the_model_is_the_pooled_one(hosts, sites("abc", 45))
