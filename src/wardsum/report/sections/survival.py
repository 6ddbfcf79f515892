"""A time to an event: its curves, the test of proportional hazards, and its validation."""

from collections.abc import Iterator, Mapping

from wardsum.models.fits.coefficients import JointTest
from wardsum.models.fits.curves import Curve, FollowUp
from wardsum.models.fits.risk import LINKS
from wardsum.models.validation.metrics import Prognosis
from wardsum.report import plots
from wardsum.report.effects import table_of_tests
from wardsum.report.parts import Block, Headline, Plot, Section, Text
from wardsum.report.run_files import RunFiles
from wardsum.report.sections.performance import (
    GROUPS_ARE_FINAL,
    LINE_IS_HELD_OUT,
    how_held_out,
    measures_table,
    overfitting,
    validation_methods,
)
from wardsum.report.table import Cell, Group, Row, Table
from wardsum.report.wording import count, fixed, from_to, number, p_value, percent, risk
from wardsum.runtime.summary import Summary
from wardsum.text import applicable, listed

_DOUBTFUL = 0.05
"""The p-value of proportional hazards that gets a caution, after Bonferroni's correction."""


def curves(files: RunFiles) -> Iterator[Section]:
    run = files.run
    drawn = {name: curve for name, curve in run.curves.items() if curve.points or curve.outline}
    if not (run.follow_up and drawn):
        return
    follow_up = run.follow_up
    by = f", by {run.title(follow_up.curves)}" if follow_up.curves else ""
    has_outlines = any(curve.outline for curve in drawn.values())
    sentences = {
        f"Kaplan-Meier estimates of the share of patients without {files.event}{by}, with 95% "
        "intervals.": True,
        "They are precise only at the marks, which lie several events apart.": run.guarded,
        "The lines between the marks are rounded to about the drop that "
        f"{run.min_cell} events would make.": run.guarded and has_outlines,
        "The dotted lines just join them.": run.guarded and not has_outlines,
        f"Numbers at risk are to the nearest {run.min_cell}.": run.guarded,
    }
    time = f"Time ({follow_up.unit})" if follow_up.unit else "Time"
    drawing = plots.survival(drawn, time, follow_up.horizon, is_exact=not run.guarded)
    finding = _log_rank(run.log_rank)
    blocks: list[Block] = [
        Plot("survival", " ".join(applicable(sentences)), drawing),
        Text("finding", finding) if finding else None,
        _medians(drawn, follow_up),
        _points(drawn, time, is_key=run.guarded)
        if any(curve.points for curve in drawn.values())
        else None,
        _outlines(drawn, time) if run.guarded and has_outlines else None,
    ]
    yield Section("Survival curves", blocks, finding=finding, methods=list(_methods(run)))


def proportional_hazards(files: RunFiles) -> Iterator[Section]:
    run = files.run
    if not (tests := run.proportional_hazards):
        return
    text = (
        "Cox regression takes each hazard ratio to be the same at all times. Each line tests "
        "whether one feature's instead rises or falls with time, up to the horizon."
    )
    titled = ((run.title(name), test) for name, test in tests.items())
    caption = "Score tests of proportional hazards."
    table = table_of_tests("proportional-hazards", caption, titled).as_key()
    least = _DOUBTFUL / len(tests)
    changing = [run.title(k) for k, x in tests.items() if x.p is not None and x.p < least]
    caution = (
        f"The effect of {listed(changing)} changes with time, so its hazard ratio is an average."
    )
    method = (
        "Proportional hazards were checked by Grambsch and Therneau's score test, against time."
    )
    cautions = [caution] if changing else []
    yield Section("Proportional hazards", [text, table], cautions=cautions, methods=[method])


