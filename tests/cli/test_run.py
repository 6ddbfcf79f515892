import json
import signal
import stat
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import pytest
from page_reader import read_page
from studies import FEATURES, write_study

from wardsum import files
from wardsum.cli import main

SCENARIOS = Path(__file__).parents[2] / "scenarios"
SMALL_KEYS = ["--set", "key_bits=512", "--set", "insecure_keys=true"]
SITES = {"a": [("no", "red", 1), ("yes", "blue", 6)], "b": [("yes", "red", 3)], "c": []}


@pytest.fixture
def wardsum(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        status = main([str(each) for each in arguments])
        return status, *capsys.readouterr()

    return call


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).glob("*.json*")}


def test_the_toy_example_at_the_default_key_size(wardsum):
    status, out, _ = wardsum("run", SCENARIOS / "toy.toml")
    result = json.loads(Path("runs/toy/result.json").read_text())
    assert (status, result["key_bits"], result["insecure_keys"]) == (0, 3072, False)
    assert result["features"]["color"] == {
        "auc": "49/50",
        "weight": "24/25",
        "bins": 5,
        "roc": [["0", "0"], ["0", "4/5"], ["1/5", "1"], ["1", "1"]],
    }
    assert "49/50" in out
    assert "Training AUC" in out


def test_the_files_the_terminal_and_the_page_agree_on_joined_groups(wardsum, tmp_path):
    cells = {"red": (20, 2), "green": (6, 7), "blue": (9, 14), "": (1, 0)}
    rows = [(y, x) for x, cell in cells.items() for y in ["no"] * cell[0] + ["yes"] * cell[1]]
    sites = {name: rows[at::3] for at, name in enumerate("abc")}
    path = write_study(tmp_path, sites, features={"colour": FEATURES["colour"]})

    def run(model):
        settings = ["--set", "privacy.min_cell=5", "--set", f"model={model}"]
        status, out, _ = wardsum("run", path, "--out", model, "--report", *settings)
        assert status == 0
        result = json.loads(Path(model, "result.json").read_text())
        page = read_page(Path(model, "report.html").read_text(encoding="utf-8"))
        lines = [
            (x["label"], x["missing"], x["by_class"]) for x in result["baseline"]["colour"]["lines"]
        ]
        assert lines == [("red or green", True, [27, 9]), ("blue", False, [9, 14])]
        first = page.rows.index(["colour"]) + 1
        assert page.rows[first : first + 2] == [
            ["red or green, or missing", "36 (61%)", "27 (75%)", "9 (39%)"],
            ["blue", "23 (39%)", "9 (25%)", "14 (61%)"],
        ]
        terminal = " ".join(out.split())
        for text in (terminal, page.text, result["notes"]):
            assert "colour: levels were joined (red and green)." in text
        (feature,) = json.loads(Path(model, "model.json").read_text())["features"]
        return feature, result, terminal, page.text

    feature, result, terminal, page = run("rimarc")
    weight = Fraction(14, 23) - Fraction(9, 36)
    scores = {name: Fraction(score) for name, score in feature["scores"].items()}
    assert scores == {"red": Fraction(9, 36), "green": Fraction(9, 36), "blue": Fraction(14, 23)}
    assert Fraction(feature["weight"]) == Fraction(result["features"]["colour"]["weight"]) == weight
    assert all(f"colour 0.359 0.679 2 {(weight + 1) / 2}" in each for each in (terminal, page))

    feature, _, terminal, _ = run("naive-bayes")
    chances = [Fraction(each["yes"]) for each in feature["probabilities"].values()]
    assert chances == [Fraction(9 + 1, 23 + 2)] * 2 + [Fraction(14 + 1, 23 + 2)]
    assert "red or green, or missing 36 (61%) 27 (75%) 9 (39%) blue 23 (39%)" in terminal


@pytest.mark.parametrize(
    "scenario",
    [
        pytest.param(
            path, id=path.stem, marks=[pytest.mark.slow] if path.stem == "prostate" else []
        )
        for path in sorted(SCENARIOS.glob("*.toml"))
    ],
)
def test_each_bundled_scenario_gives_its_plaintext_model(wardsum, scenario):
    status, out, _ = wardsum("run", scenario, "--out", "private", *SMALL_KEYS)
    assert status == 0
    assert "insecure keys of 512 bits" in out
    assert wardsum("run", scenario, "--out", "clear", "--plaintext")[0] == 0
    private, clear = (
        {path.relative_to(run): path.read_bytes() for path in Path(run).rglob("model.json")}
        for run in ("private", "clear")
    )
    assert private == clear != {}


def test_wdbc_has_the_papers_bins(wardsum):
    wardsum("run", SCENARIOS / "wdbc-cloud.toml", "--plaintext", "--out", "out")
    features = json.loads(Path("out/result.json").read_text())["features"]
    assert sum(each["bins"] for each in features.values()) == 389
    assert Fraction(features["perimeter_worst"]["auc"]) == Fraction(4355, 4452)


def test_dealing_a_file_changes_no_exact_model(wardsum):
    for count in (3, 7):
        dealt = ["--set", f"parties.hospital.count={count}", "--set", "privacy.min_cell=1"]
        wardsum("run", SCENARIOS / "wdbc-star.toml", "--out", count, *dealt, *SMALL_KEYS)
    assert len(json.loads(Path("7/result.json").read_text())["parties"]) == 7
    assert Path("3/model.json").read_bytes() == Path("7/model.json").read_bytes()


