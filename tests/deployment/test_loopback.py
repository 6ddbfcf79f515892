"""`wardsum run --transport tls`."""

import json
import signal
import socket
import subprocess
import time
from collections import Counter

import pytest
from studies import write_study

from wardsum.cli import main
from wardsum.deploy.rehearsal import check_schedulers
from wardsum.errors import InputError
from wardsum.runtime.result import read_trace
from wardsum.scenario.loading import load_scenario


def run(study, out, *arguments):
    return main(["run", str(study), f"--out={out}", *arguments])


def files(out):
    """Each file's mode and content, but for what depends on the transport or the clock."""
    found = {}
    for path in out.rglob("*.*"):
        content = None if path.name == "trace.jsonl" else path.read_bytes()
        if path.name == "result.json":
            content = json.loads(content) | dict.fromkeys(["transport", "timings", "rounds"])
        found[path.relative_to(out)] = path.stat().st_mode, content
    return found


@pytest.mark.parametrize(
    ("topology", "holders", "settings"),
    [
        ("ring", "abc", ["validation.folds=2", "privacy.min_cell=5"]),
        pytest.param(
            "cloud",
            "abc",
            ["model=logistic", "validation={folds=2, by_site=true}"],
            marks=pytest.mark.slow,
        ),
        ("star", "ab", ["parties.a.count=2", "variant=paper", "model=naive-bayes", "key_bits=512"]),
        ("cloud", "ab", ['cloud.strata=["colour"]', 'query.where=[{}, {colour=["red"]}]']),
        ("cloud", "a", ["cloud.layout=rows", "cloud.release=weights"]),
        ("cloud", "a", ["variant=paper"]),
    ],
)
def test_the_files_notes_and_messages_are_those_of_a_run_in_memory(
    tmp_path, sites, capsys, topology, holders, settings
):
    study = write_study(tmp_path, sites(holders, 40), topology=topology)
    seen = []
    for transport in ("memory", "tls"):
        out = tmp_path / transport
        assert run(study, out, *(f"--set={x}" for x in settings), f"--transport={transport}") == 0
        trace = read_trace(out)
        assert trace.complete
        assert all(entry.received >= entry.time for entry in trace.entries)
        assert json.loads((out / "result.json").read_text())["rounds"] == trace.rounds() > 0
        messages = Counter((e.sender, e.receiver, e.type, e.bytes) for e in trace.entries)
        notes = sorted(line for line in capsys.readouterr().err.splitlines() if "left out" in line)
        assert len(notes) == len(holders)
        seen.append((files(out), notes, messages))
    assert seen[0] == seen[1]


def test_each_bad_file_is_reported_once_and_before_any_message(tmp_path, sites, capsys):
    bad = {"b": [("yes", "purple", 1)], "c": [("yes", "mauve", 1)]}
    study, errors = write_study(tmp_path, sites("a") | bad), []
    settings = ["--set=parties.b.count=2", "--set=network.patience=86400"]
    for transport in ("memory", "tls"):
        assert run(study, tmp_path / "out", f"--transport={transport}", *settings) == 2
        errors.append(capsys.readouterr().err)
    assert errors[0] == errors[1]
    assert errors[1].count("purple") == errors[1].count("mauve") == 1
    assert not (tmp_path / "out").exists()


def test_a_refusal_is_the_first_cause_and_state_is_shared_with_memory(tmp_path, sites, capsys):
    state, out = f"--state={tmp_path}/state", tmp_path / "out"
    assert run(write_study(tmp_path, sites("abcd")), out, state) == 0
    study = write_study(tmp_path, sites("zay"))
    assert run(study, out, state, "--transport=tls") == 2
    said = capsys.readouterr().err
    assert "wardsum: a has already committed" in said
    assert said.count("wardsum:") == 1
    assert read_trace(out / "failed").entries
    assert run(study, out, state, "--transport=tls", "--allow-difference") == 0


def test_an_owners_consent_reaches_the_cloud(tmp_path, sites):
    state, out = f"--state={tmp_path}/state", tmp_path / "out"
    assert run(write_study(tmp_path, sites("a"), topology="cloud"), out, state) == 0
    study = write_study(tmp_path, sites("a", 13), topology="cloud")
    assert run(study, out, state, "--transport=tls") == 2
    assert run(study, out, state, "--transport=tls", "--allow=researcher") == 0


def test_a_rehearsal_neither_listens_on_nor_dials_the_scenarios_address(tmp_path, sites):
    study = write_study(tmp_path, sites("a"), topology="cloud")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f'--set=parties.cloud.address="127.0.0.1:{taken.getsockname()[1]}"'
        assert run(study, tmp_path / "out", "--transport=tls", address) == 0
        taken.setblocking(False)
        with pytest.raises(BlockingIOError):
            taken.accept()


def test_a_rehearsal_takes_only_a_scheduler_on_loopback(tmp_path, sites):
    study = write_study(tmp_path, sites("abc"))
    check_schedulers(load_scenario(study, ["parties.b.scheduler=tcp://127.0.0.1:8786"]))
    with pytest.raises(InputError, match="b's scheduler"):
        check_schedulers(load_scenario(study, ["parties.b.scheduler=tcp://cluster.invalid:8786"]))


def running(folder):
    """The commands of the parties that rehearse in this folder."""
    commands = subprocess.check_output(["ps", "-A", "-ww", "-o", "args="], text=True)
    return [each for each in commands.splitlines() if f"--rehearsal={folder}" in each]


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_no_process_outlives_the_run(
    hosts, tmp_path, tmp_path_factory, sites, monkeypatch, stop, status
):
    monkeypatch.setenv("TMPDIR", str(temporary := tmp_path_factory.mktemp("temporary")))
    study = write_study(tmp_path, sites("a", 50_000), topology="cloud")
    settings = ["--set=key_bits=8192", "--set=cloud.layout=rows", "--set=max_rows=50000"]
    process = hosts.spawn(tmp_path, ["run", study, "--transport=tls", *settings])
    process.says("rows read")
    parties = running(temporary)
    assert len(parties) == 3
    process.popen.send_signal(stop)
    process.ends(status)
    for _ in range(1000 if stop == signal.SIGKILL else 0):  # orphans must notice by themselves
        if not running(temporary):
            break
        time.sleep(0.05)
    assert not running(temporary)
    assert {path.name for path in tmp_path.iterdir()} == {"a.csv", "study.toml"}
    assert stop == signal.SIGKILL or not any(temporary.iterdir())
