"""A study as its scenario file describes it, once that has been checked."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from pathlib import Path
from typing import ClassVar, Literal

from attrs import evolve, field, frozen

from wardsum.crypto.noise import Noise
from wardsum.models.analysing import Design, Given
from wardsum.models.data.analysis import PlannedAnalysis
from wardsum.models.data.dictionary import Codebook, Dictionary
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.strata import Cohort
from wardsum.models.families import FAMILIES
from wardsum.models.fits.family import Family, TableFamily
from wardsum.models.model_format import StudyFiles
from wardsum.models.study import Plan
from wardsum.protocols.cloud.plan import Layout
from wardsum.releases.policies import RELEASES
from wardsum.releases.release import Release
from wardsum.scenario.agreement import agreed_settings, digest_json
from wardsum.tables.options import FileOptions
from wardsum.transports.simulated import Conditions, Fault

Variant = Literal["hardened", "paper", "paper-flat"]
Role = Literal["hospital", "owner", "cloud", "researcher", "dealer"]


@frozen
class DataSource:
    """A file. Several `parties` share its rows as `options.split` says, or else in turn."""

    entry: str
    """The name of its table under `[parties]`."""
    path: Path | None
    options: FileOptions = field(hash=False)
    parties: tuple[str, ...]


@frozen(kw_only=True)
class PartySettings:
    """One party's table under `[parties]`, with the study's defaults filled in."""

    name: str
    role: Role
    data: DataSource | None = None
    release: Release = RELEASES["model"]
    cohorts: tuple[Cohort, ...] = ({},)
    """What a researcher asks for, in turn. The empty cohort is everyone."""
    address: tuple[str, int] | None = None
    certificate: Path
    scheduler: str | None = None
    proxy: str | None = field(default=None, repr=False)  # it may hold a password


@frozen
class Source:
    """What the scenario was read from, so that a full trace can carry it."""

    text: str
    overrides: tuple[str, ...]
    folder: Path


@frozen
class Disclosure:
    """What someone is meant to learn from a study."""

    who: str
    learns: str


class Topology(ABC):
    """A way to connect the parties. `topologies` has the three that there are."""

    name: ClassVar[str]
    phrase: ClassVar[str]
    """For a sentence such as "fitted on a ring"."""
    roles: ClassVar[tuple[Role, ...]]
    variants: ClassVar[tuple[Variant, ...]]
    printed_model: ClassVar[str]
    """The model that its paper fits."""

    @abstractmethod
    def centre(self, roles: Mapping[str, str]) -> str | None:
        """The party that all the others talk to, if there is one. If not, they form a ring."""

    @abstractmethod
    def party_problems(self, parties: Mapping[str, PartySettings]) -> Iterator[str]:
        """Why there are too many or too few of some role."""

    @abstractmethod
    def problems(self, scenario: "Scenario") -> Iterator[str]:
        """Why it cannot carry this study."""

    @abstractmethod
    def recipients(self, scenario: "Scenario") -> Sequence[Sequence[str]]:
        """Who gets a result. The members of one list all get the same."""

    @abstractmethod
    def insiders(self, scenario: "Scenario") -> int:
        """How many data holders could subtract their own patients from a result."""

    @abstractmethod
    def disclosures(self, scenario: "Scenario") -> Iterator[Disclosure]:
        """Its declared outputs."""

    def listeners(self, scenario: "Scenario") -> tuple[str, ...]:
        """Those who listen, if they have an address. Everyone else only dials out."""
        centre = self.centre(scenario.roles)
        return scenario.holders if centre is None else (centre,)

    def neighbours(self, scenario: "Scenario", name: str) -> tuple[str, ...]:
        """Those with whom a party has a link."""
        centre, names = self.centre(scenario.roles), list(scenario.parties)
        if centre is None:
            return names[names.index(name) - 1], names[(names.index(name) + 1) % len(names)]
        return tuple(peer for peer in names if peer != name) if name == centre else (centre,)


@frozen(kw_only=True)
class Scenario:
    """A checked study. Each field is the key of that name, or is made from its table."""

    name: str
    recipe: Recipe
    """That of its one analysis. In a plan it only counts the rows, and `of` gives the others."""
    analyses: tuple[PlannedAnalysis, ...] = ()
    """Those of `[analyses]`, if it is a plan."""
    is_part_of_a_plan: bool = False
    files: StudyFiles
    topology: Topology
    variant: Variant
    key_bits: int
    max_rows: int
    min_hospitals: int | None
    """None if a ring or star needs them all."""
    parties: Mapping[str, PartySettings]
    roster: Path
    epsilon: Fraction | None
    budget: Fraction
    folds: int | None
    by_site: bool
    layout: Layout
    strata: tuple[str, ...]
    approved: tuple[Cohort, ...]
    release: Release
    cohorts: tuple[Cohort, ...]
    """These two are the study's own. A researcher's may differ."""
    mask_bound: int
    network: Conditions
    max_wait: float
    faults: tuple[Fault, ...]
    source: Source
    given: Given | None = None
    """The finished model that `wardsum validate` measures."""
    ignored_tables: tuple[str, ...] = ()
    """The file's tables of options that look meant for its model, but are another's."""

    def of(self, analysis: PlannedAnalysis) -> "Scenario":
        """This study as one of its analyses sees it."""
        if analysis.is_as_read:
            return self
        return evolve(
            self,
            recipe=analysis.recipe,
            folds=analysis.folds,
            by_site=analysis.by_site,
            analyses=(),
            is_part_of_a_plan=True,
        )

    @property
    def plan(self) -> Plan:
        """What the study's program is given. A scenario with no `[analyses]` is a plan of one."""
        only = PlannedAnalysis(
            label=self.name,
            recipe=self.recipe,
            sample=self.family.sample(self.recipe),
            kind="description" if self.given else self.family.kind,
            folds=self.folds,
            by_site=self.by_site,
        )
        return Plan(self.analyses or (only,), self.design, self.holders)

    @property
    def codebook(self) -> Codebook:
        """The outcomes and features that some analysis uses, which are all that is read."""
        analyses = self.plan.analyses
        features = (x for each in analyses for x in each.all_features)
        outcomes = dict.fromkeys(each.outcome for each in analyses)
        return Codebook(tuple(outcomes), tuple(dict.fromkeys(features)))

    @property
    def dictionary(self) -> Dictionary:
        return self.recipe.dictionary

    @property
    def family(self) -> Family:
        return FAMILIES[self.recipe.kind]

    @property
    def printed(self) -> bool:
        """Whether it runs a protocol as its paper prints it."""
        return self.variant != "hardened"

    @property
    def roles(self) -> dict[str, str]:
        return {name: party.role for name, party in self.parties.items()}

    def named(self, *roles: Role) -> tuple[str, ...]:
        return tuple(name for name, party in self.parties.items() if party.role in roles)

    @property
    def holders(self) -> tuple[str, ...]:
        return self.named("hospital", "owner")

    @property
    def needed(self) -> int:
        """How many data holders must take part."""
        return self.min_hospitals or len(self.holders)

    @property
    def dealer(self) -> str:
        return (*self.named("dealer"), *self.holders)[0]

    @property
    def from_table_alone(self) -> bool:
        return isinstance(self.family, TableFamily) and not self.given

    @property
    def validates(self) -> bool:
        return bool(self.folds or self.given)

    @property
    def has_rounds(self) -> bool:
        """Whether the sites have more to answer than the model's table."""
        return bool(self.folds) or not self.from_table_alone or self.is_part_of_a_plan

    @property
    def coordinator(self) -> str | None:
        """Through the cloud, the first researcher leads any further rounds."""
        return next(iter(self.named("researcher")), None) if self.has_rounds else None

    @property
    def holders_get_totals(self) -> bool:
        """Whether the run itself tells several data holders the totals. Owners then stay online."""
        return len(self.holders) > 1 and (self.has_rounds or not self.named("cloud"))

    @property
    def design(self) -> Design:
        return Design(
            insiders=self.topology.insiders(self),
            sole=len(self.holders) == 1,
            has_rounds=self.has_rounds,
            given=self.given,
        )

    @property
    def stores_rows(self) -> bool:
        """Whether a cloud would hold a record for each patient. The first paper's does."""
        return self.layout.by_patient or self.printed

    def release_to(self, researcher: str) -> Release:
        """What the study promises a researcher. The first paper promises a curve."""
        return RELEASES["curve"] if self.printed else self.parties[researcher].release

    @property
    def noise(self) -> Noise | None:
        # A patient is in one count of each feature, and in one class total.
        return Noise(self.epsilon, len(self.dictionary.features) + 1) if self.epsilon else None

    @property
    def count_bound(self) -> int:
        """The largest count that one data holder can add to a total, with room for noise."""
        return self.max_rows + (self.noise.cap if self.noise else 0)

    @property
    def approved_as_text(self) -> list[str]:
        """The approved cohorts, each once and in one order, to compare with an earlier list."""
        return sorted({json.dumps(each, sort_keys=True) for each in self.approved})

    @property
    def fingerprint(self) -> bytes:
        return digest_json(agreed_settings(self))
