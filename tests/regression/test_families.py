"""Every regression against statsmodels, with and without sites and interactions."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from regressions import (
    FEATURES,
    MODELS,
    assert_agrees,
    assert_matches,
    columns,
    fit,
    oracle,
    trial,
)
from scipy import stats

from wardsum.models.fits.distributions import chi_squared_tail, reach_95, two_sided_p

EXACT = "privacy.min_cell=1"
KNOTS = [48, 60, 68, 80]
SPLINE = FEATURES | {"age": f'{{ type = "number", knots = {KNOTS} }}'}
TERMS = {
    "arm": ["arm=T"],
    "stage": ["stage=II", "stage=III"],
    "age": ["age", "age'", "age''"],
}


def wald(expected, terms):
    estimates = expected.params[terms]
    return estimates @ np.linalg.solve(expected.cov_params().loc[terms, terms], estimates)


@pytest.mark.parametrize(("model", "outcome"), MODELS)
@settings(max_examples=8)
@given(
    seed=st.integers(0, 2**32),
    site=st.sampled_from(["ignored", "adjusted"]),
    se=st.sampled_from(["model", "robust"]),
    pairs=st.lists(
        st.sampled_from([("arm", "stage"), ("age", "arm"), ("stage", "age")]),
        max_size=2,
        unique=True,
    ),
    is_curved=st.booleans(),
    exact=st.booleans(),
)
def test_any_regression_is_statsmodels(model, outcome, seed, site, se, pairs, is_curved, exact):
    frame = trial(900, seed)
    options = {"site": site, "se": se}
    features = SPLINE if is_curved else FEATURES
    result = fit(
        frame, model, outcome, *[EXACT] * exact, features=features, interactions=pairs, **options
    )
    own = TERMS if is_curved else TERMS | {"age": ["age"]}
    own = own | {f"{a}:{b}": [f"{x}:{y}" for x in own[a] for y in own[b]] for a, b in pairs}
    terms = ["intercept"] * (site == "ignored") + [term for each in own.values() for term in each]
    assert list(result.summary["coefficients"]) == terms
    assert not result.summary["departures"]
    expected = oracle(frame, model, outcome, terms, knots=KNOTS, **options)
    assert_matches(result, expected, exact=exact)

    hypotheses = own | ({"age nonlinear": own["age"][1:]} if is_curved else {})
    for feature in {each for pair in pairs for each in pair}:
        with_it = (x for name, x in own.items() if feature in name.split(":"))
        hypotheses[f"{feature} overall"] = [term for each in with_it for term in each]
    assert result.summary["tests"].keys() == hypotheses.keys()
    for name, test in result.summary["tests"].items():
        root = np.sqrt(wald(expected, hypotheses[name]))
        assert np.sqrt(test["chi2"]) == pytest.approx(root, abs=1e-5 if exact else 0.07)
        assert test["df"] == len(hypotheses[name])
        assert test["p"] == pytest.approx(stats.chi2.sf(test["chi2"], test["df"]))


@pytest.mark.parametrize(("model", "outcome"), MODELS)
def test_intervals_ratios_and_predictions(model, outcome):
    frame = trial(500)
    new = trial(30, seed=1)
    pairs = [("arm", "stage"), ("age", "arm")]
    result = fit(frame, model, outcome, EXACT, features=SPLINE, interactions=pairs)
    lines = result.summary["coefficients"]
    expected = oracle(frame, model, outcome, list(lines), knots=KNOTS)
    ratio = {"logistic": "odds_ratio", "poisson": "rate_ratio"}.get(model)
    for name, line in lines.items():
        ends = expected.conf_int().loc[name].to_numpy()
        assert line["interval"] == pytest.approx(np.exp(ends) if ratio else ends, rel=1e-5)
        assert line["p"] == pytest.approx(expected.pvalues[name], rel=1e-4)
        ratios = {key: x for key, x in line.items() if key.endswith("_ratio") and x is not None}
        assert ratios == pytest.approx({ratio: np.exp(line["estimate"])} if ratio else {})

    exposure = {"exposure": new["years"]} if outcome == "visits" else {}
    means = expected.predict(columns(new, lines, KNOTS), **exposure).to_numpy()
    explained = result.model.explain(new)
    if outcome == "died":
        assert explained["risk"].to_numpy() == pytest.approx(means.clip(0, 1), abs=1e-6)
    else:
        assert explained["expected"].to_numpy() == pytest.approx(means, rel=1e-6)
    assert list(explained)[5:7] == ["from_arm:stage", "from_age:arm"]
    assert list(explained.iloc[:, 2:].sum(axis=1)) == pytest.approx(list(explained.iloc[:, 1]))


@pytest.mark.parametrize("exact", [True, False])
def test_effects_in_subgroups_and_along_a_spline(exact):
    frame = trial(1200)
    pairs = [("arm", "stage"), ("arm", "age")]
    options = {"features": SPLINE, "interactions": pairs, "site": "adjusted"}
    found = fit(frame, "logistic", "died", *[EXACT] * exact, **options).summary
    terms = list(found["coefficients"])
    expected = oracle(frame, "logistic", "died", terms, site="adjusted", knots=KNOTS)
    usual = frame[:1].assign(arm="P", stage="I", age=round(frame["age"].mean(), 9 if exact else 1))

    def check(line, new, old):
        rows = [columns(usual.assign(**each), terms, KNOTS).iloc[0] for each in (new, old)]
        contrast = rows[0] - rows[1]
        error = np.sqrt(contrast @ expected.cov_params().loc[terms, terms] @ contrast)
        assert_agrees(line, contrast @ expected.params[terms], error, exact=exact)

    by_stage, by_age = found["subgroups"].values()
    assert [line["subgroup"] for line in by_stage] == ["I", "II", "III"]
    assert [float(line["subgroup"]) for line in by_age] == KNOTS
    for line in by_stage:
        check(line, {"arm": "T", "stage": line["subgroup"]}, {"stage": line["subgroup"]})
    for line, age in zip(by_age, KNOTS, strict=True):
        check(line, {"arm": "T", "age": age}, {"age": age})
    assert len(found["splines"]["age"]) == 9
    for line in found["splines"]["age"]:
        assert line["reference"] == "age=60"
        check(line, {"age": line["value"]}, {"age": 60})


@pytest.mark.parametrize(
    ("model", "outcome"),
    [
        MODELS[0],
        pytest.param(*MODELS[1], marks=pytest.mark.slow),
        pytest.param(*MODELS[3], marks=pytest.mark.slow),
    ],
)
def test_every_topology_gives_the_model_of_the_pooled_files(model, outcome):
    frame = trial(300)
    options = {"site": "adjusted", "interactions": [("arm", "age")]}
    pooled = fit(frame, model, outcome, **options)
    for topology in ("ring", "star", "cloud"):
        result = fit(frame, model, outcome, topology=topology, plaintext=False, **options)
        assert result.model.to_json() == pooled.model.to_json()
        for key in ("coefficients", "tests", "subgroups"):
            assert result.summary[key] == pooled.summary[key]


@pytest.mark.parametrize("freedom", [1, 2, 3, 10, 199, 5000, 10**6])
def test_the_tails_of_the_distributions(freedom):
    assert reach_95(freedom) == pytest.approx(stats.t.ppf(0.975, freedom), rel=1e-7)
    for ratio in (0, 0.01, 1, 1.7, 1.8, 3, 12):
        assert two_sided_p(-ratio, freedom) == pytest.approx(2 * stats.t.sf(ratio, freedom), 1e-7)
        terms = min(freedom, 200)
        expected = stats.chi2.sf(ratio * terms, terms)
        assert chi_squared_tail(ratio * terms, terms) == pytest.approx(expected, 1e-9)
