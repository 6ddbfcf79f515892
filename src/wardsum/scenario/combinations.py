"""Settings that are each valid, but impossible or unsafe together."""

from collections.abc import Iterator, Mapping

from wardsum.actors.codec import MAX_FRAME_BYTES, ciphertext_bytes
from wardsum.crypto.packing import Packing
from wardsum.models.data.bins import Bins
from wardsum.models.data.clusters import FEWEST_CLUSTERS
from wardsum.models.data.dictionary import Number
from wardsum.models.data.exact import VALUE_BOUND
from wardsum.models.data.outcomes import KINDS_IN_WORDS
from wardsum.models.data.recipe import SITES
from wardsum.models.data.schema import Schema
from wardsum.models.data.strata import Strata
from wardsum.models.data.transforms import TRANSFORMS
from wardsum.models.disclosure.differencing.terms import MAX_COLUMNS, columns_of
from wardsum.models.disclosure.own_bins import MAX_STATISTICS
from wardsum.models.families import FAMILIES
from wardsum.models.regression.family import RegressionFamily
from wardsum.models.validation.profiling import can_be_profiled
from wardsum.scenario.settings import PartySettings, Scenario, Topology
from wardsum.text import applicable, listed

MAX_STRATA = 1_000
MAX_TESTED_VALUES = 2_000_000


def role_problems(topology: Topology, parties: Mapping[str, PartySettings]) -> Iterator[str]:
    for name, party in parties.items():
        if party.role not in topology.roles:
            fitting = listed([f'"{role}"' for role in topology.roles], joint="or")
            key = party.data.entry if party.data else name
            yield f'parties.{key}.role: with topology = "{topology.name}" a party is {fitting}'
    yield from topology.party_problems(parties)


def problems(scenario: Scenario) -> Iterator[str]:
    if refused := list(_not_in_a_plan(scenario)):
        yield from refused
        return
    yield from scenario.topology.problems(scenario)
    yield from _releases(scenario)
    yield from _paper(scenario)
    for analysis in scenario.plan.analyses:
        found = _of_an_analysis(scenario.of(analysis))
        yield from (f"analyses.{analysis.name}: {x}" for x in found) if analysis.name else found
    for analysis in scenario.analyses:
        if scenario.analyses[1:] and (columns := len(columns_of(analysis))) > MAX_COLUMNS:
            yield (
                f"analyses.{analysis.name}: its {columns:,} levels, bins and numbers are past the "
                f"limit of {MAX_COLUMNS} that can be compared with another analysis's"
            )


def _of_an_analysis(scenario: Scenario) -> Iterator[str]:
    yield from _outcome(scenario)
    yield from _caps_and_transforms(scenario)
    yield from scenario.family.problems(scenario.recipe)
    yield from _bins(scenario)
    yield from _rounds(scenario)
    yield from _sizes(scenario)


def _not_in_a_plan(scenario: Scenario) -> Iterator[str]:
    """These all belong to a study whose table is its whole result."""
    keys = {
        "privacy.epsilon": scenario.epsilon,
        "variant": scenario.printed,
        "cloud.layout": scenario.layout.by_patient,
        "cloud.strata": scenario.strata,
        "cloud.approved": scenario.approved,
        "query.where": any(each.cohorts != ({},) for each in scenario.parties.values()),
    }
    for key in applicable(keys) if scenario.analyses else ():
        yield f"{key}: cannot be used with [analyses], whose sites stay online for exact answers"


def _outcome(scenario: Scenario) -> Iterator[str]:
    outcome, family = scenario.dictionary.outcome, scenario.family
    if outcome.kind not in family.outcomes:
        taken = listed([KINDS_IN_WORDS[kind] for kind in family.outcomes], joint="or")
        fitting = [f'"{name}"' for name, each in FAMILIES.items() if outcome.kind in each.outcomes]
        advice = f"; use {listed(fitting, joint='or')}" if fitting else ""
        yield (
            f'model: "{family.name}" needs an outcome that is {taken}, and this one is '
            f"{KINDS_IN_WORDS[outcome.kind]}{advice}"
        )
    elif not family.takes_counts and any(each.role == "exposure" for each in outcome.measures):
        yield f'outcome.exposure: belongs to a model of counts, which "{family.name}" is not'


def _caps_and_transforms(scenario: Scenario) -> Iterator[str]:
    dictionary = scenario.dictionary
    numbers = {f"features.{x.name}": x for x in dictionary.features if isinstance(x, Number)}
    for measure in dictionary.outcome.measures[:1]:
        numbers["outcome"] = number = measure.number
        if measure.role == "count" and number.transform:
            yield 'outcome.transform: a count cannot have one; use outcome.cap, or model = "linear"'
        if (
            measure.role == "count"
            and number.cap is not None
            and (number.cap < 1 or number.cap % 1)
        ):
            yield "outcome.cap: a count can be held only at a whole number, of 1 or more"
    for key, number in numbers.items():
        if number.cap is None:
            continue
        if (
            number.cap * 10**number.decimals % 1
            or abs(number.cap) * 10**number.decimals > VALUE_BOUND
        ):
            yield f"{key}.cap: is not a value that can be read with decimals = {number.decimals}"
        elif number.transform and not TRANSFORMS[number.transform].takes(float(number.cap)):
            yield f"{key}.cap: has no {number.transform}; give it in the column's own unit"


