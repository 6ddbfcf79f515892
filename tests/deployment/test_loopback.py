"""`wardsum run --transport tls`."""

import signal
from collections import Counter

import pytest
from studies import write_study

from wardsum.cli import main
from wardsum.runtime.result import read_trace


def run(study, out, *arguments):
    return main(["run", str(study), f"--out={out}", *arguments])


@pytest.mark.parametrize(
    ("topology", "setting"),
    [("ring", "validation.folds=2"), ("star", "parties.a.count=2"), ("cloud", "cloud.layout=rows")],
)
def test_the_model_and_the_messages_are_those_of_a_run_in_memory(
    tmp_path, sites, topology, setting
):
    study = write_study(tmp_path, sites("ab" if topology != "ring" else "abc"), topology=topology)
    seen = []
    for transport in ("memory", "tls"):
        out = tmp_path / transport
        assert run(study, out, f"--set={setting}", f"--transport={transport}") == 0
        trace = read_trace(out)
        assert trace.complete
        assert all(entry.received >= entry.time for entry in trace.entries)
        messages = Counter((e.sender, e.receiver, e.type, e.bytes) for e in trace.entries)
        seen.append(((out / "model.json").read_bytes(), messages))
    assert seen[0] == seen[1]


def test_bad_data_is_reported_once_and_before_any_message(tmp_path, sites, capsys):
    study = write_study(tmp_path, sites("a") | {"b": [("yes", "purple", 1)]})
    assert run(study, tmp_path / "out", "--transport=tls", "--set=parties.b.count=2") == 2
    assert capsys.readouterr().err.count("purple") == 1
    assert not (tmp_path / "out").exists()


def test_a_refusal_is_the_first_cause_and_state_is_shared_with_memory(tmp_path, sites, capsys):
    state = f"--state={tmp_path}/state"
    assert run(write_study(tmp_path, sites("abcd")), tmp_path / "out", state) == 0
    study = write_study(tmp_path, sites("azy"))
    assert run(study, tmp_path / "out", state, "--transport=tls") == 2
    assert "wardsum: a has already committed" in capsys.readouterr().err


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_no_process_outlives_the_run(hosts, tmp_path, sites, stop, status):
    study = write_study(tmp_path, sites("a", 50_000), topology="cloud")
    settings = ["--set=key_bits=8192", "--set=cloud.layout=rows", "--set=max_rows=50000"]
    process = hosts.spawn(tmp_path, ["run", study, "--transport=tls", *settings])
    process.says("rows read").popen.send_signal(stop)
    process.ends(status)
    assert {path.name for path in tmp_path.iterdir()} == {"a.csv", "study.toml"}
