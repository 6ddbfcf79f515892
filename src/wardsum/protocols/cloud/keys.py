"""Dealing the study's key, and fetching it from the cloud."""

import math
from typing import TypeVar

import trio

from wardsum.actors.letters import seal
from wardsum.actors.mailbox import Kinds
from wardsum.actors.party import Party, expect
from wardsum.crypto.paillier import PrivateKey, PublicKey
from wardsum.crypto.split_key import split
from wardsum.errors import Refused, RunFailed
from wardsum.protocols.batches import generate_key
from wardsum.protocols.cloud import messages as m
from wardsum.protocols.cloud.plan import CloudPlan, topic
from wardsum.text import duration

M = TypeVar("M")

_LONGEST_REFUSAL = 1000


async def reply(me: Party, plan: CloudPlan, kinds: Kinds[M]) -> M:
    """Return the cloud's answer to a request, once it has one.

    Raises Refused if that is its answer, and RunFailed if those whom it needs do not come in time.
    """
    allowed = (*(kinds if isinstance(kinds, tuple) else (kinds,)), m.Refusal, m.Waiting)
    content: M | m.Refusal | m.Waiting = await me.receive(allowed, plan.cloud)
    deadline = trio.current_time() + me.wait
    while isinstance(content, m.Waiting):
        known = set(content.parties) <= {plan.dealer, plan.coordinator, *plan.owners}
        expect(known, plan.cloud, "it waits for a stranger")
        absent = ", ".join(content.parties)
        if absent:
            me.observer.note(me.name, f"waiting for {absent} to reach the cloud")
        with trio.move_on_at(deadline if absent else math.inf) as wait:
            content = await me.receive(allowed, plan.cloud)
        if wait.cancelled_caught:
            raise RunFailed(f"{absent} did not reach the cloud within {duration(me.wait)} (--wait)")
    if isinstance(content, m.Refusal):
        raise Refused(content.rule[:_LONGEST_REFUSAL])
    return content


async def fetch_key(me: Party, plan: CloudPlan) -> m.StudyKey:
    await me.send(plan.cloud, m.KeyRequest())
    return _checked(me, plan, await reply(me, plan, m.StudyKey))


async def fetch_or_deal_key(me: Party, plan: CloudPlan) -> PublicKey | PrivateKey:
    """As the dealer. The private key is returned only when it is new, and is never stored."""
    await me.send(plan.cloud, m.KeyRequest())
    answer: m.StudyKey | m.PleaseDeal = await reply(me, plan, (m.StudyKey, m.PleaseDeal))
    if isinstance(answer, m.StudyKey):
        return _checked(me, plan, answer).key

    private = await generate_key(me, plan.key_bits)
    key, shares = private.public, []
    for researcher in plan.researchers:
        clouds, theirs = split(private, me.random)
        letter = seal(me, researcher, topic(key, "share"), m.SealedShare(theirs))
        shares.append(m.DealtShare(clouds, letter))
    await me.send(
        plan.cloud, m.Deal(key, me.identity.sign(*plan.key_statement(key)), tuple(shares))
    )
    expect((await reply(me, plan, m.StudyKey)).key == key, plan.cloud, "it stored another key")
    return private


def _checked(me: Party, plan: CloudPlan, answer: m.StudyKey) -> m.StudyKey:
    signed = me.directory[plan.dealer].has_signed(answer.signature, *plan.key_statement(answer.key))
    expect(signed, plan.cloud, f"it sent a key that {plan.dealer} did not sign")
    return answer
