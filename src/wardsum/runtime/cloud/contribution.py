"""What an owner uploads: its rows or strata as packed plaintexts, and what it says about them."""

import hashlib
import hmac
from collections.abc import Iterator
from itertools import chain

from attrs import evolve

from wardsum.crypto.identity import Identity
from wardsum.crypto.masks import digest
from wardsum.crypto.packing import Packing
from wardsum.errors import DataError, Malformed
from wardsum.models.data.differing import Differing
from wardsum.models.data.schema import Schema
from wardsum.models.data.site import Site
from wardsum.models.data.strata import Strata
from wardsum.models.disclosure.own_bins import OwnBins
from wardsum.models.disclosure.rule import join_alone, with_groups
from wardsum.models.disclosure.threshold import own_table
from wardsum.protocols.cloud import messages as m
from wardsum.protocols.cloud.owner import Contribution
from wardsum.releases.release import StoredForm
from wardsum.runtime.cloud.plan import cloud_plan, stored_form
from wardsum.runtime.cloud.terms import terms_of
from wardsum.runtime.local import Permissions
from wardsum.scenario.settings import Scenario


def stored_site(scenario: Scenario, site: Site) -> tuple[Site, OwnBins]:
    """The site as it is uploaded. A sole owner joins its own small groups, which spares the cloud
    and the researcher the blind tests."""
    if not scenario.design.sole or scenario.recipe.min_cell == 1:
        return site, OwnBins.of(site.schema)
    grouping = join_alone(site)
    return with_groups(site, grouping), OwnBins.of(site.schema, grouping)


def contribution(
    identity: Identity,
    scenario: Scenario,
    site: Site,
    stored: Site,
    own_bins: OwnBins,
    allowed: Permissions,
) -> Contribution:
    """`site` is as its file has it. `stored` and `own_bins` are what `stored_site` gave."""
    plan = cloud_plan(scenario)
    form = _form(scenario, own_bins)
    readers = [name for name in plan.researchers if scenario.parties[name].release.gives_model]
    sealed = m.SealedCuts(own_bins.cuts, own_bins.groups)
    return Contribution(
        start=m.UploadStart(own_bins.counts, own_bins.joined),
        records=_records(scenario, stored, form),
        count=site.rows if plan.layout.by_patient else plan.layout.records(plan).start,
        width=form.blocks + plan.extras,
        end=m.UploadEnd(
            edition=_edition(identity, scenario, site),
            letters=(),
            allowed=plan.researchers if allowed.difference else allowed.researchers,
            terms=terms_of(scenario),
            has_patients=site.rows > 0,
            may_withdraw=allowed.difference,
        ),
        cuts=dict.fromkeys(readers if own_bins.counts else (), sealed),
    )


def _form(scenario: Scenario, own_bins: OwnBins) -> StoredForm:
    try:
        return stored_form(scenario, own_bins)
    except Malformed:
        raise DataError("MAD2C finds too many bins; give the numbers cuts or a range") from None


def _edition(identity: Identity, scenario: Scenario, site: Site) -> bytes:
    """A digest of the site's tables before any joining, and of its own cuts. It is keyed, so that
    the cloud can test no guess."""
    own_bins = OwnBins.of(site.schema)
    content = hashlib.sha256(own_bins.cuts)
    tables_alone = evolve(_form(scenario, own_bins), differing=None)
    for record in _records(scenario, site, tables_alone):
        content.update("".join(f"{plaintext:x} " for plaintext in record).encode())
    if not scenario.from_table_alone:  # two sets of rows can have the same table
        of_a_plan = (site.readings[each].records for each in scenario.codebook.dictionaries)
        batches = chain(*of_a_plan) if scenario.analyses else site.table
        rows = (row for x in batches for row in zip(*x.integers, strict=True))
        hashes = (hashlib.blake2b(repr(row).encode(), digest_size=16).digest() for row in rows)
        content.update(f"{sum(map(int.from_bytes, hashes)):x}".encode())
    return hmac.digest(digest([b"edition", identity.signing_key]), content.digest(), "sha256")


def _records(scenario: Scenario, site: Site, form: StoredForm) -> Iterator[list[int]]:
    """Each record is its table, any counts of differing patients, and the layout's extras."""
    strata = Strata(scenario.dictionary, scenario.strata)
    tallied: list[tuple[Schema | Differing, Packing]] = [(site.schema, form.packing)]
    if form.differing:
        assert site.differing is not None
        tallied.append((site.differing, form.differing))
    if scenario.layout.by_patient:
        for records in site.table:
            packed = [map(packing.pack_sparse, each.rows(records)) for each, packing in tallied]
            for cell, *blocks in zip(strata.locate(records), *packed, strict=True):
                levels = zip(cell, strata.levels, strict=True)
                bits = [int(level == own) for own, count in levels for level in range(count)]
                yield [*chain(*blocks), *bits]
    elif strata.features:
        by_stratum = zip(*(strata.tally(each, site.table) for each, _ in tallied), strict=True)
        for vectors in by_stratum:
            yield [*form.pack(list(chain(*vectors))), sum(vectors[0][: form.shape.columns])]
    else:
        yield form.pack(own_table(site))
