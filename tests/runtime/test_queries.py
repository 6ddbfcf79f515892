"""Releases, cohorts and noise, and the rules that the cloud enforces on them."""

import shutil
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from strategies import sites
from studies import fit_alone, run_rows, table

from wardsum.errors import InputError, Refused
from wardsum.runtime import runner
from wardsum.runtime.local import Permissions
from wardsum.runtime.options import RunOptions
from wardsum.transports.memory import MemoryLink

ROWS = [(row % 2, row % 3, row % 7) for row in range(60)]
OWNERS = {"a": ROWS[:25], "b": ROWS[25:]}
BY_COLOUR = 'cloud.strata=["colour"]'
RED = 'query.where.colour=["red"]'


def ask(*overrides, owners=OWNERS, state=None, allowed=(), **settings):
    options = RunOptions(state=state, allowed=Permissions(allowed))
    return run_rows(owners, *overrides, options=options, **{"topology": "cloud"} | settings)


def refusal(result):
    assert isinstance(result.failure, Refused)
    assert not any(entry.type in ("Release", "SumTotals") for entry in result.trace.entries)
    return str(result.failure)


@settings(max_examples=12)
@given(sites(fewest=1, most=3))
def test_curve_and_weights_agree_with_the_model(owners):
    model, curve, weights = (
        ask(f"cloud.release={release}", "max_rows=15", owners=owners).summary
        for release in ("model", "curve", "weights")
    )
    for name, rank in model["features"].items():
        assert curve["features"][name] == rank
        rounded = min(127, int(128 * Fraction(rank["weight"])))
        assert weights["features"][name] == {"weight": f"{rounded}/128"}
    assert (curve["classes"], weights["classes"]) == (None, model["classes"])


