"""Whatever the table, the split, the topology and `min_cell`, nobody opens a small count."""

import random
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openings import openings, small
from studies import run_rows, table

from wardsum.errors import Refused
from wardsum.models.data.site import Site
from wardsum.models.disclosure.rule import JoinedTable
from wardsum.models.questions.kinds import Total
from wardsum.runtime import driver
from wardsum.runtime.cloud.contribution import stored_site
from wardsum.runtime.options import RunOptions

ROUTES = [("ring", "strata"), ("star", "strata"), ("cloud", "strata"), ("cloud", "rows")]


@st.composite
def lopsided_sites(draw, fewest):
    """Sites of very unequal sizes, with rare classes, rare levels and a few missing values."""
    source = random.Random(draw(st.integers(0, 2**32)))
    sizes = draw(st.lists(st.sampled_from([25, 40, 12, 3, 1, 0]), min_size=fewest, max_size=5))

    def column(values):
        weights = [source.choice([1, 4, 10]) for _ in values]
        return iter(source.choices(values, weights, k=sum(sizes)))

    columns = column([0, 1, 2]), column([0, 1, 2, None]), column([1, 3, 4, 7, None])
    return {
        f"h{at}": [tuple(map(next, columns)) for _ in range(size)] for at, size in enumerate(sizes)
    }


def later_totals(totals):
    """Adds to `totals` each answer to a question that follows the table."""
    advance = driver.advance
    asked = {}

    def recording(program, answer):
        question = asked.get(program)
        if isinstance(question, Total) and not isinstance(question.statistic, JoinedTable):
            totals.append((list(answer), question.statistic))
        asked[program] = advance(program, answer)
        return asked[program]

    return patch.object(driver, "advance", recording)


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
    has_folds = folds and not (topology == "cloud" and len(sites) == 2)
    overrides = [f"cloud.layout={layout}", f"privacy.min_cell={min_cell}"]
    overrides += ["validation.folds=3"] if has_folds else []
    study = {"model": model, "topology": topology, "classes": ("x", "y", "z")}
    totals, seeded = [], RunOptions(transport="simulated", seed=1)
    with openings() as opened, later_totals(totals):
        result = run_rows(sites, *overrides, options=seeded, **study)
    try:
        clear = run_rows(sites, *overrides, options=RunOptions(transport="plaintext"), **study)
    except Refused as refusal:
        clear = str(refusal)
    if result.failure:
        assert str(result.failure).endswith(clear)
        assert "fewer than two classes" in clear or not opened
    else:
        assert result.model == clear.model
        assert result.summary["validation"] == clear.summary["validation"]
        assert opened

    kinds = {tuple(values): statistic for values, statistic in totals}
    for values in opened:
        if (statistic := kinds.get(tuple(values))) is None:
            # A sole owner uploads a table with fewer bins.
            site = Site.of("", result.scenario.recipe, table(sites["h0"]))
            counts = list(counts_in(values, stored_site(result.scenario, site)[0].schema.shape))
        else:  # any other is a sum of scores, of ranks or of a likelihood
            counts = values if getattr(statistic, "largest", None) == 1 else []
        assert small(counts, min_cell) == []
    return result.failure is None


@pytest.mark.parametrize(("topology", "layout"), ROUTES)
def test_no_party_opens_a_small_count(topology, layout):
    ran = []

    @settings(max_examples=40 if layout == "strata" else 15)
    @given(
        lopsided_sites(fewest=1 if topology == "cloud" else 3),
        st.sampled_from(["rimarc", "naive-bayes"]),
        st.integers(2, 6),
        st.booleans(),
    )
    def check(sites, model, min_cell, folds):
        ran.append(check_openings(sites, topology, layout, model, min_cell, folds))

    check()
    assert len(ran) / 4 < sum(ran) < len(ran)
