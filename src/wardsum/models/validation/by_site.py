"""How a model does at each site: for that site's own eyes, or published by its choice."""

from collections.abc import Sequence
from itertools import chain
from math import ceil, fsum, log

from attrs import evolve, frozen

from wardsum.models.data.parts import Parts
from wardsum.models.data.site import Site
from wardsum.models.fits.family import ScoringModel
from wardsum.models.fits.risk import Calibration
from wardsum.models.questions.kinds import PatientSum, Program, Total
from wardsum.models.validation import intervals
from wardsum.models.validation.held_out import Folds
from wardsum.models.validation.intervals import Interval
from wardsum.models.validation.metrics import SiteFigures
from wardsum.models.validation.scores import Scores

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
    pooled, parts = folds.held_out(site), folds.parts(site)
    ratio, ratio_interval = _observed_expected(pooled, calibration)
    found = Comparison(
        rows=site.rows,
        pooled_auc=pooled.auc,
        pooled_auc_interval=_auc_interval(pooled),
        observed_expected=ratio,
        observed_expected_interval=ratio_interval,
        pooled_error_rate=pooled.error_rate,
    )

    def scored(dealt: Parts, models: Sequence[ScoringModel]) -> Scores:
        return Scores(folds.recipe, dealt, models, folds.grid)

    if folds.refits is None or not site.rows:
        return found
    if all(_has_two_classes(site, without) for without in parts.tables):
        own = scored(parts, folds.refits.alone(site, parts))
        found = evolve(
            found,
            own_auc=own.auc,
            own_auc_interval=_auc_interval(own),
            own_error_rate=own.error_rate,
        )
    if model := folds.refits.without_site(site):
        others = scored(Parts(site, 1, bytes(site.rows)), [model])
        found = evolve(found, others_auc=others.auc, others_auc_interval=_auc_interval(others))
    return found


def _has_two_classes(site: Site, without: Sequence[int]) -> bool:
    return sum(x > y for x, y in zip(site.class_counts, without, strict=False)) > 1


def _widened(error: float, *, published: bool) -> float:
    return _ERROR_STEP ** ceil(log(error, _ERROR_STEP)) if published and error else error


def _auc_interval(scores: Scores, *, published: bool = False) -> Interval | None:
    if scores.auc is None:
        return None
    error, positives = intervals.auc_error(scores.histogram[::-1]), sum(scores.outcomes)
    share = _widened(1 / min(positives, len(scores.outcomes) - positives), published=published)
    error = error and _widened(error, published=published)
    return intervals.auc_interval(scores.auc, error, 1 / share)


def _observed_expected(
    scores: Scores, calibration: Calibration | None, *, published: bool = False
) -> tuple[float | None, Interval | None]:
    observed, expected = sum(scores.outcomes), fsum(scores.risks(calibration))
    if calibration is None or not expected > observed / _LARGEST_RATIO:
        return None, None
    if not observed:
        return 0.0, None
    error = _widened(intervals.ratio_error(observed, len(scores.outcomes)), published=published)
    return observed / expected, intervals.ratio_interval(observed / expected, error)


def published_figures(folds: Folds, calibration: Calibration | None, site: Site) -> list[int]:
    """Six rounded figures, each plus 1. They are 0 unless the site has enough of each class."""
    scores = folds.held_out(site)
    positives = sum(scores.outcomes)
    if min(positives, site.rows - positives) < max(2, folds.recipe.min_cell):
        return [0] * 6
    ratio, interval = _observed_expected(scores, calibration, published=True)
    figures = [scores.auc, *(_auc_interval(scores, published=True) or ())]
    figures += [round(each, 2) for each in (ratio, *interval)] if ratio and interval else [None] * 3
    return [0 if each is None else 1 + round(each * _SCALE) for each in figures]


def publish(
    folds: Folds, calibration: Calibration | None, names: Sequence[str]
) -> Program[dict[str, SiteFigures]]:
    """Each site has slots of its own in one sum, and adds zero to the others'."""

    def own_slots(site: Site) -> list[int]:
        own = published_figures(folds, calibration, site)
        return list(chain.from_iterable(own if name == site.name else [0] * 6 for name in names))

    slots = yield Total(PatientSum(own_slots, 6 * len(names), 10 * _SCALE * _LARGEST_RATIO))
    found = {}
    for at, name in enumerate(names):
        auc, low, high, ratio, *ends = ((x - 1) / _SCALE for x in slots[6 * at : 6 * at + 6])
        if auc >= 0 and ratio >= 0:
            found[name] = SiteFigures(auc, (low, high), ratio, (ends[0], ends[1]))
        elif auc >= 0:
            found[name] = SiteFigures(auc, (low, high), None, None)
    return found
