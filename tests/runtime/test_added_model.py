"""The worked examples of docs/adding-a-model.md, run as they are written."""

import doctest
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from audits import audit, guarded_study
from plans import logistic, patients, plan_text, run_plan
from regressions import assert_agrees, columns
from studies import COHORT, cohort, dealt, hospitals, run_frames, run_rows, write_study

import wardsum
from wardsum.cli import main
from wardsum.models.families import FAMILIES
from wardsum.runtime.options import RunOptions

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "adding-a-model.md").read_text(encoding="utf-8")


@pytest.fixture(autouse=True)
def example(monkeypatch):
    names = {"__name__": "example"}
    for block in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL):
        exec(block, names)
    monkeypatch.setitem(FAMILIES, "log-log", names["LogLogFamily"]())
    monkeypatch.setitem(FAMILIES, "misclassified", names["MisclassifiedFamily"]())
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
        centre, spread = result.model.fitted.curves[name]["dose"]
        assert centre == pytest.approx(doses.mean(), abs=0.05)
        assert spread == pytest.approx(np.abs(doses - centre).mean(), abs=0.006 * doses.std())


@pytest.mark.parametrize("topology", ["ring", "star", "cloud"])
def test_a_new_likelihood_gives_the_pooled_fit_on_every_topology(topology):
    frame = cohort(600)
    result = run_frames(
        dealt(frame), COHORT, "privacy.min_cell=5", model="log-log", topology=topology
    )
    binomial = sm.families.Binomial(sm.families.links.CLogLog())
    columns = pd.get_dummies(frame.drop(columns="y"), drop_first=True, prefix_sep="=").astype(float)
    fit = sm.GLM(frame["y"], columns.assign(intercept=1.0), binomial).fit(tol=1e-12)
    for name, each in result.summary["coefficients"].items():
        assert each["estimate"] == pytest.approx(fit.params[name], abs=fit.bse[name] / 20)
        assert each["se"] == pytest.approx(fit.bse[name], rel=0.005)
    assert list(result.model.predict(frame)["risk"]) == pytest.approx(
        list(fit.predict()), abs=0.005
    )


class ImperfectTest(sm.families.links.Logit):
    """statsmodels' link for a test of some accuracy."""

    def __init__(self, sensitivity, specificity):
        self.floor, self.youden = 1 - specificity, sensitivity + specificity - 1

    def __call__(self, q):
        return super().__call__((q - self.floor) / self.youden)

    def inverse(self, eta):
        return self.floor + self.youden * super().inverse(eta)

    def deriv(self, q):
        return super().deriv((q - self.floor) / self.youden) / self.youden


@pytest.mark.parametrize("site", ["ignored", "adjusted"])
def test_each_analysis_of_a_plan_has_its_own_options(site):
    frame = patients(1500)
    accuracies = {"good": (0.95, 0.97), "poor": (0.8, 0.9)}
    analyses = {
        name: logistic("arm", "age", model="misclassified", sensitivity=x, specificity=y, site=site)
        for name, (x, y) in accuracies.items()
    }
    found = run_plan(frame, analyses, private=True).summary["analyses"]
    intercepts = pd.get_dummies(frame.site, dtype=float)
    design = columns(frame, ["arm=T", "age"])
    design = design.join(intercepts) if site == "adjusted" else design.assign(intercept=1.0)
    for name, accuracy in accuracies.items():
        family = sm.families.Binomial(ImperfectTest(*accuracy), check_link=False)
        fit = sm.GLM(frame.died, design, family).fit(np.zeros(design.shape[1]), tol=1e-12)
        for term in ("arm=T", "age"):
            line = found[name]["coefficients"][term]
            assert_agrees(line, fit.params[term], fit.bse[term], exact=False)


def test_a_models_own_options_are_checked_and_fingerprinted():
    def scenario(**options):
        analyses = {"main": logistic("arm", model="misclassified", **options)}
        return wardsum.parse_scenario(plan_text("abc", analyses))

    assert scenario(sensitivity=0.9).fingerprint != scenario(sensitivity=0.8).fingerprint
    with pytest.raises(wardsum.ScenarioError, match=r"analyses\.main\.sensitivity: .*0\.6"):
        scenario(sensitivity=0.1)
    with pytest.raises(wardsum.ScenarioError, match=r"sensitivty.*sensitivity"):
        scenario(sensitivty=0.9)


def test_a_new_likelihood_has_folds_and_a_report(tmp_path):
    sites = {name: rows[["y", *COHORT]].to_numpy() for name, rows in dealt(cohort(600)).items()}
    path = write_study(tmp_path, sites, model="log-log", features=COHORT, classes=("0", "1"))
    flags = ["--set=validation.folds=5", "--plaintext", "--report", f"--out={tmp_path / 'run'}"]
    assert main(["run", str(path), *flags]) == 0
    page = (tmp_path / "run" / "report.html").read_text(encoding="utf-8")
    assert "Hazard ratio" in page
    assert "Calibration slope" in page


def test_it_is_saved_reported_and_scored_like_any_other(tmp_path):
    rows = [(y, "red", dose + at % 3) for y, dose in [("no", 1), ("yes", 6)] for at in range(6)]
    path = write_study(tmp_path, dict.fromkeys("abc", rows), model="laplace")
    assert main(["run", str(path), "--report", "--out", str(tmp_path / "run")]) == 0
    assert "Laplace classifier" in (tmp_path / "run" / "report.html").read_text(encoding="utf-8")
    scored = wardsum.load_model(tmp_path / "run").predict({"colour": ["red"] * 2, "dose": [2, 8]})
    assert scored == {"predicted": ["no", "yes"]}


@pytest.mark.parametrize("model", ["laplace", pytest.param("log-log", marks=pytest.mark.slow)])
def test_it_is_audited_like_any_other(tmp_path, model):
    assert audit(guarded_study(tmp_path, "abc", model=model)).verdict == "none-detected"


def test_two_owners_are_refused_since_each_would_read_the_other():
    with pytest.raises(wardsum.ScenarioError, match="two owners"):
        run_rows(hospitals(40, names="ab"), model="laplace", topology="cloud")
