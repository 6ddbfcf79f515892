"""Faults planted in the real ring and star. The auditor is not told of any of them."""

from collections import defaultdict
from hashlib import sha256
from unittest.mock import Mock

import audits
import pytest
from attrs import evolve
from audits import add_a_field, audit, leaking, recovers, table_of
from studies import write_study

from wardsum import load_scenario, run
from wardsum.audit.catalogue import BUILT_IN
from wardsum.crypto import masks
from wardsum.crypto.packing import Packing
from wardsum.crypto.paillier import Blinding, PublicKey
from wardsum.errors import RunFailed
from wardsum.protocols.sum import commit, encrypted, secure_sum
from wardsum.protocols.sum.keys import KeyExchange, Session
from wardsum.protocols.sum.roster import Dropout
from wardsum.protocols.sum.secure_sum import SecureSum
from wardsum.runtime.consent import SiteConsent
from wardsum.runtime.roles import hospital

FOLDS = "validation.folds=2"


def patients(at):
    """Enough for every count to pass min_cell, so that no groups are joined."""
    return audits.patients(at + 12)


def study(folder, holders, **settings):
    """With the default min_cell, so that blind tests come before the sum."""
    path = write_study(folder, {name: patients(at) for at, name in enumerate(holders)}, **settings)
    path.write_text(path.read_text().replace("min_cell = 1", ""))
    return path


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
    result = audit(star, checks=["Accounting"])
    assert leaking(result) == {"d", "ad", "bd", "cd"}
    witness = result.leaks[0].witness
    assert abs(int(witness["recovered"]) - int(witness["truth"])) < 2 ** (bits + 2)
    assert int(witness["truth"]) > 2**100


@pytest.mark.parametrize("check", ["Two worlds", "Linear span"])
@pytest.mark.slow
def test_masks_that_are_multiples_of_a_number(monkeypatch, tmp_path, check):
    stream_otherwise(monkeypatch, lambda honest, block: honest(block) >> 40 << 32)
    result = audit(study(tmp_path, "abc", topology="star"), checks=[check], coalitions=["c"])
    assert leaking(result) == {"c"}
    assert result.leaks[0].witness["recovered"] == result.leaks[0].witness["truth"]


@pytest.mark.slow
def test_a_mask_reused_across_blocks(monkeypatch, tmp_path):
    stream_otherwise(monkeypatch, lambda honest, block: honest(0))
    result = audit(study(tmp_path, "abc", topology="star"), checks=["Linear span"])
    assert leaking(result) == {"c"}
    assert result.leaks[0].witness["modulus"] not in (2, 3)


def test_masks_between_neighbours_only(monkeypatch, tmp_path):
    masked = Session.masked

    def neighbours(self, *given):
        beside = {(self.position - 1) % 5, (self.position + 1) % 5}
        return masked(evolve(self, pair_seeds={at: self.pair_seeds[at] for at in beside}), *given)

    monkeypatch.setattr(Session, "masked", neighbours)
    result = audit(study(tmp_path, "abcde"), checks=["Reconstructions"])
    assert leaking(result) == {"ac", "ad", "abd", "acd", "ace"}
    assert recovers(result, "ac", table_of(patients(1)))


def test_a_secret_from_public_data(monkeypatch, star):
    start = KeyExchange.__init__

    def from_the_name(self, route, *given, **options):
        token, name = route.me.random.token, route.me.name.encode()
        route.me.random.token = lambda x: sha256(name).digest() if x == "exchange key" else token(x)
        start(self, route, *given, **options)

    monkeypatch.setattr(KeyExchange, "__init__", from_the_name)
    assert recovers(audit(star, checks=["Reconstructions"]), "d", table_of(patients(0)))


@pytest.mark.parametrize(
    "derive",
    [
        pytest.param(lambda low, high, session: sha256(low + high).digest(), id="SHA-256"),
        pytest.param(lambda low, high, session: masks.digest([session, high, low]), id="a list"),
        pytest.param(lambda low, high, _: sha256(b"x" + high + low).digest(), id="in its own way"),
    ],
)
def test_a_pair_seed_from_the_two_public_keys(monkeypatch, star, derive):
    def public(secret, position, keys, session):
        pairs = {at: sorted([at, position]) for at in range(len(keys)) if at != position}
        return {at: derive(keys[low], keys[high], session) for at, (low, high) in pairs.items()}

    monkeypatch.setattr(masks, "pair_seeds", public)
    assert recovers(audit(star, checks=["Reconstructions"]), "d", table_of(patients(0)))


@pytest.mark.slow
def test_a_mask_stream_that_ignores_the_round(monkeypatch, star):
    expand = masks.expand
    monkeypatch.setattr(
        masks, "expand", lambda seed, session, _, *rest: expand(seed, session, 1, *rest)
    )
    found = audit(star, FOLDS, checks=["Accounting"], coalitions=["d"]).leaks[0]
    assert "since they share a mask" in found.learns
    assert found.witness["recovered"] == found.witness["truth"]