def prognosis(files: RunFiles) -> Iterator[Section]:
    run = files.run
    if not (run.follow_up and run.validation and (found := run.validation.prognosis)):
        return
    horizon = run.follow_up.in_words(run.follow_up.horizon)
    text = (
        f"Take two patients at one site, of whom one is known to have had {files.event} first. "
        "Harrell's C is the chance that this one has the higher risk: 0.5 is a coin toss, and 1 is "
        "perfect. For well calibrated risks, the other two measures are 1."
    )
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
        [*blocks, *_calibration(found, horizon, is_final=run.validation.leave_one_out)],
        headlines=[Headline(title, fixed(found.c_index, 3), detail)] if found.c_index else [],
        cautions=list(overfitting(run, slope, interval)),
        methods=methods,
    )


def _log_rank(test: JointTest | None) -> str:
    if test is None or test.p is None:
        return ""
    p = f"p = {p_value(test.p)}".replace("= <", "< ")
    return (
        f"The log-rank test, stratified by site, gives χ² = {test.chi2:.2f} on {test.df} df, {p}."
    )


def _medians(drawn: Mapping[str, Curve], follow_up: FollowUp) -> Table:
    def time(value: float | None) -> Cell:
        return Cell("not reached" if value is None else follow_up.in_words(value), value)

    rows = ([name, time(x.median), time(x.shape[-1].time)] for name, x in drawn.items())
    caption = "The median time to the event, if a curve reaches it before it ends."
    return Table.of("medians", caption, ["Curve", "Median", "Ends at"], rows, "narrow").as_key()


def _points(drawn: Mapping[str, Curve], time: str, *, is_key: bool) -> Table:
    """An exact curve has a point at every event, which is too many for a key table."""

    def rows(curve: Curve) -> Iterator[Row]:
        for each in curve.points:
            when = Cell(f"{each.time:,.10g}", each.time)
            yield [
                when,
                count(each.at_risk),
                percent(each.survival),
                from_to(each.interval, percent),
            ]

    groups = [Group(name, list(rows(curve))) for name, curve in drawn.items() if curve.points]
    headings = [time, "At risk", "Survival", "95% interval"]
    return Table("survival", "The curves' values.", headings, groups, "narrow", is_key=is_key)


def _outlines(drawn: Mapping[str, Curve], time: str) -> Table:
    by_time = [{x.time: x.survival for x in curve.shape[1:]} for curve in drawn.values()]
    rows = (
        [Cell(f"{when:,.10g}", when), *(percent(x.get(when)) for x in by_time)]
        for when in sorted({when for each in by_time for when in each})
    )
    caption = "The curves as they are drawn. Between the values above, they are only rough."
    return Table.of("outlines", caption, [time, *drawn], rows, "narrow")


def _methods(run: Summary) -> Iterator[str]:
    yield (
        "Survival was estimated by the Kaplan-Meier method over all the sites, with Greenwood's "
        "variance and log-log intervals."
    )
    if run.guarded:
        yield (
            f"It is reported at times that are at least {run.min_cell} events apart. Each value "
            "and median was rounded to a small part of its standard error."
        )
    if run.guarded and any(curve.outline for curve in run.curves.values()):
        yield f"Between those times it is drawn to the nearest {run.min_cell} events or so."
    if run.log_rank and run.log_rank.p is not None:
        yield "The curves were compared by the log-rank test, stratified by site."


def _held_out_line(found: Prognosis) -> plots.Recalibration | None:
    """The calibration slope is on the scale of the log hazard, where it has no intercept. So the
    line is drawn through the observed and expected risks of all the patients."""
    slope, overall, link = found.calibration_slope, found.overall, LINKS["log_hazard"]
    if slope is None or not (overall and 0 < overall.expected < 1 and 0 < overall.observed < 1):
        return None
    expected, observed = link.total(overall.expected), link.total(overall.observed)
    return lambda predicted: link.risk(observed + slope * (link.total(predicted) - expected))


def _calibration(found: Prognosis, horizon: str, *, is_final: bool) -> Iterator[Block]:
    if not (groups := found.groups):
        return
    caption = (
        f"The risk by {horizon} in groups of patients, by Kaplan and Meier's method, with its 95% "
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
    yield Table.of("risk-groups", f"The risk by {horizon}, from the lowest group.", headings, rows)
