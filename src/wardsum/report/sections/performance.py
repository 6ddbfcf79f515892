"""How well the model predicts."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import pairwise

from wardsum.models.fits.risk import expit, logit
from wardsum.models.validation.metrics import Classification, Ranking, Validation
from wardsum.report import plots
from wardsum.report.binormal import binormal_curve
from wardsum.report.cutoffs import Cutoffs
from wardsum.report.parts import Block, Headline, Pair, Plot, Section
from wardsum.report.run_files import RunFiles
from wardsum.report.table import Row, Table
from wardsum.report.wording import count, fixed, from_to, number, percent, risk
from wardsum.runtime.summary import Summary
from wardsum.text import applicable

GROUPS_ARE_FINAL = "These groups are of the patients that the model was fitted to, and flatter it."
LINE_IS_HELD_OUT = "The solid line is the calibration of held-out patients."

_CLOSE_AREA = 0.005
_FEW_EVENTS = 75
"""With fewer, the bands in which scores are taken can move a figure by much of its error."""
_LOW_SLOPE = 0.8
_LOW_SLOPE_IF_CERTAIN = 0.9


def discrimination(files: RunFiles) -> Iterator[Section]:
    run = files.run
    validation = run.validation
    if not run.model.model_type:
        return
    if validation is None:
        if run.coefficients:  # a regression with no validation is there for its effects
            return
        text = (
            "This model was not validated. Its figures describe the patients that it was fitted "
            "to, and flatter it."
        )
        headline = Headline("Performance", "\N{EN DASH}", "this model was not validated")
        yield Section("Performance", [text], [headline], methods=["The model was not validated."])
        return
    ranking = validation.ranking
    classification = validation.classification
    if not (ranking or classification):
        return
    measures = measures_table(run, _measures(validation))
    blocks: list[Block] = [how_held_out(validation)]
    if ranking:
        blocks += (_explanation(files, ranking), Pair(_roc(run, ranking), measures))
    elif measures.length:
        blocks.append(measures)
    if ranking and ranking.thresholds:
        blocks.append(_thresholds(files, ranking))
    if classification and (len(classification.confusion) > 2 or not ranking):
        blocks.append(_confusion(run, classification))
    methods = list(validation_methods(run, validation))
    yield Section("Performance", blocks, list(_headlines(run, validation)), methods=methods)


def calibration(files: RunFiles) -> Iterator[Section]:
    run = files.run
    if not (run.validation and (ranking := run.validation.ranking)):
        return
    text = "A well calibrated risk of 20% comes true for 20 patients in 100."
    if ranking.observed_expected is not None:
        text += " The calibration slope and the ratio of observed to expected events are then 1."
    if ranking.calibration_intercept is not None:
        text += " The calibration intercept is 0, and is above that if the risks are too low."
    if ranking.has_risk and ranking.observed_expected is None:
        text += " These risks were calibrated on the same patients, so only new ones can test them."
    are_risks = ranking.has_risk or not run.model.weighs_features
    caption = "The observed rate in each band, with its 95% interval."
    if are_risks:
        caption += " Risks that can be taken at face value lie on the diagonal."
    line = None
    if run.validation.leave_one_out:
        caption += f" {GROUPS_ARE_FINAL}"
    if ranking.calibration_line:
        caption += f" {LINE_IS_HELD_OUT}"
        line = partial(_recalibrated, *ranking.calibration_line)
    drawing = plots.calibration(ranking.calibration, line, risks=are_risks)
    figure = Plot("calibration", caption, drawing)
    cautions = list(overfitting(run, ranking.calibration_slope, ranking.calibration_slope_interval))
    yield Section("Calibration", [text, figure, _bands(files, ranking)], cautions=cautions)


def _recalibrated(intercept: float, slope: float, predicted: float) -> float:
    return expit(intercept + slope * logit(predicted))


def overfitting(
    run: Summary, slope: float | None, interval: tuple[float, float] | None
) -> Iterator[str]:
    """A warning, if the calibration slope is low."""
    is_certain = interval is not None and interval[1] < 1
    if slope is not None and slope < (_LOW_SLOPE_IF_CERTAIN if is_certain else _LOW_SLOPE):
        cause = "does not suit these patients" if run.only_measured else "is overfitted"
        yield (
            f"The model {cause}: its calibration slope is {slope:.2f}, and should be 1. Its high "
            "predictions are too high, and its low ones too low."
        )


def net_benefit(files: RunFiles) -> Iterator[Section]:
    validation = files.run.validation
    if not (validation and validation.ranking and (points := validation.ranking.net_benefit)):
        return
    text = (
        "Suppose that every patient from some risk up is treated. The net benefit counts those who "
        "needed it, less a weight for those who did not, as a share of all patients. The model "
        "helps where it beats both treating everyone and treating nobody."
    )
    rows = ([risk(x.threshold), number(x.model, 3), number(x.treat_all, 3)] for x in points)
    headings = ["Risk", "By the model", "Treating all"]
    table = Table.of(
        "net-benefit", "The net benefit of treating from each risk up.", headings, rows
    )
    caption = "Net benefit. The dashed line is for treating everyone, and zero is for nobody."
    figure = Plot("net-benefit", caption, plots.net_benefit(points), is_key=False)
    yield Section("Net benefit", [text, Pair(figure, table) if points[1:] else table])


def measures_table(run: Summary, rows: Iterable[Row]) -> Table:
    """Of the rows that have an estimate."""
    caption = "Performance on these patients."
    if run.validation and run.validation.folds:
        how = (
            "one at a time" if run.validation.leave_one_out else f"in {run.validation.folds} folds"
        )
        caption = f"Performance on patients who were held out {how}."
    headings = ["Measure", "Estimate", "95% interval"]
    return Table.of(
        "performance", caption, headings, (row for row in rows if row[1]), "narrow"
    ).as_key()


def how_held_out(validation: Validation) -> str:
    if not validation.folds:
        return ""
    if validation.leave_one_out:
        return (
            "Each patient was scored as if they had been left out of the fit. These are the "
            "held-out patients."
        )
    return (
        f"Each site split its patients into up to {validation.folds} parts, and scored each part "
        "by a model fitted without it. These are the held-out patients."
    )


def _is_banded(run: Summary) -> bool:
    """Whether validation took each patient's score from a band. Before format 3 it did not."""
    return run.guarded and run.format >= 3


