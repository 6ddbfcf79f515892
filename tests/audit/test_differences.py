"""Leaks through figures that are all tested or rounded, planted in the real code."""

import numpy as np
import pytest
from audits import also_ask, assert_clean, audit, cohort_study, leaking, learned
from cohorts import followed_for_30_days, write_study
from regressions import NUMBER, by_site, study_text, trial
from studies import cohort, dealt

from wardsum.models.disclosure.numbers import ExactMoments
from wardsum.models.disclosure.regression import refits
from wardsum.models.disclosure.regression.refits import RegressionRefits
from wardsum.models.disclosure.survival import curve_times
from wardsum.models.questions.kinds import Total
from wardsum.models.questions.together import side_by_side
from wardsum.models.validation.held_out import Folds
from wardsum.runtime import sites
from wardsum.scenario.loading import load_scenario

OPENED = ["Opened values"]


def refit_each_fold(monkeypatch, folds):
    prepared = Folds.prepared

    def with_refits(self):
        refits = self.refits
        assert isinstance(refits, RegressionRefits)

        def without(fold):
            def rest(site):
                return refits.design.everyone(site).where(np.arange(site.rows) % folds != fold)

            return refits._refit(rest, None, refits.estimate.rounding)

        yield from side_by_side([without(fold) for fold in range(folds)])
        return (yield from prepared(self))

    monkeypatch.setattr(Folds, "prepared", with_refits)


@pytest.mark.slow
def test_a_regression_that_refits_each_fold(monkeypatch, tmp_path):
    frame = cohort(260)
    path = cohort_study(tmp_path, {"a": frame[:180]} | dealt(frame[180:], "bc"))
    assert_clean(audit(path, "validation.folds=10", checks=OPENED))
    refit_each_fold(monkeypatch, 10)
    result = audit(path, "validation.folds=10", checks=OPENED)
    assert "The records of a few patients, whom two figures for fitting" in learned(result)
    assert "a" in leaking(result)


def test_two_sums_that_few_patients_move_are_not_alike_by_chance(tmp_path):
    """Only three patients move the net benefit, and they move the expected events the same way."""
    frames = by_site(trial(90, sites="aabc"))
    for name, rows in frames.items():
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
    (tmp_path / "study.toml").write_text(study_text(frames, "poisson", "died"))
    assert_clean(audit(tmp_path / "study.toml", "validation.folds=2", checks=OPENED))


def test_refits_without_all_but_a_site_of_two_cases(monkeypatch, tmp_path):
    """The sums over the sites add up to zero, so the last site's follows from the others'."""
    frame = cohort(260)
    few = frame[frame["y"] == 0].index[:20].union(frame[frame["y"] == 1].index[:2])
    path = cohort_study(tmp_path, dealt(frame.drop(few), "ab") | {"c": frame.loc[few]})
    by_site = "validation={folds=2, by_site=true}"
    assert_clean(audit(path, by_site, checks=OPENED))

    def all_of_them(names, *_):
        yield from ()
        return names

    monkeypatch.setattr(refits, "_safe_to_leave_out", all_of_them)
    assert "two figures for leaving each site out" in learned(audit(path, by_site, checks=OPENED))


def test_exact_moments_while_the_sites_are_online(monkeypatch, tmp_path):
    path = cohort_study(tmp_path, cohort(150), model="describe")
    age = load_scenario(path).dictionary.features[0]

    def program(threshold):
        yield Total(ExactMoments(age))

    also_ask(monkeypatch, program)
    result = audit(path, checks=OPENED)
    assert "A number's exact sum and sum of squares" in learned(result)
    assert leaking(result) == {"a", "b", "c"}


def test_owners_who_upload_their_values_unrounded(monkeypatch, tmp_path):
    frame = cohort(150)
    frame["age"] *= np.pi / 3
    path = cohort_study(tmp_path, frame, model="naive-bayes", topology="cloud")
    assert_clean(audit(path, checks=OPENED))
    monkeypatch.setattr(sites, "with_rounded_values", lambda site: site)
    result = audit(path, checks=OPENED)
    assert "A number's exact sum and sum of squares" in learned(result)
    assert leaking(result) == {"researcher"}


@pytest.mark.slow
def test_a_curve_whose_every_day_is_tested(monkeypatch, tmp_path):
    frame = followed_for_30_days([220, 40, 40], mean_days=40)
    path = write_study(tmp_path, frame, features={"age": NUMBER}, horizon=30)
    assert_clean(audit(path, checks=OPENED))
    monkeypatch.setattr(curve_times, "MOST_POINTS", 40)
    assert "a short interval of time is tested" in learned(audit(path, checks=OPENED))


@pytest.mark.parametrize("model", ["linear", "describe"])
def test_no_group_is_of_one_class_only_if_the_outcome_is_a_number(tmp_path, model):
    frame = cohort(120).assign(y=np.random.default_rng(1).normal(50, 10, 120).round(1))
    path = cohort_study(tmp_path, frame, model=model)
    result = audit(path, 'outcome={column="y", type="number"}', checks=OPENED)
    assert_clean(result)
    assert not [each.learns for each in result.findings if "one class" in each.learns]
