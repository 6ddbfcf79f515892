"""The figures of a run's report, with their captions."""

from collections.abc import Iterator
from itertools import pairwise

from attrs import frozen

from wardsum.models.validation.metrics import Ranking
from wardsum.report import plots
from wardsum.report.binormal import binormal_curve
from wardsum.report.model_tables import comparison
from wardsum.runtime.summary import Summary

MOST_CURVES = 36
MOST_IN_A_FOREST = 40
_CLOSE_AREA = 0.005


@frozen(repr=False)
class Figure:
    """`name` is that of its file."""

    name: str
    caption: str
    svg: str


def figures(run: Summary) -> Iterator[Figure]:
    with plots.plotting():
        yield from _odds_ratios(run)
        if run.validation and run.validation.ranking:
            yield _roc(run, run.validation.ranking)
            yield from _calibration(run, run.validation.ranking)
            yield from _sites(run, run.validation.ranking)


def feature_curves(run: Summary) -> Iterator[Figure]:
    """For a release that has each feature's ROC curve, and no model."""
    with plots.plotting():
        for number, (name, rank) in enumerate(run.by_weight[:MOST_CURVES], 1):
            if rank.curve and not run.release.gives_model:
                svg = plots.small_roc([(float(x), float(y)) for x, y in rank.curve])
                yield Figure(f"curve-{number}", run.title(name), svg)


def _first(count: int, noun: str) -> str:
    return f" It shows the first {MOST_IN_A_FOREST} {noun}." if count > MOST_IN_A_FOREST else ""


def _odds_ratios(run: Summary) -> Iterator[Figure]:
    rows = [
        (comparison(run, term), each.ratio, *each.interval)
        for term, each in run.coefficients.items()
        if each.ratio and each.interval and each.interval[0] and not each.spline_term
        if term != "intercept"
    ]
    if rows:
        caption = f"{run.effect_title}s with their 95% intervals.{_first(len(rows), 'terms')}"
        svg = plots.forest(rows[:MOST_IN_A_FOREST], run.effect_title, 1, log=True)
        yield Figure("odds-ratios", caption, svg)


def _roc(run: Summary, ranking: Ranking) -> Figure:
    points = ranking.roc
    area = sum((x - before) * (y + below) / 2 for (before, below), (x, y) in pairwise(points))
    caption = "The ROC curve."
    if ranking.auc is None or abs(area - ranking.auc) < _CLOSE_AREA:
        return Figure("roc", caption, plots.roc(points, points))
    caption += (
        " The dots were measured, between bands of patients. The line is the smooth (binormal) "
        "curve nearest to them whose area is the AUC."
    )
    if not run.only_measured and area + ranking.auc_resolution < ranking.auc:
        caption += " The dots lie lower, since they mix the scores of different folds' models."
    return Figure("roc", caption, plots.roc(points, binormal_curve(points, ranking.auc)))


def _calibration(run: Summary, ranking: Ranking) -> Iterator[Figure]:
    risks = ranking.has_risk or not run.model.weighs_features
    caption = "The observed rate in each band, with its 95% interval."
    if risks:
        caption += " Risks that can be taken at face value lie on the diagonal."
    yield Figure("calibration", caption, plots.calibration(ranking.calibration, risks=risks))
    if ranking.net_benefit[1:]:
        caption = "Net benefit. The dashed line is for treating everyone, and zero is for nobody."
        yield Figure("net-benefit", caption, plots.net_benefit(ranking.net_benefit))


def _sites(run: Summary, ranking: Ranking) -> Iterator[Figure]:
    sites = (run.validation and run.validation.sites) or {}
    if rows := [(name, each.auc, *each.auc_interval) for name, each in sites.items()]:
        caption = "Each site's AUC with its 95% interval. The dashed line is that of all together."
        svg = plots.forest(rows[:MOST_IN_A_FOREST], "AUC", ranking.auc or 0.5, log=False)
        yield Figure("sites", caption + _first(len(rows), "sites"), svg)
