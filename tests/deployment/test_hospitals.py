"""Hospitals in separate processes."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest

import wardsum
from wardsum.cli import main
from wardsum.runtime.result import read_trace


def traffic_log(hosts, name):
    return read_trace(max((hosts.root / name / "out/ledgers").iterdir()))


@pytest.mark.slow
def test_a_ring_may_close_over_an_absent_hospital_and_then_refuses_the_full_roster(hosts, sites):
    hosts.set_up(sites("abcd"), "min_hospitals=3", "network.patience=5")
    running = {"d": hosts.start("d").says("waiting up to 8.0 hours for c, a")}
    running["a"] = hosts.start("a").says("connected to d")
    running["c"] = hosts.start("c", "--wait=2")
    for name, process in running.items():
        process.ends(0, "b dropped out")
        assert hosts.model(name) == hosts.pooled_model(sites("acd"))
    result = json.loads((hosts.root / "a/out/result.json").read_text())
    assert (result["parties"], list(result["traffic"])) == (["a", "c", "d"], ["a"])
    assert traffic_log(hosts, "a").about["party"] == "a"

    def messages(name):
        entries = traffic_log(hosts, name).entries
        return [(e.type, e.bytes) for e in entries if (e.sender, e.receiver) == ("c", "d")]

    assert messages("c") == messages("d") != []

    returning = hosts.start("b").says("listening on")  # those who refuse do not stay long
    for process in [hosts.start(name) for name in "acd"]:
        process.ends(2, "has already committed to a sum with")
    returning.ends(3, "has already committed to a sum with")
    assert hosts.model("a") == hosts.pooled_model(sites("acd"))


@pytest.mark.slow
def test_a_changed_file_is_refused_until_its_hospital_allows_the_difference(hosts, sites):
    hosts.set_up(sites("abc"))

    def run(*consent):
        return [hosts.start("a", *consent), hosts.start("b"), hosts.start("c")]

    for process in run():
        process.ends(0)
    first, fewer = hosts.model("b"), sites("abc") | sites("a", 11)
    hosts.replace_data("a", fewer["a"])
    for process, status in zip(run(), [2, 3, 3], strict=True):
        process.ends(status, "a's data has changed", "a must run with --allow-difference")
    assert hosts.model("b") == first
    for process in run("--allow-difference"):
        process.ends(0, "The earlier run's are kept in")
    (earlier,) = hosts.root.glob("b/out/earlier/*")
    assert (earlier / "model.json").read_bytes() == first
    assert main(["report", str(earlier)]) == 0
    assert hosts.model("b") == hosts.pooled_model(fewer) != first


@pytest.mark.parametrize(
    ("topology", "lost"),
    [
        pytest.param("ring", "b", marks=pytest.mark.slow),
        ("star", "b"),
        pytest.param("star", "d", marks=pytest.mark.slow),
    ],
)
def test_a_hospital_that_restarts_before_the_commit_joins_again(hosts, sites, topology, lost):
    hosts.set_up(sites("abcd"), "network.patience=4", topology=topology)
    running = {name: hosts.start(name) for name in "abd"}
    running["a"].says("still waiting for c")  # which is no neighbour of it
    running[lost].says("connected to").popen.send_signal(signal.SIGINT)
    running[lost].ends(130)
    running["a"].says("broke before the commit, so it starts again")
    running |= {name: hosts.start(name) for name in (lost, "c")}
    for name, process in running.items():
        process.ends(0)
        assert hosts.model(name) == hosts.pooled_model(sites("abcd"))


@pytest.mark.parametrize(
    ("topology", "lost", "when"),
    [
        pytest.param("ring", "b", "received", marks=pytest.mark.slow),
        ("ring", "c", "received"),
        pytest.param("ring", "a", "sent", marks=pytest.mark.slow),
        pytest.param("ring", "e", "received", marks=pytest.mark.slow),
        pytest.param("star", "b", "received", marks=pytest.mark.slow),
    ],
)
def test_a_hospital_killed_at_the_commit_is_named_by_all_and_nobody_starts_again(
    hosts, sites, topology, lost, when
):
    hosts.set_up(sites("abcde"), "network.patience=4", topology=topology)
    dying = hosts.start_and_die(lost, when, "Commit")
    for process in [hosts.start(name) for name in "abcde" if name != lost]:
        process.ends(3)
        assert re.search(
            f"wardsum: the link between ({lost} and .|. and {lost}) broke", process.output
        )
        assert "fell silent" not in process.output
    dying.ends(9)


@pytest.mark.slow
def test_a_hospital_killed_at_the_roll_call_is_named_by_all_and_waited_for(hosts, sites):
    hosts.set_up(sites("abcde"), "network.patience=4")
    hosts.start_and_die("c", "received", "Ready")
    others = [hosts.start(name) for name in "abde"]
    for process in others:
        process.says("broke before the commit")
        assert re.search("between (b and c|c and d) broke before the commit", process.output)
    for process in [hosts.start("c"), *others]:
        process.ends(0, "60 patients")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and a shell")
def test_a_closed_or_full_output_does_no_harm(hosts, sites):
    hosts.set_up(sites("abcd"), topology="star")
    unread, pipe = os.pipe()
    os.close(unread)
    outputs = {"a": ">&- 2>&-", "b": ">/dev/full 2>&1", "c": "2>&1", "d": ">/dev/full 2>/dev/null"}
    with ExitStack() as stack:
        stack.callback(os.close, pipe)
        running = []
        for name, output in outputs.items():
            command = shlex.join([sys.executable, "-m", "wardsum", *hosts.arguments(name)])
            shell = subprocess.Popen(f"exec {command} {output}", shell=True, stdout=pipe)
            running.append(stack.enter_context(shell))
            stack.callback(shell.kill)
        assert [each.wait(120) for each in running] == [0] * 4
    assert {hosts.model(name) for name in outputs} == {hosts.pooled_model(sites("abcd"))}


@pytest.mark.parametrize("topology", ["ring", "star"])
def test_a_party_counts_rounds_as_a_run_does(hosts, sites, topology):
    hosts.set_up(sites("abcd", 45), "privacy.min_cell=2", topology=topology)
    for process in [hosts.start(name) for name in "abcd"]:
        process.ends(0)
    counted = [
        json.loads((hosts.root / name / "out/result.json").read_text())["rounds"] for name in "abcd"
    ]
    study = wardsum.load_scenario(hosts.central, ["privacy.min_cell=2"])
    whole = wardsum.run(study).summary["rounds"]
    # On a ring the last answer has yet to go round when the first hospital is done.
    behind = [2, 1, 0, 0] if topology == "ring" else [0] * 4
    assert counted == [whole - each for each in behind]


@pytest.mark.slow
def test_a_hub_ignores_a_wrong_certificate_and_takes_back_a_spoke_that_froze(hosts, sites):
    hosts.set_up(sites("abc"), topology="star")
    hub = hosts.start("c", "--set=network.patience=4").says("listening on 127.0.0.1")

    other = [f"--state={hosts.root}/other", "--set=parties.a.certificate=other.pem"]
    assert main(["enrol", str(hosts.root / "a/study.toml"), "a", *other]) == 0
    assert hosts.here("a", *other) == 2

    hosts.start("b").says("connected to c").popen.send_signal(signal.SIGSTOP)
    shutil.copytree(hosts.root / "b/.wardsum", hosts.root / "restored")
    for process in [hosts.start("a"), hosts.start("b", f"--state={hosts.root}/restored"), hub]:
        process.ends(0)
        assert ("listening" in process.output) == (process is hub)
    assert hosts.model("b") == hosts.model("c") == hosts.pooled_model(sites("abc"))


def test_spokes_dial_through_proxies_with_only_a_roster(hosts, sites, proxy):
    hosts.set_up(sites("abc"), topology="star")
    assert main(["roster", str(hosts.root / "c/study.toml")]) == 0
    for name in "ab":
        shutil.rmtree(hosts.root / name / "certs")
        shutil.copy(hosts.root / "c/roster.pem", hosts.root / name)
    hidden = f"--set=parties.c.address=hub.invalid:{hosts.ports['c']}"  # the proxy knows the name
    through = f"ward%3A7:pä€%40ss@127.0.0.1:{proxy.port}"
    spokes = [
        hosts.start(name, hidden, f"--set=parties.{name}.proxy={kind}://{through}")
        for name, kind in [("a", "http"), ("b", "socks5")]
    ]
    for process in [hosts.start("c"), *spokes]:
        process.ends(0)
    assert hosts.model("a") == hosts.model("b") == hosts.pooled_model(sites("abc"))
    assert proxy.asked == {("http", "hub.invalid"), ("socks5", "hub.invalid")}
    assert proxy.logins == {"ward:7:pä€@ss", ("ward:7", "pä€@ss")}
    assert len(proxy.relayed) > 5000
    assert b"KeyOffers" not in proxy.relayed


def test_a_proxy_that_refuses_is_named_and_its_password_is_not(hosts, sites, proxy, capsys):
    hosts.set_up(sites("abc"), "network.patience=0.2", topology="star")
    for url, problem in [
        (f"http://me:hunter2@127.0.0.1:{proxy.port}", "its proxy answered: 502"),
        (f"http://me:hunter2@127.0.0.1:{hosts.ports['b']}", "its proxy cannot be reached"),
        ("me:hunter2@127.0.0.1", 'expected "http://host:port"'),
    ]:
        assert hosts.here("a", "--wait=1", f"--set=parties.a.proxy={url}") in (2, 3)
        said = capsys.readouterr().err
        assert problem in said
        assert "hunter2" not in said


def test_a_changed_study_stops_everyone_with_the_setting_named(hosts, sites):
    hosts.set_up(sites("abc"), topology="star")
    hub, spoke = hosts.start("c"), hosts.start("a").says("connected to c")
    assert hosts.here("b", "--set=privacy.min_cell=2") == 2
    reason = "c and b do not have the same study: they differ in privacy.min_cell"
    hub.ends(2, reason)
    spoke.ends(3, reason)
    assert [entry.type for entry in traffic_log(hosts, "a").entries] in (
        [],
        ["SumKey", "KeyOffers"],
    )
    assert not list(hosts.root.glob("*/out/model.json"))


def test_a_hub_that_never_starts_is_named(hosts, sites, capsys):
    hosts.set_up(sites("abc"), "network.patience=0.2", topology="star")
    assert hosts.here("a", "--wait=0.3") == 3
    said = capsys.readouterr().err
    assert f"could not reach c at 127.0.0.1:{hosts.ports['c']} in time" in said
    assert "the hub, c, fell silent" in said


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["--set=variant=paper", "--set=model=naive-bayes"], 'refuses variant = "paper"'),
        (["--set=key_bits=1024"], "refuses keys of under 2048 bits"),
        (['--set=faults=[{kind="crash",party="b"}]'], "refuses [[faults]]"),
        (["--seed=1"], "refuses --seed"),
        (["--wait=nan"], "--wait takes"),
        (["--where=colour=red"], "a is no researcher"),
        (["--allow=b"], "an owner's consent"),
        (["--state=nowhere"], "run wardsum enrol first"),
        (["--set=parties.b.certificate=certs/c.pem"], "the certificate of c, not of b"),
        (["--set=parties.b.certificate=a.csv"], "not a certificate that wardsum enrol made"),
        (["--set=parties.b.certificate=gone.pem"], "b is absent"),
        (["--set=parties.a.data=study.toml"], "study.toml"),
        (['--set=parties.a={role="hospital"}', '--set=parties.b={role="hospital"}'], "cannot meet"),
    ],
)
def test_a_party_refuses_before_any_connection(hosts, sites, capsys, arguments, reason):
    hosts.set_up(sites("abc"))
    assert hosts.here("a", *arguments) == 2
    assert reason in capsys.readouterr().err
    assert not (hosts.root / "a/out").exists()


def test_hospitals_fit_one_regression_and_then_validate_it(hosts, sites):
    hosts.set_up(sites("abc", 60), "privacy.min_cell=3", model="logistic", topology="star")
    for process in [hosts.start(name) for name in "abc"]:
        process.ends(0, "Odds ratio")
    pooled = hosts.pooled_model(sites("abc", 60), "--set=privacy.min_cell=3", model="logistic")
    assert [hosts.model(name) for name in "abc"] == [pooled] * 3
    for process in [hosts.start(x, f"--validate={hosts.root / 'pooled/out'}") for x in "abc"]:
        process.ends(0, "Calibration slope", "Observed over expected")
