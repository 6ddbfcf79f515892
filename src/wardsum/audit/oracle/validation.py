"""The sums of a cross-validation, stated a second time from their description.

Fitting, scoring and a site's published figures are the product's own code, given no site's name.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from math import fsum
from typing import NamedTuple, cast

from wardsum.audit.oracle import rule
from wardsum.audit.oracle.rounds import Rounds, Tally
from wardsum.models.data.parts import Parts
from wardsum.models.data.site import Site
from wardsum.models.disclosure.rule import PooledTable
from wardsum.models.fits.family import Fit, ScoringModel, TableFamily
from wardsum.models.fits.risk import Calibration
from wardsum.models.validation.by_site import published_figures
from wardsum.models.validation.held_out import Folds
from wardsum.models.validation.recalibration import fit_line
from wardsum.models.validation.refitting import TableRefits
from wardsum.scenario.settings import Scenario

SCORE_TABLE = "the held-out patients by band of score and class"
_SCALE = 10_000
_LARGEST_RANK = 2**43
_LARGEST_FIGURE = 10**7


class Scored(NamedTuple):
    """One patient, as the held-out model and the final one score it."""

    label: int
    positive: bool
    part: int
    predicted: int | None
    rank: float
    score: float
    points: float
    cell: int
    final_cell: int


Sites = Sequence[Sequence[Scored]]


def validation_rounds(
    rounds: Rounds,
    scenario: Scenario,
    table: PooledTable,
    fit: Fit,
    holders: Sequence[Site],
    places: Sequence[int],
) -> None:
    """Add a validation's tests and totals to `rounds`."""
    recipe, sizes, design = table.schema.recipe, table.class_counts, scenario.design
    family, model, refits = scenario.family, cast("ScoringModel", fit.model), fit.refits
    if isinstance(family, TableFamily):
        refits = TableRefits(family, table, design.sole)
    folds, insiders = Folds(family, table, model, refits, design.folds or 0), design.insiders
    sites = [_score(folds, each) for each in holders]
    edges = [0, len(model.grid()) + 1]
    if model.predicts_class and _confusion(rounds, sites, sizes, insiders):
        edges.insert(1, sum(model.score_at(edge) <= 0.5 for edge in model.grid()))
    if recipe.positive is None or not sizes[recipe.positive]:
        return
    sides = [_join(rounds, sites, range(a, b + 1), _held_out, insiders) for a, b in pairwise(edges)]
    bands = sorted({edge for side in sides for edge in side})
    calibration = _calibration(rounds, folds, dict(zip(holders, sites, strict=True)))
    by_band = [_by_band(site, bands, _held_out) for site in sites]
    rounds.open(SCORE_TABLE, [[n for x in site for n in _classes(x)] for site in by_band])
    sums = [
        [
            *(fsum(p.score for p in band) for band in own),
            *(fsum(calibration.risk(p.points) for p in band) for band in own),
            fsum((calibration.risk(p.points) - p.positive) ** 2 for p in site),
        ]
        for own, site in zip(by_band, sites, strict=True)
    ]
    rounds.open("the sums of held-out scores and errors", list(map(_rounded, sums)), _SCALE, 1)
    _auc(rounds, sites, _join(rounds, sites, bands, _final, insiders))
    if scenario.by_site:
        figures = (published_figures(folds, calibration, site) for site in holders)
        slots = [
            [x * (place == at) for at in range(len(scenario.holders)) for x in own]
            for place, own in zip(places, figures, strict=True)
        ]
        rounds.open("the figures that sites publish", slots, _LARGEST_FIGURE)


def _calibration(
    rounds: Rounds, folds: Folds, scored: Mapping[Site, Sequence[Scored]]
) -> Calibration:
    everyone = [each for own in scored.values() for each in own]

    def points(site: Site) -> tuple[list[float], list[int]]:
        own = scored.get(site, everyone)
        return [each.points for each in own], [each.positive for each in own]

    base_rate = _classes(everyone)[1] / len(everyone)
    are_log_odds = not folds.family.weighs_features
    program = fit_line(points, base_rate, rounds.min_cell, are_log_odds=are_log_odds)
    pooled = Site("", folds.table.schema, ())
    line = rounds.run(program, list(scored), pooled, "the sums that give the calibration")
    return Calibration() if folds.family.gives_risk else line.calibration(base_rate)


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


def _score(folds: Folds, site: Site) -> list[Scored]:
    recipe, grid, (rows,) = folds.recipe, folds.grid, site.table
    labels = recipe.group(rows.labels)
    positives = sum(label == recipe.positive for label in labels)
    count = min(folds.count, min(positives, len(rows) - positives) or folds.count)
    count = max(count, 2 if len(rows) == sum(folds.table.class_counts) else 1)
    order = sorted(range(len(rows)), key=lambda row: (labels[row] == recipe.positive, labels[row]))
    parts = [part for _, part in sorted((row, turn % count) for turn, row in enumerate(order))]
    assert folds.refits is not None
    models, scored = folds.refits.without_parts(site, Parts(site, count, parts)), []
    for part, own in rows.split(parts).items():
        held_out, fitted = (x.assess(len(own), own.columns) for x in (models[part], folds.model))
        for at, label in enumerate(recipe.group(own.labels)):
            rank, final_rank = (x.ranks[at] if x.ranks else 0.0 for x in (held_out, fitted))
            scored.append(
                Scored(
                    label=label,
                    positive=label == recipe.positive,
                    part=part,
                    predicted=held_out.predicted[at] if held_out.predicted else None,
                    rank=rank,
                    score=models[part].score_at(rank),
                    points=held_out.points[at] if held_out.points else 0.0,
                    cell=bisect_right(grid, rank),
                    final_cell=bisect_right(grid, final_rank),
                )
            )
    return scored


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
