"""Faults planted in the real blind tests, and in the rule. The auditor is not told of any."""

import pytest
from attrs import evolve
from audits import audit, guarded_study, leaking
from studies import write_study

from wardsum.crypto import masks
from wardsum.crypto.randomness import Randomness
from wardsum.models.disclosure import rule
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.questions.kinds import Total
from wardsum.protocols.blocks.blind_test import Slot
from wardsum.protocols.sum.blind_test import BlindTestRound


def coins_otherwise(monkeypatch, **changes):
    """Each change takes the honest values of one kind of coin."""
    coins = BlindTestRound.coins

    def faulty(self, partner):
        honest = coins(self, partner)
        return evolve(honest, **{k: change(getattr(honest, k)) for k, change in changes.items()})

    monkeypatch.setattr(BlindTestRound, "coins", faulty)


def ones(values):
    return [1] * len(values)


@pytest.mark.parametrize(("topology", "leader"), [("ring", "a"), ("star", "c")])
@pytest.mark.parametrize("scales", [ones, lambda own: own[:1] * len(own)], ids=["1", "reused"])
def test_a_scale_that_is_one_or_reused(monkeypatch, tmp_path, topology, leader, scales):
    coins_otherwise(monkeypatch, scales=scales)
    result = audit(guarded_study(tmp_path, "abc", topology=topology), checks=["Reconstructions"])
    assert leaking(result) == {leader}
    assert result.leaks[0].witness["recovered"] == result.leaks[0].witness["truth"]


def test_streams_that_ignore_the_round(monkeypatch, tmp_path):
    expand = masks.expand_many
    monkeypatch.setattr(masks, "expand_many", lambda seed, id, _, *rest: expand(seed, id, 1, *rest))
    result = audit(guarded_study(tmp_path, "abcd", topology="star"), checks=["Accounting"])
    assert "two values of a tested count of c" in next(
        x.learns for x in result.leaks if x.coalition == ("d",)
    )


@pytest.mark.slow
def test_no_shuffle(monkeypatch, tmp_path):
    coins_otherwise(monkeypatch, order=ones)
    result = audit(guarded_study(tmp_path, "abc"), checks=["Two worlds"], coalitions=["a"])
    assert "a rare level has a second patient" in result.leaks[0].learns
    assert "which slot is zero" in result.leaks[0].witness["how"]


def test_no_pad(monkeypatch, tmp_path):
    coins_otherwise(monkeypatch, pads=lambda own: [0] * len(own))
    result = audit(guarded_study(tmp_path, "abc", topology="star"), checks=["Reconstructions"])
    assert leaking(result) == {"c"}
    assert "B's part" in result.leaks[0].witness["how"]


def test_no_stream_to_the_leader(monkeypatch, tmp_path):
    stream = BlindTestRound.stream
    monkeypatch.setattr(
        BlindTestRound,
        "stream",
        lambda self, other, use, n: [0] * n if use == "cover" else stream(self, other, use, n),
    )
    result = audit(guarded_study(tmp_path, "abc"), checks=["Reconstructions"])
    assert "c" in leaking(result)  # who is B, and passes on what A sent
    assert "counts that were tested" in result.leaks[0].learns


@pytest.mark.parametrize("topology", ["ring", "star"])
def test_a_group_that_is_opened_before_its_test(monkeypatch, tmp_path, topology):
    join_groups = rule.join_groups

    def peeking(start, *given):
        yield Total(rule.JoinedTable(start))
        return (yield from join_groups(start, *given))

    monkeypatch.setattr(rule, "join_groups", peeking)
    result = audit(guarded_study(tmp_path, "abc", topology=topology), checks=["Opened values"])
    assert leaking(result) == {"a", "b", "c"}
    assert result.leaks[0].witness["recovered"]["colour green, yes"] == 1


def test_a_cloud_that_joins_nothing(monkeypatch, tmp_path):
    monkeypatch.setattr(Privacy, "too_few", (-1,))
    monkeypatch.setattr(Privacy, "gaps", lambda _, by_site: [sum(by_site) + 1])
    result = audit(guarded_study(tmp_path, "ab", topology="cloud"), checks=["Opened values"])
    assert leaking(result) == {"researcher"}
    assert result.leaks[0].witness["recovered"]["colour green, yes"] == 1


def test_a_study_that_forgets_its_insiders(monkeypatch, tmp_path):
    check_study = rule.check_study
    monkeypatch.setattr(
        rule,
        "check_study",
        lambda shape, t, tested: check_study(shape, Privacy(t.min_cell), tested),
    )
    own = [
        (y, colour, dose) for y in ("no", "yes") for colour, dose in [("red", 1), ("blue", 6)] * 4
    ]
    sites = {"a": own, "b": own[:8], "c": [("yes", "blue", 6)]}
    result = audit(write_study(tmp_path, sites), "privacy.min_cell=3", checks=["Opened values"])
    assert leaking(result) == {"a"}
    assert result.leaks[0].witness["recovered"] == {"y yes": 1}


@pytest.mark.parametrize("change", [{"scale": 1}, {"scale": 77}, {"padding": 0}], ids=str)
def test_a_slot_of_the_cloud_without_one_of_its_coins(monkeypatch, tmp_path, change):
    draw = Slot.draw
    monkeypatch.setattr(Slot, "draw", lambda *given: evolve(draw(*given), **change))
    result = audit(guarded_study(tmp_path, "ab", topology="cloud"), checks=["Accounting"])
    assert leaking(result) == {"researcher"}


@pytest.mark.slow
def test_a_cloud_that_does_not_shuffle_a_check(monkeypatch, tmp_path):
    shuffled = Randomness.shuffled
    monkeypatch.setattr(
        Randomness,
        "shuffled",
        lambda self, x, purpose: (
            list(x) if purpose == "test shuffle" else shuffled(self, x, purpose)
        ),
    )
    path = guarded_study(tmp_path, "ab", topology="cloud")
    result = audit(path, checks=["Two worlds"], coalitions=["researcher"])
    assert "which slot is zero" in result.leaks[0].witness["how"]
