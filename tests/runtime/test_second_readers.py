"""Studies that gave patients away to a site that subtracts itself, or to a reader of the files."""

import csv
import random
from fractions import Fraction
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from studies import FEATURES, run_rows

import wardsum
from wardsum.errors import Refused
from wardsum.runtime.options import RunOptions

SCENARIOS = Path(__file__).parents[2] / "scenarios"
GUARDED = "privacy.min_cell=5"
ROUTES = [("ring", "strata"), ("star", "strata"), ("cloud", "strata"), ("cloud", "rows")]
NUMBER = '{ type = "number", decimals = 0 }'


def bundled(name, *overrides, without=None):
    text = (SCENARIOS / name).read_text(encoding="utf-8").replace('"data/', f'"{SCENARIOS}/data/')
    kept = [part for part in text.split("\n\n") if not part.startswith(f"[parties.{without}]")]
    small_keys = ["key_bits=512", "insecure_keys=true", "validation.folds=0"]
    return wardsum.parse_scenario("\n\n".join(kept), [*small_keys, *overrides])


@pytest.mark.parametrize("release", ["model", "curve", "weights"])
def test_an_owner_cannot_find_another_owners_two_cases_in_a_result(release):
    scenario = bundled(
        "indomethacin-cohorts.toml",
        "parties.trialist.where={}",
        f"parties.trialist.release={release}",
        without="michigan",
    )
    with pytest.raises(Refused, match="outside one of the sites"):
        wardsum.run(scenario)


@pytest.mark.parametrize(("topology", "layout"), ROUTES)
def test_no_site_finds_two_patients_alone_in_a_group_outside_itself(topology, layout):
    usual = [(y, colour, 1 + 5 * y) for y in (0, 1) for colour in (0, 1)] * 6
    blue = [(y, 2, 1 + 5 * y) for y in (0, 1)] * 8
    sites = {"a": usual + blue, "b": usual + [(1, 2, 6)] * 2, "c": usual}
    result = run_rows(sites, GUARDED, f"cloud.layout={layout}", topology=topology)
    (colour, _) = result.model.fitted.features
    assert colour.scores == {"red": 0.5, "green": Fraction(28, 54), "blue": Fraction(28, 54)}


@pytest.mark.parametrize("layout", ["strata", "rows"])
def test_nor_does_an_owner_find_them_in_a_cohort(layout):
    usual = [(y, colour, dose) for y in (0, 1) for colour in (0, 1) for dose in (1, 3)] * 6
    high = [(y, colour, 6) for y in (0, 1) for colour in (0, 1)] * 6
    green = [row for row in high if row[1] == 1]
    sites = {"a": usual + high, "b": usual + green + [(1, 0, 6)] * 2}
    study = [GUARDED, f"cloud.layout={layout}", 'cloud.strata=["colour"]']
    study += ['cloud.approved=[{colour=["red"]}]']
    cuts = {}
    for where in ("{}", '{colour=["red"]}'):
        result = run_rows(sites, *study, f"query.where={where}", topology="cloud")
        cuts[where] = result.model.fitted.features[-1].cuts
    assert list(cuts.values()) == [(2, 5), (2,)]


@pytest.mark.parametrize(("topology", "layout"), ROUTES)
@pytest.mark.parametrize(
    ("carriers", "is_shown"), [((1, 0, 0), False), ((9, 1, 0), False), ((4, 3, 3), True)]
)
def test_a_flag_that_is_typed_as_a_number_needs_enough_carriers(
    topology, layout, carriers, is_shown
):
    usual = [(y, 0, age + y) for y in (0, 1) for age in range(50, 62)]
    sites = {name: usual + [(1, 1, 55)] * n for name, n in zip("abc", carriers, strict=True)}
    study = {"model": "naive-bayes", "features": {"flag": NUMBER, "age": NUMBER}}
    result = run_rows(sites, GUARDED, f"cloud.layout={layout}", topology=topology, **study)
    names = [each.name for each in result.model.fitted.features]
    assert names == ["flag", "age"] if is_shown else names == ["age"]
    assert ("flag" in result.summary["baseline"]) == is_shown


@pytest.mark.parametrize("layout", ["strata", "rows"])
@pytest.mark.parametrize("owners", ["a", "ab"])
def test_a_flag_needs_enough_carriers_in_each_stratum(layout, owners):
    usual = [(y, side, 0) for y in (0, 1) for side in (0, 1)] * 12
    sites = dict.fromkeys(owners, usual + [(1, 0, 1)] * 6 + [(1, 1, 1)])
    features = {"side": '{ type = "category", levels = ["left", "right"] }', "flag": NUMBER}
    study = [GUARDED, f"cloud.layout={layout}", 'cloud.strata=["side"]']
    study += ['cloud.approved=[{side=["left"]}]']
    for transport in ("memory", "plaintext"):
        shown = [
            run_rows(
                sites,
                *study,
                f"query.where={where}",
                topology="cloud",
                model="naive-bayes",
                features=features,
                options=RunOptions(transport=transport),
            ).summary["baseline"]
            for where in ("{}", '{side=["left"]}')
        ]
        assert ["flag" in each for each in shown] == [True, False]


