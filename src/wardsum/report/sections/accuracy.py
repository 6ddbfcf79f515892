"""How close a model of a number comes."""

from collections.abc import Iterator

from wardsum.report.parts import Headline, Section
from wardsum.report.run_files import RunFiles
from wardsum.report.sections.performance import (
    how_held_out,
    measures_table,
    overfitting,
    validation_methods,
)
from wardsum.report.table import Row
from wardsum.report.wording import fixed, from_to, number, places_for


def accuracy(files: RunFiles) -> Iterator[Section]:
    run = files.run
    if not (run.validation and (found := run.validation.accuracy)):
        return
    text = (
        f"R² is the share of the variance of {run.title(run.outcome)} that the model explains: 0 "
        "is no better than the mean, and 1 is perfect. An error is a patient's value less the "
        "expected one. The calibration slope is 1 if the expected values are spread as they "
        "should be."
    )
    places = max(0, places_for([found.rmse], 3))
    slope = found.calibration_slope
    interval = found.calibration_slope_interval
    rows: list[Row] = [
        ["R²", number(found.r_squared, 3), ""],
        ["Root mean square error", number(found.rmse, places), ""],
        ["Mean error", number(found.mean_error, places), ""],
        ["Calibration slope", number(slope, 2), from_to(interval, 2)],
    ]
    title = "Variance explained" if run.only_measured else "Held-out variance explained"
    detail = f"R², with a typical error of {fixed(found.rmse, places)}"
    yield Section(
        "Performance",
        [how_held_out(run.validation), text, measures_table(run, rows)],
        headlines=[Headline(title, fixed(found.r_squared, 3), detail)],
        cautions=list(overfitting(run, slope, interval)),
        methods=list(validation_methods(run, run.validation)),
    )
