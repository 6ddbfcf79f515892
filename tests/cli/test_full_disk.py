"""A folder that cannot take a run's files stops the run beforehand, and never costs its result."""

import errno
import json
import re
import tempfile
from pathlib import Path

import pytest
from studies import hospitals, write_study

from wardsum import files
from wardsum.cli import main
from wardsum.runtime import folder, runner


def no_space(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.fixture
def again(tmp_path, monkeypatch):
    """The arguments of a run whose folder holds an earlier run, which is to be kept."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    colours = ["red", "green", "blue"]
    sites = {
        name: [(["no", "yes"][y], colours[colour or 0], dose) for y, colour, dose in rows]
        for name, rows in hospitals(60).items()
    }
    arguments = ["run", str(write_study(tmp_path, sites)), "--out=out", "--state=state"]
    assert main(arguments) == 0
    return [*arguments, "--set=model=naive-bayes", "--allow-difference"]


def model_in(place):
    return json.loads((Path(place) / "model.json").read_text())["model"]


@pytest.mark.parametrize("fault", ["full", "a file in the way"])
def test_a_run_that_could_not_be_kept_does_not_start(again, monkeypatch, capsys, fault):
    monkeypatch.setattr(runner, "attempt", lambda *_: pytest.fail("the run was started"))
    if fault == "full":
        monkeypatch.setattr(files.os, "fsync", no_space)
    else:
        Path("out/earlier").write_text("")
    assert main(again) == 2
    assert "cannot write to out" in capsys.readouterr().err


def test_a_disk_that_fills_during_the_run_costs_neither_result(again, monkeypatch, capsys):
    monkeypatch.setattr(folder, "copy2", no_space)
    assert main(again) == 2
    out, error = capsys.readouterr()
    assert "Naive Bayes" in out
    assert model_in(re.search(r"its files are in (.+)\. Move", error)[1]) == "naive-bayes"
    assert model_in("out") == "rimarc"
    assert list(Path("out/earlier").iterdir()) == []


def test_with_no_room_anywhere_the_result_is_still_printed(again, monkeypatch, capsys):
    monkeypatch.setattr(files, "_draft", no_space)
    assert main(again) == 2
    out, error = capsys.readouterr()
    assert "Naive Bayes" in out
    assert "Copy what it printed" in error
