"""What owners, researchers and the dealer say to the cloud, and it to them."""

from attrs import frozen

from wardsum.actors.codec import message
from wardsum.actors.letters import Letter
from wardsum.actors.link import Name
from wardsum.crypto.paillier import Ciphertext, PublicKey
from wardsum.crypto.split_key import KeyShare, Partial
from wardsum.protocols.cloud.plan import Where

# The key


@message
class KeyRequest:
    pass


@message
class PleaseDeal:
    """To the dealer, while the store has no key."""


@frozen(repr=False)
class DealtShare:
    clouds: KeyShare
    researchers: Letter


@message
class Deal:
    key: PublicKey
    signature: bytes
    shares: tuple[DealtShare, ...]


@message
class StudyKey:
    key: PublicKey
    signature: bytes
    letters: tuple[Letter, ...]


@message
class SealedShare:
    """Travels only inside a letter."""

    share: KeyShare


# Uploading


@message
class UploadStart:
    bins: tuple[int, ...]


@message
class UploadPart:
    number: int
    records: tuple[Ciphertext, ...]


@message
class UploadEnd:
    edition: bytes
    letters: tuple[Letter, ...]
    allowed: tuple[Name, ...]


@message
class UploadStored:
    pass


@message
class SealedCuts:
    """Travels only inside a letter, to researchers with the `model` release."""

    cuts: bytes


# Asking


@message
class Query:
    where: Where


@message
class Waiting:
    """From a standing cloud, when a request cannot be served until these parties have come."""

    parties: tuple[Name, ...]


@message
class Refusal:
    rule: str


@message
class StrataTest:
    has_small_stratum: Partial


@message
class StrataVerdict:
    has_small_stratum: bool


@message
class Release:
    bins: tuple[int, ...]
    letters: tuple[Letter, ...]
    blocks: tuple[Partial, ...]


# Further sums, while the owners are online


@message
class Survey:
    """From the researcher to one owner, by way of the cloud."""

    letter: Letter


@message
class SealedQuestion:
    """Travels only inside a letter."""

    question: bytes


@message
class SurveyReply:
    blocks: tuple[Ciphertext, ...]


@message
class SurveyTotals:
    blocks: tuple[Partial, ...]
