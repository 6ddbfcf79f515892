"""Settings that are each valid, but impossible or unsafe together."""

from collections.abc import Iterator, Mapping

from wardsum.actors.codec import MAX_FRAME_BYTES, ciphertext_bytes
from wardsum.crypto.packing import Packing
from wardsum.models.bins import Bins
from wardsum.models.dictionary import Number
from wardsum.models.statistics import Schema
from wardsum.models.strata import Strata
from wardsum.models.validation.questions import Design
from wardsum.protocols.sum.routes import FEWEST_HOSPITALS
from wardsum.scenario.settings import PartySettings, Scenario, Topology

MAX_STATISTICS = 200_000
MAX_STRATA = 1_000


def role_problems(topology: Topology, parties: Mapping[str, PartySettings]) -> Iterator[str]:
    roles = [party.role for party in parties.values()]
    for name, party in parties.items():
        if (party.role == "hospital") == (topology == "cloud"):
            fitting = (
                '"owner", "cloud", "researcher" or "dealer"'
                if topology == "cloud"
                else '"hospital"'
            )
            key = party.data.entry if party.data else name
            yield f'parties.{key}.role: with topology = "{topology}" a party is {fitting}'
    if topology != "cloud":
        if (hospitals := roles.count("hospital")) < FEWEST_HOSPITALS:
            yield (
                f"parties: a {topology} needs three or more hospitals, and this one has "
                f"{hospitals}; with two, each could subtract its own data from the total"
            )
        return
    if roles.count("cloud") != 1 or roles.count("dealer") > 1:
        yield 'parties: the cloud topology has exactly one "cloud", and at most one "dealer"'
    for role in ("owner", "researcher"):
        if role not in roles:
            yield f'parties: the cloud topology needs at least one "{role}"'


def problems(scenario: Scenario) -> Iterator[str]:
    yield from _bins(scenario)
    yield from _releases(scenario)
    yield from _folds(scenario)
    yield from _paper(scenario)
    yield from _sizes(scenario)


def _bins(scenario: Scenario) -> Iterator[str]:
    if scenario.epsilon:
        reason = "privacy.epsilon needs public bins"
    elif len(scenario.holders) > 1:
        reason = "several parties hold data, and each one's own cut points would leak its values"
    else:
        return
    for feature in scenario.recipe.without_public_bins:
        yield f"features.{feature.name}: give it cuts or a range; {reason}"


def _with_range(scenario: Scenario) -> list[str]:
    features = scenario.dictionary.features
    return [each.name for each in features if isinstance(each, Number) and each.range]


def _releases(scenario: Scenario) -> Iterator[str]:
    if scenario.epsilon and scenario.budget < scenario.epsilon:
        yield "privacy.budget: is less than privacy.epsilon, so no question could be answered"
    for name in scenario.strata:
        feature = scenario.dictionary.features[scenario.dictionary.position(name)]
        if isinstance(feature, Number) and feature.public_cuts is None:
            yield f"cloud.strata: {name} needs cuts or a range, to have public strata"
    for release in sorted({party.release for party in scenario.parties.values()} - {"model"}):
        if scenario.recipe.kind != "rimarc":
            yield f'cloud.release: "{release}" belongs to model = "rimarc"'
        if scenario.epsilon:
            yield f'privacy.epsilon: noise needs release = "model", not "{release}"'
        for name in _with_range(scenario):
            yield f'features.{name}: give it cuts; under "{release}" nobody can merge a grid'


def _folds(scenario: Scenario) -> Iterator[str]:
    if not scenario.folds:
        return
    outcome, key = scenario.dictionary.outcome, "validation.folds"
    if outcome.positive is None and len(outcome.classes) == 2:
        yield "outcome.positive: is missing; a held-out AUC needs to know the positive class"
    if scenario.epsilon:
        yield f"{key}: folds are refused under privacy.epsilon, since their tables are exact"
    if scenario.topology != "cloud":
        return
    if len(scenario.holders) == 2:
        yield (
            f"{key}: folds are refused with exactly two owners, since each receives the fold "
            "models and could subtract its own counts"
        )
    for name in scenario.named("researcher")[:1]:
        if scenario.parties[name].release != "model":
            yield f'{key}: folds need release = "model" for the first researcher, {name}'
        if scenario.parties[name].cohorts != ({},):
            yield f"{key}: folds cover all patients, so {name} cannot also ask for a cohort"


def _paper(scenario: Scenario) -> Iterator[str]:
    if scenario.variant == "hardened":
        return
    variant, kind = f'variant = "{scenario.variant}"', scenario.recipe.kind
    if scenario.variant == "paper-flat" and scenario.topology != "star":
        yield f'variant: "paper-flat" is a reading of the star, not of a {scenario.topology}'
    if (kind == "rimarc") != (scenario.topology == "cloud"):
        yield "variant: the papers print RIMARC through a cloud, and naive Bayes on a ring or star"
    researchers = [scenario.parties[name] for name in scenario.named("researcher")]
    unprinted = {
        "validation.folds": scenario.folds,
        "privacy.epsilon": scenario.epsilon,
        "cloud.release": any(each.release == "weights" for each in researchers),
        "query.where": any(each.cohorts != ({},) for each in researchers),
    }
    yield from (f"{key}: is not part of {variant}" for key, used in unprinted.items() if used)
    if kind == "rimarc":
        if len(researchers) > 1:
            yield f"parties: {variant} has one researcher"
        for name in _with_range(scenario):
            yield f"features.{name}: give it cuts; under {variant} nobody can merge a grid"


def _sizes(scenario: Scenario) -> Iterator[str]:
    """Limits, checked before anything of that size is built."""
    recipe, features = scenario.recipe, scenario.dictionary.features
    cells = sum(
        each.bins if isinstance(each, Number) and each.range else len(Bins.public(each))
        for each in features
        if recipe.is_binned(each)
    )
    cells += 3 * sum(not recipe.is_binned(each) for each in features)
    statistics = (cells + 1) * len(recipe.classes) * (scenario.folds or 1)
    if statistics > MAX_STATISTICS:
        yield (
            f"features: levels and bins, times classes and folds, make {statistics:,} statistics, "
            f"past the limit of {MAX_STATISTICS:,}"
        )
        return
    if (
        scenario.layout == "strata"
        and len(Strata(scenario.dictionary, scenario.strata)) > MAX_STRATA
    ):
        yield f'cloud.strata: past the limit of {MAX_STRATA:,} strata; try layout = "rows"'
    schema, holders = Schema(recipe), max(1, len(scenario.holders))
    bounds = schema.bounds(scenario.count_bound)
    blocks = Packing(scenario.key_bits, bounds * (scenario.folds or 1), holders).blocks
    largest = 2 * blocks * ciphertext_bytes(scenario.key_bits)
    if scenario.validator and scenario.folds:
        design = Design(schema, scenario.folds, scenario.max_rows, sole=holders == 1)
        largest = max(largest, design.question_bytes("score"))
    if largest > MAX_FRAME_BYTES * 7 // 8:
        yield (
            f"features: a message would take {largest:,} bytes, past the limit of "
            f"{MAX_FRAME_BYTES * 7 // 8:,}; use fewer features, levels or folds"
        )
