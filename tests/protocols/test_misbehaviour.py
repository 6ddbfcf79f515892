"""A peer that breaks the protocol is named, and no wrong model comes of it."""

import re

import pytest
from attrs import evolve
from strategies import small_key
from studies import hospitals, run_rows

from wardsum.actors.mailbox import Mailbox
from wardsum.crypto.packing import Residue
from wardsum.crypto.paillier import Blinding
from wardsum.errors import RunFailed
from wardsum.protocols.cloud.plan import Condition
from wardsum.protocols.sum.keys import KeyOffer
from wardsum.protocols.sum.routes import Regroup

SITES = {name: [(0, 0, 1), (1, 1, 6)] for name in "abcd"}
BY_COLOUR = ['cloud.strata=["colour"]', 'query.where.colour=["red"]', "privacy.epsilon=100"]


@pytest.fixture
def tampering(monkeypatch):
    """Makes one party send, for each message of one kind, what `tamper` gives in its place."""
    honest_send = Mailbox.send

    def install(sender, kind, tamper):
        async def send(self, receiver, content):
            targeted = (self.name, type(content).__name__) == (sender, kind)
            for each in tamper(content) if targeted else [content]:
                await honest_send(self, receiver, each)

        monkeypatch.setattr(Mailbox, "send", send)

    return install


def twice(content):
    return [content, content]


def changed(**changes):
    return lambda content: [
        evolve(content, **{k: f(getattr(content, k)) for k, f in changes.items()})
    ]


def another_key(_):
    return small_key(seed="an impostor's").public


def unmasked(blocks):
    return tuple(each.key.constant(1).refreshed(Blinding(1)) for each in blocks)


def forged(offers):
    return (KeyOffer(bytes(range(32)), offers[0].signature), *offers[1:])


@pytest.mark.parametrize(
    ("topology", "sender", "kind", "tamper", "cause"),
    [
        ("ring", "b", "Ready", twice, "b broke the protocol: it sent Ready where Commit"),
        ("ring", "b", "MaskedSum", changed(blocks=lambda b: b * 2), "b broke the protocol"),
        ("ring", "b", "KeyOffers", changed(items=lambda i: i[1:]), "b broke the protocol"),
        ("ring", "b", "SumKey", lambda _: [Regroup(("z",))], "impossible set of dropouts"),
        ("star", "d", "AllKeyOffers", changed(offers=forged), "a key that a did not sign"),
        ("star", "d", "SumKey", changed(key=another_key), "did not sign for this sum"),
        (
            "star",
            "a",
            "MaskedSum",
            changed(blocks=unmasked),
            "no sum of valid",
        ),
        ("cloud", "b", "UploadPart", twice, "b broke the protocol: it repeated or skipped"),
        ("cloud", "b", "UploadPart", lambda _: [], "b broke the protocol: it ended its upload"),
        ("cloud", "b", "UploadStart", lambda _: [], "UploadPart out of turn"),
        (
            "cloud",
            "b",
            "UploadStart",
            changed(bins=lambda _: (10**9,)),
            "impossible number of bins",
        ),
        ("cloud", "cloud", "StudyKey", changed(signature=lambda _: bytes(64)), "a did not sign"),
        (
            "cloud",
            "cloud",
            "Release",
            changed(blocks=lambda b: [evolve(p, power=1) for p in b]),
            "matching share",
        ),
        (
            "cloud",
            "researcher",
            "Query",
            changed(where=lambda _: (Condition("colour", (0, 0)),)),
            "malformed cohort",
        ),
    ],
)
def test_tampering_ends_in_a_named_failure(tampering, topology, sender, kind, tamper, cause):
    tampering(sender, kind, tamper)
    result = run_rows(SITES, *BY_COLOUR * (topology == "cloud"), topology=topology)
    assert isinstance(result.failure, RunFailed)
    assert cause in str(result.failure)


def shorter(items):
    return items[:-1]


def longer(items):
    return items + items[-1:]


def under_another_key(blocks):
    return tuple(Residue(another_key(None), 1) for _ in blocks)


