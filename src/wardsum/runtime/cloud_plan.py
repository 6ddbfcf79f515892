"""A scenario in the terms of the cloud protocol, which knows nothing of models."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import partial
from itertools import islice

from wardsum.crypto.packing import Packing
from wardsum.errors import DataError
from wardsum.models.dictionary import MAX_LEVELS
from wardsum.models.statistics import Schema
from wardsum.models.strata import Cohort, Strata
from wardsum.protocols.cloud.owner import Contribution
from wardsum.protocols.cloud.plan import CloudPlan, Condition, Shape, Where
from wardsum.runtime import folds
from wardsum.runtime.sites import Site
from wardsum.scenario.combinations import MAX_STATISTICS
from wardsum.scenario.settings import Scenario, digest_json

_CUT_BYTES = 9  # twice a cut is the sum of two scaled values, so an integer below 2^64


def cloud_plan(scenario: Scenario) -> CloudPlan:
    strata = Strata(scenario.dictionary, scenario.strata)
    return CloudPlan(
        cloud=scenario.named("cloud")[0],
        dealer=scenario.dealer,
        owners=scenario.holders,
        researchers={name: scenario.parties[name].release for name in scenario.named("researcher")},
        key_bits=scenario.key_bits,
        study=digest_json(scenario.stored_settings),
        max_rows=scenario.max_rows,
        layout=scenario.layout,
        strata=dict(zip(strata.features, strata.levels, strict=True)),
        approved=frozenset(map(where, scenario.approved)),
        min_cell=scenario.recipe.min_cell,
        noise=scenario.noise,
        budget=scenario.budget,
        validator=scenario.validator,
        surveys=len(folds.design(scenario).steps) if scenario.folds else 0,
        shape=partial(_shape, scenario),
    )


def where(cohort: Cohort) -> Where:
    return tuple(Condition(name, levels) for name, levels in sorted(cohort.items()))


def _shape(scenario: Scenario, bins: Sequence[int]) -> Shape:
    features = scenario.recipe.without_public_bins
    possible = len(bins) == len(features) and all(0 < count <= MAX_LEVELS for count in bins)
    if not possible or 2 * sum(bins) > MAX_STATISTICS:
        raise ValueError("it declared an impossible number of bins")
    # Only how many cuts there are matters here, not where they lie.
    schema = schema_with_cuts(scenario, bins, bytes(_CUT_BYTES * (sum(bins) - len(bins))))
    packing = Packing(scenario.key_bits, schema.bounds(scenario.count_bound), len(scenario.holders))
    return Shape(packing, [len(each) for each in schema.bins if each])


def schema_with_cuts(scenario: Scenario, bins: Sequence[int], cuts: bytes) -> Schema:
    """The schema that a sole owner used, from what it sealed for the researcher."""
    starts = range(0, len(cuts), _CUT_BYTES)
    doubled = (int.from_bytes(cuts[at : at + _CUT_BYTES], signed=True) for at in starts)
    own_cuts = {
        feature.name: tuple(
            Fraction(each, 2 * feature.scale) for each in islice(doubled, count - 1)
        )
        for feature, count in zip(scenario.recipe.without_public_bins, bins, strict=True)
    }
    return Schema(scenario.recipe, own_cuts)


def contribution(scenario: Scenario, plan: CloudPlan, site: Site) -> Contribution:
    own = [(each, site.schema.own_cuts[each.name]) for each in scenario.recipe.without_public_bins]
    bins = tuple(len(cuts) + 1 for _, cuts in own)
    sealed_cuts = b"".join(
        int(2 * feature.scale * cut).to_bytes(_CUT_BYTES, signed=True)
        for feature, cuts in own
        for cut in cuts
    )
    try:
        packing = plan.shape(bins).packing
    except ValueError:
        raise DataError("MAD2C finds too many bins; give the numbers cuts or a range") from None
    strata = Strata(scenario.dictionary, scenario.strata)
    if scenario.layout == "rows":
        return Contribution(_rows(site, strata, packing), site.rows, bins, sealed_cuts)
    return Contribution(_strata(site, strata, packing), len(strata), bins, sealed_cuts)


def _rows(site: Site, strata: Strata, packing: Packing) -> Iterator[list[int]]:
    for records in site.table:
        for slots, cell in zip(site.schema.rows(records), strata.locate(records), strict=True):
            levels = zip(cell, strata.levels, strict=True)
            bits = [int(level == own) for own, count in levels for level in range(count)]
            yield packing.pack_sparse(slots) + bits


def _strata(site: Site, strata: Strata, packing: Packing) -> Iterator[list[int]]:
    """Every stratum, the empty ones too."""
    if not strata.features:
        yield packing.pack(site.vector)
        return
    vectors = {cell: [0] * site.schema.size for cell in strata.cells()}
    for records in site.table:
        for cell, members in records.split(strata.locate(records)).items():
            site.schema.add(members, vectors[cell])
    classes = len(site.schema.recipe.classes)
    for vector in vectors.values():
        yield [*packing.pack(vector), sum(vector[:classes])]
