"""Two results must not differ by a few patients, or by a hospital, unless those sites agree."""

import random
import sqlite3
from contextlib import closing

import pytest
from audits import patients
from openings import openings
from studies import FEATURES, write_study

import wardsum
from wardsum.crypto.paillier import Ciphertext, PublicKey
from wardsum.store.cloud import CloudStore, Upload
from wardsum.store.database import from_blob, to_blob

SITES = {name: patients(at + 4) for at, name in enumerate("abc")}
GUARDED = "privacy.min_cell=5"


@pytest.fixture
def run(tmp_path):
    """Runs a study from one state."""

    def run(sites, *overrides, allow=(), allow_difference=False, **settings):
        scenario = wardsum.load_scenario(write_study(tmp_path, sites, **settings), overrides)
        state = tmp_path / "state"
        return wardsum.run(scenario, state=state, allow=allow, allow_difference=allow_difference)

    return run


def with_first_row(row):
    return SITES | {"b": [row, *SITES["b"][1:]]}


def swapping_two_outcomes():
    """Every column holds the same cells as before."""
    rows = SITES["b"]
    at = next(at for at, row in enumerate(rows) if row[0] != rows[0][0] and row[1] != rows[0][1])
    swapped = {0: (rows[at][0], *rows[0][1:]), at: (rows[0][0], *rows[at][1:])}
    return SITES | {"b": [swapped.get(at, row) for at, row in enumerate(rows)]}


@pytest.mark.parametrize(
    ("sites", "cause"),
    [
        (SITES | {"b": SITES["b"][1:]}, "b's data has changed"),
        (SITES | {"b": SITES["b"] + SITES["b"][:1]}, "b's data has changed"),
        (with_first_row((*SITES["b"][0][:2], 99)), "b's data has changed .* in dose"),
        (swapping_two_outcomes(), "b's data has changed .* colour"),
        (SITES | {"d": patients(9)}, "roster differs in d"),
    ],
    ids=["withdrawn", "added", "corrected", "swapped", "joined"],
)
def test_a_difference_is_refused_until_it_is_allowed(run, sites, cause):
    run(SITES)
    for _ in range(2):
        with openings() as opened, pytest.raises(wardsum.Refused, match=cause):
            run(sites)
        assert not opened.numbers
    assert run(sites, allow_difference=True).summary["rows"] == sum(map(len, sites.values()))
    assert run(sites).summary["parties"] == list(sites)


def test_another_family_or_order_of_rows_needs_no_consent(run):
    first = run(SITES).summary["classes"]
    shuffled = {name: random.Random(1).sample(rows, len(rows)) for name, rows in SITES.items()}
    assert run(shuffled).summary["classes"] == first
    assert run(SITES, 'features.dose.missing=["n/k"]', model="naive-bayes").summary
    renamed = 'features.colour.levels={ R = "red", G = "green", B = "blue" }'
    assert run(SITES, renamed, "validation.folds=2").summary["classes"] == first


@pytest.mark.parametrize("model", ["rimarc", "naive-bayes"])
def test_a_category_that_becomes_a_number_with_the_same_groups_needs_no_consent(run, model):
    as_a_number = FEATURES | {"dose": '{ type = "number", cuts = [1, 2, 3, 4, 5, 6, 7] }'}
    as_levels = FEATURES | {"dose": f'{{ type = "category", levels = {[*range(8)]} }}'}
    first = run(SITES, GUARDED, features=as_levels).summary
    assert run(SITES, GUARDED, features=as_a_number, model=model).summary["rows"] == first["rows"]


def test_another_order_of_classes_or_other_decimals_need_no_consent(run):
    classes = 'outcome.classes=["yes", "no"]'
    first = run(SITES, classes, model="naive-bayes").summary
    assert run(SITES, classes).summary["rows"] == first["rows"]
    again = run(SITES, classes, "features.dose.decimals=2", model="naive-bayes").summary
    assert again["baseline"] == first["baseline"]


def test_other_approved_cohorts_need_consent(run):
    def approving(cohort, **options):
        rows = "cloud.layout=rows", 'cloud.strata=["colour"]', f"cloud.approved=[{cohort}]"
        return run(SITES, *rows, f"query.where={cohort}", topology="cloud", **options).summary

    red = approving('{colour=["red"]}')
    with pytest.raises(wardsum.Refused, match=r"another cloud\.approved"):
        approving('{colour=["red", "green"]}')
    assert approving('{colour=["red", "green"]}', allow_difference=True)["rows"] > red["rows"]


