"""A sole owner's bins reach a researcher whole, and the cloud only by their number."""

import struct
from fractions import Fraction

import pytest
from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st
from strategies import values
from studies import FEATURES, scenario_text, table

from wardsum.models.data.site import Site
from wardsum.models.disclosure.own_bins import OwnBins
from wardsum.models.disclosure.rule import join_alone
from wardsum.scenario.loading import parse_scenario

WITH_OWN_CUTS = FEATURES | {"x": '{ type = "number", decimals = 1 }'}


def recipe_of(model="rimarc", min_cell=2):
    text = scenario_text("a", model=model, topology="cloud", features=WITH_OWN_CUTS)
    return parse_scenario(text, [f"privacy.min_cell={min_cell}"]).recipe


def meaning(schema):
    features = zip(schema.recipe.dictionary.features, schema.bins, strict=True)
    kept = {each.name: bins for each, bins in features if each.name not in schema.left_out}
    return {name: x and (x.cuts, x.members, x.missing_bin) for name, x in kept.items()}


ROW = st.tuples(st.integers(0, 1), st.none() | st.integers(0, 2), *[st.none() | values] * 2)


@given(
    st.sampled_from(["rimarc", "naive-bayes"]),
    st.integers(1, 3),
    st.lists(ROW, min_size=20, max_size=40),
)
def test_an_owners_bins_read_back(model, min_cell, rows):
    recipe = recipe_of(model, min_cell)
    site = Site.of("a", recipe, table(rows))
    grouping = join_alone(site) if min_cell > 1 else None
    own, expected = OwnBins.of(site.schema, grouping), site.schema
    if grouping:
        expected = grouping.widen(expected)
    assert meaning(own.schema(recipe)) == meaning(expected)
    assert OwnBins(own.counts, own.joined).shape(recipe) == expected.shape
    assert len(own.cuts) == (9 * max(0, own.counts[-1] - 1) if model == "rimarc" else 0)
    assert len(own.groups) == (2 * (3 + sum(own.counts)) if grouping else 0)


def cuts(*twentieths):
    return b"".join(each.to_bytes(9, signed=True) for each in twentieths)


def groups(*numbers):
    return struct.pack(f">{len(numbers)}H", *numbers)


JOINED = OwnBins((2, 0, 3), True, cuts(-3, 40), groups(1, 0, 2, 0, 2, 0, 1, 2))
UNJOINED = OwnBins((3,), False, cuts(-3, 40))


def test_bins_that_are_written_by_hand_mean_what_the_format_says():
    x = (Fraction(-3, 20), 2), [["<-0.15"], ["-0.15..2"], [">=2"]]
    colour = None, [["red", "green"], ["blue"]], 0
    assert meaning(JOINED.schema(recipe_of())) == {"colour": colour, "x": (*x, 1)}
    assert meaning(UNJOINED.schema(recipe_of()))["x"] == (*x, None)


@pytest.mark.parametrize(
    "own",
    [
        *(evolve(UNJOINED, counts=x) for x in [(), (3, 3), (0,), (-1,), (10_001,)]),
        *(evolve(JOINED, counts=x) for x in [(3,), (4, 0, 3), (2, 4, 3), (2, -1, 3)]),
    ],
)
def test_impossible_numbers_of_bins_are_refused(own):
    with pytest.raises(ValueError, match="impossible number of bins"):
        own.shape(recipe_of())


@pytest.mark.parametrize("own", [JOINED, UNJOINED], ids=["joined", "unjoined"])
@pytest.mark.parametrize(
    "sealed",
    [b"", cuts(-3), cuts(-3, 40)[:-1], cuts(-3, 40, 50), cuts(40, -3), cuts(40, 40)],
    ids=["none", "too few", "cut short", "too many", "falling", "repeated"],
)
def test_cut_points_that_do_not_fit_are_refused(own, sealed):
    with pytest.raises(ValueError, match="do not fit its bins"):
        evolve(own, cuts=sealed).schema(recipe_of())


@pytest.mark.parametrize(
    "colour",
    [(1, 0), (1, 0, 1, 2), (3, 0, 2), (1, 1, 2), (1, 0, 0), (1, 0, 3)],
    ids=["too few", "too many", "no such group", "a late start", "repeated", "no such level"],
)
def test_groups_that_do_not_fit_are_refused(colour):
    with pytest.raises(ValueError, match="groups do not fit"):
        evolve(JOINED, groups=groups(*colour, 0, 2, 0, 1, 2)).schema(recipe_of())
