"""A study as its scenario file describes it, once that has been checked."""

import hashlib
import json
from collections.abc import Mapping
from fractions import Fraction
from pathlib import Path
from typing import Any, Literal

from attrs import field, frozen

from wardsum.crypto.noise import Noise
from wardsum.models.dictionary import Dictionary, fold_text
from wardsum.models.model_format import StudyFiles, converter
from wardsum.models.statistics import Recipe
from wardsum.models.strata import Cohort
from wardsum.protocols.cloud.plan import Layout, Policy
from wardsum.tables.options import FileOptions
from wardsum.transports.simulated import Conditions, Fault

Topology = Literal["ring", "star", "cloud"]
Variant = Literal["hardened", "paper", "paper-flat"]
Role = Literal["hospital", "owner", "cloud", "researcher", "dealer"]


@frozen
class DataSource:
    """A file, whose rows are dealt in turn to `hands` if there are several."""

    entry: str
    """The name of its table under `[parties]`."""
    path: Path | None
    options: FileOptions = field(hash=False)
    hands: tuple[str, ...]


@frozen(kw_only=True)
class PartySettings:
    name: str
    role: Role
    data: DataSource | None = None
    release: Policy = "model"
    cohorts: tuple[Cohort, ...] = ({},)
    """What a researcher asks for, in turn. The empty cohort is everyone."""
    address: tuple[str, int] | None = None
    certificate: Path
    scheduler: str | None = None


@frozen
class Source:
    """What the scenario was read from, so that a full trace can carry it."""

    text: str
    overrides: tuple[str, ...]
    folder: Path


@frozen(kw_only=True)
class Scenario:
    name: str
    recipe: Recipe
    files: StudyFiles
    topology: Topology
    variant: Variant
    key_bits: int
    max_rows: int
    parties: Mapping[str, PartySettings]
    epsilon: Fraction | None
    budget: Fraction
    folds: int | None
    layout: Layout
    strata: tuple[str, ...]
    approved: tuple[Cohort, ...]
    mask_bound: int
    network: Conditions
    max_wait: float
    faults: tuple[Fault, ...]
    source: Source

    @property
    def dictionary(self) -> Dictionary:
        return self.recipe.dictionary

    def named(self, *roles: Role) -> tuple[str, ...]:
        return tuple(name for name, party in self.parties.items() if party.role in roles)

    @property
    def holders(self) -> tuple[str, ...]:
        return self.named("hospital", "owner")

    @property
    def dealer(self) -> str:
        return (*self.named("dealer"), *self.holders)[0]

    @property
    def validator(self) -> str | None:
        """Through the cloud, the first researcher coordinates the folds."""
        return self.named("researcher")[0] if self.folds and self.topology == "cloud" else None

    @property
    def noise(self) -> Noise | None:
        # A patient is in one count of each feature, and in one class total.
        return Noise(self.epsilon, len(self.dictionary.features) + 1) if self.epsilon else None

    @property
    def count_bound(self) -> int:
        """The largest count that one data holder can add to a total, with room for noise."""
        return self.max_rows + (self.noise.cap if self.noise else 0)

    @property
    def stored_settings(self) -> dict[str, Any]:
        """All that an upload depends on. A cloud's store is bound to these for good."""
        return {
            "model": self.recipe.kind,
            "outcome": converter.unstructure(self.dictionary.outcome),
            "features": [converter.unstructure(each) for each in self.dictionary.features],
            "key_bits": self.key_bits,
            "max_rows": self.max_rows,
            "data holders": [self.holders, self.dealer],
            "privacy.epsilon": str(self.epsilon),
            "cloud.layout": self.layout,
            "cloud.strata": self.strata,
        }

    @property
    def agreed_settings(self) -> dict[str, Any]:
        """All that the parties must agree on: no path, address or other matter of one site."""
        return self.stored_settings | {
            "name": fold_text(self.name),
            "topology": self.topology,
            "variant": [self.variant, self.mask_bound],
            "parties": [[each.name, each.role, each.release] for each in self.parties.values()],
            "privacy.min_cell": self.recipe.min_cell,
            "privacy.budget": str(self.budget),
            "validation.folds": self.folds,
            "cloud.approved": self.approved,
        }

    @property
    def fingerprint(self) -> bytes:
        return digest_json(self.agreed_settings)


def digest_json(value: object) -> bytes:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).digest()
