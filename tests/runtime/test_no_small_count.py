"""Whatever the table, the split, the family and the topology, all that anyone opens is a tested
count, a bit, or a figure on its declared grid. A cloud's stored table also has sums of rounded
values."""

import random
from contextlib import suppress

import cohorts
import pytest
import regressions
from hypothesis import given, settings
from hypothesis import strategies as st
from openings import openings, small
from studies import run_rows, table

from wardsum import parse_scenario, run
from wardsum.errors import Refused
from wardsum.models.data.schema import Schema
from wardsum.models.data.site import Site
from wardsum.models.questions.kinds import Figure, Reveal, Total
from wardsum.runtime.cloud.contribution import stored_site
from wardsum.runtime.options import RunOptions

ROUTES = [("ring", "strata"), ("star", "strata"), ("cloud", "strata"), ("cloud", "rows")]
MODELS = ["logistic", "rimarc", "naive-bayes"]


def sites_of(sizes, seed):
    """Sites with rare classes, rare levels and a few missing values."""
    source = random.Random(seed)

    def column(values):
        weights = [source.choice([1, 4, 10]) for _ in values]
        return iter(source.choices(values, weights, k=sum(sizes)))

    columns = column([0, 1, 2]), column([0, 1, 2, None]), column([1, 3, 4, 7, None])
    return {
        f"h{at}": [tuple(map(next, columns)) for _ in range(size)] for at, size in enumerate(sizes)
    }


def lopsided_sites(fewest):
    sizes = st.lists(st.sampled_from([40, 70, 12, 3, 1, 0]), min_size=fewest, max_size=5)
    return st.builds(sites_of, sizes, st.integers(0, 2**32))


def assert_bits_and_figures(opened):
    """A holder opens no fraction of a step, and nothing that was not asked for."""
    reveals = (answer for question, answer in opened.answers if isinstance(question, Reveal))
    answers = {tuple(value << 72 for value in answer) for answer in reveals}
    assert set(map(tuple, opened.on_shares)) <= answers
    for _, output, values in opened.outputs:
        # These studies are so small that a figure has at most a few digits. A constant has further
        # zeros, since its mean is found before it is known to have no spread.
        digits = (abs(value) for value in values if value % 10**5)
        # A log-likelihood is one number, whose size is mostly that of the outcome's unit.
        most = 2 if not isinstance(output, Figure) else 2**13 if output.value.shape else 2**15
        assert max(digits, default=0) < most


def counts_in(vector, shape):
    """Each count in a table, and those that follow by subtraction within a feature."""
    assert len(vector) == shape.size
    sizes = vector[: shape.columns]
    yield from sizes
    for at, feature in enumerate(shape.features):
        values = [vector[slot] for slot in shape.slots(at)]
        if feature.kind == "moments":
            yield from values[::3]
        else:
            yield from values
            yield from (n - sum(values[y :: len(sizes)]) for y, n in enumerate(sizes))


def assert_no_small_count(opened, shape, min_cell, *, has_stored_sums=False):
    """`shape` is that of the pooled table. Only a cloud's store may put a number's sums in it."""
    asked = (each for each in opened.answers if isinstance(each[0], Total))
    kinds, shapes = {}, {}
    for question, answer in asked:
        # With few censored patients, a study asks each total of a sample. Its table has one class.
        ((sample, own),) = question.parts or [(None, question)]
        kinds[tuple(answer)] = own.statistic.kind
        shapes[tuple(answer)] = Schema(sample.recipe).shape if sample else shape
    for values in map(tuple, opened.totals):
        if kinds.get(values) == "counts":
            assert small(values, min_cell) == []
        else:
            assert kinds.get(values, "table") == "table"
            shape = shapes.get(values, shape)
            assert small(counts_in(values, shape), min_cell) == []
            sums = (values[slot] for at in shape.numbers for slot in shape.slots(at))
            assert has_stored_sums or not any(sums)


