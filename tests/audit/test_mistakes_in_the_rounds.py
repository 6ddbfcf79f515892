"""Mistakes in a study's further rounds and its files, planted in the real code."""

from fractions import Fraction

import numpy as np
import pytest
from attrs import evolve
from audits import assert_clean, audit, cohort_study, leaking, learned
from studies import COHORT, cohort

from wardsum.actors.letters import envelope
from wardsum.models.data.exact import DEFAULT_DECIMALS
from wardsum.models.description import exclusions, spreads
from wardsum.models.description.quantiles import quantiles
from wardsum.models.disclosure import numbers
from wardsum.models.disclosure.moments import Group
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.regression import screening
from wardsum.models.disclosure.regression.main_effects import MainEffects
from wardsum.models.questions.kinds import Figure
from wardsum.models.validation.metrics import SiteFigures
from wardsum.protocols.cloud import rounds
from wardsum.protocols.shares.circuit_round import CircuitRound
from wardsum.protocols.shares.randomness import Source
from wardsum.runtime.result import Result
from wardsum.runtime.roles import owner

OPENED = ["Opened values"]
ACCOUNTING = ["Accounting"]
NUMBER = '{ type = "number", decimals = 0 }'


@pytest.fixture
def described(tmp_path):
    return cohort_study(tmp_path, cohort(150), model="describe")


def test_a_file_with_an_exact_mean(monkeypatch, tmp_path):
    frame, opened = cohort(150), Group.opened
    exact = Fraction(frame["age"].mean()) * 10**DEFAULT_DECIMALS

    def unrounded(self, mean, deviation, step):
        return opened(self, exact if self.patients == len(frame) else mean, deviation, step)

    monkeypatch.setattr(Group, "opened", unrounded)
    path = cohort_study(tmp_path, frame, model="naive-bayes")
    assert "The exact mean of age" in learned(audit(path, checks=["Files"]))


def test_a_baseline_table_with_the_lowest_and_highest_value(monkeypatch, described):
    def with_the_range(values, moments, shares, privacy):
        ends = [Fraction(0) if x < 0.3 else Fraction(1) if x > 0.7 else x for x in shares]
        return quantiles(values, moments, ends, Privacy(1))

    monkeypatch.setattr(spreads, "quantiles", with_the_range)
    (found,) = audit(described, checks=["Files"]).leaks
    assert found.learns == "The age of one of the 4 most extreme patients."
    assert found.witness["truth"] in (cohort(150)["age"].min(), cohort(150)["age"].max())


def test_a_regression_that_never_looks_for_a_lone_patient(monkeypatch, tmp_path):
    def nobody(*_):
        yield from ()

    monkeypatch.setattr(screening, "_require_no_lone_patient", nobody)
    frame = cohort(150)
    frame["copy"] = ((frame["smoker"] == "yes") ^ (frame.index == 4)) * 1
    features = COHORT | {"copy": '{ type = "category", levels = [0, 1] }'}
    path = cohort_study(tmp_path, frame, features=features)
    assert "one patient decides" in learned(audit(path, "logistic.ridge=1", checks=OPENED))
    assert_clean(audit(path, "model=naive-bayes", "validation.folds=2", checks=OPENED))


def test_moments_that_count_every_patient_as_differing(monkeypatch, tmp_path):
    monkeypatch.setattr(numbers, "differs", lambda values, *_: ~np.isnan(values))
    frame = cohort(150)
    frame["rare"] = 17 * (frame.index == 4)
    result = audit(cohort_study(tmp_path, frame, features=COHORT | {"rare": NUMBER}), checks=OPENED)
    assert "that tells the unusual rare of 1 patient." in learned(result)


def with_a_rare_stage(rows):
    frame = cohort(120)
    frame["stage"] = frame["stage"].replace("III", "II")
    frame.loc[rows, "stage"] = "III"
    return frame


