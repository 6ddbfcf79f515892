"""The cloud's side of an upload, which counts for nothing until its last message."""

from math import prod

from attrs import astuple

from wardsum.actors.link import Name
from wardsum.actors.party import expect
from wardsum.crypto.paillier import PublicKey
from wardsum.errors import ProtocolViolation
from wardsum.protocols.batches import batched, expect_ciphertexts
from wardsum.protocols.cloud import messages as m
from wardsum.protocols.cloud.cohorts import add_up
from wardsum.protocols.cloud.plan import CloudPlan, topic
from wardsum.store.cloud import CloudStore, Upload


class Intake:
    def __init__(
        self, plan: CloudPlan, store: CloudStore, key: PublicKey, owner: Name, start: m.UploadStart
    ) -> None:
        try:
            blocks = plan.shape(start.bins).packing.blocks
        except ValueError as error:
            raise ProtocolViolation(owner, str(error)) from None
        self._plan = plan
        self._store = store
        self._key = key
        self._owner = owner
        self._bins = start.bins
        self._batch = store.new_batch()
        self._total = [key.constant(0)] * blocks
        self._parts = self._records = 0
        strata = prod(levels + 1 for levels in plan.strata.values())
        self._fewest, self._most = (0, plan.max_rows) if plan.layout == "rows" else (strata, strata)

    def add(self, part: m.UploadPart) -> None:
        owner, blocks = self._owner, len(self._total)
        expect(part.number == self._parts, owner, "it repeated or skipped a part of its upload")
        width = blocks + self._plan.extras
        records = max(1, len(part.records) // width)
        expect_ciphertexts(part.records, records * width, self._key, owner)
        expect(self._records + records <= self._most, owner, "its upload is past the agreed size")
        self._store.add_part(self._batch, part.number, part.records)
        self._total = add_up(self._key, [self._total, *batched(part.records, width)], blocks)
        self._parts += 1
        self._records += records

    def finish(self, end: m.UploadEnd) -> None:
        owner, researchers = self._owner, self._plan.researchers.keys()
        expect(self._records >= self._fewest, owner, "it ended its upload early")
        expect(set(end.allowed) <= researchers, owner, "it allowed a stranger")
        for letter in end.letters:
            addressed = (letter.sender, letter.topic) == (owner, topic(self._key, "cuts"))
            expect(addressed and letter.recipient in researchers, owner, "it misaddressed a letter")
        upload = Upload(self._batch, end.edition, self._bins, self._total, self._records)
        self._store.finish_upload(owner, upload, map(astuple, end.letters), end.allowed)

    def abandon(self) -> None:
        self._store.abandon(self._batch)
