"""The curves of a time to an event: their figure, medians, restricted means and differences."""

from collections.abc import Iterator, Mapping

from wardsum.models.fits.curves import Curve, Difference, FollowUp
from wardsum.report.effects import stratification, weighting_in_words
from wardsum.report.parts import Block, Plot, Section, Text
from wardsum.report.run_files import RunFiles
from wardsum.report.survival_plot import survival
from wardsum.report.table import Cell, Group, Row, Table
from wardsum.report.wording import (
    count,
    from_to,
    number,
    p_in_words,
    p_value,
    percent,
    places_for,
    time_in_words,
)
from wardsum.runtime.summary import Summary
from wardsum.text import applicable, listed

_NOT_REACHED = "not reached"


def curves(files: RunFiles) -> Iterator[Section]:
    run = files.run
    drawn = {name: curve for name, curve in run.curves.items() if curve.points or curve.outline}
    if not (run.follow_up and drawn):
        return
    shown = _Curves(files, run.follow_up, drawn)
    finding = shown.log_rank()
    blocks: list[Block] = [
        shown.figure(),
        Text("finding", finding) if finding else None,
        shown.medians(),
        shown.points(),
        shown.restricted_means(),
        shown.differences(),
        shown.outlines(),
    ]
    title = "Cumulative incidence" if run.follow_up.competing else "Survival curves"
    yield Section(title, blocks, finding=finding, methods=shown.methods())