def join_levels_by(monkeypatch, privacy):
    start = MainEffects.__init__

    def weaker(self, *given):
        start(self, *given)
        self.joining = privacy

    monkeypatch.setattr(MainEffects, "__init__", weaker)


SIX_AT_A_AND_ONE_AT_B = [0, 3, 6, 9, 12, 15, 1]


def test_a_linear_fit_whose_level_has_one_patient_outside_a_site(monkeypatch, tmp_path):
    frame = with_a_rare_stage(SIX_AT_A_AND_ONE_AT_B)
    frame["y"] = np.random.default_rng(1).normal(50, 10, 120).round(1)
    study = cohort_study(tmp_path, frame, model="linear"), 'outcome={column="y", type="number"}'
    assert_clean(audit(*study, checks=OPENED))
    join_levels_by(monkeypatch, Privacy(5))
    result = audit(*study, checks=OPENED)
    assert leaking(result) == {"a"}
    assert "keeps apart the 1 patient with III for stage outside a" in learned(result)


def test_for_a_class_such_a_level_is_a_disclosure(tmp_path):
    path = cohort_study(tmp_path, with_a_rare_stage(SIX_AT_A_AND_ONE_AT_B))
    result = audit(path, checks=OPENED)
    assert_clean(result)
    assert [x.coalition for x in result.findings if "keeps apart" in x.learns][:1] == [("a",)]


def test_a_regression_that_keeps_a_level_of_three_patients(monkeypatch, tmp_path):
    path = cohort_study(tmp_path, with_a_rare_stage([0, 1, 2]))
    assert_clean(audit(path, checks=OPENED))
    join_levels_by(monkeypatch, Privacy(1))
    assert "keeps apart the 3 patients with III for stage." in learned(audit(path, checks=OPENED))


def test_each_sites_private_figures_in_the_result(monkeypatch, tmp_path):
    result_of = Result.of

    def with_the_sites(*given):
        result = result_of(*given)
        (answer,) = result.answers
        if not result.comparisons:
            return result
        sites = {
            x: SiteFigures(own.pooled_auc, *[None] * 3) for x, own in result.comparisons.items()
        }
        summary = evolve(answer.summary, validation=evolve(answer.summary.validation, sites=sites))
        return evolve(result, answers=[evolve(answer, summary=summary)])

    monkeypatch.setattr(Result, "of", with_the_sites)
    path = cohort_study(tmp_path, cohort(150), model="naive-bayes")
    assert "One site's own figure" in learned(audit(path, "validation.folds=2", checks=["Files"]))


def test_letters_that_are_signed_before_they_are_sealed(monkeypatch, tmp_path):
    seal = rounds.seal

    def signed_first(me, recipient, topic, content):
        frame = me.mailbox.codec.encode(content)
        signature = me.identity.sign(envelope(me.name, recipient, topic), frame)
        return evolve(seal(me, recipient, topic, content), signature=signature)

    def unchecked(me, kind, letter, sender, topic, via):
        frame = me.identity.unseal(letter.sealed, envelope(sender, me.name, topic))
        return me.mailbox.codec.decode(frame, [kind])

    monkeypatch.setattr(rounds, "seal", signed_first)
    monkeypatch.setattr(rounds, "unseal", unchecked)
    path = cohort_study(tmp_path, cohort(150), model="describe", topology="cloud")
    result = audit(path, checks=ACCOUNTING)
    assert leaking(result) == {"cloud"}
    assert "from its signature" in learned(result)


def test_exclusions_that_are_opened_untested(monkeypatch, tmp_path):
    monkeypatch.setattr(exclusions, "Privacy", lambda min_cell: Privacy(1))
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

    async def with_a_copy(me, plan, key, transcript, is_final):
        await end_rounds(me, evolve(plan, owners=(plan.cloud, *plan.owners[1:])), key, transcript)

    monkeypatch.setattr(owner, "end_rounds", with_a_copy)
    path = cohort_study(tmp_path, cohort(150), model="describe", topology="cloud")
    assert leaking(audit(path, checks=ACCOUNTING)) == {"cloud"}
