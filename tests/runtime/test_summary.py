"""`result.json` holds all of a run's summary."""

import json

import pytest
from studies import hospitals, run_rows

from wardsum.errors import InputError
from wardsum.runtime.options import RunOptions
from wardsum.runtime.summary import read_summary

GUARDED = ["privacy.min_cell=5", "validation.folds=3"]
ONE_CLASS_EACH = hospitals(9, names="ab", share=0) | hospitals(9, names="c", share=1)


@pytest.mark.parametrize(
    ("overrides", "study"),
    [
        (GUARDED, {}),
        (GUARDED, {"model": "naive-bayes", "topology": "star"}),
        (GUARDED, {"model": "naive-bayes", "classes": ("x", "y", "z")}),
        (["validation.folds=3"], {"sites": ONE_CLASS_EACH}),
        ([], {"options": RunOptions(transport="plaintext")}),
        ([], {"options": RunOptions(transport="simulated", seed=2**70)}),
        (["cloud.release=curve"], {"topology": "cloud"}),
        (["cloud.release=weights"], {"topology": "cloud"}),
        (["cloud.strata=['colour']", "query.where.colour=['red']"], {"topology": "cloud"}),
        (["privacy.epsilon=50"], {}),
        (["variant=paper"], {"model": "naive-bayes"}),
    ],
)
def test_a_summary_reads_back_from_result_json(tmp_path, overrides, study):
    study = dict(study)
    sites = study.pop("sites", hospitals(40, classes=len(study.get("classes", "ny")), share=0.6))
    result = run_rows(sites, *overrides, **study)
    result.save(tmp_path)
    assert read_summary(tmp_path / "result.json") == result.answers[0].summary


@pytest.mark.parametrize(
    "damage",
    [
        lambda document: document.update(format=5),
        lambda document: document.update(model="forest"),
        lambda document: document.update(epsilon=float("nan")),
        lambda document: document.update(validation={}),
        lambda document: document.pop("warnings"),
        lambda document: document["features"]["dose"].update(weight="2"),
        lambda document: document["baseline"].update(dose=None),
    ],
)
def test_a_damaged_result_is_refused(tmp_path, damage):
    document = run_rows(hospitals(20), options=RunOptions(transport="plaintext")).summary
    damage(document)
    (tmp_path / "result.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match=r"result\.json is not a wardsum result"):
        read_summary(tmp_path / "result.json")
