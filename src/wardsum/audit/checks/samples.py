"""Two opened values whose patients are too close: they differ by only a few patients of a class.

Rounding does not hide those few. One patient moves an estimate by more than its step, so the
difference between two such estimates spells out their records.

The check changes one patient's features at a time, and works out again every hidden sum that went
into a figure. A sum *rests on* the patients who move it. Two sums can be subtracted if the patients
on whom both rest move them in nearly the same way, as they do for two fits of one model.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence, Set
from contextlib import suppress
from functools import cache, partial
from itertools import combinations, compress
from math import prod
from typing import NamedTuple

import numpy as np
from attrs import evolve
from numpy.typing import NDArray

from wardsum.audit.checks.exact_sums import small, thin
from wardsum.audit.findings import Flaw
from wardsum.audit.oracle.rounds import DeclaredCircuit
from wardsum.audit.oracle.sites import MISFITS, rows_of
from wardsum.circuits.gates import Floor, Gate, Sum
from wardsum.circuits.schedule import Circuit
from wardsum.errors import WardsumError
from wardsum.models.data.dictionary import Category, Feature
from wardsum.models.data.records import Records
from wardsum.models.data.site import Site
from wardsum.models.questions.kinds import Array
from wardsum.text import listed

_HOW = "changed each patient in turn, to find those on whom each figure rests"
_MOST_ROWS_TALLIED = 1_000_000
"""To try one patient costs a pass over their site. This allows three sites of about 550."""
_DIRECTIONS = 24
"""A long sum's moves are kept only along so many random directions, which preserves angles."""
_ALIKE = 0.98
"""The cosine between two sums' moves, over all the patients on whom both rest."""
_FEWEST_MOVES = 20
"""With fewer numbers to compare, two sums can seem alike by chance."""
_FURTHER_CHANGES = 12
_SLIGHT = 0.01
"""Of the usual move. A patient whose weight has all but vanished from a fit is still in it."""

Mask = NDArray[np.bool_]


class _Patient(NamedTuple):
    """A patient, with their class."""

    site: Site
    row: int
    group: int


class Samples:
    """Gathers the hidden sums behind a study's figures, and then judges them in pairs."""

    def __init__(self, sites: Sequence[Site]) -> None:
        self._sites = sites
        self._purposes: dict[Sum, str] = {}
        self._counts: set[Sum] = set()
        self._rests_on = cache(partial(_is_ever_moved, sites))

    def add(self, found: DeclaredCircuit, rough: Set[Gate]) -> None:
        """Take note of one more circuit. Counts are left out, as other checks judge those.

        In an analysis that imputes, so are the `rough` figures. Its imputation models are each of
        the patients who have one value, and the threat model allows them to be nearly the same.
        """
        for at, gate in enumerate(found.circuit.sums):
            fits = (0 <= x <= own.rows for own in self._sites for x in found.parts[own.name][at])
            if not gate.fraction_bits and all(fits):
                self._counts.add(gate)
        figures = [each for each in found.circuit.outputs if isinstance(each, Floor)]
        if self._sites[0].schema.recipe.imputations:
            figures = [each for each in figures if each not in rough]
        for gate in Circuit(figures, ()).sums:
            if gate not in self._counts and all(gate.shape):
                self._purposes.setdefault(gate, found.purpose)

    def flaws(self) -> Iterator[Flaw]:
        by_length = defaultdict(list)
        for gate in self._purposes:
            by_length[gate.shape].append(gate)
        gates = [gate for same in by_length.values() if same[1:] for gate in same]
        if not gates:
            return
        patients = _affordable(self._sites)
        moves = dict(zip(gates, _moves(self._sites, patients, gates), strict=True))
        for one, other in (pair for same in by_length.values() for pair in combinations(same, 2)):
            in_just_one, in_both = _parts(moves[one], moves[other])
            by_chance = in_both.sum() * prod(one.shape) < _FEWEST_MOVES
            if by_chance or not any(self._flaws_of(in_just_one, in_both, patients)):
                continue
            # One change may leave a patient in the same band, and so not move a sum that they are
            # in. Further changes are slow, and so are tried only before a leak is reported.
            for at in np.flatnonzero(in_just_one):
                unmoved = other if moves[one][at].any() else one
                if self._rests_on(unmoved, patients[at]):
                    in_just_one[at], in_both[at] = False, True
            purposes = listed([*dict.fromkeys([self._purposes[one], self._purposes[other]])])
            learns = f"The records of a few patients, whom two figures for {purposes} set apart."
            flaws = self._flaws_of(in_just_one, in_both, patients)
            yield from (each._replace(learns=learns, how=_HOW) for each in flaws)

    def _flaws_of(
        self, in_just_one: Mask, in_both: Mask, tried: Sequence[_Patient]
    ) -> Iterator[Flaw]:
        """If two sums rest on different patients, the sum over either part follows from them."""
        for part in (in_just_one, in_both) if in_just_one.any() else ():
            yield from self._too_few(list(compress(tried, part)), tried)

    def _too_few(self, some: Sequence[_Patient], tried: Sequence[_Patient]) -> Iterator[Flaw]:
        """Whether some patients are few in a class, in all or once a site has taken out its own.

        A count is judged only if every patient who could be in it was tried.
        """
        recipe = self._sites[0].schema.recipe
        counts = Counter((each.site, each.group) for each in some)
        known = {(each.site, each.group) for each in tried}
        for group, name in enumerate(recipe.classes):
            by_site = {site.name: {name: counts[site, group]} for site in self._sites}
            untried = [x for x in self._sites if x.class_counts[group] and (x, group) not in known]
            if not untried:
                total = sum(own[name] for own in by_site.values())
                yield from small({name: total}, recipe.min_cell)
                yield from thin(by_site, recipe.min_cell)
            elif not untried[1:]:  # that one site can take out its own, however many they are
                by_site[untried[0].name][name] = recipe.min_cell
                flaws = thin(by_site, recipe.min_cell)
                yield from (each for each in flaws if each.insider == untried[0].name)


