"""Mistakes in a study's further rounds and its files, planted in the real code."""

from fractions import Fraction

import numpy as np
import pytest
from attrs import evolve
from audits import assert_clean, audit, cohort_study, leaking, learned
from studies import COHORT, cohort

from wardsum.models.description import exclusions, spreads
from wardsum.models.description.quantiles import quantiles
from wardsum.models.disclosure.threshold import Threshold
from wardsum.models.families.naive_bayes import family as naive_bayes
from wardsum.models.questions.kinds import Figure
from wardsum.models.regression import census
from wardsum.models.regression.screening import Screening
from wardsum.protocols.shares.circuit_round import CircuitRound
from wardsum.protocols.shares.randomness import Source
from wardsum.runtime.roles import owner

OPENED = ["Opened values"]
ACCOUNTING = ["Accounting"]
NUMBER = '{ type = "number", decimals = 0 }'


@pytest.fixture
def described(tmp_path):
    return cohort_study(tmp_path, cohort(150), model="describe")


def test_a_model_file_with_exact_means(monkeypatch, tmp_path):
    monkeypatch.setattr(naive_bayes, "rounded", lambda mean, variance: (mean, variance))
    path = cohort_study(tmp_path, cohort(150), model="naive-bayes")
    assert "The exact mean of age" in learned(audit(path, checks=["Files"]))


def test_a_baseline_table_with_the_lowest_and_highest_value(monkeypatch, described):
    def with_the_range(values, moments, shares, min_cell):
        ends = [Fraction(0) if x < 0.3 else Fraction(1) if x > 0.7 else x for x in shares]
        return quantiles(values, moments, ends, 1)

    monkeypatch.setattr(spreads, "quantiles", with_the_range)
    (found,) = audit(described, checks=["Files"]).leaks
    assert found.learns == "The age of one of the 4 most extreme patients."
    assert found.witness["truth"] in (cohort(150)["age"].min(), cohort(150)["age"].max())


def test_a_regression_that_never_looks_for_a_lone_patient(monkeypatch, tmp_path):
    def nobody(self):
        yield from ()

    monkeypatch.setattr(Screening, "require_no_lone_patient", nobody)
    frame = cohort(150)
    frame["copy"] = ((frame["smoker"] == "yes") ^ (frame.index == 4)) * 1
    features = COHORT | {"copy": '{ type = "category", levels = [0, 1] }'}
    path = cohort_study(tmp_path, frame, features=features)
    assert "one patient decides" in learned(audit(path, "logistic.ridge=1", checks=OPENED))
    assert_clean(audit(path, "model=naive-bayes", "validation.folds=2", checks=OPENED))


def test_moments_that_count_every_patient_as_differing(monkeypatch, tmp_path):
    own = census.own_moments
    monkeypatch.setattr(
        census, "own_moments", lambda *given: [x._replace(differing=x.known) for x in own(*given)]
    )
    frame = cohort(150)
    frame["rare"] = 17 * (frame.index == 4)
    result = audit(cohort_study(tmp_path, frame, features=COHORT | {"rare": NUMBER}), checks=OPENED)
    assert result.leaks[0].witness["recovered"] == {"rare differing, slot 3": 1}


def test_exclusions_that_are_opened_untested(monkeypatch, tmp_path):
    monkeypatch.setattr(exclusions, "Threshold", lambda min_cell: Threshold(1))
    frame = cohort(150).astype({"y": object})
    frame.loc[4, "y"] = ""
    result = audit(cohort_study(tmp_path, frame, model="describe"), checks=OPENED)
    assert result.leaks[0].witness["recovered"] == {"count 1": 1}


def test_streams_on_shares_that_ignore_the_round(monkeypatch, described):
    start = CircuitRound.__init__
    monkeypatch.setattr(
        CircuitRound, "__init__", lambda self, route, session, _: start(self, route, session, 0)
    )
    assert "they share a mask" in learned(audit(described, checks=ACCOUNTING))


def test_masks_on_shares_of_64_bits(monkeypatch, described):
    seeded = Source.seeded

    def narrow(expand, gate):
        source = seeded(expand, gate)
        numbers = source.numbers
        source.numbers = lambda shape: np.asarray(numbers(shape) >> 192, object)
        return source

    monkeypatch.setattr(Source, "seeded", narrow)
    assert "no mask or a short one" in learned(audit(described, checks=ACCOUNTING))


def test_masks_on_bits_that_are_all_zero(monkeypatch, described):
    seeded = Source.seeded

    def blank(expand, gate):
        source = seeded(expand, gate)
        bits = source.bits
        source.bits = lambda shape: 0 * bits(shape)
        return source

    monkeypatch.setattr(Source, "seeded", blank)
    result = audit(described, checks=ACCOUNTING)
    assert leaking(result) == {"a", "c"}
    assert "bits by which a hidden number is compared, under no mask" in learned(result)
    assert result.leaks[0].witness["recovered"] == result.leaks[0].witness["truth"]


def test_masks_on_bits_that_are_drawn_once(monkeypatch, described):
    seeded = Source.seeded

    def thrifty(expand, gate):
        source = seeded(expand, gate)
        source.bits = lambda shape: seeded(expand, -1).bits(shape)
        return source

    monkeypatch.setattr(Source, "seeded", thrifty)
    assert "is compared, since they share a mask" in learned(audit(described, checks=ACCOUNTING))


def test_figures_that_are_rounded_only_once_they_are_open(monkeypatch, tmp_path):
    monkeypatch.setattr(Figure, "in_steps", lambda self: self.value / self.step + 0.5)
    assert "not rounded" in learned(audit(cohort_study(tmp_path, cohort(150)), checks=OPENED))


def test_a_transcript_that_is_sealed_to_the_cloud_too(monkeypatch, tmp_path):
    end_rounds = owner.end_rounds

    async def with_a_copy(me, plan, key, transcript):
        await end_rounds(me, evolve(plan, owners=(plan.cloud, *plan.owners[1:])), key, transcript)

    monkeypatch.setattr(owner, "end_rounds", with_a_copy)
    path = cohort_study(tmp_path, cohort(150), model="describe", topology="cloud")
    assert leaking(audit(path, checks=ACCOUNTING)) == {"cloud"}
