import json
from decimal import Decimal
from fractions import Fraction
from statistics import mean, stdev, variance

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.datasets import load_wine
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from strategies import sites
from studies import fit_alone, scenario_text, table

from wardsum.errors import InputError, Refused
from wardsum.models.analysing import Analysis, analyse_alone
from wardsum.models.data.dictionary import Category, Dictionary, Level, Number
from wardsum.models.data.exact import exact_text, parse_exact, quantise
from wardsum.models.data.outcomes import ClassOutcome
from wardsum.models.data.schema import Schema
from wardsum.models.data.site import Site
from wardsum.models.families import FAMILIES
from wardsum.models.model_format import FORMATS, StudyFiles, dump_model, parse_model
from wardsum.scenario.loading import parse_scenario


def levels(count):
    return tuple(Level(str(at), (str(at),)) for at in range(count))


def recipe(kind, *features, classes=2, **settings):
    return FAMILIES[kind].recipe(
        Dictionary(ClassOutcome("y", levels(classes), "1"), features), **settings
    )


@pytest.fixture(scope="module")
def wine():
    """Three classes, five numbers, and three categories of three levels."""
    x, y = load_wine(return_X_y=True)
    categories = np.column_stack([np.digitize(c, np.quantile(c, [0.3, 0.7])) for c in x.T[5:8]])
    scaled = [[quantise(Decimal(repr(value)), 9) for value in row] for row in x[:, :5].tolist()]
    rows = [(k, *n, *c) for k, n, c in zip(y.tolist(), scaled, categories.tolist(), strict=True)]
    return x[:, :5], categories, y, table(rows)


def test_naive_bayes_agrees_with_scikit_learn(wine):
    numbers, categories, y, rows = wine
    features = [Number(f"n{at}") for at in range(5)] + [Category(c, levels(3)) for c in "abc"]
    model = fit_alone(recipe("naive-bayes", *features, classes=3), rows).model
    gaussian = GaussianNB(var_smoothing=0).fit(numbers, y)
    gaussian.var_ *= (gaussian.class_count_ / (gaussian.class_count_ - 1))[:, None]  # n - 1
    categorical = CategoricalNB(alpha=1).fit(categories, y)
    joint = gaussian.predict_joint_log_proba(numbers) - categorical.class_log_prior_
    joint += categorical.predict_joint_log_proba(categories)
    ours = model.probabilities(len(y), rows[0].columns)
    assert np.abs(ours - softmax(joint, axis=1)).max() < 1e-9


def test_rimarc_agrees_with_a_model_built_from_scikit_learn(wine):
    _, categories, y, _ = wine
    rows = table([(k, *c) for k, c in zip(y.tolist(), categories.tolist(), strict=True)])
    features = [Category(name, levels(3)) for name in "abc"]
    model = fit_alone(recipe("rimarc", *features, classes=3), rows).model
    rates = [[np.mean(y[column == level] == 1) for level in column] for column in categories.T]
    weights = [2 * roc_auc_score(y == 1, rate) - 1 for rate in rates]
    assert np.allclose([float(each.weight) for each in model.features], weights)
    assert np.allclose(model.scores(len(y), rows[0].columns), np.average(rates, 0, weights))


def test_rimarc_skips_missing_values_and_empty_bins_and_falls_back_on_the_base_rate():
    rows = table([(0, 0, 0), (0, 0, 1), (0, 0, 0), (1, 1, 1)])
    model = fit_alone(
        recipe("rimarc", Category("a", levels(3)), Category("b", levels(2))), rows
    ).model
    assert model.scores(3, [[None, 2, 2], [1, 1, None]]) == [0.5, 0.5, 0.25]


def test_a_class_with_no_rows_is_ignored():
    rows = table([(0, 1), (0, 3), (2, 5), (2, 7)])
    model = fit_alone(recipe("naive-bayes", Number("x", decimals=0), classes=3), rows).model
    assert model.probabilities(1, [[4]]).tolist() == [[0.5, 0.0, 0.5]]


def test_the_variance_is_floored():
    rows = table([(0, 0), (0, 0), (1, 2), (1, 4)])
    (feature,) = fit_alone(recipe("naive-bayes", Number("x", decimals=0)), rows).model.features
    assert feature.variances == {"0": Fraction(11, 3) / 10**6, "1": 2}


def test_large_values_that_lie_close_together_keep_their_digits():
    rows = table([(y, 2**62 + x) for y, x in [(0, 1), (0, 3), (1, 5), (1, 7)]])
    model = fit_alone(recipe("naive-bayes", Number("x", decimals=0)), rows).model
    assert model.probabilities(1, [[2**62 + 5]])[0][1] == pytest.approx(
        softmax([-9 / 4, -1 / 4])[1]
    )


