"""Faults planted in the real cloud protocol. The auditor is not told of any of them."""

from functools import cache

import pytest
from attrs import evolve
from audits import add_a_field, audit, leaking, patients, recovers, study, table_of

from wardsum.crypto.fixed_base import draw_exponent
from wardsum.crypto.noise import Noise
from wardsum.crypto.paillier import Blinding, Ciphertext
from wardsum.crypto.randomness import Randomness
from wardsum.protocols.batches import refresh
from wardsum.protocols.blocks import compare, dot, unpack
from wardsum.protocols.cloud import layouts, messages
from wardsum.protocols.cloud.researcher import Researcher
from wardsum.releases import weights
from wardsum.releases.curve import CurveRelease
from wardsum.runtime import options
from wardsum.runtime.cloud import service
from wardsum.store.answers import NoisyAnswers

CURVE, WEIGHTS = "cloud.release=curve", "cloud.release=weights"
ROWS = ("cloud.layout=rows", 'cloud.strata=["colour", "dose"]')
COHORT = '{colour=["red", "blue"], dose=["<2", ">=5"]}'
FILTER = (*ROWS, f"cloud.approved=[{COHORT}]", f"query.where={COHORT}")


@pytest.fixture
def cloud(tmp_path):
    return study(tmp_path, "a", topology="cloud")


def bins_of(rows):
    return {name: count for name, count in table_of(rows).items() if "colour" in name}


def draw_otherwise(monkeypatch, purpose, draw):
    """`draw` takes an honest function of the bound, and the bound."""
    below = Randomness.below

    def faulty(self, bound, asked):
        if asked != purpose:
            return below(self, bound, asked)
        return draw(lambda other: below(self, other, asked), bound)

    monkeypatch.setattr(Randomness, "below", faulty)


def shuffle_otherwise(monkeypatch, purpose, shuffle):
    shuffled = Randomness.shuffled

    def faulty(self, items, asked):
        return shuffle(self, list(items)) if asked == purpose else shuffled(self, items, asked)

    monkeypatch.setattr(Randomness, "shuffled", faulty)


# Rule Z


def test_a_blinding_that_is_drawn_but_dropped(monkeypatch, tmp_path):
    monkeypatch.setattr(Ciphertext, "refreshed", lambda self, _: evolve(self, fresh=True))
    result = audit(study(tmp_path, "ab", topology="cloud"), checks=["Ciphertext lineage"])
    assert leaking(result) == {"researcher"}
    assert result.leaks[0].witness["recovered"] == result.leaks[0].witness["truth"]


def test_a_blinding_that_is_reused(monkeypatch, cloud):
    async def once(me, ciphertexts):
        (zero,) = await refresh(me, [ciphertexts[0].key.constant(0)])
        return tuple(evolve(each + zero, fresh=True) for each in ciphertexts)

    monkeypatch.setattr(dot, "refresh", once)
    result = audit(cloud, *FILTER, checks=["Ciphertext lineage"])
    assert leaking(result) == {"cloud", "researcher"}


def test_fixed_base_blinding_which_keeps_the_jacobi_symbol(monkeypatch, cloud):
    async def fixed_base(me, ciphertexts):
        key = ciphertexts[0].key
        powers = [pow(key.fixed_base, draw_exponent(key, me.random), key.n**2) for _ in ciphertexts]
        return tuple(map(Ciphertext.refreshed, ciphertexts, map(Blinding, powers)))

    def by_the_researcher(me, ciphertexts):
        return (fixed_base if me.name == "researcher" else refresh)(me, ciphertexts)

    monkeypatch.setattr(dot, "refresh", by_the_researcher)
    (lineage,) = audit(cloud, *FILTER, checks=["Ciphertext lineage"]).leaks
    assert lineage.coalition == ("cloud",)
    assert "DotReply" in lineage.learns


# The cloud's building blocks


@pytest.mark.parametrize(
    ("purpose", "draw", "kind"),
    [
        pytest.param("unpack mask", lambda honest, bound: 0, "UnpackRequest", id="zero"),
        pytest.param("unpack mask", lambda honest, n: honest(n >> 75), "UnpackRequest", id="top"),
        pytest.param("dot scalar mask", lambda honest, _: honest(2**6), "DotRequest", id="6 bits"),
        pytest.param("dot scalar mask", lambda honest, _: honest(2**16), "DotRequest", id="16"),
        pytest.param("compare mask", lambda honest, _: honest(2**40), "CompareRequest", id="40"),
        pytest.param("compare mask", lambda honest, n: honest(n) * 1000, "Compare", id="multiple"),
        pytest.param("compare padding", lambda honest, _: 0, "ZeroTests", id="no eta"),
    ],
)
def test_a_weak_mask_in_a_block(monkeypatch, cloud, purpose, draw, kind):
    draw_otherwise(monkeypatch, purpose, draw)
    result = audit(cloud, WEIGHTS, checks=["Accounting"])
    assert leaking(result) == {"researcher"}
    assert [kind in each.learns for each in result.leaks] == [True]


