"""A time to an event: the test of proportional hazards, and its validation."""

from collections.abc import Iterator

from wardsum.models.fits.risk import LINKS
from wardsum.models.validation.metrics import Prognosis
from wardsum.report import plots
from wardsum.report.effects import table_of_tests
from wardsum.report.parts import Block, Headline, Plot, Section
from wardsum.report.run_files import RunFiles
from wardsum.report.sections.performance import (
    GROUPS_ARE_FINAL,
    LINE_IS_HELD_OUT,
    how_held_out,
    measures_table,
    overfitting,
    validation_methods,
)
from wardsum.report.table import Row, Table
from wardsum.report.wording import (
    count,
    fixed,
    from_to,
    number,
    risk,
    time_in_words,
)
from wardsum.runtime.summary import Summary
from wardsum.text import applicable, listed_labels

_DOUBTFUL = 0.05
"""The p-value of proportional hazards that gets a caution, after Bonferroni's correction."""


def proportional_hazards(files: RunFiles) -> Iterator[Section]:
    run = files.run
    if not (tests := run.proportional_hazards):
        return
    text = (
        "The model takes each hazard ratio to be the same at all times. Each line tests "
        "whether those of one feature or interaction instead rise or fall with time, up to "
        "the horizon."
    )
    titles = {
        x: " by ".join(map(run.title, x.split(":"))) if x in run.subgroups else run.title(x)
        for x in tests
    }
    titled = ((titles[name], test) for name, test in tests.items())
    caption = "Score tests of proportional hazards."
    table = table_of_tests("proportional-hazards", caption, titled).as_key()
    least = _DOUBTFUL / len(tests)
    changing = [titles[k] for k, x in tests.items() if x.p is not None and x.p < least]
    names = listed_labels(changing)
    caution = f"The effect of {names} changes with time, so its hazard ratio is an average."
    method = (
        "Proportional hazards were checked by Grambsch and Therneau's score test, against time."
    )
    cautions = [caution] if changing else []
    yield Section("Proportional hazards", [text, table], cautions=cautions, methods=[method])


def prognosis(files: RunFiles) -> Iterator[Section]:
    run = files.run
    if not (run.follow_up and run.validation and (found := run.validation.prognosis)):
        return
    horizon = time_in_words(run.follow_up, run.follow_up.horizon)
    text = (
        f"Take two patients at one site, of whom one is known to have had {files.event} first. "
        "Harrell's C is the chance that this one has the higher risk: 0.5 is a coin toss, and 1 is "
        "perfect. For well calibrated risks, the other two measures are 1."
    )
    if run.follow_up.competing:
        text += " A patient with a competing event counts as never having the event."
    slope = found.calibration_slope
    interval = found.calibration_slope_interval
    rows: list[Row] = [
        ["Harrell's C within sites", number(found.c_index, 3), from_to(found.c_index_interval, 3)],
        ["Calibration slope", number(slope, 2), from_to(interval, 2)],
        [
            f"Observed over expected, by {horizon}",
            number(found.observed_expected, 2),
            from_to(found.observed_expected_interval, 2),
        ],
    ]
    blocks: list[Block] = [how_held_out(run.validation), text, measures_table(run, rows)]
    title = "Harrell's C" if run.only_measured else "Held-out Harrell's C"
    detail = f"95% interval {from_to(found.c_index_interval, 3)}"
    methods = list(validation_methods(run, run.validation))
    if run.validation.folds:
        methods.append(
            "Harrell's C is the final model's, less the optimism that validation showed."
        )
    yield Section(
        "Performance",
        [*blocks, *_calibration(run, found, horizon)],
        headlines=[Headline(title, fixed(found.c_index, 3), detail)] if found.c_index else [],
        cautions=list(overfitting(run, slope, interval)),
        methods=methods,
    )


def _held_out_line(found: Prognosis) -> plots.Recalibration | None:
    """The calibration slope is on the scale of the log hazard, where it has no intercept. So the
    line is drawn through the observed and expected risks of all the patients."""
    slope, overall, link = found.calibration_slope, found.overall, LINKS["log_hazard"]
    if slope is None or not (overall and 0 < overall.expected < 1 and 0 < overall.observed < 1):
        return None
    expected, observed = link.total(overall.expected), link.total(overall.observed)
    return lambda predicted: link.risk(observed + slope * (link.total(predicted) - expected))


def _calibration(run: Summary, found: Prognosis, horizon: str) -> Iterator[Block]:
    if not (groups := found.groups):
        return
    is_final = run.validation and run.validation.leave_one_out
    caption = (
        f"The risk by {horizon} in groups of patients, as their own curves show it, with its 95% "
        "interval. Risks that can be taken at face value lie on the diagonal."
    )
    line = _held_out_line(found) if is_final else None
    caption = " ".join(
        applicable({caption: True, GROUPS_ARE_FINAL: is_final, LINE_IS_HELD_OUT: line})
    )
    rates = [(x.expected, x.observed, *x.interval) for x in groups]
    drawing = plots.observed_rates(rates, line, risks=True)
    yield Plot("risk-groups", caption, drawing)
    rows = (
        [str(at), count(x.people), risk(x.expected), risk(x.observed), from_to(x.interval, risk)]
        for at, x in enumerate(groups, 1)
    )
    headings = ["Group", "Patients", "Predicted", "Observed", "95% interval"]
    caption = f"The risk by {horizon}, from the lowest group."
    if run.guarded:
        caption += (
            f" Each group's size is rounded to the nearest {run.min_cell}, so the sizes need not "
            "add up to the number of patients."
        )
    yield Table.of("risk-groups", caption, headings, rows)
