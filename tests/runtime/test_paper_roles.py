"""The printed protocols give the plaintext result, and keep their leaks."""

import json
import statistics
from fractions import Fraction

import pytest
from attrs import evolve
from hypothesis import given, settings
from strategies import sites
from studies import run_rows, table

from wardsum.actors.codec import Codec
from wardsum.actors.party import Observer
from wardsum.crypto.paillier import PrivateKey, PublicKey
from wardsum.errors import PeerSilent, Refused
from wardsum.runtime.options import RunOptions
from wardsum.runtime.runner import attempt

FULL = RunOptions(transport="simulated", seed=1, full_trace=True)
PLAINTEXT = RunOptions(transport="plaintext")
READINGS = [("ring", "paper"), ("star", "paper"), ("star", "paper-flat")]
CLASSES = ("x", "y", "z")

TOY = [(0, 3), (4, 0), (1, 2), (0, 2), (0, 3)]
"""The positives and negatives of R, G, Y, B and W in the paper's Fig. 1."""
NINE_RATES = [(positives, 8 - positives) for positives in range(9)]
FIVE = {f"h{at}": [(0, 0, at), (1, 1, -at)] * at + [(1, 2, 9)] for at in range(1, 6)}


class Notes(Observer):
    def __init__(self):
        self.texts = []

    def note(self, party, text):
        self.texts += [text] * (party == "researcher")


def rimarc(owners, *overrides, **settings):
    return run_rows(owners, "variant=paper", *overrides, topology="cloud", **settings)


def rows_of(counts):
    return [(y, at) for at, (p, n) in enumerate(counts) for y in [1] * p + [0] * n]


def one_feature(counts, *overrides, options=FULL):
    features = {"f": f'{{ type = "category", levels = {list(range(len(counts)))} }}'}
    return rimarc({"owner": rows_of(counts)}, *overrides, features=features, options=options)


def bayes(hospitals, topology, variant, *overrides, **settings):
    overrides = f"variant={variant}", "key_bits=384", *overrides
    return run_rows(hospitals, *overrides, model="naive-bayes", topology=topology, **settings)


def sent(result, kind):
    codec = Codec()
    decoded = [(entry, codec.decode(entry.payload)) for entry in result.trace.entries]
    return [content for entry, content in decoded if entry.type == kind]


def ranks(result):
    (answer,) = result.answers
    return answer.summary.features


def key_of(result, party):
    (held,) = [h for h in result.trace.held if (h.party, h.label) == (party, "paillier key")]
    p, q, base = (int(held.value[part], 16) for part in ("p", "q", "fixed_base"))
    return PrivateKey(PublicKey(p * q, base), p, q)


def draws(result, party, purpose):
    return [d.value for d in result.trace.draws if (d.party, d.purpose) == (party, purpose)]


def pairwise_auc(counts):
    """How often a positive's category has a higher rate than a negative's. Ties count half."""
    rated = [(Fraction(p, p + n), p, n) for p, n in counts if p + n]
    wins = sum(p * n * ((a > b) + (a >= b)) for a, p, _ in rated for b, _, n in rated)
    return Fraction(wins, 2 * sum(p for p, _ in counts) * sum(n for _, n in counts))


def test_the_toy_example(tmp_path):
    one_feature(TOY).save(tmp_path)
    summary = json.loads((tmp_path / "result.json").read_text())
    feature = summary["features"]["f"]
    assert (feature["auc"], feature["weight"]) == ("49/50", "24/25")
    assert feature["roc"] == [["0", "0"], ["0", "4/5"], ["1/5", "1"], ["1", "1"]]
    assert any("known to leak" in note for note in summary["notes"])
    assert not (tmp_path / "model.json").exists()


def test_the_toy_example_takes_the_printed_steps():
    result = one_feature(TOY)
    decrypt = key_of(result, "researcher").decrypt
    assert len(sent(result, "EncryptedBits")[0].values) == 15 * (1 + 5)
    assert [len(each.a) for each in sent(result, "MaskedFactors")] == [15 * 5, 5, 5, 5, 5]
    (r,), (scores,) = draws(result, "cloud", "sort mask"), sent(result, "ShuffledScores")
    assert sorted(decrypt(each) - (r + 1) for each in scores.values) == [0, 0, 0, 72, 216]
    points = list(map(decrypt, sent(result, "RocNumerators")[0].values))
    assert (points[:6], points[-2:], len(points)) == ([0, 0, 0, 4, 2, 5], [10, 5], 2 * 6)


def test_the_scores_are_shuffled_anew_in_each_run():
    runs = [one_feature(TOY, options=RunOptions(full_trace=True)) for _ in range(12)]
    assert len({sent(run, "ScoreOrder")[0].positions[:2] for run in runs}) > 1


