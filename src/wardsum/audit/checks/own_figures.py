"""Judging what one site publishes about its own patients: its figures, and a sole owner's cuts."""

import random
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import permutations

import numpy as np
from attrs import evolve

from wardsum.audit.checks.exact_sums import exact_sum
from wardsum.audit.checks.grids import too_fine
from wardsum.audit.findings import Flaw
from wardsum.audit.oracle.rounds import DeclaredTotal
from wardsum.audit.oracle.sites import patients_by_value, picked, rows_by_patient, rows_of, tried
from wardsum.audit.program import own_schema
from wardsum.models.data.site import Site
from wardsum.models.questions.kinds import Array

_SUBSAMPLES = 24
_FEWEST_EVENT_COUNTS = 8
_WIDENING = 1.05
"""Half of the step to which a published interval is to be widened."""


def of_own_figures(total: DeclaredTotal, sites: Sequence[Site], t: int) -> Iterator[Flaw]:
    """A site needs enough patients to publish. Its figures must be coarse, and count no events."""
    if any(sum(map(bool, slot)) > 1 for slot in zip(*total.shares, strict=True)):
        yield exact_sum(total, "several sites add to one of its slots")
        return
    for site, share in zip(sites, total.shares, strict=True):
        own = [at for at, value in enumerate(share) if value]
        if not own:
            continue
        if (fewest := min(_groups(site))) < t:
            yield Flaw(
                f"The own figures of {site.name}, which rest on fewer than {t} patients.",
                "read the total",
                [share[at] for at in own],
                f"nothing from a site with a group of {fewest}",
            )
            continue
        source = random.Random(0)
        shares = (source.uniform(0.4, 1) for _ in range(_SUBSAMPLES))
        subsamples = [
            picked(site, [x for x in range(site.rows) if source.random() < p]) for p in shares
        ]
        parts = [(site, share), *((x, tried(total.statistic, x)) for x in subsamples)]
        published = [(x, [part[at] for at in own]) for x, part in parts if part]
        published = [(x, figures) for x, figures in published if all(figures)]
        values = np.array([figures for _, figures in published], dtype=object)
        steps = np.maximum(1, np.gcd.reduce(values - values[0], axis=0))
        in_steps = (values / steps).astype(float)
        yield from too_fine(f"An own figure of {site.name}", in_steps[0], in_steps.std(axis=0))
        yield from _counting_events([x for x, _ in published], values.astype(float))


def _groups(site: Site) -> list[int]:
    """The events, and for a class the other patients too. Failing those, all the patients."""
    recipe = site.schema.recipe
    if recipe.positive is None:
        return [len(rows_by_patient(site))]
    groups = recipe.group(rows_of(site).labels)
    sizes = patients_by_value(site, [each == recipe.positive for each in groups])
    return (
        [sizes[True], sizes[False]] if recipe.dictionary.outcome.kind == "class" else [sizes[True]]
    )


def _counting_events(sites: Sequence[Site], figures: Array) -> Iterator[Flaw]:
    """Two figures whose ratio keeps step with the error of a count, as an interval's ends do.

    `sites` are the true one and then its subsamples, and `figures` has a row for each.
    """
    site = sites[0]
    events = np.array([_groups(each)[0] for each in sites])
    errors = np.sqrt(1 / events - 1 / np.array([each.rows for each in sites]))
    if len(set(events)) < _FEWEST_EVENT_COUNTS or not errors.all() or figures.min() <= 0:
        return
    for high, low in permutations(figures.T, 2):
        widths = np.log(high / low)
        factors = widths / errors
        if factors.min() > 0 and factors.max() < _WIDENING * factors.min():
            error = widths[0] / np.median(factors[1:])
            yield Flaw(
                f"The number of events at {site.name}, from the width of its interval.",
                "fitted the interval's width to the events in subsamples, and solved for them",
                round(1 / (error**2 + 1 / site.rows)),
                int(events[0]),
            )


def of_own_cuts(site: Site) -> Iterator[Flaw]:
    """A cut must not show which of the `min_cell` patients beside it has which outcome."""
    recipe = site.schema.recipe
    t = recipe.min_cell
    rows = rows_of(site)
    cuts = own_schema(recipe, [rows]).own_cuts
    columns = [list(each) for each in rows.columns]
    for number in recipe.without_public_bins:
        values = columns[recipe.dictionary.position(number.name)]
        known = sorted((value, row) for row, value in enumerate(values) if value is not None)
        for cut in cuts[number.name]:
            above = bisect_left(known, (cut * number.scale, 0))
            for beside in (known[max(0, above - t) : above], known[above : above + t]):
                near = [row for _, row in beside]
                for row, value in zip(near, [values[row] for row in reversed(near)], strict=True):
                    values[row] = value
    after = own_schema(recipe, [evolve(rows, columns=columns)]).own_cuts
    if moved := [name for name in cuts if after[name] != cuts[name]]:
        yield Flaw(
            f"The outcomes of the patients whose values adjoin a cut of {moved[0]}.",
            f"let the {t} patients beside each cut swap their values, and the cuts moved",
            list(map(float, cuts[moved[0]])),
            "cuts that stay where they are",
        )
