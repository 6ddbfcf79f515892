"""The worked example of docs/adding-a-model.md, run as it is written."""

import doctest
import re
from pathlib import Path

import numpy as np
import pytest
from audits import audit, guarded_study
from studies import hospitals, run_rows, write_study

import wardsum
from wardsum.cli import main
from wardsum.models.families import FAMILIES
from wardsum.runtime.options import RunOptions

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "adding-a-model.md").read_text(encoding="utf-8")


@pytest.fixture(autouse=True)
def example(monkeypatch):
    names = {"__name__": "example"}
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], names)
    monkeypatch.setitem(FAMILIES, "laplace", names["LaplaceFamily"]())
    return names


def test_the_page_shows_what_happens(example, monkeypatch):
    monkeypatch.chdir(ROOT / "scenarios")
    session = doctest.DocTestParser().get_doctest(PAGE, example, "the page", None, 0)
    assert doctest.DocTestRunner().run(session) == (0, 6)


@pytest.mark.parametrize("transport", ["memory", "plaintext"])
@pytest.mark.parametrize(
    ("topology", "names"), [("ring", "abc"), ("star", "abc"), ("cloud", "abc"), ("cloud", "a")]
)
def test_it_gives_the_pooled_model_on_every_topology(topology, names, transport):
    sites, options = hospitals(40, names=names), RunOptions(transport=transport)
    result = run_rows(
        sites, "privacy.min_cell=5", model="laplace", topology=topology, options=options
    )
    for label, name in enumerate(["no", "yes"]):
        doses = np.array([row[2] for rows in sites.values() for row in rows if row[0] == label])
        centre = np.floor(doses.mean())
        expected = pytest.approx((centre, np.abs(doses - centre).mean()))
        assert result.model.fitted.curves[name] == {"dose": expected}


def test_it_is_saved_reported_and_scored_like_any_other(tmp_path):
    rows = [(y, "red", dose + at % 3) for y, dose in [("no", 1), ("yes", 6)] for at in range(6)]
    path = write_study(tmp_path, dict.fromkeys("abc", rows), model="laplace")
    assert main(["run", str(path), "--report", "--out", str(tmp_path / "run")]) == 0
    assert "Laplace classifier" in (tmp_path / "run" / "report.html").read_text(encoding="utf-8")
    scored = wardsum.load_model(tmp_path / "run").predict({"colour": ["red"] * 2, "dose": [2, 8]})
    assert scored == {"predicted": ["no", "yes"]}


def test_it_is_audited_like_any_other(tmp_path):
    assert audit(guarded_study(tmp_path, "abc", model="laplace")).verdict == "none-detected"


def test_two_owners_are_refused_since_each_would_read_the_other():
    with pytest.raises(wardsum.ScenarioError, match="two owners"):
        run_rows(hospitals(40, names="ab"), model="laplace", topology="cloud")