def test_a_small_mask_bound_shows_the_researcher_labels():
    counts = [(3, 4)] * 10
    result = one_feature(counts, "paper.mask_bound=100")
    key, labels = key_of(result, "researcher"), [y for y, _ in rows_of(counts)]
    masked = [key.public.centred(key.decrypt(b)) for b in sent(result, "MaskedFactors")[0].b]
    proved = {at // 10: int(value == 0) for at, value in enumerate(masked) if value in (0, -100)}
    assert proved
    assert proved == {row: labels[row] for row in proved}


@pytest.mark.parametrize(
    ("counts", "cause"),
    [
        (NINE_RATES, None),
        ([*NINE_RATES, (0, 0)], "an empty category zeroes Eq. 2"),
        (NINE_RATES * 3, "Eq. 2 overflows the key"),
    ],
)
def test_where_equation_2_fails_the_auc_is_still_right(counts, cause, monkeypatch):
    # Overflowing even the smallest key that a scenario allows would take 60,000 products.
    monkeypatch.setattr("wardsum.actors.codec.SMALLEST_KEY_BITS", 64)
    scenario, notes = evolve(one_feature(counts, options=PLAINTEXT).scenario, key_bits=64), Notes()
    result = attempt(scenario, evolve(FULL, observer=notes), {"owner": table(rows_of(counts))})
    assert ranks(result)["f"].auc == pairwise_auc(counts)
    assert notes.texts == [f"f: {cause}, so its ROC steps were sorted anew"] * bool(cause)


@settings(max_examples=25)
@given(sites(classes=3, fewest=1, most=3))
def test_printed_rimarc_equals_plaintext(owners):
    expected = rimarc(owners, classes=CLASSES, options=PLAINTEXT)
    result = rimarc(owners, classes=CLASSES)
    assert (ranks(result), result.summary["parties"]) == (ranks(expected), list(owners))


def test_a_sole_owner_bins_its_numbers_and_rows_span_messages():
    owners = {"a": [(int(x % 7 < x // 30), x, x % 5) for x in range(200)]}
    features = dict.fromkeys(("u", "v"), '{ type = "number" }')
    result = rimarc(owners, features=features, options=FULL)
    expected = rimarc(owners, features=features, options=PLAINTEXT)
    assert len(sent(result, "EncryptedBits")) > 1
    assert ranks(result) == ranks(expected)


def test_a_dealer_hands_the_whole_key_to_the_researcher_alone():
    result = rimarc(FIVE, extra='[parties.notary]\nrole = "dealer"', options=FULL)
    holders = {each.party for each in result.trace.held if each.label == "paillier key"}
    assert holders == {"notary", "researcher"}
    assert key_of(result, "researcher") == key_of(result, "notary")
    assert ranks(result) == ranks(rimarc(FIVE, options=PLAINTEXT))


@pytest.mark.parametrize(("topology", "variant"), READINGS)
@settings(max_examples=15)
@given(sites(classes=3))
def test_printed_naive_bayes_equals_plaintext(topology, variant, hospitals):
    expected = bayes(hospitals, topology, variant, classes=CLASSES, options=PLAINTEXT).model.fitted
    takings = bayes(hospitals, topology, variant, classes=CLASSES).by_party
    assert [each.analyses[0].fit.model for each in takings.values()] == [expected] * len(hospitals)


@pytest.mark.parametrize(("topology", "variant"), READINGS)
def test_negative_and_fractional_values_are_exact(topology, variant):
    tenths = {"a": [(0, -1), (1, 5)], "b": [(0, -2), (1, 7)], "c": [(0, 2)]}
    features = {"x": '{ type = "number", decimals = 1 }'}
    (feature,) = bayes(tenths, topology, variant, features=features).model.fitted.features
    values = [Fraction(-1, 10), Fraction(-2, 10), Fraction(2, 10)]
    assert feature.means["no"] == statistics.mean(values)
    assert feature.variances["no"] == statistics.variance(values)


def test_the_key_holder_can_read_the_running_total_on_every_link():
    result = bayes(FIVE, "ring", "paper", options=FULL)
    decrypt, x = key_of(result, "h1").decrypt, sent(result, "AdditionKey")[0].modulus.value
    first_counts = [decrypt(each.values[0]) for each in sent(result, "RingPrefix")[:5]]
    assert [count % x for count in first_counts] == [1, 3, 6, 10, 15]
    assert min(first_counts) > x


def test_the_flat_hub_can_read_every_spoke():
    result = bayes(FIVE, "star", "paper-flat", options=FULL)
    p, y_k = sent(result, "AdditionKey")[0].modulus.value, draws(result, "h5", "star factor")[0] + 1
    codec, y = Codec(), {}
    for entry in result.trace.entries:
        content = codec.decode(entry.payload)
        if entry.type == "SpokeQuotients":
            y.setdefault(entry.sender, content.values)
    shares = draws(result, "h5", "star share")[:: len(y["h1"])][:3]
    shares.append(5 - sum(shares))
    read = [(y[f"h{at}"][0].value * y_k - s) % p for at, s in enumerate(shares, 1)]
    assert read == [1, 2, 3, 4]


def test_the_recursion_pairs_every_two_hospitals():
    entries = bayes(FIVE, "star", "paper").trace.entries
    pairs = {(each.sender, each.receiver) for each in entries if each.type == "SpokeValues"}
    assert pairs == {(a, b) for a in FIVE for b in FIVE if a < b}


@pytest.mark.parametrize("variant", ["paper", "paper-flat"])
def test_a_key_too_small_for_the_star_is_refused_before_any_message(variant):
    result = bayes(FIVE, "star", variant, "key_bits=256")
    assert isinstance(result.failure, Refused)
    assert "needs key_bits = 348" in str(result.failure)
    assert not result.trace.entries
    assert bayes(FIVE, "star", variant, "key_bits=348").model is not None


@pytest.mark.parametrize("rows", [[], [(1, 0, 3)]])
def test_fewer_than_two_classes_are_refused(rows):
    holders = dict.fromkeys("abc", rows)
    for result in [rimarc(holders), *(bayes(holders, *reading) for reading in READINGS)]:
        assert isinstance(result.failure, Refused)
        assert "fewer than two classes" in str(result.failure)


def test_a_crash_fails_the_run_and_names_the_party():
    crash = {
        "extra": '[[faults]]\nkind = "crash"\nparty = "h2"\nafter_messages = 1',
        "options": FULL,
    }
    for result in [rimarc(FIVE, **crash), *(bayes(FIVE, *each, **crash) for each in READINGS)]:
        assert isinstance(result.failure, PeerSilent)
        assert "h2" in str(result.failure)
        assert not result.answers
