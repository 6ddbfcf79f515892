"""Cross-validation through the private sums, against raw held-out scores."""

import json
import random
import stat
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import brier_score_loss, confusion_matrix, roc_auc_score
from studies import run_rows, table
from wardsum.models.fitting import fit_alone

from wardsum.errors import Refused
from wardsum.runtime.options import RunOptions

FOLDS = "validation.folds=5"
IN_THE_CLEAR = RunOptions(transport="plaintext")


def patients(count, seed, classes=2, share=0.4):
    source = random.Random(seed)
    labels = [source.randrange(1, classes) if source.random() < share else 0 for _ in range(count)]
    return [
        (y, source.choice([0, 1, 2, y, None]), round(source.gauss(3 + 1.5 * y, 2))) for y in labels
    ]


def hospitals(count, seed=0, **settings):
    return {name: patients(count, f"{seed} {name}", **settings) for name in "abc"}


def held_out(recipe, sites):
    """Each site's labels and raw outputs, from models fitted on the pooled rows of other folds."""
    dealt = []
    for position, (name, rows) in enumerate(sites.items()):
        seen = Counter()
        for row in rows:
            dealt.append((name, (position + seen[row[0]]) % 5, row))
            seen[row[0]] += 1
    outputs = []
    for fold in range(5):
        model = fit_alone(recipe, table([row for _, at, row in dealt if at != fold])).model
        score = model.scores if recipe.kind == "rimarc" else model.probabilities
        outputs += [
            (n, r[0], score(1, [[x] for x in r[1:]])[0]) for n, at, r in dealt if at == fold
        ]
    return [np.array(column) for column in zip(*outputs, strict=True)]


@settings(max_examples=25)
@given(
    st.sampled_from(["rimarc", "naive-bayes"]),
    st.sampled_from([(12, 0.5), (40, 0.4), (300, 0.03), (300, 0.4)]),
    st.integers(0, 1000),
)
def test_the_held_out_auc_is_that_of_the_raw_scores(model, size, seed):
    sites = hospitals(size[0], seed, share=size[1])
    result = run_rows(sites, FOLDS, model=model, options=IN_THE_CLEAR)
    _, labels, outputs = held_out(result.scenario.recipe, sites)
    scores, validation = outputs.reshape(len(labels), -1)[:, -1], result.summary["validation"]
    assert validation["auc"] == pytest.approx(roc_auc_score(labels, scores), abs=0.002)
    assert validation["brier"] == pytest.approx(brier_score_loss(labels, scores), abs=1e-8)
    assert validation["auc_interval"][0] <= validation["auc"] <= validation["auc_interval"][1]
    for row in validation["thresholds"]:
        called = scores[labels == 1] >= row["threshold"] - 1e-12
        assert row["sensitivity"] == pytest.approx(called.mean())


@pytest.mark.parametrize("model", ["rimarc", "naive-bayes"])
@pytest.mark.parametrize("topology", ["ring", "star", "cloud"])
def test_every_topology_validates_alike(topology, model):
    sites = hospitals(40)
    private = run_rows(sites, FOLDS, model=model, topology=topology)
    clear = run_rows(sites, FOLDS, model=model, options=IN_THE_CLEAR)
    assert private.summary["validation"] == clear.summary["validation"]
    assert private.model == run_rows(sites, model=model).model
    assert all(
        private.by_party[name].comparison == clear.by_party[name].comparison for name in sites
    )


def test_several_classes_get_an_error_rate_and_a_confusion_matrix():
    sites = hospitals(60, classes=3, share=0.6)
    result = run_rows(sites, FOLDS, model="naive-bayes", classes=("x", "y", "z"))
    _, labels, probabilities = held_out(result.scenario.recipe, sites)
    validation, predicted = result.summary["validation"], probabilities.argmax(axis=1)
    matrix = [list(row.values()) for row in validation["confusion"].values()]
    assert matrix == confusion_matrix(labels, predicted).tolist()
    assert validation["error_rate"] == pytest.approx(np.mean(labels != predicted))


def test_each_site_alone_sees_how_the_pooled_model_does_on_its_rows(tmp_path):
    sites = hospitals(50) | {"c": [(0, 0, 1)] * 3}
    result = run_rows(sites, FOLDS)
    result.save(tmp_path)
    names, labels, scores = held_out(result.scenario.recipe, sites)
    _, own_labels, own_scores = held_out(result.scenario.recipe, {"a": sites["a"]})
    path = tmp_path / "sites" / "a" / "comparison.json"
    comparison = json.loads(path.read_text())
    pooled = roc_auc_score(labels[names == "a"], scores[names == "a"])
    assert comparison["pooled_auc"] == pytest.approx(pooled)
    assert comparison["own_auc"] == pytest.approx(roc_auc_score(own_labels, own_scores))
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert "own_auc" not in (tmp_path / "result.json").read_text()
    assert result.by_party["c"].comparison.own_auc is None


def test_pure_noise_is_near_a_half_held_out_though_mad2c_overfits_it():
    source = random.Random(3)
    rows = [(at % 2, *(source.randrange(10**9) for _ in range(20))) for at in range(300)]
    features = {f"x{at}": '{ type = "number" }' for at in range(20)}
    result = run_rows({"owner": rows}, FOLDS, topology="cloud", features=features)
    (records,) = table(rows)
    training = roc_auc_score(records.labels, result.model.fitted.scores(300, records.columns))
    assert training > 0.72
    assert result.summary["validation"]["auc"] == pytest.approx(0.5, abs=0.08)
    assert all(Fraction(rank["auc"]) > 0.5 for rank in result.summary["features"].values())


def test_no_message_size_of_a_validation_depends_on_the_data():
    def shape(sites):
        entries = run_rows(sites, FOLDS, topology="cloud", model="naive-bayes").trace.entries
        return sorted((each.sender, each.receiver, each.type, each.bytes) for each in entries)

    assert shape(hospitals(15)) == shape(hospitals(200, seed=1))


def test_a_class_too_small_to_spare_a_fold_is_named():
    sites = {"a": [(0, 0, 1)] * 20, "b": [(1, 1, 6)] * 5, "c": []}
    failure = run_rows(sites, FOLDS, "privacy.min_cell=5").failure
    assert isinstance(failure, Refused)
    assert str(failure).startswith("with a fold held out, a class holds fewer than")
