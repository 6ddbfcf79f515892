"""Sites made from the trace's rows, and changed copies on which to try a program's statistics."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from math import ceil
from typing import TypeVar

from attrs import evolve

from wardsum.errors import WardsumError
from wardsum.models.data.differing import Differing
from wardsum.models.data.records import Records
from wardsum.models.data.schema import Schema
from wardsum.models.data.site import Site
from wardsum.models.questions.kinds import Statistic

T = TypeVar("T")

MISFITS = (ArithmeticError, AssertionError, LookupError, ValueError)
"""What code raises on data that is well formed, but makes no sense together."""

Patient = tuple[str, int]
"""A site's name, and a position among its rows."""

RESAMPLES = 5
REPLACED = 1 / (2 * RESAMPLES)
"""The share of the patients that `resampled` replaces."""


def site_of(name: str, schema: Schema, rows: Records) -> Site:
    differing = Differing.of(schema.recipe, [rows])
    return Site(name, schema, schema.tally([rows]), [rows], differing=differing)


def rows_of(site: Site) -> Records:
    (rows,) = site.table
    return rows


def picked(site: Site, positions: Iterable[int]) -> Site:
    """A site with only these of its patients."""
    rows = rows_of(site).pick(list(positions))
    return site_of(site.name, site.schema, evolve(rows, row_numbers=()))


def rows_by_patient(site: Site) -> list[list[int]]:
    """The positions of each patient's rows. Without the key `patient`, each has one."""
    patients = rows_of(site).identifiers.get(site.schema.recipe.patient or "", range(site.rows))
    found: defaultdict[int, list[int]] = defaultdict(list)
    for row, patient in enumerate(patients):
        found[patient].append(row)
    return list(found.values())


def patients_by_value(site: Site, values: Sequence[T]) -> Counter[T]:
    """How many patients have each value in any of their rows, given each row's value."""
    return Counter(x for rows in rows_by_patient(site) for x in {values[row] for row in rows})


def patients_of(sites: Sequence[Site]) -> tuple[Patient, ...]:
    return tuple((site.name, row) for site in sites for row in range(site.rows))


def only(sites: Sequence[Site], patients: Sequence[Patient]) -> list[Site]:
    """The sites with only these patients, of whom some may be there twice."""
    return [picked(site, (row for name, row in patients if name == site.name)) for site in sites]


def numbers_of(site: Site) -> Sequence[Sequence[int | None]]:
    """Each feature's values, and then each of the outcome's own."""
    return rows_of(site).integers[1:]


def with_column(site: Site, at: int, values: Sequence[int | None]) -> Site:
    """A site in which one of `numbers_of` has other values."""
    rows = rows_of(site)
    columns = [*numbers_of(site)]
    columns[at] = values
    features = len(rows.columns)
    measures = [[value or 0 for value in each] for each in columns[features:]]
    changed = evolve(rows, columns=columns[:features], measures=measures)
    return site_of(site.name, site.schema, changed)


def resampled(sites: Sequence[Site], seed: int) -> list[Site]:
    """The sites with some patients dropped, and as many others of their class counted twice.

    The classes keep their pooled sizes, as those are public and programs divide by them. The first
    `RESAMPLES` seeds each touch other patients, and together all of them.
    """
    deal, turn = divmod(seed, RESAMPLES)
    copies = Counter(patients_of(sites))
    groups = [x for site in sites for x in site.schema.recipe.group(rows_of(site).labels)]
    for group in set(groups):
        members = [each for each, own in zip(copies, groups, strict=True) if own == group]
        random.Random(deal).shuffle(members)
        touched = 2 * ceil(REPLACED * len(members))
        for at in range(turn * touched, (turn + 1) * touched):
            copies[members[at % len(members)]] += 1 if at % 2 else -1
    for site in sites:  # which sites have patients is public too
        if site.rows and not any(copies[site.name, row] for row in range(site.rows)):
            copies[site.name, 0] = 1
    return only(sites, list(copies.elements()))


def tried(statistic: Statistic, site: Site) -> list[int] | None:
    """A changed site's part of a statistic, or None if the program cannot work with that site."""
    try:
        return list(statistic.tally(site))
    except (*MISFITS, WardsumError):
        return None