def test_the_secret_under_a_40_bit_mask_is_a_patients_bit(monkeypatch, cloud):
    draw_otherwise(monkeypatch, "dot scalar mask", lambda honest, _: honest(2**40))
    witness = audit(cloud, *FILTER, checks=["Accounting"]).leaks[0].witness
    assert witness["truth"] == (patients(0)[0][1] != "green")
    assert witness["recovered"] <= 2**40


def test_a_mask_that_two_values_share(monkeypatch, cloud):
    bits = Randomness.bits
    shared = cache(bits)
    monkeypatch.setattr(
        Randomness,
        "bits",
        lambda self, n, purpose: (shared if purpose == "dot scalar mask" else bits)(
            self, n, purpose
        ),
    )
    found = audit(cloud, *FILTER, checks=["Accounting"]).leaks[0]
    assert found.coalition == ("researcher",)
    assert found.witness["recovered"] == -1  # the first patient is red, and the second green


@pytest.mark.parametrize(
    "shuffle",
    [
        pytest.param(lambda random, bins: bins, id="none"),
        pytest.param(lambda random, bins: bins[::-1], id="fixed"),
        pytest.param(
            lambda random, bins: (bins * 2)[random.below(len(bins), "turn") :][: len(bins)],
            id="rotation",
        ),
    ],
)
@pytest.mark.slow
def test_a_curve_that_is_badly_shuffled(monkeypatch, cloud, shuffle):
    shuffle_otherwise(monkeypatch, "curve order", shuffle)
    result = audit(cloud, CURVE, checks=["Two worlds"], coalitions=["researcher"])
    assert result.leaks[0].witness["recovered"] == "two categories swap names"


def test_one_shuffle_for_two_queries(monkeypatch, tmp_path):
    shuffled = Randomness.shuffled
    order = cache(lambda random, count: shuffled(random, range(count), "curve order"))
    shuffle_otherwise(monkeypatch, "curve order", lambda r, x: [x[at] for at in order(r, len(x))])
    features = {
        "colour": '{ type = "category", levels = ["red", "green", "blue"] }',
        "dose": '{ type = "number", cuts = [4], decimals = 0 }',
    }
    path = study(tmp_path, "ab", topology="cloud", features=features)
    queries = 'cloud.strata=["dose"]', 'query.where=[{dose=["<4"]}, {dose=[">=4"]}]'
    found = audit(path, CURVE, *queries, checks=["Accounting"]).leaks[0]
    assert (found.coalition, "share a shuffle" in found.learns) == (("researcher",), True)


def test_named_counts_under_curve(monkeypatch, cloud):
    async def as_they_are(self, pair, form, totals):
        return totals

    monkeypatch.setattr(CurveRelease, "compute", as_they_are)
    assert recovers(audit(cloud, CURVE, checks=["Accounting"]), "researcher", bins_of(patients(0)))


@pytest.mark.slow
def test_stray_slots_in_a_release(monkeypatch, cloud):
    compute_release = CurveRelease.compute

    async def with_a_stray(self, pair, form, totals):
        first_bin = (await unpack.unpack(pair, [totals], form.packing))[0][2]
        block, *rest = await compute_release(self, pair, form, totals)
        return [block + first_bin, *rest]

    monkeypatch.setattr(CurveRelease, "compute", with_a_stray)
    result = audit(cloud, CURVE, checks=["Two worlds"], coalitions=["researcher"])
    assert "Release" in result.leaks[0].witness["how"]


@pytest.mark.slow
def test_the_exact_weight_under_weights(monkeypatch, cloud):
    async def unrounded(pair, features, people):
        bits = people.bit_length()
        return [await weights.spread(pair, features[0], bits, 2 * bits)] * len(features)

    monkeypatch.setattr(weights, "rounded_weights", unrounded)
    result = audit(cloud, WEIGHTS, checks=["Two worlds"], coalitions=["researcher"])
    assert result.leaks[0].witness["recovered"] == "a weight differs by less than its rounding"


def test_the_order_sent_to_the_cloud(monkeypatch, cloud):
    ask, orders = Researcher.ask, {}

    async def twice(self, where):
        answer = await ask(self, where)
        negatives = [answer.blocks[0] >> 8 * slot & 2**8 - 1 for slot in (2, 4, 6)]
        orders[self.pair.me.mailbox.codec] = bytes(sorted(range(3), key=negatives.__getitem__))
        return await ask(self, where)

    monkeypatch.setattr(Researcher, "ask", twice)
    add_a_field(monkeypatch, messages, messages.Query, lambda own: orders.get(own, b"   "))
    result = audit(cloud, checks=["Two worlds"], coalitions=["cloud"])
    assert "Query.debug" in result.leaks[0].witness["how"]


