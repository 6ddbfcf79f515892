import importlib
import pickle
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from studies import scenario_text

import wardsum
from wardsum.estimators import MixedNaiveBayes, RimarcClassifier

BOTH = pytest.mark.parametrize("kind", [RimarcClassifier, MixedNaiveBayes])


@pytest.fixture
def ward():
    random = np.random.default_rng(0)
    colour, dose = random.choice(["red", "green", "blue"], 240), random.integers(0, 9, 240)
    ill = dose + 3 * (colour == "red") + random.normal(0, 2, 240) > 5
    frame = pd.DataFrame({"colour": colour, "dose": dose})
    return frame.mask(random.random((240, 2)) < 0.1), np.where(ill, "ill", "well")


@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")
@parametrize_with_checks([RimarcClassifier(), MixedNaiveBayes()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_numbers_match_gaussian_naive_bayes():
    X, y = load_iris(return_X_y=True)
    X, y = X[20:], y[20:]
    oracle = GaussianNB(var_smoothing=0).fit(X, y)
    oracle.var_ *= (oracle.class_count_ / (oracle.class_count_ - 1))[:, None]  # from n to n - 1
    ours = MixedNaiveBayes().fit(X, y)
    assert_allclose(ours.predict_proba(X), oracle.predict_proba(X), rtol=1e-9)
    assert_allclose(ours.predict_log_proba(X), oracle.predict_log_proba(X), atol=1e-9)
    assert_array_equal(ours.predict(X), oracle.predict(X))


def test_categories_match_categorical_naive_bayes():
    random = np.random.default_rng(1)
    X, y = random.integers(0, 4, (200, 3)), random.integers(0, 3, 200)
    expected = CategoricalNB(alpha=1).fit(X, y).predict_proba(X)
    assert_allclose(
        MixedNaiveBayes(categorical_features=[0, 1, 2]).fit(X, y).predict_proba(X), expected
    )
    for same in (pd.DataFrame(X).astype("category"), np.array([*"abcd"])[X]):
        assert_allclose(MixedNaiveBayes().fit(same, y).predict_proba(same), expected)


def test_rimarc_is_the_auc_weighted_mean_of_isotonic_regressions():
    X, y = load_breast_cancer(return_X_y=True)
    fits = []
    for x in X.T:
        sides = [IsotonicRegression(increasing=up).fit_transform(x, y) for up in (True, False)]
        fits.append(max(sides, key=lambda side: roc_auc_score(y, side.round(12))))
    weights = [2 * roc_auc_score(y, each.round(12)) - 1 for each in fits]
    ours = RimarcClassifier().fit(X, y)
    assert_allclose([float(each.weight) for each in ours.model_.fitted.features], weights)
    assert_allclose(ours.score_samples(X), np.average(fits, axis=0, weights=weights))


def test_bins_can_follow_a_u_or_be_given():
    X, y = [[1], [2], [3], [4], [5], [6]], [1, 1, 0, 0, 1, 1]
    assert RimarcClassifier().fit(X, y).score(X, y) < 1
    assert RimarcClassifier(shape="any").fit(X, y).score(X, y) == 1
    given = RimarcClassifier(cuts={0: [3.5, 2]}).fit(X, y)
    assert given.score_samples(X).tolist() == [1, 0.5, 0.5, 2 / 3, 2 / 3, 2 / 3]


def test_missing_values_and_new_levels_are_skipped():
    numbers = MixedNaiveBayes().fit([[1], [3], [np.nan], [5], [7]], [0, 0, 0, 1, 1])
    assert_allclose(numbers.predict_proba([[4], [None]])[:, 1], [2 / 5, 2 / 5])
    levels = MixedNaiveBayes().fit([["a"], ["a"], ["b"]], [0, 0, 1])
    with pytest.warns(match="not a declared level"):
        assert_allclose(levels.predict_proba([["c"]])[:, 1], [1 / 3])


def test_a_columns_type_follows_from_its_values():
    X = pd.DataFrame(
        {
            "y": [True, False, True, None],
            "typed": ["1.5", "?", "2", "3"],
            "words": ["Yes", "yes ", "no", "NA"],
            "codes": pd.Categorical([1, 2, 1, 2]),
            "counts": pd.array([1, None, 3, 4], dtype="Int64"),
        }
    )
    features = MixedNaiveBayes().fit(X, [0, 1, 0, 1]).model_.fitted.dictionary.features
    assert [len(getattr(each, "levels", ())) for each in features] == [2, 0, 2, 2, 0]


@BOTH
def test_pipelines_and_cross_validation(kind, ward):
    X, y = ward
    chosen = make_column_transformer(("passthrough", ["colour", "dose"]))
    direct = cross_val_score(kind(), X, y, scoring="roc_auc")
    assert direct.mean() > 0.8
    piped = cross_val_score(make_pipeline(chosen, kind()), X.assign(id=1), y, scoring="roc_auc")
    assert_array_equal(piped, direct)
    search = GridSearchCV(kind(), {"min_cell": [1, 60]}, scoring="roc_auc").fit(X, y)
    assert search.best_params_ == {"min_cell": 1}


@pytest.fixture(params=[(RimarcClassifier, "rimarc"), (MixedNaiveBayes, "naive-bayes")])
def private(request, tmp_path, ward):
    """An estimator's class, a model trained on a ring, and its output for the positive class."""
    (kind, name), (X, y) = request.param, ward
    text = scenario_text("abc", model=name, classes=("well", "ill"))
    scenario = wardsum.parse_scenario(text, ['outcome.classes={well=["well", 0], ill=["ill", 1]}'])
    data = {site: X.assign(y=y)[at::3] for at, site in enumerate("abc")}
    wardsum.run(scenario, data=data).save(tmp_path)
    return kind, tmp_path / "model.json", wardsum.load_model(tmp_path).predict(X).iloc[:, -1]


def test_a_privately_trained_model_can_be_wrapped(private, ward):
    (kind, path, expected), (X, y) = private, ward
    wrapped = pickle.loads(pickle.dumps(kind.from_model(path)))
    assert wrapped.classes_.tolist() == ["ill", "well"]
    for same in (X, X.assign(id=1).iloc[:, ::-1], X.to_numpy()):
        assert_array_equal(wrapped.predict_proba(same)[:, 0], expected)
    assert wrapped.score(X, y) > 0.7
    with pytest.raises(ValueError, match="1 features"):
        wrapped.predict([[1]])
    other = MixedNaiveBayes if kind is RimarcClassifier else RimarcClassifier
    with pytest.raises(ValueError, match="cannot wrap"):
        other.from_model(path)


def test_a_wrapped_model_is_never_retrained_and_takes_the_spellings_of_y(private, ward):
    (kind, path, expected), (X, y) = private, ward
    wrapped, coded = kind.from_model(wardsum.load_model(path)), (y == "ill").astype(int)
    assert_array_equal(clone(wrapped).fit(X[:20], coded[:20]).predict_proba(X)[:, 1], expected)
    everyone = [(np.arange(len(y)),) * 2]
    for labels in (y, coded):
        auc = cross_val_score(wrapped, X, labels, scoring="roc_auc", cv=everyone)
        assert_allclose(auc, roc_auc_score(coded, expected))
    with pytest.raises(ValueError, match="one label for each"):
        wrapped.fit(X, coded + 1)


@pytest.mark.parametrize(
    ("parameters", "column", "y", "cause"),
    [
        ({}, [1.5, "n.d."], [0, 1], "not a number.*make it NaN"),
        ({}, [1, np.inf], [0, 1], "not a number"),
        ({}, [1, 1e12], [0, 1], "lower decimals"),
        ({}, [1e-12, 2e-12], [0, 1], "Raise decimals"),
        ({}, [1, 2, 3], ["a", None, "b"], "y has missing values"),
        ({}, [1, 2], ["a", "A"], "letter case"),
        ({"min_cell": 2}, [1, 2], [0, 1], "fewer than min_cell = 2"),
        ({"min_cell": 0}, [1, 2], [0, 1], "whole number"),
        ({"shape": "u"}, [1, 2], [0, 1], "shape"),
        ({"categorical_features": ["x1"]}, [1, 2], [0, 1], "no column 'x1'"),
        ({"cuts": {0: [1]}}, ["a", "b"], [0, 1], "is a category"),
    ],
)
def test_bad_input_is_a_value_error(parameters, column, y, cause):
    with pytest.raises(ValueError, match=cause):
        RimarcClassifier(**parameters).fit([[each] for each in column], y)


def test_without_scikit_learn_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.base", None)
    monkeypatch.delitem(sys.modules, "wardsum.estimators")
    with pytest.raises(ImportError, match=r"\[sklearn\]"):
        importlib.import_module("wardsum.estimators")