def test_a_number_with_too_few_values_in_a_class_is_left_out_with_a_note():
    rows = table([(0, 1), (0, 2), (0, 3), (1, 5), (1, 6), (1, None)])
    analysis = analyse_alone(Site.of("a", recipe("naive-bayes", Number("x"), min_cell=3), rows))
    assert analysis.fit.model.features == ()
    (note,) = analysis.notes
    assert "fewer than 3 patients, in all or outside one site: x." in note


def test_a_number_with_one_value_in_a_class_has_no_variance_and_is_left_out():
    fitted = fit_alone(recipe("naive-bayes", Number("x")), table([(0, 1), (0, 2), (1, 5)]))
    assert fitted.model.features == ()
    assert fitted.notes == ("x is left out: a class has fewer than 2 known values.",)


@pytest.mark.parametrize(("min_cell", "is_rounded"), [(1, False), (5, True)])
@pytest.mark.parametrize(("unit", "places"), [(1, 0), (100, -2)])
def test_a_gaussian_is_rounded_unless_the_rule_is_off(min_cell, is_rounded, unit, places):
    classes = [[41, 52, 67, 70, 38, 45, 59], [61, 72, 55, 80, 66, 39, 58]]
    classes = [[Fraction(x * unit) for x in values] for values in classes]
    rows = [(y, int(x)) for y, values in enumerate(classes) for x in values]
    study = recipe("naive-bayes", Number("x", decimals=0), min_cell=min_cell)
    (feature,) = fit_alone(study, table(rows)).model.features
    means = [round(mean(xs), places) if is_rounded else mean(xs) for xs in classes]
    variances = [round(stdev(xs), places) ** 2 if is_rounded else variance(xs) for xs in classes]
    assert list(feature.means.values()) == means
    assert list(feature.variances.values()) == variances


@pytest.mark.parametrize(
    ("labels", "rule"), [([0] * 9, "two classes"), ([0] * 5 + [1], "min_cell")]
)
def test_too_few_or_too_small_classes_stop_the_release(labels, rule):
    with pytest.raises(Refused, match=rule):
        fit_alone(recipe("naive-bayes", Number("x"), min_cell=5), table([(y, 1) for y in labels]))


@given(
    st.sampled_from(["rimarc", "naive-bayes"]),
    st.lists(st.integers(-9, 9), min_size=12, max_size=12),
)
def test_noisy_counts_give_probabilities(kind, noisy):
    features = Category("a", levels(3)), Number("x", range=(Fraction(0), Fraction(3)), bins=3)
    schema = Schema(recipe(kind, *features, noisy=True))
    model = Analysis.of_totals(schema, [4, 2, *noisy], ["a"]).fit.model
    columns = [[0, 1, 2, None], [0, 10**9, 2 * 10**9, None]]
    outputs = model.scores(4, columns) if kind == "rimarc" else model.probabilities(4, columns)
    assert np.all((np.array(outputs) >= 0) & (np.array(outputs) <= 1))


@pytest.mark.parametrize(
    ("text", "scaled"), [("0.25", 2), ("0.35", 4), ("-0.25", -2), ("1e3", 10_000)]
)
def test_rounding_is_half_even_on_the_decimal_itself(text, scaled):
    assert quantise(Decimal(text), 1) == scaled


@given(st.fractions())
def test_exact_text_reads_back(value):
    assert parse_exact(exact_text(value)) == value


def fitted(kind, holders):
    rows = table([row for rows in holders.values() for row in rows])
    return fit_alone(parse_scenario(scenario_text("abc", model=kind)).recipe, rows).model


@given(st.sampled_from(["rimarc", "naive-bayes"]), sites())
def test_a_model_file_reads_back(kind, holders):
    model, files = fitted(kind, holders), StudyFiles(("y", "dose"), ("?",))
    assert parse_model(dump_model(model, files), "model.json") == (model, files, None)


@pytest.mark.parametrize(
    "damage",
    [
        lambda document: document.update(format=max(FORMATS) + 1),
        lambda document: document.update(base_rate=0.5),
        lambda document: document.update(base_rate="1/0"),
        lambda document: document.update(features=None),
        lambda document: document.pop("files"),
        lambda document: document["dictionary"]["outcome"].update(positive=None),
        lambda document: document["features"][0].update(name="unknown"),
        lambda document: document["features"][0].update(weight="-1"),
        lambda document: document["features"][0].update(scores={"mauve": "1"}),
        lambda document: document["features"][1].update(cuts=["5", "2"]),
        lambda document: document["dictionary"]["features"][1].update(decimals=10**9),
        lambda document: document["dictionary"]["features"][1].update(type="date"),
    ],
)
def test_a_damaged_model_file_is_refused(damage):
    document = json.loads(dump_model(fitted("rimarc", {"a": [(0, 0, 1), (1, 1, 6)]}), StudyFiles()))
    damage(document)
    with pytest.raises(InputError, match=r"model\.json is not a wardsum model"):
        parse_model(json.dumps(document), "model.json")
