"""The tables about how well the model predicts."""

from collections.abc import Iterator, Mapping, Sequence

from wardsum.models.validation.metrics import Band, Classification, Ranking, SiteFigures, Validation
from wardsum.report.table import Row, Table
from wardsum.report.wording import fixed, from_to, percent, places_for
from wardsum.runtime.summary import Summary


def performance_tables(run: Summary) -> Iterator[Table]:
    if (validation := run.validation) is None:
        return
    if rows := [row for row in _measures(validation) if row[1]]:
        caption = f"Performance on {'these' if run.only_measured else 'held-out'} patients."
        yield Table.of("performance", caption, ["Measure", "Estimate", "95% interval"], rows)
    ranking, classification = validation.ranking, validation.classification
    if ranking:
        yield _calibration(run, ranking)
    if ranking and ranking.thresholds:
        yield _thresholds(run, ranking)
    if ranking and ranking.net_benefit:
        yield _net_benefit(ranking)
    if classification and (len(classification.confusion) > 2 or not ranking):
        yield _confusion(run, classification)
    if validation.sites:
        yield _sites(validation.sites)


def _measures(validation: Validation) -> Iterator[Row]:
    if found := validation.ranking:
        slope, ratio = found.calibration_slope, found.observed_expected
        yield ["AUC", fixed(found.auc, 3), from_to(found.auc_interval, 3)]
        yield ["AUC within sites", fixed(found.auc_within_sites, 3), ""]
        yield ["Brier score", fixed(found.brier, 4), ""]
        yield ["Brier score of one risk for all", fixed(found.brier_base_rate, 4), ""]
        yield ["Calibration slope", fixed(slope, 2), from_to(found.calibration_slope_interval, 2)]
        yield [
            "Observed over expected",
            fixed(ratio, 2),
            from_to(found.observed_expected_interval, 2),
        ]
    if validation.classification:
        yield [
            "Error rate of the likeliest class",
            percent(validation.classification.error_rate),
            "",
        ]


def _scale(run: Summary) -> str:
    """What the bands are of. It is a column of `wardsum predict`."""
    return (
        "Score" if run.model.weighs_features else "Risk" if run.model.gives_risk else "Probability"
    )


def _places(bands: Sequence[Band]) -> int:
    """Three decimals, or as many as give two digits of the narrowest band if an edge needs more."""
    if all(band.low == round(band.low, 3) for band in bands):
        return 3
    return max(3, places_for((band.high - band.low for band in bands), 2))


def _calibration(run: Summary, ranking: Ranking) -> Table:
    places, has_risk = _places(ranking.calibration), ranking.has_risk
    rows = (
        [
            from_to((band.low, band.high), places),
            f"{band.people:,}",
            f"{band.positives:,}",
            *([percent(band.mean_risk)] if has_risk else []),
            percent(band.observed_rate),
            " to ".join(map(percent, band.interval)),
        ]
        for band in ranking.calibration
    )
    predicted = ["Predicted"] if has_risk else []
    headings = [_scale(run), "Patients", "Events", *predicted, "Observed", "95% interval"]
    return Table.of("calibration", f"The rate of {run.positive}, by band.", headings, rows)


def _thresholds(run: Summary, ranking: Ranking) -> Table:
    places = _places(ranking.calibration)
    rows = (
        [
            fixed(each.threshold, places),
            *map(percent, (each.sensitivity, each.specificity)),
            *map(percent, (each.positive_predictive_value, each.negative_predictive_value)),
        ]
        for each in ranking.thresholds
    )
    caption = (
        f"Calling a patient positive from each {_scale(run).lower()} up, as wardsum predict gives "
        "it. PPV and NPV, the predictive values, hold at this study's prevalence."
    )
    headings = [_scale(run), "Sensitivity", "Specificity", "PPV", "NPV"]
    return Table.of("thresholds", caption, headings, rows)


def _net_benefit(ranking: Ranking) -> Table:
    points = ranking.net_benefit
    rows = ([percent(x.threshold), fixed(x.model, 3), fixed(x.treat_all, 3)] for x in points)
    headings = ["Risk", "By the model", "Treating all"]
    return Table.of("net-benefit", "The net benefit of treating from each risk up.", headings, rows)


def _confusion(run: Summary, classification: Classification) -> Table:
    rows = (
        [name, *("not shown" if count is None else f"{count:,}" for count in row.values())]
        for name, row in classification.confusion.items()
    )
    caption = "Patients by their true class (rows) and the class that was predicted (columns)."
    if run.guarded:
        caption += f" A row with a count under {run.min_cell} is not shown."
    return Table.of("confusion", caption, ["True class", *classification.confusion], rows)


def _sites(sites: Mapping[str, SiteFigures]) -> Table:
    rows = (
        [
            name,
            *(fixed(each.auc, 2), from_to(each.auc_interval, 2)),
            *(fixed(each.observed_expected, 2), from_to(each.observed_expected_interval, 2)),
        ]
        for name, each in sites.items()
    )
    headings = ["Site", "AUC", "95% interval", "Observed over expected", "95% interval"]
    return Table.of("sites", "The figures that sites published.", headings, rows)