def _bins(scenario: Scenario) -> Iterator[str]:
    if scenario.epsilon:
        reason = "privacy.epsilon needs public bins"
    elif len(scenario.holders) > 1:
        reason = "several parties hold data, and each one's own cut points would leak its values"
    elif scenario.is_part_of_a_plan:
        reason = "the analyses of a plan are compared by their public bins"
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
    for release in dict.fromkeys(party.release for party in scenario.parties.values()):
        yield from release.problems(scenario.recipe)
        if scenario.epsilon and not release.gives_model:
            yield f'privacy.epsilon: noise needs release = "model", not "{release.name}"'


def _rounds(scenario: Scenario) -> Iterator[str]:
    outcome, model = scenario.dictionary.outcome, f'model = "{scenario.family.name}"'
    if scenario.folds and outcome.positive is None and len(outcome.classes) == 2:
        yield "outcome.positive: is missing; a held-out AUC needs to know the positive class"
    recipe = scenario.recipe
    is_a_regression = isinstance(scenario.family, RegressionFamily)
    if scenario.by_site and is_a_regression and not can_be_profiled(recipe):
        yield f"validation.by_site: {model} has no AUC or expected count for a site to publish"
    elif scenario.by_site and not (is_a_regression or (scenario.validates and outcome.positive)):
        yield "validation.by_site: needs validation.folds and outcome.positive"
    reweighting = {"weights": recipe.weights, "propensity": recipe.propensity}
    for key in applicable(reweighting) if scenario.folds or scenario.by_site else ():
        yield f"validation: cannot be combined with {recipe.kind}.{key}, as it takes no weights"
    if scenario.by_site and recipe.imputations:
        yield f'validation.by_site: cannot be combined with {recipe.kind}.missing = "impute"'
    if scenario.folds and not scenario.family.can_be_validated:
        yield f"validation.folds: a site cannot refit {model} by itself, so it has no folds"
    if scenario.validates and recipe.patient and outcome.kind == "time":
        yield "patient: a time to an event can be validated only with one row for each patient"
    if SITES in recipe.clusters and len(scenario.holders) < FEWEST_CLUSTERS:
        yield (
            f"{recipe.kind}.site: needs at least {FEWEST_CLUSTERS} sites to treat them as "
            f'clusters, and this study has {len(scenario.holders)}; use "adjusted"'
        )
    if scenario.epsilon and scenario.folds:
        yield "validation.folds: folds are refused under privacy.epsilon, as they get no noise"
    if scenario.epsilon and not scenario.from_table_alone:
        yield f"privacy.epsilon: {model} asks for further sums, which noise does not cover"


def _paper(scenario: Scenario) -> Iterator[str]:
    if not scenario.printed:
        return
    variant, topology = f'variant = "{scenario.variant}"', scenario.topology
    if scenario.variant not in topology.variants:
        yield f'variant: "{scenario.variant}" is a reading of the star, not of a {topology.name}'
    if scenario.family.name != topology.printed_model:
        yield "variant: the papers print RIMARC through a cloud, and naive Bayes on a ring or star"
    researchers = [scenario.parties[name] for name in scenario.named("researcher")]
    unprinted = {
        "validation.folds": scenario.folds,
        "privacy.epsilon": scenario.epsilon,
        "cloud.release": any(not each.release.opens_groups for each in researchers),
        "query.where": any(each.cohorts != ({},) for each in researchers),
    }
    yield from (f"{key}: is not part of {variant}" for key in applicable(unprinted))
    if len(researchers) > 1:
        yield f"parties: {variant} has one researcher"
    for name in _with_range(scenario) if researchers else ():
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
    statistics = (cells + 1) * len(recipe.classes)
    if statistics > MAX_STATISTICS:
        yield (
            f"features: levels and bins, times classes, make {statistics:,} statistics, "
            f"past the limit of {MAX_STATISTICS:,}"
        )
        return
    if statistics * recipe.min_cell > MAX_TESTED_VALUES:
        yield (
            f"privacy.min_cell: times {statistics:,} statistics, it makes a blind test of over "
            f"{MAX_TESTED_VALUES:,} values, which is the limit"
        )
    strata = len(Strata(scenario.dictionary, scenario.strata))
    if strata > MAX_STRATA and not scenario.layout.by_patient:
        yield f'cloud.strata: past the limit of {MAX_STRATA:,} strata; try layout = "rows"'
    schema, holders = Schema(recipe), max(1, len(scenario.holders))
    bounds = schema.shape.bounds(scenario.count_bound)
    blocks = Packing(scenario.key_bits, bounds, holders).blocks
    largest = 2 * blocks * ciphertext_bytes(scenario.key_bits)
    if largest > MAX_FRAME_BYTES * 7 // 8:
        yield (
            f"features: a message would take {largest:,} bytes, past the limit of "
            f"{MAX_FRAME_BYTES * 7 // 8:,}; use fewer features or levels"
        )
