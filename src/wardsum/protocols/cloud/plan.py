"""What the parties to a cloud study agree on in public."""

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import Literal

from attrs import frozen

from wardsum.actors.link import Name
from wardsum.crypto.noise import Noise
from wardsum.crypto.packing import Packing
from wardsum.crypto.paillier import PublicKey

Layout = Literal["strata", "rows"]
Policy = Literal["model", "curve", "weights"]


@frozen
class Condition:
    """The feature has one of these levels, by position. They are sorted and distinct."""

    feature: str
    levels: tuple[int, ...]


Where = tuple[Condition, ...]
"""A cohort: all of these conditions, sorted by feature. With none, everyone."""


@frozen
class Shape:
    """The vector that is summed."""

    packing: Packing
    bins: Sequence[int]
    """For `curve` and `weights`: after two class totals, so many (N, P) pairs for each feature."""


@frozen(kw_only=True)
class CloudPlan:
    cloud: Name
    dealer: Name
    owners: tuple[Name, ...]
    researchers: Mapping[Name, Policy]
    key_bits: int
    study: bytes
    """A digest of all that the stored ciphertexts depend on."""
    max_rows: int
    layout: Layout
    strata: Mapping[str, int]
    """The features that a cohort may name, and how many levels each has."""
    approved: frozenset[Where]
    min_cell: int
    noise: Noise | None
    budget: Fraction
    validator: Name | None
    """The researcher for whom the owners stay online, to answer `surveys` further sums."""
    surveys: int
    shape: Callable[[Sequence[int]], Shape]
    """From the numbers of bins that a sole owner declares. Raises ValueError on impossible ones."""

    @property
    def people(self) -> int:
        """The public bound on the pooled rows."""
        return self.max_rows * len(self.owners)

    @property
    def extras(self) -> int:
        """Ciphertexts that follow a record's blocks: a bit for each level that a row may be
        selected by, or a stratum's head count."""
        return sum(self.strata.values()) if self.layout == "rows" else int(bool(self.strata))

    def key_statement(self, key: PublicKey) -> tuple[bytes, ...]:
        return b"study key", self.study, f"{key.n:x} {key.fixed_base:x}".encode()


def topic(key: PublicKey, subject: str) -> bytes:
    return key.id + subject.encode()
