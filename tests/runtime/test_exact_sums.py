"""Studies in which an exact sum gave a patient away. Each has the default privacy settings.

Each test carries out the attack on what the parties opened, or on the run's files.
"""

import json
from fractions import Fraction
from itertools import chain, product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from audits import also_ask
from openings import openings
from studies import COHORT, cohort, dealt, run_frames

import wardsum
from wardsum.cli import main
from wardsum.models.data.arrays import groups_of, values_of
from wardsum.models.questions.kinds import Figure
from wardsum.models.questions.revealing import reveal, shared_reals

SCENARIOS = Path(__file__).parents[2] / "scenarios"
FLAGS = ["psphinc", "difcan", "pdstent"]
REGRESSION = ("model=logistic", "validation.folds=0", 'features.procedures.type="number"')


def trial(*overrides):
    small_keys = ["key_bits=512", "insecure_keys=true"]
    return wardsum.load_scenario(SCENARIOS / "indomethacin.toml", [*small_keys, *overrides])


def with_a_count_of_flags(mistyped):
    """The trial's sites with one more column, which is too high in some rows of each."""
    sites = {}
    for path in (SCENARIOS / "data" / "indomethacin").glob("*.csv"):
        rows = pd.read_csv(path, keep_default_na=False)
        rows["procedures"] = (rows[FLAGS] == "1_yes").sum(axis=1)
        rows.loc[list(mistyped.get(path.stem, ())), "procedures"] += 1
        sites[path.stem] = rows
    return sites


def has_a_matrix(opened):
    """Whether anything that was opened is as long as the upper triangle of X'X."""
    terms = 20
    return max(map(len, opened.numbers)) >= terms * (terms + 1) / 2


def has_a_sum_of_scores(opened):
    """A count is at most the number of patients, and a rounded figure has few more steps."""
    patients = 602
    totals, figures = (max(map(abs, chain(*each))) for each in (opened.totals, opened.figures))
    return totals > patients or figures > 4 * patients


def weight_of_the_parts(outcomes):
    """Σ P·N/(P + N) over one site's parts, in ten-thousandths."""
    count = min(5, sum(outcomes)) or 5
    parts = filter(None, (sorted(outcomes)[at::count] for at in range(count)))
    return 10_000 * sum(Fraction(sum(x) * (len(x) - sum(x)), len(x)) for x in parts)


def has_the_weight(opened):
    sites = with_a_count_of_flags({}).values()
    weight = sum(weight_of_the_parts(list(rows["outcome"] == "1_yes")) for rows in sites)
    return any(abs(value - weight) < 5 for value in chain(*opened.numbers))


def test_one_mistyped_count_gives_no_hospital_that_record():
    """Its row of X'X, less the three flags' rows, was the record, with the age among it."""
    sites = with_a_count_of_flags({"kentucky": [7]})
    with openings() as opened, pytest.raises(wardsum.Refused, match="one patient alone decides"):
        wardsum.run(trial(*REGRESSION), data=sites)
    assert not has_a_matrix(opened)


def test_the_coefficients_do_not_give_a_site_the_one_such_row_outside_it():
    """At the fit, the residuals of the mistyped rows add up to 0. So Indiana has the other row's
    residual, and could look for the record that has it among all that are possible."""
    indiana = with_a_count_of_flags({})["indiana"]
    rows = [
        *indiana.query("outcome == '1_yes'").index[:3],
        *indiana.query("outcome == '0_no'").index[:9],
    ]
    sites = with_a_count_of_flags({"indiana": rows, "michigan": [5]})
    model = wardsum.run(trial(*REGRESSION), data=sites, plaintext=True).model

    def residuals(patients):
        return (patients["outcome"] == "1_yes") - model.predict(patients)["risk"]

    target = sites["michigan"].loc[[5]]
    guessed = -residuals(sites["indiana"].loc[rows]).sum()
    fields = {
        "age": range(19, 91),
        "risk": np.arange(1, 6, 0.5),
        "gender": ["1_female", "2_male"],
        "rx": ["0_placebo", "1_indomethacin"],
        **{flag: ["0_no", "1_yes"] for flag in ("pep", "recpanc", "train")},
    }
    possible = pd.DataFrame(product(*fields.values()), columns=list(fields))
    possible = possible.merge(target.drop(columns=list(fields)), how="cross")
    as_near = abs(residuals(possible) - guessed) <= abs(residuals(target).item() - guessed)
    assert as_near.sum() > 5


def test_a_model_that_picks_one_patient_tells_a_reader_nothing_of_them(tmp_path):
    """Only the oldest patient has a score of their own. O/E then gave that score to many digits,
    which spelt their other values, and the Brier score gave their outcome."""
    rows = cohort(400).assign(age=lambda x: x["age"].clip(upper=85))
    document = json.loads(run_frames(dealt(rows), COHORT, plaintext=True).model.to_json())
    document["intercept"] = "-1"
    document["dictionary"]["features"][0]["knots"] = ["90", "91", "92"]
    document["features"] = [document["features"][0] | {"coefficients": ["0", "0.2"]}]
    (tmp_path / "model.json").write_text(json.dumps(document))

    def published(age, outcome):
        """One other patient's outcome is swapped with theirs, so the classes keep their sizes."""
        patients = rows.copy()
        patients.loc[0, "age"] = age
        patients.loc[:1, "y"] = [outcome, 1 - outcome]
        patients.to_csv(tmp_path / "new.csv", index=False)
        arguments = [tmp_path / "model.json", tmp_path / "new.csv", "--out", tmp_path / "out"]
        assert main(["validate", *map(str, arguments)]) == 0
        return json.loads((tmp_path / "out" / "result.json").read_text())["validation"]

    assert published(97, 0) == published(97, 1) == published(103, 1)


@pytest.fixture(scope="module")
def opened_in_the_trial():
    with openings() as opened:
        result = wardsum.run(trial())
    return result, opened


def test_no_sum_of_the_trials_scores_is_opened(opened_in_the_trial):
    """Lattice reduction on the recalibration's sums gave the histogram of the points. Now every
    exact sum is a count of patients."""
    result, opened = opened_in_the_trial
    assert result.model.calibration.slope > 0
    assert not has_a_sum_of_scores(opened)


def test_no_sum_gives_each_sites_number_of_events(opened_in_the_trial):
    """Σ P·N/(P + N) over the sites' parts was opened to four places, and only one division of the
    events among the sites fits it."""
    result, opened = opened_in_the_trial
    assert result.summary["validation"]["auc_within_sites"] > 0.5
    assert not has_the_weight(opened)


def matrix(site):
    levels = np.nan_to_num(values_of(site)) % 7
    columns = np.resize(levels, (20, site.rows))
    return (columns @ columns.T)[np.triu_indices(20)]


@pytest.mark.parametrize(
    ("tally", "size", "is_found"),
    [
        (matrix, 210, has_a_matrix),
        (lambda site: [np.nansum(values_of(site) % 97)], 1, has_a_sum_of_scores),
        (lambda site: [float(weight_of_the_parts(groups_of(site).tolist()))], 1, has_the_weight),
    ],
)
def test_each_of_these_sums_is_noticed_if_it_is_opened_from_shares(
    monkeypatch, tally, size, is_found
):
    also_ask(monkeypatch, lambda _: reveal("leaking", Figure(shared_reals(tally, size), 1)))
    with openings() as opened:
        wardsum.run(trial("model=describe", "validation.folds=0"))
    assert is_found(opened)