def test_each_researcher_gets_its_own_release(tmp_path):
    result = ask(extra='[parties.student]\nrole = "researcher"\nrelease = "curve"')
    result.save(tmp_path)
    files = {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*.json")}
    assert files == {"model.json", "result.json", "answers/2/result.json"}
    assert [(each.summary.recipient, each.summary.release.name) for each in result.answers] == [
        ("researcher", "model"),
        ("student", "curve"),
    ]


def test_the_cloud_is_not_told_that_the_opened_totals_held_one_class(monkeypatch):
    causes, close = [], MemoryLink.close

    def spy(link, cause):
        causes.append(cause)
        close(link, cause)

    monkeypatch.setattr(MemoryLink, "close", spy)
    result = ask("privacy.min_cell=5", owners={"a": [(0, 0, 1)] * 9})
    assert "fewer than two classes" in str(result.failure)
    assert causes == [None] * 3


@pytest.mark.parametrize("release", ["model", "curve", "weights"])
def test_a_small_class_stops_every_release(release):
    owners = {"a": [(0, 0, 1)] * 9 + [(1, 1, 1)]}
    result = ask(f"cloud.release={release}", "privacy.min_cell=5", owners=owners)
    assert "min_cell = 5" in refusal(result)


@pytest.mark.parametrize("layout", ["strata", "rows"])
@settings(max_examples=12)
@given(
    sites(fewest=1, most=2),
    st.sets(st.integers(0, 2), min_size=1),
    st.none() | st.sets(st.integers(0, 2), min_size=1),
    st.sampled_from(["rimarc", "naive-bayes"]),
)
def test_a_cohort_is_the_model_of_its_rows(layout, owners, colours, doses, model):
    owners["h1"] += [(y, min(colours), [0, 3, 6][min(doses or [0])]) for y in (0, 1)]
    cohort = f"colour = {[['red', 'green', 'blue'][at] for at in colours]}"
    if doses:
        cohort += f", dose = {[['<2', '2..5', '>=5'][at] for at in doses]}"
    overrides = [f"query.where={{{cohort}}}", f"cloud.approved=[{{{cohort}}}]"]
    overrides += ['cloud.strata=["dose", "colour"]', f"cloud.layout={layout}"]
    result = ask(*overrides, owners=owners, model=model)
    chosen = [
        (y, colour, dose)
        for rows in owners.values()
        for y, colour, dose in rows
        if colour in colours
        and (not doses or (dose is not None and (dose >= 2) + (dose >= 5) in doses))
    ]
    assert result.model.fitted == fit_alone(result.scenario.recipe, table(chosen)).model


@pytest.mark.parametrize(
    ("overrides", "rule"),
    [
        ([RED], "only the features in cloud.strata"),
        ([BY_COLOUR, RED, "cloud.layout=rows"], "cloud.approved"),
        (
            [BY_COLOUR, RED, "cloud.layout=rows", 'cloud.approved=[{colour="blue"}]'],
            "cloud.approved",
        ),
    ],
)
def test_a_forbidden_cohort_is_refused_at_once_and_by_the_cloud_itself(
    overrides, rule, monkeypatch
):
    with pytest.raises(Refused, match=rule):
        ask(*overrides)
    monkeypatch.setattr(runner, "check_questions", lambda *_: None)
    assert rule in refusal(ask(*overrides))


@pytest.mark.parametrize(
    ("strays", "refused"),
    [((0, 0), False), ((1, 0), True), ((2, 2), True), ((2, 9), True), ((0, 5), False)],
)
def test_a_small_stratum_blocks_cohorts_even_if_it_is_the_missing_one(strays, refused, tmp_path):
    owners = {name: ROWS + [(0, None, 1)] * n for name, n in zip("ab", strays, strict=True)}
    for is_tested in (True, False):  # the verdict is remembered across a restart
        result = ask(BY_COLOUR, RED, "privacy.min_cell=5", owners=owners, state=tmp_path)
        assert any(entry.type == "BlindTestStart" for entry in result.trace.entries) == is_tested
        assert "some stratum" in refusal(result) if refused else result.summary["rows"] == 40
    everyone = ask(BY_COLOUR, "privacy.min_cell=5", owners=owners, state=tmp_path)
    assert everyone.summary["rows"] == 120 + sum(strays)


@pytest.mark.parametrize("layout", ["strata", "rows"])
def test_a_replaced_upload_needs_its_owners_consent(layout, tmp_path):
    def again(rows_of_b, *allowed):
        owners = OWNERS | {"b": rows_of_b}
        return ask(f"cloud.layout={layout}", owners=owners, state=tmp_path, allowed=allowed)

    assert again(OWNERS["b"]).summary["rows"] == 60
    assert again(OWNERS["b"]).summary["rows"] == 60  # a repeat neither counts twice nor is a change
    for _ in range(2):
        assert refusal(again(OWNERS["b"][1:])).startswith("b replaced its upload")
    assert again(OWNERS["b"][1:], "researcher").summary["rows"] == 59
    assert refusal(again(OWNERS["b"][2:])).startswith("b replaced its upload")


def test_a_store_is_not_reused_for_another_study(tmp_path):
    assert ask(state=tmp_path).failure is None
    failure = ask("max_rows=999", state=tmp_path).failure
    assert isinstance(failure, InputError)
    assert "holds a study with another" in str(failure)


def test_a_researcher_added_after_the_deal_gets_nothing(tmp_path):
    assert ask(state=tmp_path).failure is None
    late = ask(state=tmp_path, extra='[parties.late]\nrole = "researcher"')
    assert "late was not on the roster" in str(late.failure)


def test_a_researcher_with_new_keys_is_told_why_it_gets_nothing(tmp_path):
    assert ask(state=tmp_path).failure is None
    shutil.rmtree(tmp_path / "researcher")
    assert "restore the keys with which researcher first enrolled" in refusal(ask(state=tmp_path))


MANY = {"a": ROWS * 10, "b": ROWS * 5, "c": ROWS * 5}


@pytest.mark.parametrize("layout", ["strata", "rows"])
def test_the_cloud_keeps_a_budget_and_repeats_its_answers(layout, tmp_path):
    owners = MANY if layout == "strata" else {"a": ROWS * 6}

    def noisy(*overrides):
        common = [BY_COLOUR, f"cloud.layout={layout}", "privacy.epsilon=1", "privacy.budget=2"]
        return ask(*common, *overrides, owners=owners, state=tmp_path)

    whole, red = noisy(), noisy(RED)
    assert whole.model.fitted != ask(owners=owners).model.fitted
    assert red.summary["rows"] == pytest.approx(sum(map(len, owners.values())) / 3, abs=100)
    assert "spent ε = 2 of privacy.budget = 2" in refusal(noisy('query.where.colour=["blue"]'))
    assert noisy().model == whole.model
    assert noisy('query.where.colour=["RED", "red"]').model == red.model


def test_under_noise_there_is_no_blind_test():
    owners = MANY | {"c": [(0, None, 1)]}
    result = ask(BY_COLOUR, RED, "privacy.epsilon=5", "privacy.min_cell=5", owners=owners)
    assert result.failure is None
    assert not any(entry.type == "BlindTestStart" for entry in result.trace.entries)


@pytest.mark.parametrize("topology", ["ring", "star"])
def test_each_hospital_keeps_its_own_budget(topology, tmp_path):
    def noisy(model):
        return ask("privacy.epsilon=1", owners=MANY, state=tmp_path, topology=topology, model=model)

    first = noisy("naive-bayes")
    assert {each.distribution for each in first.model.fitted.features} == {"categorical"}
    assert noisy("naive-bayes").model == first.model
    assert "privacy.budget = 1" in refusal(noisy("rimarc"))


@pytest.mark.parametrize(("topology", "adders"), [("ring", ["a", "b", "c"]), ("cloud", ["cloud"])])
def test_the_totals_are_the_truth_plus_everyones_noise(topology, adders):
    options = RunOptions(full_trace=True)
    result = run_rows(MANY, "privacy.epsilon=1", topology=topology, options=options)
    noise = {each.party: each.value for each in result.trace.held if each.label == "noise"}
    assert sorted(noise) == adders
    expected = [600 + sum(each[group] for each in noise.values()) for group in (0, 1)]
    assert list(result.summary["classes"].values()) == expected
    assert result.scenario.noise.sensitivity == 3
