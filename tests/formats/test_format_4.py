"""A result of format 4 still opens whole. Never write the one in 4/ again."""

import json
import shutil
from pathlib import Path

from wardsum.cli import main
from wardsum.runtime.summary import read_summary

STORED = Path(__file__).with_name("4")


def test_a_result_can_be_reported_whole(tmp_path):
    folder = shutil.copytree(STORED, tmp_path / "run")
    stored = json.loads((folder / "result.json").read_text(encoding="utf-8"))
    assert stored["format"] == 4
    summary = read_summary(folder / "result.json")
    assert [each.survival for each in summary.curves["T"].outline] == [
        each["survival"] for each in stored["curves"]["T"]["outline"]
    ]
    assert main(["report", str(folder)]) == 0
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "leave-one-out" in page
    assert "{mean:.1f} ({deviation:.1f})".format(**stored["baseline"]["age"]["overall"]) in page
