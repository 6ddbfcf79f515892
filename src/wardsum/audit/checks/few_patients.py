"""Figures that tell of a few patients, however coarse their grid.

A figure may come from those patients alone, be decided by one whom the features set apart, or
treat a level or a value that few patients have as a group of its own.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, lru_cache, partial
from itertools import islice
from math import inf
from statistics import median_low
from typing import NamedTuple

import numpy as np
from attrs import evolve

from wardsum.audit.findings import Flaw
from wardsum.audit.oracle.figures import NO_MOVE, Changed, HiddenFigure
from wardsum.audit.oracle.sites import (
    Patient,
    numbers_of,
    only,
    patients_by_value,
    patients_of,
    rows_of,
    site_of,
    with_column,
)
from wardsum.models.data.dictionary import Category, Number
from wardsum.models.data.records import Records
from wardsum.models.data.site import Site
from wardsum.models.questions.kinds import Array
from wardsum.text import counted

_KEPT_COPIES = 32
_MOST_RARE_LEVELS = 12
_LONE_LEVERAGE = 0.99
_COMPARED = 5
_LONE_EFFECT = 3
"""Times that of any other patient who was tried."""
_SLIGHT_STEPS = 4
"""Any patient may move a figure so far, since a standard error has ten steps or more."""


class _RareLevel(NamedTuple):
    """A level that few patients have, in all or outside one site."""

    flaw: Flaw
    """What is amiss if a figure keeps it apart."""
    others: Sequence[int | None]
    """The feature's other levels, the nearest first, since a level is likeliest to join those."""
    moved_to: Callable[[int | None], Changed]
    """Gives the sites with those patients in another level."""


class FewPatients:
    """Judges the figures of one study."""

    def __init__(self, sites: Sequence[Site], *, fits_a_model: bool) -> None:
        self._patients = patients_of(sites)
        self._min_cell = sites[0].schema.recipe.min_cell
        self._only = lru_cache(_KEPT_COPIES)(lambda patients: Changed(only(sites, patients)))
        self._other_outcomes = [Changed(each) for each in _lone_patient(sites)]
        # A finished model has levels of its own, and its scores are put in bands.
        rare = [*_rare_levels(sites), *_rare_values(sites)] if fits_a_model else ()
        self._rare_levels = sorted(rare, key=lambda x: not x.flaw.is_leak)[:_MOST_RARE_LEVELS]

    def from_few_alone(self, figure: HiddenFigure, moves: Array) -> Iterator[Flaw]:
        """Values to which a few patients add a step or more, and the others nothing.

        Such a value stays still in some resample, since each of those touches other patients.
        """
        is_still = np.abs(moves) < NO_MOVE

        @cache
        def moved(patients: tuple[Patient, ...]) -> Array:
            return np.asarray(np.abs(figure.moves([self._only(patients)])[0]))

        def suffice(slot: int, patients: tuple[Patient, ...]) -> bool:
            return bool(moved(patients)[slot] < NO_MOVE)

        for slot in np.flatnonzero(is_still.any(axis=0) & ~is_still.all(axis=0)).tolist():
            few = self._deciding(partial(suffice, slot))
            if few and moved(())[slot] >= 1:
                yield Flaw(
                    f"{figure.found.what} that comes from {counted(len(few), 'patient')} alone.",
                    "left out all the other patients, and it did not move",
                    [f"{site}, row {row + 1}" for site, row in few],
                    f"{self._min_cell} patients or more",
                )

    def _deciding(self, suffice: Callable[[tuple[Patient, ...]], bool]) -> tuple[Patient, ...]:
        """Return fewer than `min_cell` patients who suffice for a value, or none."""
        patients = self._patients
        t = self._min_cell
        while len(patients) >= t:
            pieces = (set(patients[at :: 2 * t]) for at in range(2 * t))
            needed = (x for x in pieces if not suffice(tuple(y for y in patients if y not in x)))
            kept = list(islice(needed, t))
            if len(kept) == t:
                return ()
            patients = tuple(sorted(each for piece in kept for each in piece))
        return patients if suffice(patients) else ()

    def kept_apart(self, figure: HiddenFigure) -> Iterator[Flaw]:
        """If a level was joined to another, its patients can take that one and nothing moves."""
        for level in list(self._rare_levels):
            is_apart = np.ones(len(figure.steps), dtype=bool)
            for other in level.others:
                if is_apart.any():
                    is_apart &= np.abs(figure.moves([level.moved_to(other)])[0]) >= NO_MOVE
            if is_apart.any():
                self._rare_levels.remove(level)
                yield level.flaw._replace(learns=f"{figure.found.what} {level.flaw.learns}")

    def decided_by_one(self, figure: HiddenFigure) -> Iterator[Flaw]:
        if not self._other_outcomes:
            return
        lone, *others = np.abs(figure.moves(self._other_outcomes)).max(axis=1)
        if lone > _LONE_EFFECT * np.max([_SLIGHT_STEPS, *others]):
            yield Flaw(
                f"{figure.found.what} that one patient decides, and so that patient's outcome.",
                "changed the outcome of a patient whom the features set apart, and of others",
                f"it moves by {lone:,.0f} steps",
                f"about {max(others):,.0f}, as for the others",
            )


