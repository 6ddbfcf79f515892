"""An owner: encrypts its records, uploads them, and may then go offline."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import count

from attrs import evolve, frozen

from wardsum.actors.letters import seal
from wardsum.actors.link import Name
from wardsum.actors.party import Party
from wardsum.crypto.paillier import PrivateKey, PublicKey
from wardsum.protocols.batches import Encryption, batched
from wardsum.protocols.cloud import messages as m
from wardsum.protocols.cloud.keys import fetch_key, fetch_or_deal_key, reply
from wardsum.protocols.cloud.plan import CloudPlan, topic
from wardsum.protocols.cloud.rounds import read_transcript, seal_transcript

_CIPHERTEXTS_IN_A_PART = 256


@frozen(kw_only=True, repr=False)
class Contribution:
    """All that an owner gives the cloud. `messages` says what the plain fields mean."""

    start: m.UploadStart
    records: Iterable[Sequence[int]]
    """Plaintexts for each row or stratum: its packed blocks, then the layout's extras."""
    count: int
    width: int
    end: m.UploadEnd
    """Without its letters, which need the study's key."""
    cuts: Mapping[Name, m.SealedCuts]
    """For each researcher who may know a sole owner's bins."""


@frozen(repr=False)
class Receipt:
    """The cloud has stored the upload."""

    key: PublicKey
    transcript: m.SealedTranscript | None
    """The answers of the further rounds, if they have been held on this same data before."""


async def upload(
    me: Party,
    plan: CloudPlan,
    contribution: Contribution,
    commit: Callable[[PublicKey], Awaitable[m.SealedTranscript | None]],
) -> Receipt:
    """`commit` is given the store's key before anything is sent. A sole owner needs nobody for
    further rounds, so it returns their answers, which are left with the upload.

    Raises Refused if `commit` does, or if the cloud keeps the owner's earlier upload.
    """
    dealing = me.name == plan.dealer
    key = await fetch_or_deal_key(me, plan) if dealing else (await fetch_key(me, plan)).key
    public = key.public if isinstance(key, PrivateKey) else key
    transcript = await commit(public)
    await me.send(plan.cloud, contribution.start)
    await _send_records(me, plan, key, contribution)
    letters = [
        seal(me, researcher, topic(public, "cuts"), cuts)
        for researcher, cuts in contribution.cuts.items()
    ]
    if transcript is not None and plan.coordinator:
        letters.append(seal_transcript(me, plan, public, plan.coordinator, transcript))
    end = evolve(contribution.end, letters=tuple(letters))  # type: ignore[misc]
    await me.send(plan.cloud, end)
    kept = (await reply(me, plan, m.UploadStored)).transcripts
    return Receipt(public, read_transcript(me, plan, public, kept) if kept else None)


async def _send_records(
    me: Party, plan: CloudPlan, key: PublicKey | PrivateKey, contribution: Contribution
) -> None:
    width = contribution.width
    encryption = Encryption(me, key, expected=contribution.count * width)
    part_size = max(1, _CIPHERTEXTS_IN_A_PART // width)
    batches = batched(contribution.records, part_size * me.compute.workers)
    numbers, done = count(), 0
    while records := await me.compute.run(partial(next, batches, None)):
        plaintexts = [plaintext for record in records for plaintext in record]
        for part in batched(await encryption.encrypt(plaintexts), part_size * width):
            await me.send(plan.cloud, m.UploadPart(next(numbers), tuple(part)))
        done += len(records)
        me.observer.progress(me.name, "encrypting", done, contribution.count)