@pytest.mark.parametrize(("topology", "leader", "late"), [("star", "d", "a"), ("ring", "a", "d")])
def test_a_sum_before_the_commit(monkeypatch, tmp_path, topology, leader, late):
    """The table goes out with the roll call, so a late one completes an abandoned sum."""
    noise, sites = hospital.with_noise, {}

    def noted(me, scenario, site, store):
        sites[me.name] = site.vector, site.schema.shape.bounds(scenario.count_bound)
        return noise(me, scenario, site, store)

    async def exchange_and_add(self, answered):
        session, route = await exchange(self, answered), self._route
        vector, bounds = sites[route.me.name]
        blocks = Packing(session.key.bits, bounds, len(route.roster.everyone)).pack(vector)
        await encrypted.add_encrypted(route, session, session.masked(blocks, 1))
        return session

    exchange = KeyExchange.run
    monkeypatch.setattr(hospital, "with_noise", noted)
    monkeypatch.setattr(KeyExchange, "run", exchange_and_add)
    monkeypatch.setattr(secure_sum, "BEFORE_COMMIT", (*commit.BEFORE_COMMIT, encrypted.MaskedSum))
    path = study(tmp_path, "abcd", topology=topology)
    assert audit(path, checks=["Accounting"], coalitions=[leader]).verdict != "none-detected"

    # With no tests before it, the auditor can also tell which sum this is, and read it.
    path = audits.study(tmp_path, "abcd", topology=topology)
    found = audit(path, checks=["Repeats"], coalitions=[leader]).leaks[0]
    assert found.learns == f"If a message from {late} is late: the table of {late} alone."

    fault = f'faults=[{{kind="delay", party="{late}", after_messages=1}}]'
    result = audit(path, fault, "min_hospitals=3", checks=["Reconstructions"], coalitions=[leader])
    assert recovers(result, leader, table_of(audits.patients("abcd".index(late))))


def test_a_roster_that_changes_after_the_commit(monkeypatch, star):
    add, test, tested = SecureSum.add, SecureSum.test, defaultdict(list)

    async def remembered(self, *given):
        tested[self].append(given)
        return await test(self, *given)

    async def forgetful(self, *given):
        try:
            return await add(self, *given)
        except RunFailed as failure:
            if not isinstance(failure.__context__, Dropout):
                raise
            self.roster.committed = False
            await self.route.regroup(failure.__context__.gone)
            keys = KeyExchange(self.route, fingerprint, 256, has_patients=True)
            self.__init__(
                self.route,
                await commit.commit(self.route, keys, Mock(answered=lambda _: ()), Mock()),
            )
            for earlier in tested[self]:
                await test(self, *earlier)
            return await add(self, *given)

    sent = [entry.type for entry in run(star).trace.entries if entry.sender == "a"]
    fault = f'faults=[{{kind="delay", party="a", after_messages={sent.index("MaskedSum")}}}]'
    overrides = [fault, "min_hospitals=3"]
    fingerprint = load_scenario(star, overrides).fingerprint
    monkeypatch.setattr(secure_sum, "BEFORE_COMMIT", (*commit.BEFORE_COMMIT, encrypted.MaskedSum))
    monkeypatch.setattr(SecureSum, "test", remembered)
    monkeypatch.setattr(SecureSum, "add", forgetful)
    result = audit(star, *overrides, checks=["Reconstructions"], coalitions=["d"])
    assert recovers(result, "d", table_of(patients(0)))


def test_a_roster_that_changes_between_runs(monkeypatch, ring):
    monkeypatch.setattr(SiteConsent, "check_differences", lambda *given: None)
    result = audit(ring, checks=["Repeats"])
    assert leaking(result) == {"a", "b", "c", "ab", "ac", "bc"}
    assert result.leaks[0].learns == "If the study is run again without d: the table of d alone."


def tell_with_the_sum(monkeypatch, told):
    """Each hospital's MaskedSum carries what `told` makes of its site."""
    noise, sites = hospital.with_noise, {}

    def noted(me, scenario, site, store):
        sites[me.mailbox.codec] = told(site)
        return noise(me, scenario, site, store)

    monkeypatch.setattr(hospital, "with_noise", noted)
    add_a_field(monkeypatch, encrypted, encrypted.MaskedSum, sites.__getitem__)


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
@pytest.mark.slow
def test_plain_values_beside_a_sum(monkeypatch, tmp_path, told):
    tell_with_the_sum(monkeypatch, told)
    result = audit(study(tmp_path, "abc", topology="star"), checks=["Two worlds"])
    assert leaking(result) == {"c"}
    assert "MaskedSum.debug" in result.leaks[0].witness["how"]


def test_a_field_that_nothing_accounts_for(monkeypatch, star):
    tell_with_the_sum(monkeypatch, lambda site: b"the same everywhere")
    result = audit(star, checks=["Accounting"])
    assert "Nothing accounts for the field debug of MaskedSum." in [x.reason for x in result.doubts]


def test_empty_categories_that_are_left_out(monkeypatch, tmp_path):
    tell_with_the_sum(monkeypatch, lambda site: bytes(sum(map(bool, site.vector))))
    result = audit(study(tmp_path, "abc", topology="star"), checks=["Two worlds"])
    assert leaking(result) == {"c"}
    assert "its length" in result.leaks[0].witness["how"]
    assert result.leaks[0].witness["recovered"] == "a and b hold each other's patients"


def test_a_further_message_for_each_event_of_one_site(tmp_path):
    play = BUILT_IN.play

    async def chatty(me, scenario, local):
        result = await play(me, scenario, local)
        for _ in range(local.site.class_counts[1] if me.name == "a" else 0):
            await me.send("c", commit.Commit())
        return result

    path = study(tmp_path, "abc", topology="star")
    result = audit(path, checks=["Two worlds"], protocol=evolve(BUILT_IN, play=chatty))
    assert leaking(result) == {"c"}
    assert "the number of all messages" in result.leaks[0].witness["how"]


def test_a_blinding_of_one(monkeypatch, star):
    monkeypatch.setattr(PublicKey, "blinding", lambda self, unit: Blinding(1))
    result = audit(star, checks=["Ciphertext lineage"], coalitions=["d", "a"])
    assert leaking(result) == {"d"}
    assert result.leaks[0].witness["truth"] == 1