def check_openings(sites, topology, layout, model, min_cell, folds):
    """Returns whether the study ran."""
    has_rounds = not (topology == "cloud" and len(sites) == 2)
    overrides = [f"cloud.layout={layout}", f"privacy.min_cell={min_cell}"]
    overrides += ["validation.folds=3"] if folds and has_rounds else []
    overrides += ["logistic.missing=indicator"]
    model = model if has_rounds else model.replace("logistic", "rimarc")
    study = {"model": model, "topology": topology, "classes": ("x", "y", "z")}
    seeded = RunOptions(transport="simulated", seed=1)
    with openings() as opened:
        result = run_rows(sites, *overrides, options=seeded, **study)
    try:
        clear = run_rows(sites, *overrides, options=RunOptions(transport="plaintext"), **study)
    except Refused as refusal:
        clear = str(refusal)
    if result.failure:
        assert str(result.failure).endswith(clear)
        assert model == "logistic" or "fewer than two classes" in clear or not opened.numbers
    else:
        assert result.model.to_json() == clear.model.to_json()
        for part in ("validation", "coefficients", "baseline"):
            assert result.summary[part] == clear.summary[part]
        assert opened.totals

    assert_bits_and_figures(opened)
    if opened.totals:  # a sole owner's table has fewer bins
        site = Site.of("", result.scenario.recipe, table(sites["h0"]))
        shape = stored_site(result.scenario, site)[0].schema.shape
        is_stored = (topology, model) == ("cloud", "naive-bayes")
        assert_no_small_count(opened, shape, min_cell, has_stored_sums=is_stored)
    return result.failure is None


def check_a_regression(model, topology, rows, seed):
    """The same for a number or a time, with one tiny site, a rare level and a few missing ages."""
    frame = (cohorts.cohort if model == "cox" else regressions.trial)(rows, seed, "abc")
    frame.loc[:1, "site"] = "d"
    frame.loc[frame.index[frame["stage"] == "III"][3:], "stage"] = "II"
    frame.loc[5:6, "age"] = None
    sites = regressions.by_site(frame)
    settings = {"topology": topology, "missing": "indicator"}
    if model == "cox":
        text = cohorts.study_text(sites, **settings)
    else:
        outcome = "weight" if model == "linear" else "visits"
        text = regressions.study_text(sites, model, outcome, **settings)
    scenario = parse_scenario(text, ["validation.folds=2"])
    has_run = False
    with openings() as opened, suppress(Refused):
        run(scenario, data=sites)
        has_run = True
    assert_bits_and_figures(opened)
    assert_no_small_count(opened, Schema(scenario.recipe).shape, min_cell=5)
    return has_run


@pytest.mark.parametrize(
    ("model", "topology"), [("linear", "ring"), ("poisson", "cloud"), ("cox", "star")]
)
def test_a_regression_of_a_number_or_a_time_opens_only_safe_kinds(model, topology):
    assert check_a_regression(model, topology, rows=240, seed=1)


@pytest.mark.slow
@pytest.mark.parametrize("model", ["linear", "poisson", "cox"])
def test_any_regression_of_a_number_or_a_time_opens_only_safe_kinds(model):
    @settings(max_examples=5)
    @given(st.sampled_from(["ring", "star", "cloud"]), st.integers(30, 200), st.integers(0, 2**31))
    def check(topology, rows, seed):
        check_a_regression(model, topology, rows, seed)

    check()


@pytest.mark.parametrize(("topology", "layout"), ROUTES)
@pytest.mark.parametrize("model", MODELS)
def test_a_study_that_finishes_opens_only_safe_kinds(topology, layout, model):
    sites = sites_of([70, 40, 40, 3], seed=1)
    assert check_openings(sites, topology, layout, model, min_cell=3, folds=topology == "star")


@pytest.mark.parametrize(("topology", "layout"), ROUTES)
def test_a_study_that_is_refused_opens_only_safe_kinds(topology, layout):
    sites = sites_of([3, 3, 1], seed=1)
    assert not check_openings(sites, topology, layout, "rimarc", min_cell=5, folds=False)


@pytest.mark.slow
@pytest.mark.parametrize(("topology", "layout"), ROUTES)
def test_any_study_opens_only_safe_kinds(topology, layout):
    @settings(max_examples=20 if layout == "strata" else 10)
    @given(
        lopsided_sites(fewest=1 if topology == "cloud" else 3),
        st.sampled_from(MODELS),
        st.integers(2, 6),
        st.booleans(),
    )
    def check(sites, model, min_cell, folds):
        check_openings(sites, topology, layout, model, min_cell, folds)

    check()