def test_examples_writes_runnable_scenarios_and_overwrites_no_edit(wardsum):
    assert wardsum("examples", "mine")[0] == 0
    written, bundled = (
        {path.name for path in at.glob("*.toml")} for at in (Path("mine"), SCENARIOS)
    )
    assert written == bundled
    assert wardsum("check", "mine/indomethacin.toml")[0] == 0
    Path("mine/toy.toml").write_text("# my notes")
    status, _, err = wardsum("examples", "mine")
    assert (status, Path("mine/toy.toml").read_text()) == (2, "# my notes")
    assert "toy.toml exists" in err


def test_every_sites_bad_data_is_reported_before_any_message(wardsum, tmp_path):
    path = write_study(tmp_path, SITES | {"a": [("no", "red", "tall")], "b": [("no", "pink", 1)]})
    (tmp_path / "c.csv").unlink()
    status, out, err = wardsum("run", path, "--out", "out")
    assert (status, out, Path("out").exists()) == (2, "", False)
    for part in ["a.csv", "dose", "not a number", "row 2", "b.csv", "pink", "c.csv"]:
        assert part in err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--seed", "1"], "--seed needs --transport simulated"),
        (["--transport", "pigeon"], "pigeon"),
        (["--plaintext", "--transport", "simulated"], "takes no --transport"),
        (["--set", 'faults=[{kind="crash",party="a"}]'], "need --transport simulated"),
        (["--out", "a.csv/out"], "cannot write"),
        (["--allow", "nobody"], "researcher's name"),
        (["--frobnicate"], "frobnicate"),
    ],
)
def test_bad_arguments_exit_2(wardsum, tmp_path, arguments, cause):
    status, _, err = wardsum("run", write_study(tmp_path, SITES), *arguments)
    assert status == 2
    assert cause in err


def test_a_failed_run_exits_3_and_damages_no_earlier_one(wardsum, tmp_path):
    path = write_study(tmp_path, SITES)
    wardsum("run", path, "--out", "out")
    before = contents("out")
    crash = ["--transport", "simulated", "--set", 'faults=[{kind="crash",party="b"}]']
    status, _, err = wardsum("run", path, "--out", "out", *crash)
    assert (status, contents("out"), len(before)) == (3, before, 3)
    assert "b fell silent" in err
    assert Path("out/failed/trace.jsonl").exists()


def test_a_run_with_no_model_leaves_no_earlier_one_to_pass_for_its_own(wardsum, tmp_path):
    path = write_study(tmp_path, SITES, topology="cloud")
    wardsum("run", path, "--out", "out")
    wardsum("run", path, "--out", "out", "--set", "cloud.release=curve")
    assert sorted(each.name for each in contents("out")) == ["result.json", "trace.jsonl"]


def test_a_full_trace_is_for_its_owner_only(wardsum, tmp_path):
    path = write_study(tmp_path, SITES)
    wardsum("run", path, "--out", "out")
    wardsum("run", path, "--out", "out", "--trace", "full")
    assert stat.S_IMODE(Path("out/trace.jsonl").stat().st_mode) == 0o600


def test_users_text_stays_text_in_the_terminal(wardsum, tmp_path):
    name = r'name="[bold]x[/] :smile: \u001b[2J"'
    _, out, _ = wardsum("run", write_study(tmp_path, SITES), "--set", name)
    assert r"[bold]x[/] :smile: \x1b[2J" in out


def test_an_interrupted_save_leaves_nothing_half_written(wardsum, tmp_path, monkeypatch):
    path = write_study(tmp_path, SITES)
    wardsum("run", path, "--out", "out")
    before, synced = contents("out"), []

    def interrupt_the_second(descriptor):
        synced.append(descriptor)
        if len(synced) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(files.os, "fsync", interrupt_the_second)
    assert wardsum("run", path, "--out", "out", "--set", "model=naive-bayes")[0] == 130
    assert contents("out") == before
    assert len(list(Path("out").iterdir())) == 3


def test_ctrl_c_stops_a_long_run_cleanly(tmp_path):
    command = [sys.executable, "-m", "wardsum", "run", SCENARIOS / "wdbc-cloud.toml"]
    command += ["--set", "cloud.release=weights", "--out", tmp_path / "out"]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # CI may ignore it
    ) as process:
        try:
            assert "rows read" in process.stderr.readline()
            assert " of " in process.stderr.readline()  # progress, so the workers are busy
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130
            assert "Traceback" not in process.stderr.read()
        finally:
            process.kill()
    assert list(tmp_path.iterdir()) == []


def test_check_reads_one_site_and_says_who_will_learn_what(wardsum, tmp_path):
    path = write_study(tmp_path, SITES | {"a": [*SITES["a"], ("", "red", 1), ("no", "", 1)]})
    (tmp_path / "b.csv").unlink()
    status, out, err = wardsum("check", path, "--party", "a")
    assert status == 0
    assert "a: 4 rows read, 1 left out; missing: colour 1" in err
    for part in ["Fingerprint", "No patient's record leaves its hospital", "What remains possible"]:
        assert part in out
    assert wardsum("check", path)[0] == 2
    assert 'did you mean "a"' in wardsum("check", path, "--party", "A")[2]
