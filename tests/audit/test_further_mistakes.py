"""Mistakes that no check was written for, in every protocol and in the models' own code."""

import hashlib

import pytest
from attrs import evolve
from audits import QUICK, audit, guarded_study, patients
from studies import write_study

from wardsum.crypto import masks
from wardsum.crypto.fixed_base import Encryptor
from wardsum.models.disclosure.grouping import Grouping
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.validation import validating
from wardsum.protocols.cloud import messages
from wardsum.protocols.sum.keys import Session
from wardsum.runtime.cloud import contribution
from wardsum.runtime.cloud.joining import StoredTables

FOLDS = "validation.folds=2"


def verdict(path, *overrides, checks=QUICK):
    return audit(path, *overrides, checks=checks).verdict


def with_rare_rows(folder, holders, rows, **settings):
    sites = {name: patients(at + 4) for at, name in enumerate(holders)}
    return write_study(folder, sites | {holders[0]: sites[holders[0]] + rows}, **settings)


def test_a_joined_table_that_keeps_its_other_bins(monkeypatch, tmp_path):
    join = Grouping.join
    monkeypatch.setattr(
        Grouping, "join", lambda self, x: [a or b for a, b in zip(join(self, x), x, strict=True)]
    )
    assert verdict(guarded_study(tmp_path, "abc")) == "leak"


def test_missing_values_that_are_never_tested(monkeypatch, tmp_path):
    monkeypatch.setattr(Grouping, "missing", lambda self, _: self._all_but(0))
    path = with_rare_rows(tmp_path, "abc", [("yes", "", 3)], topology="star")
    assert verdict(path, "privacy.min_cell=3") == "leak"


def test_a_threshold_that_is_one_too_low(monkeypatch, tmp_path):
    monkeypatch.setattr(Privacy, "too_few", property(lambda t: tuple(range(1, t.min_cell - 1))))
    rare = [("yes", "", 3)] * 2 + [("no", "", 3)] * 4
    path = with_rare_rows(tmp_path, "ab", rare, topology="cloud")
    assert verdict(path, "privacy.min_cell=3") == "leak"


@pytest.mark.parametrize(
    "weaker", [lambda t: Privacy(1), lambda t: t.pooled], ids=["no test", "no insiders"]
)
@pytest.mark.slow
def test_steps_of_a_curve_under_a_weaker_test(monkeypatch, tmp_path, weaker):
    open_steps = validating._open_steps
    monkeypatch.setattr(
        validating, "_open_steps", lambda folds, sides, t: open_steps(folds, sides, weaker(t))
    )
    path = with_rare_rows(tmp_path, "abc", patients(20), topology="star")
    assert verdict(path, FOLDS, "privacy.min_cell=3", checks=["Opened values"]) == "leak"


def test_later_rounds_that_are_masked_with_the_leader_alone(monkeypatch, tmp_path):
    masked = Session.masked

    def cheaply(self, blocks, number):
        few = {j: seed for j, seed in self.pair_seeds.items() if 0 in (j, self.position)}
        return masked(self if number == 1 else evolve(self, pair_seeds=few), blocks, number)

    monkeypatch.setattr(Session, "masked", cheaply)
    assert verdict(with_rare_rows(tmp_path, "abcd", []), FOLDS) == "leak"


def test_streams_that_ignore_their_use(monkeypatch, tmp_path):
    expand = masks.expand_many
    monkeypatch.setattr(
        masks, "expand_many", lambda seed, id, at, _, *rest: expand(seed, id, at, "mask", *rest)
    )
    assert verdict(guarded_study(tmp_path, "abc", topology="star")) == "inconclusive"


def test_an_edition_that_is_a_plain_hash_of_the_table(monkeypatch, tmp_path):
    monkeypatch.setattr(
        contribution,
        "_edition",
        lambda _, __, site: hashlib.sha256(repr(site.vector).encode()).digest(),
    )
    assert (
        verdict(with_rare_rows(tmp_path, "ab", [], topology="cloud"), checks=["Two worlds"])
        == "leak"
    )


def test_groups_that_are_named_under_curve(monkeypatch, tmp_path):
    joined, release, found = StoredTables.joined, messages.Release.__init__, [b""]

    async def remembering(self, **given):
        grouping, table = await joined(self, **given)
        found[0] = grouping.flags()
        return grouping, table

    def telling(self, *fields, **named):
        release(self, *fields, **named)
        object.__setattr__(self, "groups", self.groups or found[0])

    monkeypatch.setattr(StoredTables, "joined", remembering)
    monkeypatch.setattr(messages.Release, "__init__", telling)
    assert (
        verdict(guarded_study(tmp_path, "ab", topology="cloud"), "cloud.release=curve")
        == "inconclusive"
    )


def test_an_owner_that_uploads_only_its_occupied_strata(monkeypatch, tmp_path):
    """It saves encryptions by sending the ciphertext 1, which is a zero that anyone can read."""
    encrypt = Encryptor.encrypt

    def lazily(self, plaintext, exponent):
        return encrypt(self, plaintext, exponent if plaintext else 0)

    monkeypatch.setattr(Encryptor, "encrypt", lazily)
    path = guarded_study(tmp_path, "ab", topology="cloud")
    assert (
        verdict(
            path, "privacy.min_cell=1", 'cloud.strata=["colour"]', checks=["Ciphertext lineage"]
        )
        == "leak"
    )