def _explanation(files: RunFiles, ranking: Ranking) -> str:
    run = files.run
    sentences = {
        f"Take one patient who had {files.event} and one who did not. The AUC is the chance that "
        "the first gets the higher score: 0.5 is a coin toss, and 1 is perfect.": True,
        f"Here that happens for about {percent(ranking.auc, 0)} of such pairs.": ranking.auc,
        f"The Brier score is the mean squared error of the "
        f"{'risks' if ranking.has_risk else 'scores'}, so lower is better.": True,
        "For privacy, scores were taken in bands of several patients. With so few events, that "
        "can move a figure by much of its standard error.": _is_banded(run)
        and min(run.sizes, default=0) < _FEW_EVENTS,
    }
    return " ".join(applicable(sentences))


def _headlines(run: Summary, validation: Validation) -> Iterator[Headline]:
    ranking = validation.ranking
    classification = validation.classification
    if ranking and ranking.auc_interval:
        title = "AUC" if run.only_measured else "Held-out AUC"
        title += ", one class against the rest" if len(run.sizes) > 2 else ""
        interval = f"95% interval {from_to(ranking.auc_interval, 3)}"
        yield Headline(title, fixed(ranking.auc, 3), interval)
    elif classification and classification.error_rate is not None:
        title = "Error rate" if run.only_measured else "Held-out error rate"
        yield Headline(title, percent(classification.error_rate))


def validation_methods(run: Summary, validation: Validation) -> Iterator[str]:
    ranking = validation.ranking
    if validation.leave_one_out:
        yield (
            "Validation was by approximate leave-one-out cross-validation: one Newton step from "
            "the final fit, with a coarsely rounded covariance."
        )
    elif validation.folds:
        yield f"Validation was by {validation.folds}-fold cross-validation within each site."
    if ranking and validation.folds:
        yield "The AUC is that of the final model, less the optimism that cross-validation showed."
        if ranking.has_risk and not run.model.gives_risk:
            yield "Risks come from a logistic recalibration on the held-out patients."
    if _is_banded(run) and (ranking or validation.accuracy or validation.prognosis):
        yield (
            f"For validation, scores were taken in bands of at least {run.min_cell} patients, and "
            "each measure was rounded to about a tenth of its standard error."
        )


