"""A scenario in the terms of the cloud's protocol, which knows nothing of models."""

from wardsum.crypto.packing import Packing
from wardsum.errors import Malformed
from wardsum.models.data.strata import Cohort, Strata
from wardsum.models.disclosure.own_bins import OwnBins
from wardsum.protocols.cloud.plan import CloudPlan, Condition, Where
from wardsum.releases.release import StoredForm
from wardsum.scenario.agreement import digest_json, round_settings, stored_settings
from wardsum.scenario.settings import Scenario
from wardsum.version import RELEASE


def cloud_plan(scenario: Scenario) -> CloudPlan:
    strata = Strata(scenario.dictionary, scenario.strata)
    return CloudPlan(
        cloud=scenario.named("cloud")[0],
        dealer=scenario.dealer,
        owners=scenario.holders,
        researchers=scenario.named("researcher"),
        key_bits=scenario.key_bits,
        study=digest_json(stored_settings(scenario)),
        max_rows=scenario.max_rows,
        layout=scenario.layout,
        strata=dict(zip(strata.features, strata.levels, strict=True)),
        approved=frozenset(map(where, scenario.approved)),
        noisy=scenario.noise is not None,
        coordinator=scenario.coordinator,
        rounds=f"rounds of {RELEASE} {digest_json(round_settings(scenario)).hex()}",
    )


def where(cohort: Cohort) -> Where:
    return tuple(Condition(name, levels) for name, levels in sorted(cohort.items()))


def stored_form(scenario: Scenario, own_bins: OwnBins) -> StoredForm:
    """Raises Malformed on impossible numbers of bins."""
    owners = len(scenario.holders)
    if own_bins.joined and owners > 1:
        raise Malformed("it joined bins that other owners share")
    shape = own_bins.shape(scenario.recipe)
    packing = Packing(scenario.key_bits, shape.bounds(scenario.count_bound), owners)
    differing = None
    if shape.numbers and scenario.recipe.min_cell > 1:
        bounds = [scenario.max_rows] * (shape.tested_size - shape.size)
        differing = Packing(scenario.key_bits, bounds, owners)
    return StoredForm(shape, packing, scenario.key_bits, scenario.max_rows * owners, differing)
