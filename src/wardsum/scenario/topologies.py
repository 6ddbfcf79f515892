"""The three topologies: their roles, their links, and who is meant to learn what."""

from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

from wardsum.protocols.sum.roster import FEWEST_HOSPITALS
from wardsum.protocols.sum.routes import Ring, Route, Star
from wardsum.scenario import disclosure
from wardsum.scenario.settings import Disclosure, PartySettings, Scenario, Topology


class AmongHospitals(Topology):
    """Hospitals sum among themselves, and every one of them learns the totals."""

    route: ClassVar[type[Route]]
    roles = ("hospital",)
    printed_model = "naive-bayes"

    def party_problems(self, parties: Mapping[str, PartySettings]) -> Iterator[str]:
        if (
            hospitals := sum(each.role == "hospital" for each in parties.values())
        ) < FEWEST_HOSPITALS:
            yield (
                f"parties: a {self.name} needs three or more hospitals, and this one has "
                f"{hospitals}; with two, each could subtract its own data from the total"
            )

    def problems(self, scenario: Scenario) -> Iterator[str]:
        if scenario.needed > len(scenario.holders):
            yield f"min_hospitals: the study has only {len(scenario.holders)} hospitals"
        if scenario.needed < (majority := len(scenario.holders) // 2 + 1):
            yield (
                f"min_hospitals: must be a majority of the {len(scenario.holders)} hospitals, so "
                f"{majority} or more; otherwise a split network could give two different models"
            )
        if scenario.cohorts != ({},):
            yield 'query.where: a cohort needs topology = "cloud", which enforces its rules'
        if not scenario.release.gives_model:
            yield f"cloud.release: on a {self.name} every hospital learns the pooled table"

    def recipients(self, scenario: Scenario) -> Sequence[Sequence[str]]:
        return [scenario.holders]

    def insiders(self, scenario: Scenario) -> int:
        return len(scenario.holders)

    def disclosures(self, scenario: Scenario) -> Iterator[Disclosure]:
        return disclosure.among_hospitals(scenario, self.testers(scenario.holders))

    def testers(self, roster: Sequence[str]) -> list[str]:
        """The leader, and the first two others: the hospitals that carry out the blind tests."""
        leader = self.centre(dict.fromkeys(roster, "hospital")) or roster[0]
        return [leader, *(name for name in roster if name != leader)][:3]


class RingTopology(AmongHospitals):
    """Each hospital talks to the next, in the scenario's order."""

    name = "ring"
    phrase = "on a ring"
    route = Ring
    variants = ("hardened", "paper")

    def centre(self, roles: Mapping[str, str]) -> str | None:
        return None


class StarTopology(AmongHospitals):
    """Every hospital talks to the hub, which is the last."""

    name = "star"
    phrase = "on a star"
    route = Star
    variants = ("hardened", "paper", "paper-flat")

    def centre(self, roles: Mapping[str, str]) -> str | None:
        return list(roles)[-1]


class CloudTopology(Topology):
    """Owners upload to a cloud, which researchers query."""

    name = "cloud"
    phrase = "through the cloud"
    roles = ("owner", "cloud", "researcher", "dealer")
    variants = ("hardened", "paper")
    printed_model = "rimarc"

    def centre(self, roles: Mapping[str, str]) -> str | None:
        return next(name for name, role in roles.items() if role == "cloud")

    def party_problems(self, parties: Mapping[str, PartySettings]) -> Iterator[str]:
        roles = [party.role for party in parties.values()]
        if roles.count("cloud") != 1 or roles.count("dealer") > 1:
            yield 'parties: the cloud topology has exactly one "cloud", and at most one "dealer"'
        for role in ("owner", "researcher"):
            if role not in roles:
                yield f'parties: the cloud topology needs at least one "{role}"'

    def problems(self, scenario: Scenario) -> Iterator[str]:
        if scenario.needed != len(scenario.holders):
            yield "min_hospitals: belongs to a ring or star; a cloud waits for every owner"
        if scenario.coordinator is None:
            return
        first = scenario.parties[scenario.coordinator]
        key = "validation.folds" if scenario.folds else "analyses" if scenario.analyses else "model"
        rounds = "folds" if scenario.folds else "its rounds"
        if len(scenario.holders) == 2:
            yield (
                f"{key}: {rounds} are refused with exactly two owners, since each receives the "
                "totals and could subtract its own"
            )
        if not first.release.gives_model:
            yield f'{key}: {rounds} need release = "model" for the first researcher, {first.name}'
        if first.cohorts != ({},):
            yield f"{key}: {rounds} cover all patients, so {first.name} cannot ask for a cohort"
        if not scenario.from_table_alone and len(scenario.named("researcher")) > 1:
            yield f"{key}: the owners stay online for {rounds} with one researcher only"

    def recipients(self, scenario: Scenario) -> Sequence[Sequence[str]]:
        return [[name] for name in scenario.named("researcher")]

    def insiders(self, scenario: Scenario) -> int:
        owners = len(scenario.holders)
        return owners if owners > 1 else 0

    def disclosures(self, scenario: Scenario) -> Iterator[Disclosure]:
        return disclosure.through_the_cloud(scenario)


TOPOLOGIES: dict[str, Topology] = {
    each.name: each for each in (RingTopology(), StarTopology(), CloudTopology())
}