class _Curves:
    """The parts of the section, for the curves that can be drawn."""

    def __init__(self, files: RunFiles, follow_up: FollowUp, drawn: Mapping[str, Curve]) -> None:
        self._run: Summary = files.run
        self._event = files.event
        self._follow_up = follow_up
        self._drawn = drawn
        self._compared = self._run.title(follow_up.curves) if follow_up.curves else ""
        self._unit = f" ({follow_up.unit})" if follow_up.unit else ""
        self._time = f"Time{self._unit}"
        self._value = "Cumulative incidence" if follow_up.competing else "Survival"
        self._mean = "mean time lost" if follow_up.competing else "mean survival time"
        self._horizon = time_in_words(follow_up, follow_up.horizon)
        self._competing = listed([f"“{each}”" for each in follow_up.competing])
        self._has_outlines = any(curve.outline for curve in drawn.values())

    def figure(self) -> Plot:
        run, follow_up = self._run, self._follow_up
        by = f", by {self._compared}" if self._compared else ""
        what = f"Kaplan-Meier estimates of the share of patients without {self._event}"
        if follow_up.competing:
            what = f"The cumulative incidence of {self._event}, with {self._competing} competing"
        medians = [each.median for each in self._drawn.values() if each.median is not None]
        sentences = {
            f"{what}{by}, with 95% intervals.": True,
            f"They are {weighting_in_words(run)}, but the numbers at risk are not.": run.weighting,
            "They are of each patient's first event.": run.patient,
            "Dashed lines mark the medians.": any(x <= follow_up.horizon for x in medians),
            "A median that lies past the horizon is only in the table.": any(
                x > follow_up.horizon for x in medians
            ),
            "The curves are precise only at the marks.": run.guarded,
            "The lines between the marks are rounded to about the change that "
            f"{run.min_cell} events would make.": run.guarded and self._has_outlines,
            "The dotted lines just join them.": run.guarded and not self._has_outlines,
            f"Numbers at risk are to the nearest {run.min_cell}.": run.guarded,
        }
        drawing = survival(
            self._drawn,
            self._compared,
            self._time,
            self._value if follow_up.competing else "Without the event",
            follow_up.horizon,
            is_exact=not run.guarded,
        )
        return Plot("survival", " ".join(applicable(sentences)), drawing)

    def log_rank(self) -> str:
        test = self._run.log_rank
        if test is None or test.p is None:
            return ""
        p = p_in_words(test.p)
        of = " of the cause-specific hazards" if self._follow_up.competing else ""
        return (
            f"The log-rank test{of} by {self._compared}, {stratification(self._run)}, gives "
            f"χ² = {test.chi2:.2f} on {test.df} df, {p}."
        )

    def medians(self) -> Table | None:
        """An incidence seldom reaches one half, so it gets this table only if one does."""
        if self._follow_up.competing and all(x.median is None for x in self._drawn.values()):
            return None

        def time(value: float | None) -> Cell:
            return Cell(_NOT_REACHED) if value is None else Cell(f"{value:,.10g}", value)

        def interval(curve: Curve) -> Cell:
            low, high = curve.median_interval or (None, None)
            if not curve.median_interval:
                return Cell("")
            if low is None:
                return Cell(_NOT_REACHED, low=_NOT_REACHED, high=_NOT_REACHED)
            return Cell(f"{time(low)} to {time(high)}", low=low, high=high or _NOT_REACHED)

        rows = ([name, time(x.median), interval(x)] for name, x in self._drawn.items())
        over = "while enough patients are followed" if self._run.guarded else "in all the follow-up"
        if not any(each.median_interval for each in self._drawn.values()):
            over = "before its curve ends"  # a result from before format 4
        caption = (
            f"The time by which half of the patients have had the event, if that comes {over}."
        )
        headings = [self._compared or "Curve", f"Median{self._unit}", "95% interval"]
        return Table.of("medians", caption, headings, rows, "narrow").as_key()

    def points(self) -> Table | None:
        """An exact curve has a point at every event, which is too many for a key table."""

        def rows(curve: Curve) -> Iterator[Row]:
            for x in curve.points:
                yield [
                    _when(x.time),
                    count(x.at_risk),
                    percent(x.value),
                    from_to(x.interval, percent),
                ]

        groups = [Group(self._named(k), list(rows(x))) for k, x in self._drawn.items() if x.points]
        headings = [self._time, "At risk", self._value, "95% interval"]
        caption, is_key = "The curves' values.", self._run.guarded
        if self._run.guarded:
            caption += f" Numbers at risk are to the nearest {self._run.min_cell}."
        return (
            Table("survival", caption, headings, groups, "narrow", is_key=is_key)
            if groups
            else None
        )

    def restricted_means(self) -> Table | None:
        means = {k: x.restricted_mean for k, x in self._drawn.items() if x.restricted_mean}
        places = self._places()
        rows: list[Row] = [
            [name, number(x.estimate, places), from_to(x.interval, places)]
            for name, x in means.items()
        ]
        caption = f"The {self._mean} up to {self._horizon}, which is the area under each curve."
        if self._follow_up.entry:
            caption += " It counts from time 0, for a patient who has no event before any entry."
        headings = [self._compared or "Curve", f"Restricted mean{self._unit}", "95% interval"]
        table = Table.of("restricted-means", caption, headings, rows, "narrow")
        return table.as_key() if rows else None

    def differences(self) -> Table | None:
        def at_a_time(x: Difference) -> Row:
            label = f"{self._value} at {time_in_words(self._follow_up, x.time)} (%)"
            ends = [100 * end for end in x.interval]
            return [label, number(100 * x.estimate, 1), from_to(ends, 1), p_value(x.p)]

        places = self._places()
        groups = []
        for name, each in self._run.curve_differences.items():
            rows = list(map(at_a_time, each.points))
            if mean := each.restricted_mean:
                figures = number(mean.estimate, places), from_to(mean.interval, places)
                rows.append([f"Restricted mean{self._unit}", *figures, p_value(mean.p)])
            groups += [Group(f"{self._named(name)} less {each.reference}", rows)] if rows else []
        how = weighting_in_words(self._run) or "not adjusted"
        caption = f"The absolute differences between the curves, which are {how}."
        headings = ["Measure", "Difference", "95% interval", "p"]
        return (
            Table("curve-differences", caption, headings, groups, is_key=True) if groups else None
        )

    def outlines(self) -> Table | None:
        if not (self._run.guarded and self._has_outlines):
            return None
        by_time = [{x.time: x.value for x in curve.shape[1:]} for curve in self._drawn.values()]
        rows = (
            [_when(time), *(percent(x.get(time)) for x in by_time)]
            for time in sorted({time for each in by_time for time in each})
        )
        caption = "The curves as they are drawn. Between their precise values, they are only rough."
        return Table.of("outlines", caption, [self._time, *self._drawn], rows, "narrow")

    def methods(self) -> list[str]:
        run, follow_up = self._run, self._follow_up
        drawn = self._drawn.values()
        variance = "the delta method's" if follow_up.competing else "Greenwood's"
        weighted = ""
        if run.weighting:
            variance, weighted = "the infinitesimal jackknife's", "weighted "
        estimator = (
            f"Survival was estimated by the {weighted}Kaplan-Meier method over all the sites, with "
            f"{variance} variance and log-log intervals."
        )
        if follow_up.competing:
            estimator = (
                f"Cumulative incidence was estimated by the {weighted}Aalen-Johansen method over "
                f"all the sites, with {self._competing} competing, {variance} variance and log-log "
                "intervals."
            )
        within = stratification(run)
        sentences = {
            estimator: True,
            "The curves are of the time to each patient's first event.": run.patient,
            f"They pass over any event in a risk set of under {run.min_cell} patients, or in an "
            "early one that had so few outside one site.": run.guarded and follow_up.entry,
            "Medians have Brookmeyer and Crowley's intervals.": any(
                x.median_interval and x.median_interval[0] is not None for x in drawn
            ),
            f"The restricted {self._mean} runs to {self._horizon}.": any(
                x.restricted_mean for x in drawn
            ),
            "Each value was rounded to a small part of its standard error.": run.guarded,
            f"Between those values a curve is drawn to the nearest {run.min_cell} events or so.": (
                run.guarded and self._has_outlines
            ),
            f"The groups were compared by the log-rank test, {within}.": self.log_rank(),
        }
        return applicable(sentences)

    def _named(self, curve: str) -> str:
        return f"{self._compared}: {curve}" if self._compared else curve

    def _places(self) -> int:
        """The decimal places of a restricted mean, which give its standard error two digits."""
        means = (each.restricted_mean for each in self._drawn.values())
        return max(0, places_for((each.se for each in means if each), 2))


def _when(time: float) -> Cell:
    return Cell(f"{time:,.10g}", time)