@pytest.mark.parametrize(
    ("model", "feature", "values", "home"),
    [
        ("naive-bayes", "colour", (0, 1, 2), 0),
        ("rimarc", "colour", (0, 1, 2), 0),
        ("rimarc", "dose", (1, 3, 7), 3),
    ],
)
def test_validation_keeps_a_patient_with_no_value_in_their_group(model, feature, values, home):
    """Or the bands of risk, less the baseline table, would give that patient's outcome."""
    sizes = zip(values, [(60, 15), (20, 50), (60, 60)], strict=True)
    rows = [(y, x) for x, counts in sizes for y in (0, 1) for _ in range(counts[y])]
    study = {"model": model, "features": {feature: FEATURES[feature]}}
    found = []
    for last in (home, None):
        sites = {name: [*rows, (1, last)][at::3] for at, name in enumerate("abc")}
        clear = RunOptions(transport="plaintext")
        result = run_rows(sites, GUARDED, "validation.folds=5", options=clear, **study)
        found.append(result.summary["validation"])
    assert found[0] == found[1]


@pytest.mark.parametrize(
    ("knots", "apart", "crossed"),
    [
        ([85, 88, 91], 95, False),
        ([10, 12, 14], 5, False),
        ([20, 40, 60, 85, 88, 91], 95, False),
        ([85, 88, 91], 95, True),
    ],
    ids=["above", "below", "of six knots", "in one level"],
)
def test_a_spline_may_not_bend_to_fit_two_patients(knots, apart, crossed):
    source = random.Random(1)
    rows = [(source.randrange(2), at % 2, source.randrange(20, 80)) for at in range(240)]
    rows += [(at % 2, 1, apart) for at in range(12 * crossed)]
    features = {
        "arm": '{ type = "category", levels = [0, 1] }',
        "age": f'{{ type = "number", decimals = 0, knots = {knots} }}',
    }
    overrides = [GUARDED, *['logistic.interactions=[["arm", "age"]]'] * crossed]

    def fit(count):
        everyone = rows + [(at % 2, 0, apart) for at in range(count)]
        sites = {name: everyone[at::3] for at, name in enumerate("abc")}
        clear = RunOptions(transport="plaintext")
        return run_rows(sites, *overrides, options=clear, model="logistic", features=features)

    with pytest.raises(Refused, match="lie among some of its knots"):
        fit(2)
    assert "age'" in fit(6).summary["coefficients"]


def test_a_sole_owners_cuts_adjoin_no_one_patient():
    with (SCENARIOS / "data" / "wdbc.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    model = wardsum.run(bundled("wdbc-cloud.toml", GUARDED)).model.fitted
    cuts = [(each.name, cut) for each in model.features for cut in each.cuts]
    assert len(cuts) > 50
    # A cut of exact MAD2C lies midway between a negative and a positive patient.
    telling = 0
    for name, cut in cuts:
        patients = sorted((Fraction(row[name]), row["diagnosis"]) for row in rows)
        below = max(each for each in patients if each[0] < cut)
        above = min(each for each in patients if each[0] >= cut)
        telling += below[1] != above[1]
        assert len(f"{float(cut):f}".replace(".", "").strip("0")) <= 4
    assert telling < 0.6 * len(cuts)


@pytest.mark.slow
@settings(max_examples=25)
@given(st.integers(0, 2**32), st.sampled_from(["rimarc", "naive-bayes"]), st.integers(2, 5))
def test_the_same_holders_get_the_same_model_everywhere(seed, model, min_cell):
    source = random.Random(seed)
    sites = {
        name: [
            (
                source.randrange(2),
                source.choices([0, 1, 2, None], [9, 3, 1, 1])[0],
                source.choices([1, 3, 7, None], [9, 4, 1, 1])[0],
            )
            for _ in range(source.choice([14, 25, 50]))
        ]
        for name in "abcd"[: source.randint(3, 4)]
    }
    found = set()
    rule, clear = f"privacy.min_cell={min_cell}", RunOptions(transport="plaintext")
    for topology in ("ring", "star", "cloud"):
        study = {"model": model, "topology": topology}
        result = run_rows(sites, rule, **study)
        assert result.model == run_rows(sites, rule, options=clear, **study).model
        # A cloud cannot give a mean without the count of values, so it may leave a number out.
        if (model, topology) != ("naive-bayes", "cloud"):
            found.add(result.model.to_json())
    assert len(found) == 1
