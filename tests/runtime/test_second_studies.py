"""A second study that differs from the first by a few patients needs each holder's consent."""

import csv
import shutil
from pathlib import Path

import pytest
from openings import openings

import wardsum
from wardsum.cli import main

SCENARIOS = Path(__file__).parents[2] / "scenarios"
SITES = ["michigan", "indiana", "kentucky", "case-western"]
THROUGH_A_CLOUD = [
    "topology=cloud",
    *(f"parties.{name}.role=owner" for name in SITES),
    *(f"parties.{role}.role={role}" for role in ("cloud", "researcher")),
]


@pytest.fixture
def trial(tmp_path):
    """The bundled trial, with three of its features and aspirin, which one patient lacks."""
    lines = (SCENARIOS / "indomethacin.toml").read_text(encoding="utf-8").splitlines()
    kept = [
        x for x in lines if " = { label" not in x or x.split()[0] in ("age", "type", "rx", "asa")
    ]
    head = ["key_bits = 512", "insecure_keys = true"]
    (tmp_path / "trial.toml").write_text("\n".join(head + kept), encoding="utf-8")
    shutil.copytree(SCENARIOS / "data" / "indomethacin", tmp_path / "data" / "indomethacin")
    return tmp_path / "trial.toml"


@pytest.fixture(params=[[], THROUGH_A_CLOUD], ids=["hospitals", "owners"])
def run(request, trial):
    """Runs a study from the holders' one state. Through a cloud, each has a store of its own."""

    def run(*overrides, **options):
        state = trial.parent / "state"
        (state / "cloud" / "store.sqlite").unlink(missing_ok=True)
        scenario = wardsum.load_scenario(trial, ["validation.folds=0", *request.param, *overrides])
        return wardsum.run(scenario, state=state, **options)

    run.has_a_cloud = bool(request.param)
    return run


