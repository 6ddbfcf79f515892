"""The sums of a cross-validation, stated a second time from their description.

Only fitting and scoring are the family's own code, and those are given totals and rows but no site.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise
from math import fsum
from typing import NamedTuple, cast

from attrs import evolve

from wardsum.audit.oracle import rule
from wardsum.audit.oracle.rounds import Rounds, Tally
from wardsum.models.disclosure.rule import PooledTable
from wardsum.models.family import TableFamily, TableModel
from wardsum.models.mad2c import own_bins
from wardsum.models.records import Records
from wardsum.models.schema import Schema
from wardsum.models.validation.regrouping import regroup

SCORE_TABLE = "the held-out patients by band of score and class"
_SCALE = 10_000
_LARGEST_RANK = 2**43


class Scored(NamedTuple):
    """One patient, as the held-out model and the final one score it."""

    label: int
    positive: bool
    part: int
    predicted: int | None
    rank: float
    score: float
    cell: int
    final_cell: int


Sites = Sequence[Sequence[Scored]]


def validation_rounds(
    rounds: Rounds,
    family: TableFamily,
    table: PooledTable,
    rows: Sequence[Records],
    folds: int,
    insiders: int,
) -> None:
    """Add a validation's tests and totals to `rounds`."""
    recipe, sizes = table.schema.recipe, table.class_counts
    model = cast("TableModel", family.fit(recipe, table.totals()).model)
    sites = [_score(family, table, model, each, folds, sole=len(rows) == 1) for each in rows]
    edges = [0, len(model.grid()) + 1]
    if model.predicts_class and _confusion(rounds, sites, sizes, insiders):
        edges.insert(1, sum(model.score_at(edge) <= 0.5 for edge in model.grid()))
    if recipe.positive is None or not sizes[recipe.positive]:
        return
    sides = [_join(rounds, sites, range(a, b + 1), _held_out, insiders) for a, b in pairwise(edges)]
    bands = sorted({edge for side in sides for edge in side})
    by_band = [_by_band(site, bands, _held_out) for site in sites]
    rounds.open(SCORE_TABLE, [[n for x in site for n in _classes(x)] for site in by_band])
    sums = [
        [*(fsum(p.score for p in x) for x in own), fsum((p.score - p.positive) ** 2 for p in site)]
        for own, site in zip(by_band, sites, strict=True)
    ]
    rounds.open("the sums of held-out scores and errors", list(map(_rounded, sums)), _SCALE, 1)
    _auc(rounds, sites, _join(rounds, sites, bands, _final, insiders))


def _held_out(patient: Scored) -> int:
    return patient.cell


def _final(patient: Scored) -> int:
    return patient.final_cell


def _rounded(sums: Sequence[float]) -> list[int]:
    return [round(each * _SCALE) for each in sums]


def _classes(patients: Sequence[Scored]) -> tuple[int, int]:
    positives = sum(each.positive for each in patients)
    return len(patients) - positives, positives


def _by_band(
    patients: Sequence[Scored], edges: Sequence[int], cell: Callable[[Scored], int]
) -> list[list[Scored]]:
    bands: list[list[Scored]] = [[] for _ in edges[1:]]
    for each in patients:
        if edges[0] <= cell(each) < edges[-1]:
            bands[bisect_right(edges, cell(each)) - 1].append(each)
    return bands


def _join(
    rounds: Rounds, sites: Sites, edges: Sequence[int], cell: Callable[[Scored], int], insiders: int
) -> list[int]:
    """The edges that are left once bands are joined."""
    by_site = [list(map(_classes, _by_band(site, edges, cell))) for site in sites]
    bins = [list(zip(*band, strict=True)) for band in zip(*by_site, strict=True)]
    feature = rule.Feature(bins, None, 0, list(range(len(bins))))
    for by_class in (False, True) if rounds.min_cell > 1 else ():
        rule.join([feature], rounds, by_class=by_class, insiders=insiders)
    return [*(edges[at] for at in feature.starts or [0]), edges[-1]]


