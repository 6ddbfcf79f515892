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
    """A sole owner's numbers of bins, and whether it has joined its small groups already."""

    bins: tuple[int, ...]
    joined: bool = False


@message
class UploadPart:
    number: int
    records: tuple[Ciphertext, ...]


@message
class UploadEnd:
    edition: bytes
    """A keyed digest, by which the cloud can tell a repeated upload from a changed one."""
    letters: tuple[Letter, ...]
    allowed: tuple[Name, ...]
    """Researchers who may have an exact answer from this data, even after one from other."""
    terms: str = "{}"
    """The settings under which the upload may be used, as a JSON object."""
    has_patients: bool = True
    may_withdraw: bool = False
    """Even with no patients, this is to replace the owner's earlier upload."""


@message
class UploadStored:
    """With a transcript for the owner, if it need not stay for further rounds."""

    transcripts: tuple[Letter, ...] = ()


@message
class SealedCuts:
    """Travels only inside a letter, to researchers with the `model` release."""

    cuts: bytes
    groups: bytes = b""


# Asking


@message
class Query:
    where: Where


@message
class Waiting:
    """From a standing cloud, when a request cannot be served until these parties have come.

    It is sent again whenever they change, and with none once all have come.
    """

    parties: tuple[Name, ...]


@message
class Refusal:
    rule: str


@message
class Release:
    """The answer to a query. `bins` and `joined` are as a sole owner declared them."""

    bins: tuple[int, ...]
    letters: tuple[Letter, ...]
    blocks: tuple[Partial, ...]
    joined: bool = False
    groups: bytes = b""
    """Which bins the blind tests joined, for a researcher who is told the bins' names."""
    empty: tuple[Name, ...] = ()
    """The owners who have no patients."""


# Further rounds


@message
class RoundsRequest:
    pass


@message
class RoundsStart:
    """To the coordinator, with its transcript once the rounds are over. To an owner, with none."""

    transcripts: tuple[Letter, ...]


@message
class Forward:
    """From one owner to another, by way of the cloud."""

    letter: Letter


@message
class Collect:
    """From the hub, for another owner's next letter."""

    sender: Name


@message
class SealedFrame:
    """Travels only inside a letter: one message of the hospitals' protocol."""

    frame: bytes


@message
class Deposit:
    """A transcript, for the cloud to keep."""

    letter: Letter


@message
class RoundsEnd:
    pass


@message
class SealedTranscript:
    """Travels only inside a letter: the answers of all the rounds, one after another."""

    answers: bytes
    with_patients: tuple[Name, ...]
    start: UploadStart
    cuts: SealedCuts
    """These two give a sole owner's own bins."""
    earlier: bytes = b""
    """The owners' earlier analyses, on which the study's questions depend."""
    padding: bytes = b""
