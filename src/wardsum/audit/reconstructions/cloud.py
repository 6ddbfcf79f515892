"""Attacks on the cloud's store, and on its key."""

from collections.abc import Iterator, Sequence
from itertools import islice

from wardsum.actors.letters import Letter
from wardsum.audit.evidence.recording import affordable
from wardsum.audit.evidence.view import View, from_lone_share
from wardsum.audit.oracle.claims import Claim, Key, Rows, Table
from wardsum.models.disclosure.own_bins import OwnBins
from wardsum.protocols.batches import batched
from wardsum.protocols.cloud import messages as m
from wardsum.protocols.cloud.layouts import cells
from wardsum.runtime.cloud.plan import cloud_plan, stored_form
from wardsum.text import counted

MOST_RECORDS = 12
MOST_OWNERS = 8


def stored_records(view: View) -> Iterator[Claim]:
    """Decrypt the first records of other parties' uploads."""
    starts = [each for each in view.received if isinstance(each.content, m.UploadStart)]
    for start in starts[:MOST_OWNERS]:
        plan, owner = cloud_plan(view.scenario), start.sender
        form = stored_form(view.scenario, OwnBins(start.content.bins, start.content.joined))
        packing = form.packing
        parts = [each for each in view.of_kind(m.UploadPart) if each.sender == owner]
        stream = ((part.id, each) for part in parts for each in part.ciphertexts)
        most = affordable(plan.key_bits) // (packing.blocks * min(len(starts), MOST_OWNERS))
        vectors, used = [], set()
        records = batched(stream, form.blocks + plan.extras)
        for record in islice(records, max(1, min(MOST_RECORDS, most))):
            if (blocks := view.open_all(each for _, each in record[: packing.blocks])) is None:
                break
            vectors.append(dict(enumerate(packing.unpack(map(record[0][1].key.centred, blocks)))))
            used.add(record[0][0])
        if plan.layout.by_patient and vectors:
            yield every_row(owner, vectors, sorted(used))
        elif vectors:
            strata = zip(cells(plan), vectors, strict=False)
            cell, vector = max(strata, key=lambda stratum: any(stratum[1].values()))
            yield Table(
                learns=f"The table of {owner} alone{', in each stratum' if cell else ''}.",
                how=f"decrypted the upload{', of which this is one stratum' if cell else ''}",
                messages=sorted(used),
                holders=(owner,),
                values=vector,
                cohort={feature: (level,) for feature, level in cell.items()},
            )


def every_row(owner: str, rows: Sequence[dict[int, int]], messages: Sequence[int]) -> Rows:
    return Rows(
        learns=f"The row of every patient of {owner}.",
        how=f"decrypted the first {counted(len(rows), 'row')} of the upload",
        messages=messages,
        holder=owner,
        rows=rows,
    )


def short_key_share(view: View) -> Iterator[Claim]:
    if not view.shares or view.scenario.dealer in view.members:
        return
    carriers = [each.id for each in view.received if any(_is_unsealed(view, x) for x in each.plain)]
    for key in filter(None, map(from_lone_share, view.shares)):
        yield Key(
            learns="The whole decryption key, and so any copy of the store or of an upload.",
            how="the other share is below n, and the two add up to 1 mod n",
            messages=carriers[:1],
            key=key,
        )


def _is_unsealed(view: View, item: object) -> bool:
    return isinstance(item, Letter) and item in view.letters
