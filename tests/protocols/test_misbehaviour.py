"""A peer that breaks the protocol is named, and no wrong model comes of it."""

import pytest
from attrs import evolve
from strategies import small_key
from studies import run_rows

from wardsum.actors.mailbox import Mailbox
from wardsum.errors import RunFailed
from wardsum.protocols.cloud.plan import Condition
from wardsum.protocols.sum.routes import Regroup
from wardsum.protocols.sum.secure_sum import KeyOffer

SITES = {name: [(0, 0, 1), (1, 1, 6)] for name in "abcd"}
BY_COLOUR = ['cloud.strata=["colour"]', 'query.where.colour=["red"]', "privacy.epsilon=100"]


def twice(content):
    return [content, content]


def changed(**changes):
    return lambda content: [
        evolve(content, **{k: f(getattr(content, k)) for k, f in changes.items()})
    ]


def another_key(_):
    return small_key(seed="an impostor's").public


def forged(offers):
    return (KeyOffer(bytes(range(32)), offers[0].signature), *offers[1:])


@pytest.mark.parametrize(
    ("topology", "sender", "kind", "tamper", "cause"),
    [
        ("ring", "b", "MaskedSum", twice, "b broke the protocol: it sent MaskedSum where Commit"),
        ("ring", "b", "MaskedSum", changed(blocks=lambda b: b * 2), "b broke the protocol"),
        ("ring", "b", "KeyOffers", changed(items=lambda i: i[1:]), "b broke the protocol"),
        ("ring", "b", "SumKey", lambda _: [Regroup(("z",))], "impossible set of dropouts"),
        ("star", "d", "AllKeyOffers", changed(offers=forged), "a key that a did not sign"),
        ("star", "d", "SumKey", changed(key=another_key), "did not sign for this sum"),
        ("star", "a", "SelfSeeds", changed(items=lambda _: (bytes(32),)), "no sum of valid"),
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
def test_tampering_ends_in_a_named_failure(monkeypatch, topology, sender, kind, tamper, cause):
    honest_send = Mailbox.send

    async def send(self, receiver, content):
        targeted = (self.name, type(content).__name__) == (sender, kind)
        for each in tamper(content) if targeted else [content]:
            await honest_send(self, receiver, each)

    monkeypatch.setattr(Mailbox, "send", send)
    result = run_rows(SITES, *BY_COLOUR * (topology == "cloud"), topology=topology)
    assert isinstance(result.failure, RunFailed)
    assert cause in str(result.failure)
