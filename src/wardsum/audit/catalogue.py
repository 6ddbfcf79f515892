"""The messages that the auditor knows, and what each of their fields is.

Any other message or field makes an audit inconclusive. The lists of fields are written out here,
and not read from the classes, so that a field which is added there is noticed.

A `public` field follows from the scenario, from public keys, or from draws that hide nothing. Two
worlds tests that. A `declared` one is held against the oracle, and a `masked` one against the seeds
and draws. A `ciphertext` must really be one, or a sealed letter.
"""

from collections.abc import Mapping

from attrs import frozen

from wardsum.protocols.blocks import blind_test as cloud_test
from wardsum.protocols.blocks import compare, dot, unpack
from wardsum.protocols.cloud import messages as m
from wardsum.protocols.paper import addition, multiplication, rimarc, ring, star
from wardsum.protocols.shares import circuit_round as shares
from wardsum.protocols.sum import blind_test, commit, encrypted, keys, masked, roster
from wardsum.runtime.local import RoleFunction
from wardsum.runtime.roles.table import play_role


@frozen
class Protocol:
    """What is audited: the parties' code, and the messages that it may send."""

    play: RoleFunction
    messages: tuple[type, ...]
    masked: tuple[type, ...] = ()
    """Those of `messages` in which each ciphertext is a secret plus one draw of its sender."""


def _fields(**names: str) -> dict[str, str]:
    """From `public="key signature"`, the nature of each field by its name."""
    return {name: nature for nature, listed in names.items() for name in listed.split()}


_OFFER = _fields(public="exchange_key signature answered", declared="has_patients")

FIELDS: Mapping[type, Mapping[str, str]] = {
    roster.Regroup: _fields(public="gone"),
    keys.SumKey: _fields(public="key"),
    keys.KeyOffers: _OFFER,
    keys.AllKeyOffers: _OFFER,
    commit.Ready: _fields(public="items"),
    commit.Commit: {},
    encrypted.MaskedSum: _fields(ciphertext="blocks"),
    encrypted.SumTotals: _fields(declared="blocks"),
    masked.MaskedPart: _fields(masked="blocks"),
    blind_test.MaskedCounts: _fields(masked="values"),
    blind_test.BlindedSlots: _fields(masked="values"),
    blind_test.Verdicts: _fields(declared="hits"),
    shares.MaskedSums: _fields(masked="values"),
    shares.Corrections: _fields(masked="values"),
    shares.MaskedValues: _fields(masked="values"),
    shares.Outputs: _fields(declared="values"),
    m.KeyRequest: {},
    m.PleaseDeal: {},
    m.Deal: _fields(public="key signature clouds", ciphertext="researchers"),
    m.StudyKey: _fields(public="key signature", ciphertext="letters"),
    m.SealedShare: _fields(public="share"),
    m.UploadStart: _fields(declared="bins joined"),
    m.UploadPart: _fields(public="number", ciphertext="records"),
    m.UploadEnd: _fields(
        public="edition allowed may_withdraw", declared="terms has_patients", ciphertext="letters"
    ),
    m.UploadStored: _fields(ciphertext="transcripts"),
    m.SealedCuts: _fields(declared="cuts groups"),
    m.Query: _fields(public="feature levels"),
    m.Waiting: _fields(public="parties"),
    m.Refusal: _fields(public="rule"),
    m.Release: _fields(declared="bins joined groups empty blocks", ciphertext="letters"),
    m.RoundsRequest: {},
    m.RoundsStart: _fields(ciphertext="transcripts"),
    m.Forward: _fields(ciphertext="letter"),
    m.Collect: _fields(public="sender"),
    m.SealedFrame: _fields(declared="frame"),
    m.Deposit: _fields(ciphertext="letter"),
    m.RoundsEnd: {},
    m.SealedTranscript: _fields(
        declared="answers with_patients bins joined cuts groups earlier padding"
    ),
    unpack.UnpackRequest: _fields(public="widths", masked="masked"),
    unpack.UnpackReply: _fields(ciphertext="digits top_bits_clear"),
    dot.DotRequest: _fields(public="product", masked="scalar", ciphertext="vector"),
    dot.DotReply: _fields(ciphertext="sums"),
    compare.CompareRequest: _fields(public="bits", masked="masked"),
    compare.CompareBits: _fields(ciphertext="values"),
    compare.ZeroTests: _fields(masked="blocks"),
    compare.ZeroVerdicts: _fields(ciphertext="found"),
    cloud_test.BlindTestStart: _fields(public="prime", declared="sizes"),
    cloud_test.BlindTestPart: _fields(masked="blocks"),
    cloud_test.BlindTestBits: _fields(declared="hits"),
}
"""Of the hardened protocols. A field inside another goes by its own name."""

RESULTS = (
    encrypted.SumTotals,
    addition.PooledStatistics,
    m.Release,
    m.RoundsStart,
    rimarc.RocNumerators,
)
"""A run of a built-in protocol that sent none of these has no result."""

_PRINTED = (
    *(addition.AdditionKey, addition.ClassMeans, addition.PooledStatistics, ring.RingPrefix),
    *(star.SpokeValues, star.HubQuotients, star.HubFactors, star.SpokeQuotients),
    *(rimarc.OwnersPublicKey, rimarc.OwnersSecretKey, rimarc.DatasetShape, rimarc.ScoreOrder),
    *(rimarc.EncryptedBits, rimarc.ShuffledScores, rimarc.RocNumerators),
    *(multiplication.MaskedFactors, multiplication.MaskedProducts),
)
_MASKED_BY_A_DRAW = (
    *(unpack.UnpackRequest, dot.DotRequest, compare.CompareRequest),
    *(multiplication.MaskedFactors, rimarc.ShuffledScores),
)

BUILT_IN = Protocol(play_role, (*FIELDS, *_PRINTED), _MASKED_BY_A_DRAW)
