"""Attacks on the messages that the two papers print."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, islice, pairwise

from wardsum.audit.evidence.recording import Message, affordable
from wardsum.audit.evidence.view import View, replay_shuffle
from wardsum.audit.oracle.claims import Claim, Labels, Order, ScoreGaps, Table, UnnamedBins
from wardsum.audit.oracle.truth import Roster
from wardsum.audit.reconstructions.cloud import MOST_OWNERS, MOST_RECORDS, every_row
from wardsum.audit.reconstructions.sums import whose
from wardsum.crypto.paillier import Ciphertext
from wardsum.models.data.schema import Schema
from wardsum.models.questions.running import total
from wardsum.protocols.batches import batched
from wardsum.protocols.paper import rimarc
from wardsum.protocols.paper.addition import AdditionKey, ClassMeans, PooledStatistics
from wardsum.protocols.paper.multiplication import MaskedFactors
from wardsum.protocols.paper.ring import RingPrefix
from wardsum.protocols.paper.star import SpokeQuotients
from wardsum.runtime.roles.printed import TwoRounds
from wardsum.text import counted

_MOST_FEATURES = 3


def broadcast(view: View) -> Iterator[Table]:
    schema = Schema(view.scenario.recipe)
    values, messages = announcement(view, PooledStatistics)
    if values and len(values) == schema.size:
        totals = TwoRounds(schema).joined(values)
        if others := tuple(name for name in view.scenario.holders if name not in view.members):
            own = total([[0] * schema.size, *view.tallies.values()])
            yield Table(
                learns=whose(others),
                how="subtracted the coalition's own tables from the total",
                messages=messages[:1],
                holders=others,
                values=dict(enumerate(map(int.__sub__, totals, own))),
            )


def announcement(view: View, kind: type) -> tuple[list[int], list[int]]:
    """The values of one copy of the leader's announcement, and the ids of its messages."""
    copies = view.of_kind(kind)
    parts = [each for each in copies if each.receiver == copies[0].receiver]
    values = [x.key.centred(x.value) for part in parts for x in part.content.values]
    return values, [part.id for part in parts]