def test_two_ways_to_join_a_rare_class_to_another(run):
    sites = SITES | {"b": [("unsure", *SITES["b"][0][1:]), *SITES["b"][1:]]}
    run(sites, GUARDED, 'outcome.classes={ no = ["no", "unsure"], yes = ["yes"] }')
    with pytest.raises(wardsum.Refused, match="who have another class in y"):
        run(sites, GUARDED, 'outcome.classes={ no = ["no"], yes = ["yes", "unsure"] }')


def test_a_run_without_a_column_does_not_forget_it(run):
    run(SITES)
    narrow = {name: [row[:2] for row in rows] for name, rows in SITES.items()}
    colour = {"colour": FEATURES["colour"]}
    with pytest.raises(wardsum.Refused, match=r"no longer has that one's columns .*dose"):
        run(narrow, features=colour)
    run(narrow, features=colour, allow_difference=True)
    with pytest.raises(wardsum.Refused, match="in dose"):
        run(with_first_row((*SITES["b"][0][:2], 99)))


@pytest.mark.parametrize("topology", ["ring", "star", "cloud"])
def test_a_site_with_no_patients_is_not_named_as_a_contributor(run, topology):
    summary = run(SITES | {"d": []}, "privacy.min_cell=3", topology=topology).summary
    assert (summary["parties"], summary["without_patients"]) == (["a", "b", "c"], ["d"])


def test_any_researchers_answer_makes_the_next_one_need_consent(tmp_path):
    def upload(store, edition, *allowed):
        batch = store.new_batch()
        record = Upload(batch, edition, [], [], 0, False, True, "{}")
        store.finish_upload("owner", record, [], allowed)

    with closing(CloudStore(tmp_path / "store.sqlite", b"study", "{}")) as store:
        upload(store, b"first")
        store.log_exact_answer("one", "model")
        upload(store, b"second", "one")
        waiting = [store.replaced_without_consent(name) for name in ("one", "other")]
        assert waiting == [[], ["owner"]]


def test_tests_are_kept_until_an_upload_holds_more(tmp_path):
    def is_kept_after(store, *values):
        total = [Ciphertext(store.key, value) for value in values]
        record = Upload(store.new_batch(), b"same", [], total, 1, False, True, "{}")
        store.finish_upload("owner", record, [], [])
        return store.tested("groups") is not None

    with closing(CloudStore(tmp_path / "store.sqlite", b"study", "{}")) as store:
        store.keep_deal(PublicKey(77, 2), b"", {}, [])
        is_kept_after(store, 3)
        store.keep_tested("groups", b"", [])
        assert is_kept_after(store, 5000)
        assert not is_kept_after(store, 3, 3)


def stored(state, party, query):
    with closing(sqlite3.connect(state / party / "store.sqlite")) as database:
        return [row[0] for row in database.execute(query)]


def test_a_replaced_upload_leaves_the_disk_while_the_cloud_still_runs(run, tmp_path, monkeypatch):
    study, state = {"topology": "cloud", "allow": "researcher"}, tmp_path / "state"
    run({"a": SITES["a"] * 20}, "cloud.layout=rows", **study)
    parts = stored(state, "cloud", "SELECT part FROM parts")
    old = [value.to_bytes(64)[-32:] for part in parts for value in from_blob(part)]
    found, close = [], CloudStore.close

    def on_disk():
        content = b"".join(path.read_bytes() for path in (state / "cloud").iterdir())
        return sum(each in content for each in old)

    assert on_disk() > 400
    monkeypatch.setattr(CloudStore, "close", lambda self: (found.append(on_disk()), close(self)))
    run({"a": SITES["b"]}, "cloud.layout=rows", **study)
    assert found == [0]


@pytest.mark.parametrize(("topology", "keeper"), [("ring", "a"), ("cloud", "cloud")])
def test_no_store_holds_noise_in_the_clear(tmp_path, topology, keeper):
    path = write_study(tmp_path, {k: rows * 20 for k, rows in SITES.items()}, topology=topology)
    scenario, state = wardsum.load_scenario(path, ["privacy.epsilon=1"]), tmp_path / "state"
    held = wardsum.run(scenario, state=state, full_trace=True).trace.held
    (noise,) = (each.value for each in held if (each.party, each.label) == (keeper, "noise"))
    (kept,) = stored(state, keeper, "SELECT noise FROM noise")
    assert to_blob(noise)[4:] not in kept
