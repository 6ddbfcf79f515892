"""Real processes, one of which dials through a relay that cuts its link."""

import json
import shutil

import pytest
from cutting_relay import running_relay

PLAN = """
[analyses.baseline]
model = "describe"

[analyses.adjusted]
model = "logistic"
validation = { folds = 2 }
"""
TEN_CUTS = ["close", "reset", "close", "reset", "black hole"] * 2


def dial_through(hosts, relay, name, listener, *more):
    return hosts.start(name, f"--set=parties.{listener}.address=127.0.0.1:{relay.port}", *more)


def take_results(hosts, names, varying):
    """Return the parties' results, without the `varying` keys, and remove all that they stored."""
    found, blanks = {}, dict.fromkeys(varying)
    for name in names:
        for path in (hosts.root / name / "out").rglob("*.*"):
            if path.name == "result.json":
                found[path] = json.loads(path.read_bytes(), object_hook=lambda x: x | blanks)
            elif path.suffix != ".jsonl":  # which is a log of times
                found[path] = path.read_bytes()
        shutil.rmtree(hosts.root / name / "out")
    for store in hosts.root.glob("*/.wardsum/*/store*"):
        store.unlink()
    return found


@pytest.mark.slow
@pytest.mark.parametrize(("topology", "listener"), [("star", "c"), ("cloud", "cloud")])
def test_a_plan_gives_the_same_bytes_when_a_link_is_cut_ten_times(
    hosts, sites, proxy, topology, listener
):
    hosts.set_up(sites("abc", 90), "network.patience=9", topology=topology, extra=PLAN)
    for study in hosts.root.glob("*/study.toml"):  # a plan names each analysis's model instead
        study.write_text(study.read_text().removeprefix('model = "rimarc"\n'))
    names = [name for name in hosts.ports if name != "cloud"]
    # How often a cloud says whom it waits for depends on the order in which the parties come.
    varying = ["timings", "traffic", "rounds"] if topology == "cloud" else ["timings"]
    proxied = [f"--set=parties.a.proxy=http://127.0.0.1:{proxy.port}"] if topology == "star" else []

    def run(cuts):
        with running_relay(hosts.ports[listener], cuts) as relay:
            running = {name: hosts.start(name) for name in hosts.ports if name != "a"}
            running["a"] = dial_through(hosts, relay, "a", listener, *proxied)
            for name in names:
                running[name].ends(0)
            running[listener].kill()
        assert relay.cuts == []
        return take_results(hosts, names, varying), relay.passed, running["a"].output

    whole, size, _ = run([])
    cut, _, said = run([(how, size // 11) for how in TEN_CUTS])
    assert any(path.parts[-2:] == ("adjusted", "model.json") for path in whole)
    assert cut == whole
    assert said.count("connected to") == 1  # so it never started again
    assert said.count(f"the link with {listener} broke") == 10
    assert said.count(f"restored the link with {listener}") == 10


@pytest.mark.parametrize("topology", [pytest.param("ring", marks=pytest.mark.slow), "star"])
def test_everyone_names_a_link_that_stays_broken_and_blames_no_party(hosts, sites, topology):
    settings = ["network.patience=4", "privacy.min_cell=3"]
    hosts.set_up(sites("abc", 60), *settings, model="logistic", topology=topology)
    with running_relay(hosts.ports["c"], [("for good", 12_000)]) as relay:
        # With no address of its own, a can reach c only through the relay.
        hosts.overrides = [each for each in hosts.overrides if "parties.a." not in each]
        for process in [hosts.start("b"), hosts.start("c"), dial_through(hosts, relay, "a", "c")]:
            process.ends(3, "wardsum: the link between a and c broke")
            assert "fell silent" not in process.output