def _affordable(sites: Sequence[Site]) -> list[_Patient]:
    """The patients to try: one site's patients of one class at a time, the cheapest first."""
    cells: list[list[_Patient]] = []
    for site in sites:
        groups = list(site.schema.recipe.group(rows_of(site).labels))
        cells += (
            [_Patient(site, row, x) for row, x in enumerate(groups) if x == group]
            for group in set(groups)
        )
    patients: list[_Patient] = []
    work = 0
    for cell in sorted(cells, key=lambda cell: len(cell) * cell[0].site.rows):
        work += len(cell) * cell[0].site.rows
        patients += cell if work <= _MOST_ROWS_TALLIED else ()
    return patients


def _moves(
    sites: Sequence[Site], patients: Sequence[_Patient], gates: Sequence[Sum]
) -> list[Array]:
    """For each sum, a row for each patient with how it moves when that patient is changed."""
    directions = {
        gate.shape: np.random.default_rng(0).normal(size=(*gate.shape, _DIRECTIONS))
        for gate in gates
    }
    others = _other_values(sites)
    before = {site: [gate.part_of(site) for gate in gates] for site in sites}
    moves = [np.zeros((len(patients), _DIRECTIONS)) for _ in gates]
    for at, patient in enumerate(patients):
        changed = _changed(patient, others)
        for gate, part, found in zip(gates, before[patient.site], moves, strict=True):
            try:
                found[at] = (gate.part_of(changed) - part).astype(float) @ directions[gate.shape]
            except (*MISFITS, WardsumError):
                found[at] = np.nan
    return moves


def _is_ever_moved(sites: Sequence[Site], gate: Sum, patient: _Patient) -> bool:
    """Whether a sum moves when this patient is given the features of some other patients."""
    columns = Records.join([*map(rows_of, sites)]).columns
    before = gate.part_of(patient.site)
    for row in np.random.default_rng(0).integers(len(columns[0]), size=_FURTHER_CHANGES):
        borrowed = [partial(_known_or, column[row]) for column in columns]
        with suppress(*MISFITS, WardsumError):
            if (gate.part_of(_changed(patient, borrowed)) != before).any():
                return True
    return False


def _known_or(value: int | None, otherwise: int) -> int:
    return otherwise if value is None else value


def _other_values(sites: Sequence[Site]) -> list[Callable[[int], int]]:
    """For each feature, what gives another value: the next level, or a number one spread higher."""

    def changer(feature: Feature, values: Sequence[int]) -> Callable[[int], int]:
        if isinstance(feature, Category):
            return lambda level: (level + 1) % len(feature.levels)
        spread = max(1, round(np.std(np.array(values or [0], dtype=float))))
        return lambda value: value + spread

    features = sites[0].schema.recipe.dictionary.features
    return [
        changer(each, [x for site in sites for x in rows_of(site).columns[at] if x is not None])
        for at, each in enumerate(features)
    ]


def _changed(patient: _Patient, others: Sequence[Callable[[int], int]]) -> Site:
    """The patient's site with other features for them.

    Their outcome, their place and any missing values stay, since a fold is chosen by those.
    """
    site, row, _ = patient
    rows = rows_of(site)
    columns = [list(each) for each in rows.columns]
    for column, other in zip(columns, others, strict=True):
        column[row] = None if (value := column[row]) is None else other(value)
    after = evolve(rows, columns=columns)
    own = slice(row, row + 1)
    lost, gained = (site.schema.tally([each[own]]) for each in (rows, after))
    vector = [x - old + new for x, old, new in zip(site.vector, lost, gained, strict=True)]
    return Site(site.name, site.schema, vector, [after], site.left_out, site.differing)


def _parts(one: Array, other: Array) -> tuple[Mask, Mask]:
    """The patients who move just one of two sums, and those who move both.

    The first is empty if the sums are not alike, and so cannot be subtracted.
    """
    sizes = [np.linalg.norm(each, axis=1) for each in (one, other)]
    in_both = (sizes[0] > 0) & (sizes[1] > 0)
    usual = [np.linalg.norm(each[in_both]) for each in sizes]
    if (one[in_both] * other[in_both]).sum() <= _ALIKE * usual[0] * usual[1]:
        return np.zeros_like(in_both), in_both
    is_felt = [x > _SLIGHT * np.median(x[in_both]) for x in sizes]
    return (is_felt[0] & (sizes[1] == 0)) | (is_felt[1] & (sizes[0] == 0)), in_both
