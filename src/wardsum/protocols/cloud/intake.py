"""The cloud's side of an upload, which counts for nothing until its last message."""

from attrs import astuple

from wardsum.actors.link import Name
from wardsum.actors.party import expect
from wardsum.crypto.paillier import PublicKey
from wardsum.errors import Refused
from wardsum.protocols.batches import batched, expect_ciphertexts
from wardsum.protocols.cloud import messages as m
from wardsum.protocols.cloud.layouts import add_up
from wardsum.protocols.cloud.plan import CloudPlan, topic
from wardsum.store.cloud import CloudStore, Upload


class Intake:
    """One upload under way, whose records each have so many `blocks`."""

    def __init__(
        self,
        plan: CloudPlan,
        store: CloudStore,
        key: PublicKey,
        owner: Name,
        start: m.UploadStart,
        blocks: int,
    ) -> None:
        self._plan = plan
        self._store = store
        self._key = key
        self._owner = owner
        self._start = start
        self._batch = store.new_batch()
        self._total = [key.constant(0)] * blocks
        self._parts = self._records = 0
        self._agreed = plan.layout.records(plan)

    def add(self, part: m.UploadPart) -> None:
        owner, blocks = self._owner, len(self._total)
        expect(part.number == self._parts, owner, "it repeated or skipped a part of its upload")
        width = blocks + self._plan.extras
        records = max(1, len(part.records) // width)
        expect_ciphertexts(part.records, records * width, self._key, owner)
        fits = self._records + records < self._agreed.stop
        expect(fits, owner, "its upload is past the agreed size")
        self._store.add_part(self._batch, part.number, part.records)
        self._total = add_up(self._key, [self._total, *batched(part.records, width)], blocks)
        self._parts += 1
        self._records += records

    def finish(self, end: m.UploadEnd) -> None:
        """Raises Refused if an empty upload would take the place of patients by accident."""
        owner, plan, store = self._owner, self._plan, self._store
        expect(self._records in self._agreed, owner, "it ended its upload early")
        expect(set(end.allowed) <= set(plan.researchers), owner, "it allowed a stranger")
        cuts, rounds = topic(self._key, "cuts"), topic(self._key, plan.rounds)
        for letter in end.letters:
            addressed = letter.sender == owner and letter.topic in (cuts, rounds)
            expect(
                addressed and letter.recipient in plan.researchers,
                owner,
                "it misaddressed a letter",
            )
        earlier = store.uploads().get(owner)
        if earlier and earlier.has_patients and not (end.has_patients or end.may_withdraw):
            self.abandon()
            raise Refused(
                f"the file of {owner} has no patients, so the cloud has kept its earlier upload. "
                "To withdraw them all, upload again with --allow-difference"
            )
        upload = Upload(
            batch=self._batch,
            edition=end.edition,
            bins=self._start.bins,
            total=self._total,
            records=self._records,
            joined=self._start.joined,
            has_patients=end.has_patients,
            terms=end.terms,
        )
        letters = [astuple(each) for each in end.letters if each.topic == cuts]
        store.finish_upload(owner, upload, letters, end.allowed)
        store.keep_transcripts(astuple(each) for each in end.letters if each.topic == rounds)

    def abandon(self) -> None:
        self._store.abandon(self._batch)
