"""How a model does at each site: for that site's own eyes, or published by its choice."""

from collections.abc import Callable, Sequence
from itertools import chain, islice
from math import ceil, log

import numpy as np
from attrs import evolve, frozen

from wardsum.models.data.site import Site
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.regression.refits import RegressionRefits
from wardsum.models.fits.risk import Calibration
from wardsum.models.questions.kinds import Openable, Program, Total
from wardsum.models.questions.revealing import round_step
from wardsum.models.validation import intervals
from wardsum.models.validation.held_out import Folds
from wardsum.models.validation.intervals import Interval
from wardsum.models.validation.metrics import SiteFigures
from wardsum.models.validation.scores import Scores

_FIGURES = 6
_SCALE = 1000
_LARGEST_RATIO = 1000
_ERROR_STEP = 1.1
"""A published interval is widened to a power of this, or its width would count the events."""


@frozen(kw_only=True, repr=False)
class Comparison:
    """A site's own figures, on its held-out rows. Each is None where those cannot give it."""

    rows: int
    pooled_auc: float | None
    pooled_auc_interval: Interval | None = None
    own_auc: float | None = None
    """Of the model that the site could have fitted alone."""
    own_auc_interval: Interval | None = None
    others_auc: float | None = None
    """Of the model of all the other sites: leave-one-site-out."""
    others_auc_interval: Interval | None = None
    observed_expected: float | None = None
    observed_expected_interval: Interval | None = None
    pooled_error_rate: float | None = None
    own_error_rate: float | None = None


def compare(folds: Folds, calibration: Calibration | None, site: Site) -> Comparison:
    """Return a site's own figures, from its patients' exact scores."""
    grid = folds.model.grid()
    pooled = folds.held_out(site)
    ratio, ratio_interval = _observed_expected(pooled, calibration)
    found = Comparison(
        rows=site.rows,
        pooled_auc=pooled.auc,
        pooled_auc_interval=_auc_interval(pooled, grid),
        observed_expected=ratio,
        observed_expected_interval=ratio_interval,
        pooled_error_rate=pooled.error_rate,
    )
    if folds.refits is None or not site.rows:
        return found
    parts = folds.parts(site)
    if all(_has_two_classes(site, without) for without in parts.tables):
        own = Scores.of(folds.recipe, parts, folds.refits.alone(site, parts))
        found = evolve(
            found,
            own_auc=own.auc,
            own_auc_interval=_auc_interval(own, grid),
            own_error_rate=own.error_rate,
        )
    if model := folds.refits.without_site(site):
        others = Scores.by_one_model(model, site)
        interval = _auc_interval(others, grid)
        found = evolve(found, others_auc=others.auc, others_auc_interval=interval)
    return found


def _has_two_classes(site: Site, without: Sequence[int]) -> bool:
    return sum(x > y for x, y in zip(site.class_counts, without, strict=False)) > 1


def _widened(error: float, *, published: bool) -> float:
    return _ERROR_STEP ** ceil(log(error, _ERROR_STEP)) if published and error else error


def _auc_error(scores: Scores, grid: Sequence[float]) -> tuple[float | None, int]:
    """The standard error of the AUC's log-odds, and the size of the smaller class."""
    histogram = scores.by_class(np.searchsorted(grid, scores.ranks, "right"), len(grid) + 1)
    return intervals.auc_error(histogram[::-1].tolist()), int(histogram.sum(axis=0).min())


def _auc_interval(scores: Scores, grid: Sequence[float]) -> Interval | None:
    return (
        None
        if scores.auc is None
        else intervals.auc_interval(scores.auc, *_auc_error(scores, grid))
    )


def _published_auc(scores: Scores, grid: Sequence[float]) -> tuple[float, float, float]:
    """The AUC and its interval's ends, of a site that has both classes."""
    assert scores.auc is not None
    error, smaller_class = _auc_error(scores, grid)
    error = error and _widened(error, published=True)
    auc = _as_published(scores.auc, error and error * scores.auc * (1 - scores.auc))
    return auc, *intervals.auc_interval(auc, error, 1 / _widened(1 / smaller_class, published=True))


def _observed_expected(
    scores: Scores, calibration: Calibration | None, *, published: bool = False
) -> tuple[float | None, Interval | None]:
    observed = int(scores.is_positive.sum())
    expected = float(calibration.risks(scores.points).sum()) if calibration else 0
    if not expected > observed / _LARGEST_RATIO:
        return None, None
    if not observed:
        return 0.0, None
    error = _widened(intervals.ratio_error(observed, len(scores.classes)), published=published)
    ratio = observed / expected
    ratio = _as_published(ratio, ratio * error) if published else ratio
    return ratio, intervals.ratio_interval(ratio, error)


def _as_published(figure: float, error: float | None) -> float:
    """In steps of about a tenth of its standard error."""
    step = round_step(max(error or 0, 10 / _SCALE) / 10)
    return round(figure / step) * step


def published_figures(folds: Folds, scores: Scores, calibration: Calibration | None) -> list[int]:
    """Six rounded figures, each plus 1. They are 0 unless the site has enough of each class."""
    positives = int(scores.is_positive.sum())
    if min(positives, len(scores.classes) - positives) < max(2, folds.recipe.min_cell):
        return [0] * _FIGURES
    ratio, interval = _observed_expected(scores, calibration, published=True)
    figures: list[float | None] = list(_published_auc(scores, folds.model.grid()))
    figures += [round(each, 2) for each in (ratio, *interval)] if ratio and interval else [None] * 3
    return [0 if each is None else 1 + round(each * _SCALE) for each in figures]


@frozen(repr=False)
class OwnFigures(Openable):
    """The figures that each site publishes. It has slots of its own, and adds 0 to the others'."""

    figures: Callable[[Site], Sequence[int]]
    names: Sequence[str]
    kind = "own figures"

    def tally(self, site: Site) -> Sequence[int]:
        slots = (self.figures(site) if x == site.name else [0] * _FIGURES for x in self.names)
        return list(chain.from_iterable(slots))

    def bounds(self, max_rows: int) -> Sequence[int]:
        return [10 * _SCALE * _LARGEST_RATIO] * (_FIGURES * len(self.names))


def publish(
    folds: Folds,
    scores: Callable[[Site], Scores],
    calibration: Calibration | None,
    names: Sequence[str],
    privacy: Privacy,
) -> Program[dict[str, SiteFigures]]:
    """Return the figures of each site that has enough patients, from their held-out `scores`."""
    found = yield from _published(folds, scores, calibration, names)
    if not (found and isinstance(folds.refits, RegressionRefits)):
        return found
    models = yield from folds.refits.without_sites(list(found), privacy)
    if not models:
        return found

    def by_the_others(site: Site) -> Scores:
        return Scores.by_one_model(models[site.name], site)

    left_out = yield from _published(folds, by_the_others, calibration, list(models))
    return {name: evolve(own, left_out=left_out.get(name)) for name, own in found.items()}


def _published(
    folds: Folds,
    scores: Callable[[Site], Scores],
    calibration: Calibration | None,
    names: Sequence[str],
) -> Program[dict[str, SiteFigures]]:
    own = OwnFigures(lambda site: published_figures(folds, scores(site), calibration), names)
    slots = iter((yield Total(own)))
    found = {}
    for name in names:
        auc, low, high, ratio, *ends = ((x - 1) / _SCALE for x in islice(slots, _FIGURES))
        if auc >= 0 and ratio >= 0:
            found[name] = SiteFigures(auc, (low, high), ratio, (ends[0], ends[1]))
        elif auc >= 0:
            found[name] = SiteFigures(auc, (low, high), None, None)
    return found