def rows_of(trial, site):
    with (trial.parent / "data" / "indomethacin" / f"{site}.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def rewrite(trial, site, rows):
    path = trial.parent / "data" / "indomethacin" / f"{site}.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


UNCOMPARED = "cannot be compared row by row, since a cloud can answer one of them"


def assert_needs_consent(run, cause, *overrides, offline=UNCOMPARED):
    """The cause is `offline` if there is a cloud, which can answer without the owners."""
    cause = offline if run.has_a_cloud and offline else cause
    with openings() as opened, pytest.raises(wardsum.Refused, match=cause):
        run(*overrides)
    assert not opened.numbers
    allowed = run(*overrides, allow_difference=True)
    assert run(*overrides).model == allowed.model


def test_an_outcome_column_that_differs_in_one_patient(run, trial):
    for site in SITES:
        rows = [row | {"reviewed": row["outcome"]} for row in rows_of(trial, site)]
        next(row for row in rows if row["outcome"] == "0_no")["reviewed"] = "1_yes"
        rewrite(trial, site, rows)
    run()
    cause = "who have another class in outcome and reviewed"
    assert_needs_consent(run, cause, "outcome.column=reviewed")


def test_classes_that_differ_in_one_patient(run, trial):
    rows = rows_of(trial, "indiana")
    rows[0]["outcome"] = "mild"
    rewrite(trial, "indiana", rows)
    run('outcome.classes.pancreatitis=["1_yes", "mild"]')
    cause = "who have another class in outcome,"
    assert_needs_consent(run, cause, 'outcome.classes."no pancreatitis"=["0_no", "mild"]')


def test_complete_cases_after_all_the_patients(run):
    run("model=naive-bayes")
    cause = r"who lack a value of asa\."
    assert_needs_consent(run, cause, "model=logistic", "logistic.missing=drop")


def test_a_cut_that_is_moved_by_a_year(run):
    run()
    assert_needs_consent(run, "terms for age differ in only", "features.age.cuts=[30, 46, 60]")


@pytest.mark.parametrize("model", ["rimarc", "naive-bayes"])
def test_a_recoded_value(run, model):
    run(f"model={model}")
    cause = "in age, or is read in another way"
    assert_needs_consent(run, cause, f"model={model}", "files.recode.age.90=20", offline=None)


@pytest.mark.parametrize(
    "change",
    [
        'features.type.levels=["1_type 1", "0_no SOD", "2_type 2", "3_type 3"]',
        "features.age.cuts=[5, 30, 45, 60]",
    ],
    ids=["levels in another order", "a cut that parts nobody"],
)
def test_the_same_groups_need_consent_only_if_they_cannot_be_compared(run, change):
    def sizes(result):
        tables = result.summary["baseline"].values()
        return [sorted(x["people"] for x in each["lines"] if x["people"]) for each in tables]

    first = run()
    if run.has_a_cloud:
        assert_needs_consent(run, UNCOMPARED, change)
    assert sizes(run(change)) == sizes(first)


def rename_age(trial):
    text = trial.read_text(encoding="utf-8").replace("\nage = ", "\nyears = ")
    trial.write_text(text, encoding="utf-8")
    return "files.rename.age=years"


def test_a_cut_that_is_moved_in_a_renamed_column(run, trial):
    run()
    moved = rename_age(trial), "features.years.cuts=[30, 46, 60]"
    assert_needs_consent(run, "terms for age and years differ", *moved)


def test_a_knot_that_is_moved_in_a_renamed_column(run, trial):
    run("model=logistic", "features.age.knots=[30, 60, 78]")
    renamed = "model=logistic", rename_age(trial)
    with pytest.raises(wardsum.Refused, match="between the knots that they give to age and years"):
        run(*renamed, "features.years.knots=[30, 77, 80]")
    assert run(*renamed, "features.years.knots=[30, 60, 78]").summary["rows"] == 602


def test_another_threshold(run):
    run()
    assert_needs_consent(run, "another privacy.min_cell", "privacy.min_cell=6", offline=None)


@pytest.mark.slow
def test_other_folds_need_consent_only_if_they_give_other_bands(run):
    first = run("model=logistic", "validation={folds=3}").summary["validation"]
    assert run("model=logistic", "validation={folds=7}").summary["validation"] == first | {
        "folds": 7
    }
    run("validation={folds=3}")
    assert_needs_consent(run, r"validation\.folds", "validation={folds=4}", offline=None)


def test_a_cap_that_changes_a_few_values(run):
    run("model=naive-bayes")
    assert_needs_consent(run, "terms for age", "model=naive-bayes", "features.age.cap=85")


def test_another_family_needs_no_consent_and_makes_nothing_forgotten(run):
    assert run().summary["rows"] == run("model=naive-bayes").summary["rows"] == 602
    assert_needs_consent(run, "terms for age differ in only", "features.age.cuts=[30, 46]")


def test_a_replacement_that_the_cloud_holds_back_is_not_had_from_another_store(trial):
    scenario = wardsum.load_scenario(trial, ["validation.folds=0", *THROUGH_A_CLOUD])
    state = trial.parent / "state"
    wardsum.run(scenario, state=state)
    rewrite(trial, "indiana", rows_of(trial, "indiana")[1:])
    with pytest.raises(wardsum.Refused, match="indiana replaced its upload"):
        wardsum.run(scenario, state=state)
    (state / "cloud" / "store.sqlite").unlink()
    with pytest.raises(wardsum.Refused, match="indiana's data has changed"):
        wardsum.run(scenario, state=state)


def test_a_store_holds_no_count_in_the_clear(run, trial):
    run()
    assert b"cells" not in (trial.parent / "state" / "indiana" / "store.sqlite").read_bytes()


def test_a_site_is_shown_the_model_and_asked_before_a_second(trial, monkeypatch, capsys):
    monkeypatch.chdir(trial.parent)
    scenario = wardsum.load_scenario(trial, ["validation.folds=0", "model=naive-bayes"])
    wardsum.run(scenario).save("bayes")
    wardsum.run(wardsum.load_scenario(trial, ["validation.folds=0"])).save("rimarc")
    rows = rows_of(trial, "michigan")
    rows[0]["age"] = "400"
    rewrite(trial, "michigan", rows)

    def validate(model, *flags):
        status = main(["validate", model, "trial.toml", "--state", "state", *flags])
        return status, " ".join(capsys.readouterr().err.split())

    status, notes = validate("bayes")
    assert status == 0
    assert "a model (Naive Bayes) of outcome, from 4 features: age, rx, type and asa" in notes
    michigan = notes.partition("scores its 164 patients")[2].partition("indiana")[0]
    assert "gives 1 of them an extreme score. A model that was made" in michigan
    assert validate("bayes")[0] == 0
    status, notes = validate("rimarc")
    assert status == 2
    assert "another model to validate" in notes
    assert validate("rimarc", "--allow-difference")[0] == 0
