"""How a model does at each site: for that site's own eyes, or published by its choice."""

from collections.abc import Callable, Sequence
from math import ceil, log, sqrt

from attrs import evolve, frozen

from wardsum.models.data.arrays import places_among
from wardsum.models.data.patients import headcount
from wardsum.models.data.site import Site
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.publishing import Publishing, open_own_figures
from wardsum.models.disclosure.regression.refits import RegressionRefits
from wardsum.models.fits.risk import Calibration
from wardsum.models.questions.kinds import Program
from wardsum.models.questions.revealing import round_step
from wardsum.models.validation import intervals
from wardsum.models.validation.held_out import Folds
from wardsum.models.validation.intervals import Interval
from wardsum.models.validation.metrics import SiteFigures
from wardsum.models.validation.profiling import SiteProfile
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
    pooled_auc: float | None = None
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
    profile: SiteProfile | None = None
    """Its outcomes against those that the final model expects."""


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
        own = evolve(own, design_effect=pooled.design_effect)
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
    histogram = scores.by_class(places_among(grid, scores.ranks), len(grid) + 1)
    error = intervals.auc_error(histogram[::-1].tolist())
    return error and error * sqrt(scores.design_effect), int(histogram.sum(axis=0).min())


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
    scores: Scores,
    calibration: Calibration | None,
    *,
    published: bool = False,
    least_step: float = 0,
) -> tuple[float | None, Interval | None]:
    observed = int(scores.is_positive.sum())
    expected = float(calibration.risks(scores.points).sum()) if calibration else 0
    if not expected > observed / _LARGEST_RATIO:
        return None, None
    if not observed:
        return 0.0, None
    error = intervals.ratio_error(observed, len(scores.classes)) * sqrt(scores.design_effect)
    error = _widened(error, published=published)
    ratio = observed / expected
    if least_step > expected * ratio * error / 10:
        # The round step below a number can be as little as two fifths of it.
        step = round_step(2.5 * least_step / expected)
        ratio = max(1, round(ratio / step)) * step
    elif published:
        ratio = _as_published(ratio, ratio * error)
    return ratio, intervals.ratio_interval(ratio, error)


def _as_published(figure: float, error: float | None) -> float:
    """In steps of about a tenth of its standard error."""
    step = round_step(max(error or 0, 10 / _SCALE) / 10)
    return round(figure / step) * step


def published_figures(
    folds: Folds, scores: Scores, calibration: Calibration | None, least_step: float
) -> list[int]:
    """Six rounded figures, each plus 1, of a site that has both classes. A missing one is 0.

    Its observed over expected events go in steps of at least `least_step` events.
    """
    ratio, interval = _observed_expected(scores, calibration, published=True, least_step=least_step)
    figures: list[float | None] = list(_published_auc(scores, folds.model.grid()))
    figures += [round(each, 2) for each in (ratio, *interval)] if ratio and interval else [None] * 3
    return [0 if each is None else 1 + round(each * _SCALE) for each in figures]


def publish(
    folds: Folds,
    scores: Callable[[Site], Scores],
    calibration: Calibration | None,
    sites: Publishing,
    privacy: Privacy,
) -> Program[dict[str, SiteFigures]]:
    """Return the figures of each of these sites, from their held-out `scores`."""
    found = yield from _published(folds, scores, calibration, sites)
    if not (found and isinstance(folds.refits, RegressionRefits)):
        return found
    models = yield from folds.refits.without_sites(list(found), privacy)
    if not models:
        return found

    def by_the_others(site: Site) -> Scores:
        own = Scores.by_one_model(models[site.name], site)
        return evolve(own, design_effect=folds.design_effect)

    left_out = yield from _published(
        folds, by_the_others, calibration, sites._replace(names=[*models])
    )
    return {name: evolve(own, left_out=left_out.get(name)) for name, own in found.items()}


def _published(
    folds: Folds,
    scores: Callable[[Site], Scores],
    calibration: Calibration | None,
    sites: Publishing,
) -> Program[dict[str, SiteFigures]]:
    def figures(site: Site) -> list[int]:
        least_step = 0.0
        if site.name in sites.coarsely_rounded:
            least_step = folds.recipe.min_cell * site.rows / headcount(site)
        return published_figures(folds, scores(site), calibration, least_step)

    found = {}
    for name, slots in (yield from open_own_figures(figures, _FIGURES, sites.names)).items():
        auc, low, high, ratio, *ends = ((x - 1) / _SCALE for x in slots)
        if ratio >= 0:
            found[name] = SiteFigures(auc, (low, high), ratio, (ends[0], ends[1]))
        else:
            found[name] = SiteFigures(auc, (low, high), None, None)
    return found
