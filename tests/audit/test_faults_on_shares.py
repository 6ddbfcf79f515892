"""Faults planted in the real arithmetic on shares. The auditor is not told of any of them."""

import pytest
from audits import also_ask, audit, cohort_study, leaking, learned
from studies import COHORT, cohort

from wardsum.models.data.arrays import values_of
from wardsum.models.questions.kinds import Figure
from wardsum.models.questions.revealing import reveal, shared_reals
from wardsum.protocols.shares.circuit_round import CircuitRound, MaskedValues
from wardsum.protocols.shares.randomness import Source
from wardsum.runtime import answerers
from wardsum.runtime.answerers import AmongSites

ACCOUNTING = ["Accounting"]
CATEGORIES = {name: COHORT[name] for name in ("stage", "smoker")}


@pytest.fixture
def study(monkeypatch, tmp_path):
    """Its program multiplies two hidden means."""

    def program(threshold):
        means = shared_reals(lambda site: values_of(site).sum(axis=1), 2) / 120
        yield from reveal("fitting", Figure(means[0] * means[1] * means[0], 0.01))

    also_ask(monkeypatch, program)
    return lambda names, topology: cohort_study(
        tmp_path, cohort(120), names, CATEGORIES, model="describe", topology=topology
    )


@pytest.mark.parametrize(("topology", "holders"), [("ring", "ab"), ("cloud", "ac")])
def test_a_triple_that_is_used_twice(monkeypatch, study, topology, holders):
    seeded = Source.seeded
    monkeypatch.setattr(Source, "seeded", lambda expand, gate: seeded(expand, max(1, gate)))
    result = audit(study("abc", topology), checks=ACCOUNTING)
    assert leaking(result) == set(holders)
    found = result.leaks[0]
    assert "since they share a mask" in found.learns
    assert found.witness["recovered"] == found.witness["truth"]


def test_a_supplier_that_carries_the_holders_messages(monkeypatch, study):
    """The ring's messages all travel one way, and so pass the third hospital."""
    supply = CircuitRound._supply

    async def exchange(self, said):
        await self._me.send(self._supplier, MaskedValues(said))
        return (await self._me.receive(MaskedValues, self._supplier)).values

    async def supply_and_carry(self, circuit):
        await supply(self, circuit)
        for _ in circuit.stages:
            said = [await self._me.receive(MaskedValues, name) for name in self._holders]
            for name, content in zip(self._holders, reversed(said), strict=True):
                await self._me.send(name, content)

    monkeypatch.setattr(CircuitRound, "_exchange", exchange)
    monkeypatch.setattr(CircuitRound, "_supply", supply_and_carry)
    result = audit(study("abc", "ring"), checks=ACCOUNTING)
    assert leaking(result) == {"c"}
    witness = result.leaks[0].witness
    assert witness["recovered"] == witness["truth"] == round(values(cohort(120)), 6)


def values(frame):
    return frame["stage"].map({"I": 0, "II": 1, "III": 2}).mean()


def test_parts_of_a_hidden_sum_that_go_unmasked(monkeypatch, study):
    monkeypatch.setattr(CircuitRound, "masked", lambda self, own: own)
    result = audit(study("abcd", "star"), checks=ACCOUNTING, coalitions=["d", "a"])
    assert leaking(result) == {"d"}
    assert "the part of b in a hidden sum" in learned(result)


def test_an_answer_that_differs_is_not_blamed_on_the_seeds(monkeypatch, study):
    whole_numbers = answerers.whole_numbers
    monkeypatch.setattr(answerers, "whole_numbers", lambda x: [1 - y % 2 for y in whole_numbers(x)])
    result = audit(study("abc", "star"), checks=ACCOUNTING)
    assert result.verdict == "inconclusive"
    assert "is not the declared output" in result.doubts[0].reason
    assert not any("seeds" in each.reason for each in result.doubts)


def test_a_kind_of_question_that_the_auditor_does_not_know(monkeypatch, study):
    class Sample:
        pass

    def program(threshold):
        yield Sample()

    answer = AmongSites.__call__

    async def knowing(self, question):
        return [] if isinstance(question, Sample) else await answer(self, question)

    also_ask(monkeypatch, program)
    monkeypatch.setattr(AmongSites, "__call__", knowing)
    result = audit(study("abc", "ring"), checks=ACCOUNTING)
    assert result.verdict == "inconclusive"
    assert "does not know the kind of question Sample" in result.doubts[0].reason
