"""What the parties to a cloud study agree on in public. None of it says what the vectors mean."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

from attrs import frozen

from wardsum.actors.link import Name
from wardsum.crypto.paillier import Ciphertext, PublicKey
from wardsum.protocols.blocks.pair import Pair
from wardsum.store.cloud import CloudStore

Blocks = Sequence[Ciphertext]
"""One packed vector."""


@frozen
class Condition:
    """The feature has one of these levels, by position. They are sorted and distinct."""

    feature: str
    levels: tuple[int, ...]


Where = tuple[Condition, ...]
"""A cohort: all of these conditions, sorted by feature. With none, everyone."""


class Layout(ABC):
    """What an owner's stored records are, and how the cloud gets a cohort out of them.

    A cohort is answered from a *partition* of the patients. Each of its parts must be safe to open,
    since a researcher can subtract one answer from another.
    """

    name: ClassVar[str]
    by_patient: ClassVar[bool]
    """There is a record for each patient, so an upload's size shows how many there are."""

    @abstractmethod
    def extras(self, plan: "CloudPlan") -> int:
        """How many ciphertexts follow the blocks of each record."""

    @abstractmethod
    def records(self, plan: "CloudPlan") -> range:
        """How many records an upload may have."""

    @abstractmethod
    def check_cohort(self, plan: "CloudPlan", where: Where) -> None:
        """Raises Refused if this layout cannot answer for the cohort safely."""

    @abstractmethod
    def partition_name(self, plan: "CloudPlan", where: Where) -> str:
        """The same for all cohorts that share a partition."""

    @abstractmethod
    async def partition(
        self, pair: Pair, plan: "CloudPlan", where: Where, store: CloudStore, owners: Sequence[Name]
    ) -> list[Blocks]:
        """The encrypted total of each part, over some owners' patients."""

    @abstractmethod
    def members(self, plan: "CloudPlan", where: Where) -> Iterator[int]:
        """The parts that make up the cohort, by position."""


@frozen(kw_only=True)
class CloudPlan:
    """The parties, the store's layout, and the rules on cohorts."""

    cloud: Name
    dealer: Name
    owners: tuple[Name, ...]
    researchers: tuple[Name, ...]
    key_bits: int
    study: bytes
    """A digest of all that the stored ciphertexts depend on."""
    max_rows: int
    layout: Layout
    strata: Mapping[str, int]
    """The features that a cohort may name, and how many levels each has."""
    approved: frozenset[Where]
    noisy: bool
    coordinator: Name | None
    """The researcher who calls for further rounds among the owners, if the study has any."""
    rounds: str
    """A name for those rounds, which differs if their questions could."""

    @property
    def hub(self) -> Name:
        """The owner that leads the rounds, and writes their transcript."""
        return self.owners[-1]

    @property
    def people(self) -> int:
        """The public bound on the pooled rows."""
        return self.max_rows * len(self.owners)

    @property
    def extras(self) -> int:
        return self.layout.extras(self)

    def key_statement(self, key: PublicKey) -> tuple[bytes, ...]:
        return b"study key", self.study, f"{key.n:x} {key.fixed_base:x}".encode()


def topic(key: PublicKey, subject: str) -> bytes:
    """What a letter is about, under one study's key."""
    return key.id + subject.encode()
