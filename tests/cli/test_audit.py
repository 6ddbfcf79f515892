import json

import pytest
from audits import QUICK, patients, study
from page_reader import read_page
from studies import write_study

from wardsum.audit import api
from wardsum.cli import main

PRINTED = ("--set", "variant=paper", "--set", "model=naive-bayes", "--set", "key_bits=384")


@pytest.fixture(autouse=True)
def quick(monkeypatch, tmp_path):
    monkeypatch.setattr(api, "CHECKS", {name: api.CHECKS[name] for name in QUICK})
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def ring(tmp_path):
    return str(study(tmp_path, "abcd"))


def test_a_clean_study_exits_0_and_claims_no_more(ring, capsys, tmp_path):
    assert main(["audit", ring]) == 0
    out = capsys.readouterr().out
    assert "No leak was detected" in out
    assert "a, b, c and d, each alone" in out
    assert "256-bit keys" in out
    assert "secure" not in out.lower()
    assert not (tmp_path / "runs").exists()


def test_a_leak_exits_1_with_its_messages_and_both_values(ring, capsys):
    assert main(["audit", ring, *PRINTED]) == 1
    leak = capsys.readouterr().out.split("Leak to a + c: The table of b alone.")[1].splitlines()
    assert "RingPrefix from a to b" in leak[2]
    assert leak[3].split(maxsplit=1)[1] == leak[4].split(maxsplit=1)[1]
    assert f'"y yes": {sum(row[0] == "yes" for row in patients(1))}' in leak[3]


def test_json_of_a_recorded_run_cites_its_trace(ring, capsys, tmp_path):
    assert main(["run", ring, *PRINTED, "--trace", "full", "--out", "run"]) == 0
    capsys.readouterr()
    assert main(["audit", "run", "--json", "--coalition", "c, a", "--coalition", "a,b"]) == 1
    document = json.loads(capsys.readouterr().out)
    assert list(document) == [
        *(
            "format",
            "study",
            "variant",
            "fingerprint",
            "date",
            "verdict",
            "coalitions",
            "findings",
            "checks",
            "notes",
        )
    ]
    verdicts = [(each["coalition"], each["verdict"]) for each in document["coalitions"]]
    assert verdicts == [(["a", "c"], "leak"), (["a", "b"], "none-detected")]
    leak = next(each for each in document["findings"] if each["kind"] == "leak")
    lines = (tmp_path / "run" / "trace.jsonl").read_text().splitlines()
    assert {json.loads(lines[at])["type"] for at in leak["messages"]} == {"RingPrefix"}
    assert leak["witness"]["recovered"] == leak["witness"]["truth"]


def test_a_cut_trace_exits_3(ring, capsys, tmp_path):
    main(["run", ring, "--trace", "full", "--out", "run"])
    trace = tmp_path / "run" / "trace.jsonl"
    trace.write_text("".join(trace.read_text().splitlines(keepends=True)[:-2]))
    assert main(["audit", "run", "--report"]) == 3
    assert "In doubt: The trace is cut short" in capsys.readouterr().out
    assert "is inconclusive" in (tmp_path / "run" / "audit.html").read_text()


@pytest.mark.parametrize(("more", "folder"), [([], "runs/study"), (["--out", "here"], "here")])
def test_the_report_is_for_its_owner_only(ring, tmp_path, more, folder):
    assert main(["audit", ring, *PRINTED, "--report", *more]) == 1
    page = tmp_path / folder / "audit.html"
    assert "The table of b alone." in read_page(page.read_text()).text
    for path in (page, page.with_suffix(".json")):
        assert path.stat().st_mode & 0o777 == 0o600


def test_users_text_stays_text(tmp_path, capsys):
    rows = [("yes", "[bold]\x1b[2J"), ("no", "b"), ("no", "b")]
    features = {"x": r'{ type = "category", levels = ["[bold]\u001b[2J", "b"] }'}
    path = str(write_study(tmp_path, {"a": rows}, topology="cloud", features=features))
    name = r'name="[red]:smile:\u001b[2J"'
    assert main(["audit", path, "--set", "variant=paper", "--set", name]) == 1
    out = capsys.readouterr().out
    assert "\x1b" not in out
    assert r"[red]:smile:\x1b[2J" in out
    assert r"[bold]\u001b[2J" in out


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["study.toml", "--coalition", "a,bb"], 'did you mean "b"'),
        (["study.toml", "--coalition", ""], "no party ''"),
        (["study.toml", "--set", "max_rows=3"], "max_rows"),
        (["study.toml", "--out", "a.csv/x"], "cannot write"),
        (["absent.toml"], "cannot read the scenario"),
        (["."], "cannot read the trace"),
        (["run"], "--trace full"),
        (["run", "--set", "topology=star"], "--set changes a scenario file"),
    ],
)
def test_bad_input_exits_2(ring, capsys, arguments, says):
    main(["run", ring, "--out", "run"])
    assert main(["audit", *arguments]) == 2
    assert says in capsys.readouterr().err


def test_the_page_names_its_study_and_cites_a_trace_that_a_later_run_removes(ring, tmp_path):
    assert main(["audit", ring, *PRINTED, "--report", "--out", "run"]) == 1
    folder = tmp_path / "run"
    document = json.loads((folder / "audit.json").read_text())
    text = read_page((folder / "audit.html").read_text()).text
    assert all(document[key] in text for key in ("variant", "fingerprint", "date"))
    lines = (folder / "audit-trace.jsonl").read_text().splitlines()
    leak = next(each for each in document["findings"] if each["kind"] == "leak")
    assert {json.loads(lines[at])["type"] for at in leak["messages"]} == {"RingPrefix"}
    assert main(["run", ring, "--out", "run"]) == 0
    assert list(folder.glob("audit*")) == []


def test_a_coalitions_summary_has_every_one_of_its_leaks(tmp_path, capsys):
    assert main(["audit", str(study(tmp_path, "abcde")), *PRINTED, "--json"]) == 1
    document = json.loads(capsys.readouterr().out)
    counts = []
    for each in document["coalitions"]:
        own = (x for x in document["findings"] if x["coalition"] == each["coalition"])
        leaks = {x["learns"] for x in own if x["kind"] == "leak"}
        assert all(text in each["learns"] for text in leaks)
        counts.append(len(leaks))
    assert max(counts) > 1
