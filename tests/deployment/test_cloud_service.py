"""A standing cloud, and those who come and go."""

import json
import signal
import socket
import time

import pytest
from distributed import Client, LocalCluster

from wardsum.cli import main
from wardsum.cli.party import cohort_table
from wardsum.errors import InputError
from wardsum.runtime.result import read_trace


def traffic_logs(hosts):
    return [read_trace(path) for path in sorted((hosts.root / "cloud/out/ledgers").iterdir())]


@pytest.mark.slow
def test_only_an_acknowledged_upload_survives_a_killed_cloud(hosts, sites):
    hosts.set_up(sites("ab"), "cloud.layout=rows", "max_rows=1000000", topology="cloud")
    hosts.replace_data("b", sites("b", 100_000)["b"])
    cloud = hosts.start("cloud")
    assert hosts.here("a") == 0
    owner = hosts.start("b", "--set=network.patience=4")
    cloud.says("receiving the upload of b")
    while (
        sum(e.sender == "b" and e.type == "UploadPart" for e in traffic_logs(hosts)[0].entries) < 2
    ):
        assert owner.popen.poll() is None, owner.output
        time.sleep(0.02)
    cloud.kill()
    owner.ends(3, "the link between b and cloud broke")

    cloud = hosts.start("cloud")
    researcher = hosts.start("researcher").says("waiting for b to reach the cloud")
    hosts.replace_data("b", sites("b")["b"])
    assert hosts.here("b") == 0
    researcher.ends(0, "24 patients from a, b")
    expected = hosts.pooled_model(sites("ab"), topology="cloud")
    assert hosts.model("researcher") == expected

    with socket.create_connection(("127.0.0.1", hosts.ports["cloud"])):  # and says nothing
        assert [hosts.here(name) for name in ("b", "a", "researcher")] == [0, 0, 0]
        assert hosts.model("researcher") == expected
        cloud.popen.terminate()
        cloud.ends(0, "Stopped cloud")
    killed, stopped = traffic_logs(hosts)
    assert [entry.receiver for entry in killed.entries if entry.type == "UploadStored"] == ["a"]
    assert stopped.complete
    assert [entry.type for entry in stopped.entries].count("Release") == 2
    assert {path.stat().st_mode & 0o077 for path in hosts.root.glob("*/.wardsum/*/*")} == {0}


@pytest.mark.slow
def test_a_replaced_upload_needs_its_owners_consent_even_after_a_restart(hosts, sites, capsys):
    hosts.set_up(sites("a"), topology="cloud")
    cloud = hosts.start("cloud")
    assert [hosts.here("a"), hosts.here("researcher")] == [0, 0]
    first = hosts.model("researcher")
    hosts.replace_data("a", sites("a", 13)["a"])
    assert [hosts.here("a"), hosts.here("researcher")] == [0, 2]
    cloud.kill()
    hosts.start("cloud")
    hosts.start("researcher").ends(2, "a replaced its upload", "--allow researcher")
    assert hosts.model("researcher") == first
    assert [hosts.here("a", "--allow=researcher"), hosts.here("researcher")] == [0, 0]
    assert hosts.model("researcher") == hosts.pooled_model(sites("a", 13), topology="cloud")

    assert hosts.here("researcher", "--set=name=Another") == 2
    assert "they differ in name" in capsys.readouterr().err
    assert hosts.here("researcher", "--where=colour=red") == 2
    assert "a cohort may name only the features in cloud.strata" in capsys.readouterr().err


def test_a_spent_budget_stays_spent_after_a_restart(hosts, sites):
    pytest.importorskip("opendp")
    hosts.set_up(sites("a", 300), "privacy.epsilon=5", 'cloud.strata=["colour"]', topology="cloud")
    cloud = hosts.start("cloud")
    assert [hosts.here("a"), hosts.here("researcher", "--where=colour=red,green")] == [0, 0]
    first = hosts.model("researcher")
    result = json.loads((hosts.root / "researcher/out/result.json").read_text())
    assert result["where"] == {"colour": ["red", "green"]}
    assert hosts.here("researcher") == 2
    cloud.popen.send_signal(signal.SIGINT)
    assert "lost researcher" not in cloud.ends(0, "refused researcher").output
    hosts.start("cloud")
    hosts.start("researcher").ends(2, "has spent ε = 5 of privacy.budget = 5")
    assert hosts.here("researcher", '--where={colour = ["green", "red"]}') == 0
    assert hosts.model("researcher") == first


