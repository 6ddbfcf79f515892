"""The messages that the auditor knows. Any other makes an audit inconclusive."""

from attrs import frozen

from wardsum.protocols.blocks import compare, dot, unpack
from wardsum.protocols.cloud import messages as m
from wardsum.protocols.paper import addition, multiplication, rimarc, ring, star
from wardsum.protocols.sum import routes, secure_sum
from wardsum.runtime import wiring
from wardsum.runtime.analysis import RoleFunction


@frozen
class Protocol:
    """What is audited: the parties' code, and the messages that it may send."""

    play: RoleFunction
    messages: tuple[type, ...]
    masked: tuple[type, ...] = ()
    """Those of `messages` in which each ciphertext is a secret plus one draw of its sender."""


RESULTS = (secure_sum.SumTotals, addition.PooledStatistics, m.Release, rimarc.RocNumerators)
"""A run of a built-in protocol that sent none of these did not finish."""

_MASKED = (
    unpack.UnpackRequest,
    dot.DotRequest,
    compare.CompareRequest,
    multiplication.MaskedFactors,
    rimarc.ShuffledScores,
)
_SUMS = (
    routes.Regroup,
    routes.MaskedSum,
    secure_sum.SumKey,
    secure_sum.KeyOffers,
    secure_sum.AllKeyOffers,
    secure_sum.Commit,
    secure_sum.SelfSeeds,
)
_CLOUD = (
    *(m.KeyRequest, m.PleaseDeal, m.Deal, m.StudyKey, m.SealedShare),
    *(m.UploadStart, m.UploadPart, m.UploadEnd, m.UploadStored, m.SealedCuts),
    *(m.Query, m.Waiting, m.Refusal, m.StrataTest, m.StrataVerdict),
    *(m.Survey, m.SealedQuestion, m.SurveyReply, m.SurveyTotals),
    *(unpack.UnpackReply, dot.DotReply),
    *(compare.CompareBits, compare.ZeroTests, compare.ZeroVerdicts),
)
_PRINTED = (
    *(addition.AdditionKey, addition.ClassMeans, ring.RingPrefix),
    *(star.SpokeValues, star.HubQuotients, star.HubFactors, star.SpokeQuotients),
    *(rimarc.OwnersPublicKey, rimarc.OwnersSecretKey, rimarc.DatasetShape, rimarc.ScoreOrder),
    *(rimarc.EncryptedBits, multiplication.MaskedProducts),
)

BUILT_IN = Protocol(wiring.play, (*RESULTS, *_MASKED, *_SUMS, *_CLOUD, *_PRINTED), _MASKED)
