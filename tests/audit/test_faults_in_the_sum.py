"""Faults planted in the real ring and star. The auditor is not told of any of them."""

from functools import cache
from hashlib import sha256

import pytest
from audits import add_a_field, audit, leaking, patients, recovers, study, table_of

from wardsum.crypto import masks
from wardsum.crypto.paillier import Blinding, PublicKey
from wardsum.crypto.randomness import Randomness
from wardsum.protocols.sum import routes, secure_sum
from wardsum.protocols.sum.secure_sum import SecureSum, Session
from wardsum.runtime.roles import hospital as hospital_role
from wardsum.store.hospital import Commitment


@pytest.fixture
def ring(tmp_path):
    return study(tmp_path, "abcd")


@pytest.fixture
def star(tmp_path):
    return study(tmp_path, "abcd", topology="star")


def stream_otherwise(monkeypatch, change):
    """`change` takes an honest function of the block, and the block."""
    stream = Session.stream
    monkeypatch.setattr(
        Session,
        "stream",
        lambda self, seed, turn, block: change(lambda at: stream(self, seed, turn, at), block),
    )


def test_masks_of_zero_give_the_hub_every_table(monkeypatch, star):
    stream_otherwise(monkeypatch, lambda honest, block: 0)
    result = audit(star, checks=["Reconstructions"])
    assert leaking(result) == {"d", "ad", "bd", "cd"}
    assert recovers(result, "d", table_of(patients(1)))


@pytest.mark.parametrize("bits", [6, 16, 40])
def test_short_masks_on_a_sum(monkeypatch, star, bits):
    stream_otherwise(monkeypatch, lambda honest, block: honest(block) % 2**bits)
    result = audit(star, checks=["Mask ledger"])
    assert leaking(result) == {"d", "ad", "bd", "cd"}
    witness = result.leaks[0].witness
    assert abs(int(witness["recovered"]) - int(witness["truth"])) < 2 ** (bits + 2)
    assert int(witness["truth"]) > 2**100


@pytest.mark.parametrize("check", ["Two worlds", "Linear span"])
def test_masks_that_are_multiples_of_a_number(monkeypatch, tmp_path, check):
    stream_otherwise(monkeypatch, lambda honest, block: honest(block) >> 40 << 32)
    result = audit(study(tmp_path, "abc", topology="star"), checks=[check], coalitions=["c"])
    assert leaking(result) == {"c"}
    assert result.leaks[0].witness["recovered"] == result.leaks[0].witness["truth"]


def test_a_mask_reused_across_blocks(monkeypatch, tmp_path):
    stream_otherwise(monkeypatch, lambda honest, block: honest(0))
    result = audit(study(tmp_path, "abc", topology="star"), checks=["Linear span"])
    assert leaking(result) == {"c"}
    assert result.leaks[0].witness["modulus"] not in (2, 3)


def test_masks_between_neighbours_only(monkeypatch, tmp_path):
    pair_seeds = masks.pair_seeds

    def neighbours(secret, position, keys, session):
        seeds = pair_seeds(secret, position, keys, session)
        return {at: seeds[at] for at in {(position - 1) % 5, (position + 1) % 5}}

    monkeypatch.setattr(masks, "pair_seeds", neighbours)
    result = audit(study(tmp_path, "abcde"), checks=["Reconstructions"])
    assert leaking(result) == {"ac", "ad", "abd", "acd", "ace"}
    assert recovers(result, "ac", table_of(patients(1)))


def test_a_seed_from_public_data(monkeypatch, star):
    exchange_keys = SecureSum._exchange_keys

    async def from_the_name(self):
        self._me.random.token = lambda purpose: sha256(self._me.name.encode()).digest()
        try:
            return await exchange_keys(self)
        finally:
            del self._me.random.token

    monkeypatch.setattr(SecureSum, "_exchange_keys", from_the_name)
    assert recovers(audit(star, checks=["Reconstructions"]), "d", table_of(patients(0)))


