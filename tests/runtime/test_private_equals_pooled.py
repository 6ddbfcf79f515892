"""Every topology gives the model of the pooled rows, and sends only what it should."""

import json
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from strategies import sites
from studies import fit_alone, hospitals, run_rows, table

from wardsum.actors.codec import Codec
from wardsum.errors import Refused
from wardsum.runtime.options import RunOptions

ROUTES = [("ring", "strata"), ("star", "strata"), ("cloud", "strata"), ("cloud", "rows")]
FOUR = {
    "a": [(0, 0, 1), (1, 1, 6), (1, 1, 3)],
    "b": [(0, 2, None), (0, None, 2)],
    "c": [],
    "d": [(1, 0, 7)],
}


def outcome(fit):
    try:
        return fit()
    except Refused as refusal:
        return str(refusal)


@pytest.mark.parametrize(("topology", "layout"), ROUTES)
@settings(max_examples=30)
@given(st.sampled_from(["rimarc", "naive-bayes"]), st.integers(1, 3), st.data())
def test_private_equals_pooled(topology, layout, model, min_cell, data):
    holders = data.draw(sites(classes=3, fewest=1 if topology == "cloud" else 3))
    overrides = f"cloud.layout={layout}", f"privacy.min_cell={min_cell}"
    study = {"model": model, "topology": topology, "classes": ("x", "y", "z")}
    result = run_rows(holders, *overrides, **study)
    pooled = table([row for rows in holders.values() for row in rows])
    if min_cell > 1 and len(holders) > 1:  # each could subtract its own, so more is asked of them
        clear = RunOptions(transport="plaintext")
        expected = outcome(
            lambda: run_rows(holders, *overrides, options=clear, **study).model.fitted
        )
    else:
        expected = outcome(lambda: fit_alone(result.scenario.recipe, pooled).model)
    assert (str(result.failure) if result.failure else result.model.fitted) == expected


@pytest.mark.parametrize(("topology", "layout"), ROUTES)
@pytest.mark.parametrize("model", ["rimarc", "naive-bayes"])
def test_groups_that_are_joined_blindly_are_those_of_the_pooled_rows(topology, layout, model):
    holders, overrides = hospitals(16, seed=2), (f"cloud.layout={layout}", "privacy.min_cell=4")
    result = run_rows(holders, *overrides, model=model, topology=topology)
    pooled = table([row for rows in holders.values() for row in rows])
    assert result.model.fitted == fit_alone(result.scenario.recipe, pooled).model
    assert result.model.fitted.features
    assert result.model != run_rows(holders, model=model).model


@pytest.mark.parametrize("model", ["rimarc", "naive-bayes"])
def test_model_json_is_the_same_bytes_everywhere(model, tmp_path):
    results = [run_rows(FOUR, f"cloud.layout={y}", model=model, topology=t) for t, y in ROUTES]
    for transport in ("plaintext", "simulated"):
        results.append(run_rows(FOUR, model=model, options=RunOptions(transport=transport)))
    for number, result in enumerate(results):
        result.save(tmp_path / str(number))
    files = [path.read_bytes() for path in tmp_path.glob("*/model.json")]
    assert files == [files[0]] * 6


def test_every_hospital_gets_the_model():
    takings = run_rows(FOUR).by_party
    models = [takings[name].analyses[0].fit.model for name in FOUR]
    assert models == [models[0]] * 4


def links(result):
    return {(entry.sender, entry.receiver) for entry in result.trace.entries}


def test_on_the_ring_every_message_goes_to_the_next_hospital():
    assert links(run_rows(FOUR)) == {("a", "b"), ("b", "c"), ("c", "d"), ("d", "a")}


def test_on_the_star_every_message_is_to_or_from_the_last_hospital():
    spokes = {(name, "d") for name in "abc"}
    assert links(run_rows(FOUR, topology="star")) == spokes | {(b, a) for a, b in spokes}


def test_through_the_cloud_everyone_talks_to_the_cloud_alone():
    assert all("cloud" in link for link in links(run_rows(FOUR, topology="cloud")))


@pytest.mark.parametrize("topology", ["ring", "star", "cloud"])
@pytest.mark.parametrize("model", ["rimarc", "naive-bayes"])
def test_no_size_shows_who_holds_what(topology, model):
    def shape(holders):
        entries = run_rows(holders, topology=topology, model=model).trace.entries
        return sorted((each.sender, each.receiver, each.type, each.bytes) for each in entries)

    many = [(0, 1, -(2**62))] * 300 + [(1, 2, 2**62)] * 2
    assert shape(FOUR) == shape({"a": many[:1], "b": many, "c": [], "d": many[:1]})
    # A release names the owners who have no patients. No other size depends on that.
    differences = set(shape(FOUR)) ^ set(shape({"a": [], "b": [], "c": many, "d": []}))
    assert {kind for _, _, kind, _ in differences} <= {"Release"}


def test_the_cloud_never_gets_a_sole_owners_cut_points():
    rows = [(0, 123_456_789_000), (1, 123_456_791_000)]
    features, options = {"x": '{ type = "number" }'}, RunOptions(full_trace=True)
    result = run_rows({"owner": rows}, topology="cloud", features=features, options=options)
    assert result.model.fitted.features[0].cuts == (Fraction("123.45679"),)
    wire = b"".join(entry.payload for entry in result.trace.entries)
    assert (2 * 123_456_790_000).to_bytes(5) not in wire
    codec = Codec()
    sent = {type(codec.decode(entry.payload)).__name__ for entry in result.trace.entries}
    assert not sent & {"SealedCuts", "SealedShare"}


def test_a_dealer_makes_the_key_so_that_no_owner_has_it():
    extra, options = '[parties.notary]\nrole = "dealer"', RunOptions(full_trace=True)
    result = run_rows(FOUR, topology="cloud", extra=extra, options=options)
    assert [each.party for each in result.trace.held if each.label == "paillier key"] == ["notary"]
    assert result.model == run_rows(FOUR).model


def test_real_runs_draw_new_secrets_and_a_default_trace_holds_none():
    first, second = (run_rows(FOUR, options=RunOptions(full_trace=True)).trace for _ in range(2))
    assert not {draw.value for draw in first.draws} & {draw.value for draw in second.draws}
    header, *lines = map(json.loads, run_rows(FOUR).trace.dump().splitlines())
    assert not {"held", "draws", "scenario"} & header.keys()
    fields = {"id", "from", "to", "type", "bytes", "time", "received"}
    assert {key for line in lines for key in line} == fields