def ring_prefixes(view: View) -> Iterator[Table]:
    """Mod X the masks are gone, and two links' running totals differ by the hospitals between."""
    hospitals, links = view.scenario.holders, view.of_kind(RingPrefix)
    most = max(2, affordable(view.scenario.key_bits) // len(hospitals))
    start, before, earlier = 0, [0] * most, list[int]()
    for at, name in enumerate(hospitals):
        parts = [each for each in links if each.sender == name]
        if prefix := view.open_all(islice(_ciphertexts(parts), most)):
            between, ids = hospitals[start : at + 1], [part.id for part in parts]
            if set(between).isdisjoint(view.members):
                how = "decrypted the running total on either side, and reduced the difference mod X"
                values = list(map(int.__sub__, prefix, before))
                yield _table(view, between, values, how, earlier + ids)
            start, before, earlier = at + 1, prefix, ids


def star_inputs(view: View) -> Iterator[Table]:
    """A spoke's y_i is (x_i + s_i)/y_k, and the hub chose both s_i and y_k."""
    *spokes, hub = view.scenario.holders
    replies = view.of_kind(SpokeQuotients)
    if hub not in view.members or not replies:
        return
    by_spoke = {spoke: [each for each in replies if each.sender == spoke] for spoke in spokes}
    factors = [1 + draw.value for draw in view.drawn(hub, "star factor")]
    drawn = (draw.value for draw in view.drawn(hub, "star share"))
    shares: dict[str, list[int]] = {spoke: [] for spoke in spokes[:-1]}
    for batch in by_spoke[spokes[0]]:
        for given in shares.values():
            given += islice(drawn, len(batch.content.values))
    rounds, own = TwoRounds(Schema(view.scenario.recipe)), view.tallies[hub]
    values = rounds.first(own)
    if len(means := announcement(view, ClassMeans)[0]) == rounds.gaussians:
        values += rounds.second(own, means)
    shares[spokes[-1]] = [x - sum(s) for x, *s in zip(values, *shares.values(), strict=False)]
    for spoke, parts in by_spoke.items():
        if parts and spoke not in view.members:
            quotients = (each.value for part in parts for each in part.content.values)
            inputs = [y * k - s for y, k, s in zip(quotients, factors, shares[spoke], strict=False)]
            how = "multiplied the spoke's reply by the hub's factor, and took off the hub's share"
            yield _table(view, (spoke,), inputs, how, [part.id for part in parts])


def _table(
    view: View, holders: Roster, residues: Sequence[int], how: str, messages: Sequence[int]
) -> Table:
    """From the values of the paper's two rounds, mod its public prime."""
    schema, modulus = Schema(view.scenario.recipe), view.of_kind(AdditionKey)[0].content.modulus
    rounds, half = TwoRounds(schema), modulus.value // 2
    signed = [(each + half) % modulus.value - half for each in residues]
    early = rounds.first(range(schema.size))
    values = dict(zip(early, signed, strict=False))
    if len(signed) == schema.size:
        # The second round is the sum of squares, plus terms that the first has given.
        vector = [values.get(slot, 0) for slot in range(schema.size)]
        known = rounds.second(vector, announcement(view, ClassMeans)[0])
        later = [slot for slot in range(schema.size) if slot not in values]
        values |= zip(later, map(int.__sub__, signed[len(early) :], known), strict=True)
    values = dict(sorted(values.items()))
    return Table(learns=whose(holders), how=how, messages=messages, holders=holders, values=values)


def stored_bits(view: View) -> Iterator[Claim]:
    shapes = [each for each in view.received if isinstance(each.content, rimarc.DatasetShape)]
    for shape in [each for each in shapes if each.sender in view.scenario.holders][:MOST_OWNERS]:
        parts = [each for each in view.of_kind(rimarc.EncryptedBits) if each.sender == shape.sender]
        width = 1 + sum(shape.content.categories)
        rows = max(1, min(MOST_RECORDS, affordable(view.scenario.key_bits) // width // len(shapes)))
        if bits := view.open_all(islice(_ciphertexts(parts), rows * width)):
            vectors = [
                {label: 1} | {2 + 2 * at + label: bit for at, bit in enumerate(one_hot)}
                for label, *one_hot in batched(bits, width)
            ]
            yield every_row(shape.sender, vectors, [parts[0].id])


def labels(view: View) -> Iterator[Claim]:
    """Algorithm 1 masks each label once for every category, with an r from 1 to K."""
    requests = [each for each in view.received if isinstance(each.content, MaskedFactors)]
    if not requests:
        return
    shape, bound = _pooled_shape(view), view.scenario.mask_bound
    width, most = sum(shape.categories), _most_labels(view)
    masked = ((request.id, each) for request in requests for each in request.content.b)
    proved, used = {}, set()
    for at, (message, each) in enumerate(islice(masked, min(shape.rows * width, most))):
        if (plaintext := view.open(each)) is None:
            return
        if (value := each.key.centred(plaintext)) in (0, -bound):
            proved[at // width] = int(value == 0)
            used.add(message)
    if proved:
        yield Labels(
            learns=f"The label of {counted(len(proved), 'patient')}, of {shape.rows:,}.",
            how=f"a masked label of 0 proves a positive, and one of -K = -{bound} a negative",
            messages=sorted(used),
            labels=proved,
        )


def labels_within_reach(view: View) -> bool:
    """Whether `labels` has a fair chance in each run, so that more runs are worth their cost."""
    if not view.of_kind(MaskedFactors):
        return False
    shape = _pooled_shape(view)
    tries = min(shape.rows * sum(shape.categories), _most_labels(view))
    return 3 * tries >= view.scenario.mask_bound


def _most_labels(view: View) -> int:
    return 4 * affordable(view.scenario.key_bits)


def sort_order(view: View) -> Iterator[Claim]:
    """The researcher sorts a shuffled list for the cloud, which knows its own shuffle."""
    replies = [each for each in view.received if isinstance(each.content, rimarc.ScoreOrder)]
    draws = iter(view.drawn(replies[0].receiver, "sort shuffle") if replies else ())
    features = view.scenario.dictionary.features
    for at, (feature, reply) in enumerate(zip(features, replies, strict=False)):
        if shuffle := replay_shuffle(len(reply.content.positions), draws):
            yield Order(
                learns=f"The order of the categories of {feature.name}, by risk.",
                how="undid the cloud's own shuffle on the researcher's reply",
                messages=[reply.id],
                feature=at,
                order=[shuffle[position] for position in reply.content.positions],
            )


def sorted_scores(view: View) -> Iterator[Claim]:
    """One mask serves all of a feature's scores, so it cancels between them."""
    for at, name, scores, ids in _by_feature(view, rimarc.ShuffledScores, 1, 0):
        yield ScoreGaps(
            learns=f"The differences between the scores of {name}, which its ROC points give too.",
            how="subtracted the lowest masked score from the others",
            messages=ids,
            feature=at,
            gaps=[score - min(scores) for score in scores],
        )


def roc_counts(view: View) -> Iterator[Claim]:
    for at, name, points, ids in _by_feature(view, rimarc.RocNumerators, 2, 2):
        steps = pairwise(zip(points[::2], points[1::2], strict=True))
        yield UnnamedBins(
            learns=f"The negatives and positives in each category of {name}, without its name.",
            how="subtracted each ROC point from the next",
            messages=ids,
            feature=at,
            found=[(x1 - x0, y1 - y0) for (x0, y0), (x1, y1) in steps],
        )


def _by_feature(
    view: View, kind: type, each: int, extra: int
) -> Iterator[tuple[int, str, list[int], list[int]]]:
    """The first features' lists, which have `each` values for a category and `extra` more."""
    parts = [part for part in view.received if isinstance(part.content, kind)]
    if not parts:
        return
    values = [(part.id, value) for part in parts for value in part.ciphertexts]
    ends = accumulate((each * k + extra for k in _pooled_shape(view).categories), initial=0)
    for at, (start, end) in enumerate(islice(pairwise(ends), _MOST_FEATURES)):
        opened = view.open_all(value for _, value in values[start:end])
        if opened and end <= len(values):
            yield at, view.scenario.dictionary.features[at].name, opened, [values[start][0]]


def _pooled_shape(view: View) -> rimarc.DatasetShape:
    shape: rimarc.DatasetShape = view.of_kind(rimarc.DatasetShape)[-1].content
    return shape


def _ciphertexts(messages: Sequence[Message]) -> Iterator[Ciphertext]:
    return chain.from_iterable(each.ciphertexts for each in messages)