def _measures(validation: Validation) -> Iterator[Row]:
    if found := validation.ranking:
        slope = found.calibration_slope
        ratio = found.observed_expected
        yield ["AUC", number(found.auc, 3), from_to(found.auc_interval, 3)]
        yield ["AUC within sites", number(found.auc_within_sites, 3), ""]
        yield ["Brier score", number(found.brier, 4), ""]
        yield ["Brier score of one risk for all", number(found.brier_base_rate, 4), ""]
        yield ["Calibration slope", number(slope, 2), from_to(found.calibration_slope_interval, 2)]
        interval = from_to(found.calibration_intercept_interval, 2)
        yield ["Calibration intercept", number(found.calibration_intercept, 2), interval]
        interval = from_to(found.observed_expected_interval, 2)
        yield ["Observed over expected", number(ratio, 2), interval]
    if validation.classification:
        rate = percent(validation.classification.error_rate)
        yield ["Error rate of the likeliest class", rate, ""]


def _roc(run: Summary, ranking: Ranking) -> Plot:
    points = ranking.roc
    area = sum((x - before) * (y + below) / 2 for (before, below), (x, y) in pairwise(points))
    if run.validation and run.validation.leave_one_out:
        caption = (
            "The dots are the ROC curve of the patients that the model was fitted to, in bands. "
            "They flatter it. The line is the smooth (binormal) curve nearest to them whose area "
            "is the held-out AUC."
        )
        line = points if ranking.auc is None else binormal_curve(points, ranking.auc)
        return Plot("roc", caption, plots.roc(points, line))
    caption = "The ROC curve."
    if ranking.auc is None or abs(area - ranking.auc) < _CLOSE_AREA:
        return Plot("roc", caption, plots.roc(points, points))
    caption += (
        " The dots were measured, between bands of patients. The line is the smooth (binormal) "
        "curve nearest to them whose area is the AUC."
    )
    if not run.only_measured and area + ranking.auc_resolution < ranking.auc:
        caption += " The dots lie lower, since they mix the scores of different folds' models."
    return Plot("roc", caption, plots.roc(points, binormal_curve(points, ranking.auc)))


def _thresholds(files: RunFiles, ranking: Ranking) -> Table:
    cutoffs = Cutoffs(files, ranking)
    rows = (
        [
            *cutoffs.cells(each.threshold),
            *map(percent, (each.sensitivity, each.specificity)),
            *map(percent, (each.positive_predictive_value, each.negative_predictive_value)),
        ]
        for each in ranking.thresholds
    )
    caption = (
        "Calling a patient positive from each line up. PPV and NPV, the predictive values, hold "
        "at this study's prevalence."
    )
    if files.run.validation and files.run.validation.leave_one_out:
        caption += " They are of the patients that the model was fitted to."
    if cutoffs.card:
        caption += " The points are the score card's, for a patient with no unknown value."
    headings = [*cutoffs.headings, "Sensitivity", "Specificity", "PPV", "NPV"]
    return Table.of("thresholds", caption, headings, rows)


def _bands(files: RunFiles, ranking: Ranking) -> Table:
    cutoffs = Cutoffs(files, ranking)
    rows = (
        [
            cutoffs.between(band.low, band.high),
            count(band.people),
            count(band.positives),
            number(band.mean_score, 3) if band.mean_risk is None else risk(band.mean_risk),
            risk(band.observed_rate),
            from_to(band.interval, risk),
        ]
        for band in ranking.calibration
    )
    mean = "Predicted" if ranking.has_risk else "Mean score"
    headings = [cutoffs.headings[-1], "Patients", "Events", mean, "Observed", "95% interval"]
    return Table.of("calibration", f"The rate of {files.event}, by band.", headings, rows)


def _confusion(run: Summary, classification: Classification) -> Table:
    confusion = classification.confusion
    rows = ([name, *map(count, row.values())] for name, row in confusion.items())
    caption = "Patients by their true class (rows) and the class that was predicted (columns)."
    if run.guarded:
        caption += f" Counts are not shown if one would be under {run.min_cell}."
    return Table.of("confusion", caption, ["True class", *confusion], rows).as_key()