@pytest.mark.slow
def test_an_edited_scenario_gets_no_more_than_the_owner_agreed_to(hosts, sites, capsys):
    agreed = ("cloud.release=weights", "privacy.min_cell=5")
    hosts.set_up(sites("a", 60), *agreed, topology="cloud")
    cloud = hosts.start("cloud")
    assert hosts.here("a") == 0
    edits = {
        "cloud.release=model": "release for researcher",
        "privacy.min_cell=1": "privacy.min_cell",
    }
    for edit, term in edits.items():
        cloud.kill()
        cloud = hosts.start("cloud", f"--set={edit}")
        assert hosts.here("researcher", f"--set={edit}") == 2
        assert f"a uploaded under another {term}" in capsys.readouterr().err
        assert not list(hosts.root.glob("researcher/out/*.json"))
    cloud.kill()
    hosts.start("cloud")
    assert hosts.here("researcher") == 0
    assert [path.name for path in hosts.root.glob("researcher/out/*.json")] == ["result.json"]


def test_an_empty_file_replaces_an_upload_only_if_its_owner_says_so(hosts, sites, capsys):
    hosts.set_up(sites("ab"), topology="cloud")
    hosts.start("cloud")
    assert [hosts.here("a"), hosts.here("b")] == [0, 0]
    for content in ("", "y,colour,dose\n"):
        (hosts.root / "b/b.csv").write_text(content)
        assert hosts.here("b") == 2
        assert "the cloud has kept its earlier upload" in capsys.readouterr().err
    assert hosts.here("researcher") == 0
    assert hosts.model("researcher") == hosts.pooled_model(sites("ab"), topology="cloud")
    assert [hosts.here("b", "--allow-difference"), hosts.here("researcher")] == [0, 0]
    assert "No patients came from b" in capsys.readouterr().out
    assert hosts.model("researcher") == hosts.pooled_model(sites("a"), topology="cloud")


def test_a_cloud_starts_neither_on_a_taken_address_nor_under_a_new_dealer(hosts, sites, capsys):
    hosts.set_up(sites("a"), topology="cloud")
    cloud = hosts.start("cloud")
    assert [hosts.here("a"), hosts.here("cloud")] == [0, 2]
    assert "Address already in use" in capsys.readouterr().err
    cloud.kill()

    (hosts.root / "cloud/certs/a.pem").unlink()
    assert main(["enrol", str(hosts.root / "cloud/study.toml"), "a"]) == 0
    hosts.start("cloud").ends(2, "dealt under another certificate of a")


def test_an_owner_encrypts_on_the_cluster_that_it_names(hosts, sites):
    hosts.set_up(sites("a"), topology="cloud")
    hosts.start("cloud")
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=1, processes=False, protocol="tcp", **settings) as cluster,
        Client(cluster) as client,
    ):
        assert hosts.here("a", f"--set=parties.a.scheduler={cluster.scheduler_address}") == 0
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    assert hosts.here("researcher") == 0
    assert hosts.model("researcher") == hosts.pooled_model(sites("a"), topology="cloud")


@pytest.mark.parametrize(
    ("typed", "table"),
    [
        (["sex=0"], '{"sex" = ["0"]}'),
        (["sex=[0]"], '{"sex" = ["0"]}'),
        (["{ sex = [0], cp = 1.10 }"], '{"sex" = ["0"], "cp" = ["1.10"]}'),
        (["cp=1, 2,sex=male"], '{"cp" = ["1", "2"], "sex" = ["male"]}'),
        (["cp=1", "chest pain=a", "cp=2"], '{"cp" = ["1", "2"], "chest pain" = ["a"]}'),
        (["age=<45,45..55,>=65"], '{"age" = ["<45", "45..55", ">=65"]}'),
        (["age=>=65"], '{"age" = [">=65"]}'),
        (["stage=1_2"], '{"stage" = ["1_2"]}'),
        (["a.b=1"], '{"a.b" = ["1"]}'),
    ],
)
def test_a_cohort_as_people_type_it(typed, table):
    assert cohort_table(typed) == table


@pytest.mark.parametrize("typed", ["", "sex", "=0", "{}", "age>=65", "sex=[0"])
def test_no_cohort_is_not_taken_for_everyone(typed):
    with pytest.raises(InputError, match="--where takes"):
        cohort_table([typed])
