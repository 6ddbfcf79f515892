"""Studies in which a site read another's patient, from figures that were all tested or rounded.

Each has the default privacy settings. Most run twice, on patients who differ in just what was read.
If every answer is the same both times, no party can tell which patients it had.
"""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cohorts import fit as fit_cox
from cohorts import followed_for_30_days
from openings import openings
from regressions import FLAG, NUMBER, by_site, fit, study_text, trial

import wardsum
from wardsum.models.questions.kinds import BlindTest

SCENARIOS = Path(__file__).parents[2] / "scenarios"
FLAGS = {f"flag{at}": FLAG for at in range(8)}


def opened_by(study, *arguments, **settings):
    with openings() as opened:
        study(*arguments, **settings)
    return opened


def answers(opened):
    return [answer for _, answer in opened.answers]


def flagged_patients(sizes, seed):
    source = np.random.default_rng(seed)
    flags = source.random((sum(sizes), len(FLAGS))) < np.linspace(0.2, 0.4, len(FLAGS))
    frame = pd.DataFrame(flags.astype(int), columns=list(FLAGS))
    return frame.assign(site=np.repeat(list("abc"), sizes)), source


def test_nothing_that_is_opened_tells_which_fold_a_case_is_in():
    """A fold's refit, less the final fit, gave the largest site each case that was alone in it."""
    frame, source = flagged_patients([600, 120, 80], seed=1)
    frame["died"] = (source.random(800) < 0.06 + 0.04 * frame["flag0"]).astype(int)
    in_other_folds = pd.concat([frame[:600], frame[600:].sample(frac=1, random_state=1)])
    one, other = (
        opened_by(fit, each, "logistic", "died", "validation.folds=10", features=FLAGS)
        for each in (frame, in_other_folds)
    )
    assert answers(one) == answers(other)


def test_studies_with_other_numbers_of_folds_tell_no_more_than_one():
    """Ten of them gave Indiana enough sums to solve for every one of Michigan's cases."""
    first, *later = (
        opened_by(
            wardsum.run,
            wardsum.load_scenario(
                SCENARIOS / "indomethacin.toml",
                ["model=logistic", f"validation={{folds={folds}}}"],
            ),
            plaintext=True,
        )
        for folds in (11, 12, 2)
    )
    assert [answers(each) for each in later] == [answers(first)] * 2


def with_a_bmi():
    """Site a has 20 cases, and the others have five between them."""
    source = np.random.default_rng(3)
    cm, kg = source.integers(155, 190, 520), source.integers(55, 100, 520)
    died = np.concatenate([np.arange(400) < 20, np.arange(70) < 3, np.arange(50) < 2])
    sites = np.repeat(list("abc"), [400, 70, 50])
    return pd.DataFrame({"site": sites, "bmi": kg / (cm / 100) ** 2, "died": np.int8(died)})


def all_that_is_opened(frame, model, topology):
    """Through a cloud, the researcher's table is no answer to a question, so this runs in full."""
    sites = by_site(frame)
    text = study_text(sites, "logistic", "died", {"bmi": NUMBER}, topology).replace(
        "[logistic]", ""
    )
    scenario = wardsum.parse_scenario(text, [f"model={model}"])
    opened = opened_by(wardsum.run, scenario, data=sites, plaintext=topology != "cloud")
    assert opened.numbers
    return answers(opened), opened.unpacked


@pytest.mark.parametrize(
    ("model", "topology"), [("describe", "ring"), ("naive-bayes", "star"), ("naive-bayes", "cloud")]
)
def test_the_moments_of_a_bmi_do_not_give_a_cases_height_and_weight(model, topology):
    """Only one set of five heights and weights had the exact sums of the outside cases."""
    frame = with_a_bmi()
    true = frame.loc[400, "bmi"]
    possible = {kg / (cm / 100) ** 2 for cm, kg in product(range(155, 190), range(55, 100))}
    alike = [each for each in sorted(possible - {true}) if round(each, 1) == round(true, 1)]
    assert len(alike) > 2
    first = all_that_is_opened(frame, model, topology)
    for frame.loc[400, "bmi"] in alike[:2]:
        assert all_that_is_opened(frame, model, topology) == first


@pytest.mark.parametrize("model", ["describe", "naive-bayes", "logistic"])
def test_no_count_tells_the_outcome_of_the_one_patient_who_lacks_a_number(model):
    """The table counted the known values in each class, and one class was a patient short."""
    frame = trial(400)
    totals = []
    for outcome in (0, 1):
        lacking = frame.copy()
        lacking.loc[frame.index[frame["died"] == outcome][0], "age"] = None
        with openings() as opened:
            result = fit(lacking, "logistic", "died", f"model={model}", missing="indicator")
        assert result.summary["baseline"]["age"]["known"] is None
        totals.append(opened.totals)
    assert totals[0] == totals[1]


def test_no_test_of_a_curve_tells_the_day_of_a_death():
    """Each day had a test, whose failure told the large site that another had a death that day."""
    frame = followed_for_30_days([2000, 150, 100], mean_days=200)
    at_the_end_of_five_days = (np.ceil(frame["time"] / 5) * 5).where(frame["site"] != "a")
    bits = []
    for times in (frame["time"], at_the_end_of_five_days.fillna(frame["time"])):
        opened = opened_by(fit_cox, frame.assign(time=times), features={"age": NUMBER}, horizon=30)
        bits.append([answer for asked, answer in opened.answers if isinstance(asked, BlindTest)])
    assert bits[0] == bits[1]


def test_a_fit_in_which_one_cost_has_half_the_squared_residuals_is_refused():
    """Each flag's robust standard error told a reader whether the costliest patient had it."""
    frame, source = flagged_patients([200] * 3, seed=2)
    frame["cost"] = source.lognormal(6, 1, 600).round()
    others = np.square(frame["cost"][1:] - frame["cost"][1:].mean()).sum()
    frame.loc[0, "cost"] = round(frame["cost"].mean() + others**0.5)
    with pytest.raises(wardsum.Refused, match=r"one patient's outcome lies so far.*outcome\.cap"):
        fit(frame, "poisson", "cost", features=FLAGS)
    assert fit(frame, "poisson", "cost", "outcome.cap=5000", features=FLAGS).model
