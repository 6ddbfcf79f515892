"""The tutorial and the page for R, run as they are typed."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page, language):
    text = (DOCS / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def output_of(command, folder):
    """Run it as in a shell whose environment has been activated."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "LC_ALL": "C.UTF-8"}
    done = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, encoding="utf-8", check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def is_part_of(line, lines):
    """Whether its words are all in one of the lines, in order. A table may omit columns."""
    candidates = (iter(each.split()) for each in lines)
    return any(all(word in words for word in line.split()) for words in candidates)


@pytest.mark.skipif(not shutil.which("bash"), reason="the commands are a POSIX shell's")
def test_the_tutorial(tmp_path):
    printed = output_of(["bash", "-ec", "".join(blocks("tutorial.md", "sh"))], tmp_path)
    shown = "".join(blocks("tutorial.md", "text")).replace("─", "").splitlines()
    assert shown
    assert [line for line in shown if not is_part_of(line, printed.splitlines())] == []
    assert "4001,0.14" in printed

    study = tmp_path / "study"
    plans = [(study / x).read_text("utf-8") for x in ("draft.toml", "indomethacin-paper.toml")]
    for excerpt in blocks("tutorial.md", "toml"):
        assert any(all(line in plan for line in excerpt.splitlines()) for plan in plans), excerpt
    assert (study / "runs" / "indomethacin-paper" / "report.html").is_file()


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R, with its package jsonlite")
def test_the_page_for_r(tmp_path):
    agreement = 'stopifnot(isTRUE(all.equal(effect$odds_ratio, ratios[["Odds ratio"]][1])))\n'
    (tmp_path / "page.R").write_text("".join([*blocks("r.md", "r"), agreement]), encoding="utf-8")
    output_of(["Rscript", "page.R"], tmp_path)
