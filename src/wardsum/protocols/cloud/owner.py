"""An owner: encrypts its records, uploads them, and may then go offline."""

import hashlib
import hmac
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import count

from attrs import frozen

from wardsum.actors.letters import seal, unseal
from wardsum.actors.link import Name
from wardsum.actors.party import Party
from wardsum.crypto.masks import digest
from wardsum.crypto.packing import Packing
from wardsum.crypto.paillier import PrivateKey, PublicKey
from wardsum.errors import ProtocolViolation
from wardsum.protocols.batches import Encryption, batched
from wardsum.protocols.cloud import messages as m
from wardsum.protocols.cloud.keys import fetch_key, fetch_or_deal_key, reply
from wardsum.protocols.cloud.plan import CloudPlan, topic

_CIPHERTEXTS_IN_A_PART = 256

Respond = Callable[[bytes], tuple[Sequence[int], Sequence[int]]]
"""From a survey's question to this owner's vector, and the public bounds of its slots.
Raises ValueError on a question that makes no sense."""


@frozen(repr=False)
class Contribution:
    records: Iterable[Sequence[int]]
    """Plaintexts for each row or stratum: its packed blocks, then the plan's extras."""
    count: int
    bins: tuple[int, ...]
    """A sole owner's numbers of bins, which the cloud needs."""
    cuts: bytes
    """Its cut points, which the cloud must not see. Their length depends on `bins` alone."""


async def upload(
    me: Party, plan: CloudPlan, contribution: Contribution, allowed: Sequence[Name] = ()
) -> PublicKey:
    """`allowed` researchers may have an exact answer from this data, even after one from other."""
    dealing = me.name == plan.dealer
    key = await fetch_or_deal_key(me, plan) if dealing else (await fetch_key(me, plan)).key
    public = key.public if isinstance(key, PrivateKey) else key
    width = plan.shape(contribution.bins).packing.blocks + plan.extras
    encryption = Encryption(me, key, expected=contribution.count * width)
    part_size = max(1, _CIPHERTEXTS_IN_A_PART // width)
    batches = batched(contribution.records, part_size * me.compute.workers)
    content = hashlib.sha256(contribution.cuts)

    await me.send(plan.cloud, m.UploadStart(contribution.bins))
    numbers, done = count(), 0
    while records := await me.compute.run(partial(next, batches, None)):
        plaintexts = [plaintext for record in records for plaintext in record]
        content.update("".join(f"{plaintext:x} " for plaintext in plaintexts).encode())
        for part in batched(await encryption.encrypt(plaintexts), part_size * width):
            await me.send(plan.cloud, m.UploadPart(next(numbers), tuple(part)))
        done += len(records)
        me.observer.progress(me.name, "encrypting", done, contribution.count)

    letters = tuple(
        seal(me, researcher, topic(public, "cuts"), m.SealedCuts(contribution.cuts))
        for researcher, policy in plan.researchers.items()
        if policy == "model" and contribution.bins
    )
    # Keyed, so that the cloud can tell a repeated upload from a changed one but test no guess.
    edition = hmac.digest(digest([b"edition", me.identity.signing_key]), content.digest(), "sha256")
    await me.send(plan.cloud, m.UploadEnd(edition, letters, tuple(allowed)))
    await reply(me, plan, m.UploadStored)
    return public


async def answer_surveys(me: Party, plan: CloudPlan, key: PublicKey, respond: Respond) -> None:
    """Stay online, and add this owner's part to each of the validator's further sums."""
    assert plan.validator is not None
    me.observer.progress(me.name, f"staying online for {plan.validator}", 0, None)
    encryption = Encryption(me, key)
    for number in range(plan.surveys):
        letter = (await me.receive(m.Survey, plan.cloud)).letter
        subject = topic(key, f"survey {number}")
        sealed = unseal(me, m.SealedQuestion, letter, plan.validator, subject, plan.cloud)
        try:
            vector, bounds = await me.compute.run(partial(respond, sealed.question))
        except ValueError:
            raise ProtocolViolation(plan.validator, "it asked a malformed question") from None
        blocks = Packing(plan.key_bits, bounds, len(plan.owners)).pack(vector)
        await me.send(plan.cloud, m.SurveyReply(await encryption.encrypt(blocks)))