@pytest.mark.parametrize(
    ("coin", "tells"),
    [({"sign": 1}, "whether a slot is zero"), ({"order": range(8)}, "which slot is zero")],
)
@pytest.mark.slow
def test_a_comparison_without_one_of_its_coins(monkeypatch, cloud, coin, tells):
    """Only the signs of one feature are taken, to keep hundreds of runs short."""

    async def briefly(pair, features, people):
        (n0, _), (n1, _), _ = features[0]
        await compare.at_least_zero(pair, [n0 - 2, n1 - n0 - 1], 7)
        return [pair.key.constant(0)] * len(features)

    monkeypatch.setattr(weights, "rounded_weights", briefly)
    draw = compare.Coins.draw
    monkeypatch.setattr(compare.Coins, "draw", lambda *given: evolve(draw(*given), **coin))
    result = audit(cloud, WEIGHTS, checks=["Two worlds"], coalitions=["researcher"])
    assert tells in result.leaks[0].witness["how"]


def test_a_comparison_without_its_random_scale(monkeypatch, cloud):
    draw = compare.Coins.draw

    def unscaled(random, bits):
        return evolve(draw(random, bits), scales=[1] * (bits + 1))

    monkeypatch.setattr(compare.Coins, "draw", unscaled)
    (found,) = audit(cloud, WEIGHTS, checks=["Accounting"]).leaks
    assert (found.coalition, "lack random factors" in found.learns) == (("researcher",), True)


@pytest.mark.parametrize(
    ("kind", "reason"),
    [("Forward", "the field debug of Forward"), ("SealedFrame", "holds more than a message")],
)
def test_a_further_field_in_the_owners_rounds(monkeypatch, tmp_path, kind, reason):
    add_a_field(monkeypatch, messages, getattr(messages, kind), lambda _: b"counts")
    path = study(tmp_path, "abc", topology="cloud")
    result = audit(path, "validation.folds=2", checks=["Accounting"], coalitions=["cloud"])
    assert reason in result.doubts[0].reason


# The key, the rules and the noise


def test_a_short_key_share(monkeypatch, cloud):
    draw_otherwise(monkeypatch, "key share", lambda honest, _: honest(2**200))
    found = audit(cloud, checks=["Reconstructions"]).leaks
    assert [each.coalition for each in found] == [("researcher",)]
    assert "whole decryption key" in found[0].learns


def test_a_partial_decryption_of_a_stored_row(monkeypatch, cloud):
    filter_rows = layouts.filter_rows

    async def careless(pair, plan, where, rows, blocks, count):
        rows = list(rows)
        await pair.me.send(
            pair.peer, unpack.UnpackRequest(*await pair.begin_opening(rows[0][:1]), ())
        )
        await pair.me.receive(unpack.UnpackReply, pair.peer)
        return await filter_rows(pair, plan, where, rows, blocks, count)

    monkeypatch.setattr(layouts, "filter_rows", careless)
    found = audit(cloud, *FILTER, checks=["Accounting"]).leaks[0]
    assert found.coalition == ("researcher",)
    # The first patient is positive, red and under 2: slots 1, 3 and 9, each of 11 bits.
    assert int(found.witness["recovered"]) == 2**11 + 2**33 + 2**99


def test_a_cohort_that_nobody_approved(monkeypatch, cloud):
    monkeypatch.setattr(layouts, "check_cohort", lambda plan, where: None)
    monkeypatch.setattr(options, "check_cohort", lambda plan, where: None)
    result = audit(cloud, *ROWS, 'query.where.colour=["red"]', checks=["Accounting"])
    assert recovers(result, "researcher", bins_of([x for x in patients(0) if x[1] == "red"]))


def test_noise_that_is_drawn_but_not_added(monkeypatch, cloud):
    monkeypatch.setattr(Noise, "draw", lambda self, count: [1] * count)
    encrypt = service.Encryptor.encrypt
    zeros = type("Zeros", (service.Encryptor,), {"encrypt": lambda s, _, x: encrypt(s, 0, x)})
    monkeypatch.setattr(service, "Encryptor", zeros)
    result = audit(cloud, "privacy.epsilon=1", checks=["Accounting"])
    assert recovers(result, "researcher", bins_of(patients(0)))


@pytest.mark.parametrize(
    ("topology", "asker"),
    [("cloud", "researcher"), pytest.param("ring", "a", marks=pytest.mark.slow)],
)
def test_new_noise_on_a_repeat(monkeypatch, tmp_path, topology, asker):
    monkeypatch.setattr(NoisyAnswers, "noise_of", lambda *given: None)
    path = study(tmp_path, "abc", topology=topology)
    result = audit(path, "privacy.epsilon=50", checks=["Repeats"])
    assert leaking(result) == {asker}
    assert "new noise" in result.leaks[0].learns