def _lone_patient(sites: Sequence[Site]) -> Iterator[list[Site]]:
    """If the features set one patient apart, the sites with that patient's outcome changed. Then,
    for comparison, the same for each of the next few patients by leverage."""
    recipe = sites[0].schema.recipe
    rows = Records.join(list(map(rows_of, sites)))
    columns = [np.ones(len(rows))]
    for feature, own in zip(recipe.dictionary.features, rows.columns, strict=True):
        values = np.array(own, dtype=float)
        if isinstance(feature, Number):
            middle = median_low([x for x in own if x is not None] or [0])
            columns.append(np.nan_to_num(values - middle))
        else:
            levels = Counter(x for x in own if x is not None).most_common()
            columns += (values == level for level, _ in levels[1:])
    # A level with few patients is joined, and a number in which few differ is left out.
    terms = [x / np.abs(x * 1.0).max() for x in columns if np.count_nonzero(x) >= recipe.min_cell]
    if len(rows) <= 2 * max(len(terms), _COMPARED) or not terms:
        return
    basis, sizes, _ = np.linalg.svd(np.transpose(terms), full_matrices=False)
    leverages = np.square(basis[:, sizes > 1e-9 * sizes[0]]).sum(axis=1)
    order = np.argsort(-leverages)
    if leverages[order[0]] < _LONE_LEVERAGE:
        return
    places = [(site, row) for site in sites for row in range(site.rows)]
    for at in [order[0], *order[leverages[order] < _LONE_LEVERAGE][:_COMPARED]]:
        site, row = places[at]
        own_rows = rows_of(site)
        labels, *measures = map(list, (own_rows.labels, *own_rows.measures))
        for column, pooled in zip((labels, *measures), (rows.labels, *rows.measures), strict=True):
            column[row] = min(pooled) + max(pooled) - column[row]
        changed = site_of(
            site.name, site.schema, evolve(own_rows, labels=labels, measures=measures)
        )
        yield [changed if each is site else each for each in sites]


def _rare_levels(sites: Sequence[Site]) -> Iterator[_RareLevel]:
    """Having no value counts as a level."""
    recipe = sites[0].schema.recipe
    t = recipe.min_cell
    for at, feature in enumerate(recipe.dictionary.features):
        if not isinstance(feature, Category):
            continue
        by_site = {site.name: patients_by_value(site, [*numbers_of(site)[at]]) for site in sites}
        pooled = sum(by_site.values(), Counter[int | None]())
        for level, count in pooled.items():
            largest = max(by_site, key=lambda name: by_site[name][level])
            insider = largest if count >= t else None
            few = count - by_site[largest][level] if insider else count
            if not 0 < few < t:
                continue
            name = "no value" if level is None else feature.levels[level].name
            flaw = Flaw(
                f"that keeps apart the {counted(few, 'patient')} with {name} for {feature.name}"
                + (f" outside {insider}." if insider else "."),
                "gave those patients each other level, and the figure always moved",
                few,
                f"a group of {t} or more",
                insider,
                # The threat model lets a site find that a few outside it had the event.
                is_leak=not (insider and recipe.dictionary.outcome.classes),
            )
            others = sorted(pooled.keys() - {level}, key=partial(_distance, level))
            yield _RareLevel(flaw, others, cache(partial(_relabelled, sites, insider, at, level)))


def _rare_values(sites: Sequence[Site]) -> Iterator[_RareLevel]:
    """Numbers with moments, in which few patients differ from their own site's commonest value."""
    recipe = sites[0].schema.recipe
    for feature in recipe.without_bins:
        at = recipe.dictionary.position(feature.name)
        by_site = {own: patients_by_value(own, [*numbers_of(own)[at]]) for own in sites}
        for counts in by_site.values():
            del counts[None]
        usual = {site: max(own, key=own.__getitem__) for site, own in by_site.items() if own}
        differing = {
            site: patients_by_value(site, [y not in (x, None) for y in numbers_of(site)[at]])[True]
            for site, x in usual.items()
        }
        insider = max(differing, key=differing.__getitem__, default=None)
        if insider and differing[insider] < recipe.min_cell:
            insider = None
        few = sum(count for site, count in differing.items() if site is not insider)
        if 0 < few < recipe.min_cell:
            flaw = Flaw(
                f"that tells the unusual {feature.name} of {counted(few, 'patient')}"
                + (f" outside {insider.name}." if insider else "."),
                "gave those patients their site's commonest value, and the figure moved",
                few,
                f"{recipe.min_cell} patients or more",
                insider.name if insider else None,
            )
            flat = {site: x for site, x in usual.items() if site is not insider}
            yield _RareLevel(flaw, [None], cache(partial(_flattened, sites, flat, at)))


def _flattened(
    sites: Sequence[Site], usual: Mapping[Site, int | None], at: int, _: object
) -> Changed:
    """The sites with every known value of one number changed to that site's `usual` one, if any."""

    def changed(site: Site) -> Site:
        return with_column(
            site, at, [x if x is None else usual[site] for x in numbers_of(site)[at]]
        )

    return Changed([changed(site) if site in usual else site for site in sites])


def _distance(level: int | None, other: int | None) -> float:
    return inf if other is None else abs(other - (level or 0))


def _relabelled(
    sites: Sequence[Site], insider: str | None, at: int, level: int | None, other: int | None
) -> Changed:
    """The sites with a level of one feature changed to another, except at the `insider`."""

    def changed(site: Site) -> Site:
        return with_column(site, at, [other if x == level else x for x in numbers_of(site)[at]])

    return Changed([site if site.name == insider else changed(site) for site in sites])