def shifted(blocks):
    return tuple(Residue(x.key, (x.value + x.key.n // 2) % x.key.n) for x in blocks)


def letter(**changes):
    return changed(letter=lambda each: evolve(each, **changes))


# On the ring a referees, and b and c blind the slots. On the star d referees, and a and b do.
LATER_ROUNDS = [
    ("ring", "d", "MaskedCounts", changed(values=shorter), "d broke .* does not fit the test"),
    ("ring", "a", "MaskedCounts", changed(values=lambda v: v * 2), "a broke .* does not fit"),
    ("star", "c", "MaskedCounts", changed(values=lambda _: b""), "c broke .* does not fit"),
    ("star", "c", "MaskedCounts", twice, "c broke the protocol"),
    ("ring", "b", "BlindedSlots", changed(values=shorter), "b broke .* does not fit the test"),
    ("ring", "c", "BlindedSlots", twice, "c broke .* it sent BlindedSlots where"),
    ("star", "b", "BlindedSlots", changed(values=longer), "b broke .* does not fit the test"),
    ("ring", "a", "Verdicts", changed(hits=shorter), "a broke .* verdicts do not fit"),
    ("star", "d", "Verdicts", changed(hits=longer), "d broke .* verdicts do not fit"),
    # Whichever hospital notices first may be waiting for the next test's verdicts.
    ("star", "d", "Verdicts", twice, "d broke .* (it sent Verdicts where|verdicts do not fit)"),
    ("ring", "b", "MaskedPart", changed(blocks=longer), "b broke .* does not fit the sum"),
    ("star", "a", "MaskedPart", changed(blocks=shorter), "a broke .* does not fit the sum"),
    ("star", "a", "MaskedPart", changed(blocks=under_another_key), "a broke the protocol"),
    ("ring", "c", "MaskedPart", changed(blocks=shifted), "no sum of valid contributions"),
    ("ring", "d", "MaskedSums", changed(values=shorter), "d broke .* does not fit the sum"),
    ("star", "c", "MaskedSums", changed(values=longer), "c broke .* does not fit the sum"),
    ("ring", "c", "Corrections", changed(values=shorter), "c broke .* does not fit the circuit"),
    ("star", "b", "Corrections", changed(values=lambda _: bytes(8)), "b broke .* not fit the circ"),
    ("ring", "b", "MaskedValues", changed(values=longer), "b broke .* do not fit the circuit"),
    ("star", "d", "MaskedValues", changed(values=shorter), "d broke .* do not fit the circuit"),
    ("star", "d", "Outputs", changed(values=longer), "d broke .* outputs do not fit"),
    ("cloud", "d", "Forward", letter(recipient="z"), "d broke .* misaddressed"),
    ("cloud", "d", "Collect", changed(sender=lambda _: "researcher"), "d broke .* a stranger's"),
    ("cloud", "d", "Deposit", twice, "d broke .* repeats itself"),
    ("cloud", "cloud", "Forward", letter(signature=bytes(64)), "cloud broke the protocol"),
    ("cloud", "cloud", "Forward", twice, "cloud broke the protocol"),
]
QUERIES = [
    ("cloud", "researcher", "BlindTestBits", changed(hits=shorter), "researcher broke .* verdicts"),
    ("cloud", "researcher", "BlindTestBits", twice, "researcher broke .* BlindTestBits where"),
    ("cloud", "cloud", "BlindTestStart", changed(prime=lambda _: 0), "cloud broke .* impossible"),
    ("cloud", "cloud", "BlindTestPart", changed(blocks=lambda _: ()), "cloud broke .* empty part"),
    ("cloud", "cloud", "Release", changed(groups=shorter), "cloud broke .* do not fit the table"),
    ("cloud", "cloud", "Release", changed(groups=lambda _: b"\0\0\1\1" * 2), "first bin"),
]


@pytest.mark.parametrize(
    ("topology", "sender", "kind", "tamper", "cause", "folds"),
    [(*each, 2) for each in LATER_ROUNDS] + [(*each, 0) for each in QUERIES],
)
def test_tampering_with_a_blind_test_or_a_later_round_ends_in_a_named_failure(
    tampering, topology, sender, kind, tamper, cause, folds
):
    tampering(sender, kind, tamper)
    sites = hospitals(20, names="abcd")
    result = run_rows(sites, "privacy.min_cell=2", f"validation.folds={folds}", topology=topology)
    assert isinstance(result.failure, RunFailed)
    assert re.search(cause, str(result.failure))
    assert not result.answers