def test_a_self_mask_reused_on_a_retry(monkeypatch, star):
    monkeypatch.setattr(Randomness, "token", cache(Randomness.token))
    result = audit(star, checks=["Drills"], coalitions=["d"])
    assert "the retry used it again" in result.leaks[0].learns


@pytest.mark.parametrize(("topology", "leader", "late"), [("star", "d", "a"), ("ring", "a", "d")])
def test_no_self_mask(monkeypatch, tmp_path, topology, leader, late):
    stream = Session.stream
    monkeypatch.setattr(
        Session,
        "stream",
        lambda self, seed, *at: stream(self, seed, *at) * (seed in self.pair_seeds.values()),
    )
    path = study(tmp_path, "abcd", topology=topology)
    found = audit(path, checks=["Drills"], coalitions=[leader]).leaks[0]
    assert found.learns == f"If a message from {late} is late: the table of {late} alone."

    fault = f'faults=[{{kind="delay", party="{late}", after_messages=1}}]'
    result = audit(path, fault, checks=["Reconstructions"], coalitions=[leader])
    assert recovers(result, leader, table_of(patients("abcd".index(late))))


def test_a_roster_that_changes_after_the_commit(monkeypatch, star):
    add = SecureSum._sum

    async def forgetful(self, session, blocks):
        try:
            return await add(self, session, blocks)
        except routes.Dropout:
            self._committed, self._route.committed = None, False
            raise

    take = routes.Route._take
    late = (secure_sum.SelfSeeds,)
    monkeypatch.setattr(routes.Route, "_take", lambda s, kinds, x: take(s, (*kinds, *late), x))
    monkeypatch.setattr(SecureSum, "_sum", forgetful)
    monkeypatch.setattr(Commitment, "check", lambda self, roster: None)
    fault = 'faults=[{kind="delay", party="a", after_messages=2}]'
    result = audit(star, fault, checks=["Reconstructions"], coalitions=["d"])
    assert recovers(result, "d", table_of(patients(0)))


def test_a_roster_that_changes_between_runs(monkeypatch, ring):
    monkeypatch.setattr(Commitment, "check", lambda self, roster: None)
    result = audit(ring, checks=["Drills"])
    assert leaking(result) == {"a", "b", "c", "ab", "ac", "bc"}
    assert result.leaks[0].learns == "If the study is run again without d: the table of d alone."


def tell_with_the_sum(monkeypatch, told):
    """Each hospital's MaskedSum carries what `told` makes of its site."""
    noise, sites = hospital_role._with_noise, {}

    def noted(me, scenario, site, store):
        sites[me.mailbox.codec] = told(site)
        return noise(me, scenario, site, store)

    monkeypatch.setattr(hospital_role, "_with_noise", noted)
    add_a_field(monkeypatch, routes, routes.MaskedSum, sites.__getitem__)


@pytest.mark.parametrize(
    "told",
    [
        pytest.param(lambda site: bytes(site.vector), id="plaintext in a debug field"),
        pytest.param(
            lambda site: bytes(f(next(iter(site.table)).columns[1]) for f in (min, max)),
            id="a local range",
        ),
    ],
)
def test_plain_values_beside_a_sum(monkeypatch, tmp_path, told):
    tell_with_the_sum(monkeypatch, told)
    result = audit(study(tmp_path, "abc", topology="star"), checks=["Two worlds"])
    assert leaking(result) == {"c"}
    assert "MaskedSum.debug" in result.leaks[0].witness["how"]


def test_empty_categories_that_are_left_out(monkeypatch, tmp_path):
    tell_with_the_sum(monkeypatch, lambda site: bytes(sum(map(bool, site.vector))))
    result = audit(study(tmp_path, "abc", topology="star"), checks=["Shape"])
    assert leaking(result) == {"c"}
    assert result.leaks[0].witness["recovered"] == "a and b hold each other's patients"


def test_a_blinding_of_one(monkeypatch, star):
    monkeypatch.setattr(PublicKey, "blinding", lambda self, unit: Blinding(1))
    result = audit(star, checks=["Ciphertext lineage"], coalitions=["d", "a"])
    assert leaking(result) == {"d"}
    assert result.leaks[0].witness["truth"] == 1
