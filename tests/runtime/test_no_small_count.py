"""Whatever the table, the split, the family and the topology, all that anyone opens is a tested
count, a tested moment, a bit, or a figure on its declared grid."""

import random
from collections import Counter
from contextlib import contextmanager
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openings import openings, small
from studies import run_rows, table

from wardsum.errors import Refused
from wardsum.models.data.site import Site
from wardsum.models.questions.kinds import Figure, Reveal, Total
from wardsum.protocols.shares.evaluation import Evaluation
from wardsum.runtime import driver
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


@contextmanager
def recorded():
    """Gives each question with its answer, and the raw outputs that the holders of shares open."""
    answered, raw, asked = [], [], {}
    advance, outputs = driver.advance, Evaluation.outputs

    def recording_advance(program, answer):
        if answer is not None:
            answered.append((asked[program], list(answer)))
        asked[program] = advance(program, answer)
        return asked[program]

    def recording_outputs(self, heard):
        found = outputs(self, heard)
        raw.append([value for array in found for value in array.ravel()])
        return found

    with (
        patch.object(driver, "advance", recording_advance),
        patch.object(Evaluation, "outputs", recording_outputs),
    ):
        yield answered, raw


def assert_bits_and_figures(answered, raw):
    """A holder opens no fraction of a step, and nothing that was not asked for."""
    reveals = [(question, answer) for question, answer in answered if isinstance(question, Reveal)]
    answers = {tuple(value << 72 for value in answer) for _, answer in reveals}
    assert set(map(tuple, raw)) <= answers
    for question, answer in reveals:
        values = iter(answer)
        for output, size in zip(question.outputs, question.sizes, strict=True):
            own = {abs(next(values)) for _ in range(size)}
            # These studies are so small that a figure has at most a few digits.
            assert max(own, default=0) < (2**13 if isinstance(output, Figure) else 2)


def assert_tested_moments(values, sites, min_cell):
    """They are the doses', in which enough patients differ from their own site's commonest."""
    by_site = [[row[2] for row in rows if row[2] is not None] for rows in sites.values()]
    differing = [len(own) - max(Counter(own).values(), default=0) for own in by_site]
    outside = [sum(differing) - own for own in differing]
    assert sum(differing) >= min_cell
    assert small(outside, min_cell) == []
    assert values[0] >= min_cell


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


def check_openings(sites, topology, layout, model, min_cell, folds):
    """Returns whether the study ran."""
    has_rounds = not (topology == "cloud" and len(sites) == 2)
    overrides = [f"cloud.layout={layout}", f"privacy.min_cell={min_cell}"]
    overrides += ["validation.folds=3"] if folds and has_rounds else []
    overrides += ["logistic.missing=indicator"]
    model = model if has_rounds else model.replace("logistic", "rimarc")
    study = {"model": model, "topology": topology, "classes": ("x", "y", "z")}
    seeded = RunOptions(transport="simulated", seed=1)
    with openings() as opened, recorded() as (answered, raw):
        result = run_rows(sites, *overrides, options=seeded, **study)
    try:
        clear = run_rows(sites, *overrides, options=RunOptions(transport="plaintext"), **study)
    except Refused as refusal:
        clear = str(refusal)
    if result.failure:
        assert str(result.failure).endswith(clear)
        assert model == "logistic" or "fewer than two classes" in clear or not opened
    else:
        assert result.model.to_json() == clear.model.to_json()
        for part in ("validation", "coefficients", "baseline"):
            assert result.summary[part] == clear.summary[part]
        assert opened or answered

    assert_bits_and_figures(answered, raw)
    kinds = {tuple(x): asked.statistic.kind for asked, x in answered if isinstance(asked, Total)}
    for values in {*map(tuple, opened), *kinds}:
        kind = kinds.get(values, "table")
        if kind == "moments":
            assert_tested_moments(values, sites, min_cell)
        elif kind == "counts":
            assert small(values, min_cell) == []
        else:  # a sole owner's table has fewer bins
            site = Site.of("", result.scenario.recipe, table(sites["h0"]))
            shape = stored_site(result.scenario, site)[0].schema.shape
            assert small(counts_in(values, shape), min_cell) == []
    return result.failure is None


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