def _score(
    family: TableFamily,
    table: PooledTable,
    final: TableModel,
    rows: Records,
    folds: int,
    *,
    sole: bool,
) -> list[Scored]:
    recipe, grid = table.schema.recipe, final.grid()
    labels = recipe.group(rows.labels)
    positives = sum(label == recipe.positive for label in labels)
    count = min(folds, min(positives, len(rows) - positives) or folds)
    count = max(count, 2 if len(rows) == sum(table.class_counts) else 1)
    order = sorted(range(len(rows)), key=lambda row: (labels[row] == recipe.positive, labels[row]))
    parts = {row: turn % count for turn, row in enumerate(order)}
    scored = []
    for part, own in rows.split(map(parts.__getitem__, range(len(rows)))).items():
        if sole:
            others = rows.where([parts[row] != part for row in range(len(rows))])
            rest = _own_table(table, others).totals()
        else:
            taken = rule.joined(table.grouping, table.schema.tally([own]))
            rest = regroup(evolve(table, vector=list(map(int.__sub__, table.vector, taken))))
        model = cast("TableModel", family.fit(evolve(recipe, min_cell=1), rest).model)
        held_out, fitted = (each.assess(len(own), own.columns) for each in (model, final))
        for at, label in enumerate(recipe.group(own.labels)):
            rank, final_rank = (x.ranks[at] if x.ranks else 0.0 for x in (held_out, fitted))
            scored.append(
                Scored(
                    label=label,
                    positive=label == recipe.positive,
                    part=part,
                    predicted=held_out.predicted[at] if held_out.predicted else None,
                    rank=rank,
                    score=model.score_at(rank),
                    cell=bisect_right(grid, rank),
                    final_cell=bisect_right(grid, final_rank),
                )
            )
    return scored


def _own_table(table: PooledTable, rows: Records) -> PooledTable:
    recipe = table.schema.recipe
    schema = Schema(recipe, own_bins(recipe, [rows]))
    vector = schema.tally([rows])
    grouping = rule.alone(schema.shape, vector, recipe.min_cell)
    return PooledTable(schema, grouping, rule.joined(grouping, vector))


def _confusion(rounds: Rounds, sites: Sites, sizes: Sequence[int], insiders: int) -> bool:
    """Returns whether a matrix of two classes was opened."""
    found = [Counter((each.label, each.predicted) for each in site) for site in sites]
    classes, two = range(len(sizes)), sum(map(bool, sizes)) == 2

    def tally(cells: Sequence[tuple[int, int]]) -> Tally:
        return [sum(site[cell] for cell in cells) for site in found]

    fails = rounds.too_few([([tally([(x, y)]) for y in classes], True) for x in classes], insiders)
    wrong = [(x, y) for x in classes for y in classes if fails[x] and x != y]
    right = [(x, x) for x in classes if fails[x]]
    closed = any(fails) and two
    shown = [] if closed else [tally([(x, y)]) for x in classes for y in classes if not fails[x]]
    if any(fails) and not two:
        (closed,) = rounds.too_few([([tally(wrong), tally(right)], True)], insiders)
    opened = [*shown, tally([] if closed else wrong)]
    rounds.open("the confusion matrix", list(zip(*opened, strict=True)))
    return two and not closed


def _auc(rounds: Rounds, sites: Sites, edges: Sequence[int]) -> None:
    within = []
    for site in sites:
        sums = [0.0, 0.0, 0.0]
        for part in {each.part for each in site}:
            own = [each for each in site if each.part == part]
            negatives, positives = _classes(own)
            sums[0] += negatives * positives / len(own)
            sums[1] += _wins([(each.rank, each.positive) for each in own]) / len(own)
            banded = [(bisect_right(edges, each.final_cell), each.positive) for each in own]
            sums[2] += _wins(banded) / len(own)
        within.append(_rounded(sums))
    if not rounds.open("the sums that give the AUC within sites", within, _SCALE, 1)[0]:
        return
    bands = [_by_band(site, edges, _final) for site in sites]
    sizes = rounds.open("the patients by band of score", [list(map(len, each)) for each in bands])
    ranks = [2 * sum(sizes[:at]) + size + 1 for at, size in enumerate(sizes)]
    shares = [[sum(x * _classes(y)[1] for x, y in zip(ranks, own, strict=True))] for own in bands]
    rounds.open("the sum of the positives' ranks", shares, _LARGEST_RANK)


def _wins(patients: Sequence[tuple[float, bool]]) -> float:
    """The pairs in which the positive ranks higher, with a tie as a half."""
    counts, wins, below = Counter(patients), 0.0, 0
    for rank in sorted({rank for rank, _ in counts}):
        wins += counts[rank, True] * (below + counts[rank, False] / 2)
        below += counts[rank, False]
    return wins
