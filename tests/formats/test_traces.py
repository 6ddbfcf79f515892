"""The traces of every release open, list and export. Only this release's own are audited."""

import json
from pathlib import Path

import pytest

import wardsum
from wardsum.cli import main

STORED = Path(__file__).parent
EARLIER = [
    ("1/cloud", "0.1.0"),
    ("1/ring", "0.1.0"),
    ("2/cloud", "0.2.0"),
    ("2/ring", "0.2.0"),
]


@pytest.mark.parametrize("run", [*dict(EARLIER), "3/traced"])
def test_a_trace_lists_and_exports_every_message(run, capsys):
    _, *lines = (STORED / run / "trace.jsonl").read_text(encoding="utf-8").splitlines()
    kinds = [json.loads(line)["type"] for line in lines]
    for options in ([], ["--format", "mermaid"], ["--format", "chrome"]):
        assert main(["trace", str(STORED / run), *options]) == 0
        printed = capsys.readouterr().out
        assert all(printed.count(kind) >= kinds.count(kind) for kind in kinds)


@pytest.mark.parametrize(("run", "release"), EARLIER)
def test_an_audit_names_the_release_that_made_an_earlier_trace(run, release):
    result = wardsum.audit_study(STORED / run)
    assert result.verdict == "inconclusive"
    (doubt,) = result.doubts
    assert f"made by wardsum {release}," in doubt.reason
