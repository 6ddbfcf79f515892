"""A regression's terms, subgroups and splines, and the test of proportional odds."""

from collections.abc import Iterator
from operator import add

from attrs import evolve

from wardsum.models.fits.coefficients import Coefficient, Effect
from wardsum.report import plots
from wardsum.report.effects import Scale, Stated, how_fitted, table_of_tests, weighting_in_words
from wardsum.report.events import events_by_level
from wardsum.report.parts import Block, Pair, Plot, Section, Text
from wardsum.report.run_files import RunFiles
from wardsum.report.table import Cell, Row, Table
from wardsum.report.wording import BY, p_in_words
from wardsum.runtime.summary import Summary
from wardsum.text import applicable, listed_labels

_MOST_TESTS_ON_TOP = 3
_BEYOND_CHANCE = 0.05
_OF_A_SPLINE = "A spline's terms mean nothing one by one."
_IN_AN_INTERACTION = (
    "The own term of a feature in an interaction holds only where the other feature is at its "
    "reference, or zero."
)


def terms(files: RunFiles) -> Iterator[Block]:
    """The table of every term, and a plot of those that can be read alone."""
    run = files.run
    scale = Scale(files)
    stated = [stated_term(files, name, line) for name, line in run.coefficients.items()]
    crossed = files.crossed
    clustered = run.errors if run.errors and run.errors.clusters else None
    sentences = {
        f"{scale.title}s for {files.outcome}, with Wald's intervals and p-values.": True,
        f"They are {how_fitted(run)}.": how_fitted(run),
        f"Errors are clustered by {clustered and (clustered.column or 'site')}.": clustered,
        "A number's estimate and standard error (SE) are for one unit.": any(
            each.label.entries.get("per", 1) != 1 for each in stated
        ),
        _OF_A_SPLINE: any(x.line.spline_term for x in stated),
        _IN_AN_INTERACTION: crossed,
        "A withheld term was adjusted for, but rests on too few patients to be shown.": any(
            each.line.withheld for each in stated
        ),
    }
    rows = ([*each.row, *_on_its_own_scale(each.line)] for each in stated)
    headings = ["Term", *scale.headings, "Estimate", "SE"]
    yield Table.of(scale.file_name, " ".join(applicable(sentences)), headings, rows).as_key()
    if run.crude:
        yield _crude_and_adjusted(files, scale)
    if run.log_likelihood is not None:
        yield Text("finding", _measures_of_fit(run))
    if len(files.predictors) == 1:
        yield events_by_level(files, files.predictors[0])
    alone = [x for x in stated if x.line.feature not in (None, *crossed) and not x.line.spline_term]
    forest = scale.forest(scale.file_name, f"{scale.title}s with their 95% intervals.", alone)
    yield forest and evolve(forest, is_key=False)


def _measures_of_fit(run: Summary) -> str:
    kind = "partial log-likelihood" if run.follow_up else "log-likelihood"
    aic = "" if run.aic is None else f", and the AIC is {run.aic:,.1f}"
    return f"The {kind} is {run.log_likelihood:,.1f}{aic}."


def _crude_and_adjusted(files: RunFiles, scale: Scale) -> Table:
    run = files.run
    rows = []
    for name in run.crude | {k: x for k, x in run.coefficients.items() if x.feature}:
        lines = [fit.get(name) for fit in (run.crude, run.coefficients)]
        both = [line and stated_term(files, name, line) for line in lines]
        cells = (cell for x in both for cell in ((x.with_interval, x.row[3]) if x else ("", "")))
        rows.append([next(each.label for each in both if each), *cells])
    measure = scale.title.lower()
    by_propensity = run.weighting and run.weighting.estimand
    in_both = how_fitted(evolve(run, weighting=None) if by_propensity else run)
    sentences = {
        f"Crude and adjusted {measure}s for {files.outcome}, with 95% intervals.": True,
        "A crude one is from a fit of that feature alone to the same patients, and an adjusted one "
        "from the model of all the features.": True,
        f"Both are {in_both}.": in_both,
        f"Only the adjusted ones are {weighting_in_words(run)}.": by_propensity,
        _IN_AN_INTERACTION: files.crossed,
        _OF_A_SPLINE: run.splines,
    }
    headings = ["Term", f"Crude {measure}", "Crude p", f"Adjusted {measure}", "Adjusted p"]
    return Table.of("crude", " ".join(applicable(sentences)), headings, rows).as_key()


def proportional_odds(files: RunFiles) -> Iterator[Section]:
    run = files.run
    if not (tests := run.proportional_odds):
        return
    text = (
        "The model gives each term one odds ratio, wherever the classes are divided. A small p "
        "says that a feature's odds ratio instead rises or falls from the first division to the "
        "last. Its estimate is then an average over them."
    )
    titled = ((run.title(name), test) for name, test in tests.items())
    table = table_of_tests("proportional-odds", "Score tests of proportional odds.", titled)
    # Of several tests, one would often pass 0.05 by chance.
    failing = [k for k, x in tests.items() if x.p is not None and x.p < _BEYOND_CHANCE / len(tests)]
    caution = f"The odds may not be proportional for {listed_labels(map(run.title, failing))}."
    method = (
        "Proportional odds were checked by a score test of a linear trend in each feature's log "
        "odds ratio across the cuts between classes."
    )
    yield Section(
        "Proportional odds",
        [text, table.as_key()],
        cautions=[caution] if failing else [],
        methods=[method],
    )


def subgroups(files: RunFiles) -> Iterator[Section]:
    run = files.run
    blocks: list[Block] = []
    findings = []
    for name, effects in run.subgroups.items():
        first, second = files.pair(name)
        of = run.title(first)
        within = run.title(second)
        scale = Scale(files)
        comparisons = {each.comparison for each in effects if each.reference}
        shared = f" ({min(comparisons)})" if len(comparisons) == 1 else ""
        stated = [_in_a_subgroup(scale, each, is_named=bool(shared)) for each in effects]
        if (test := run.tests.get(name)) and test.p is not None:
            p = p_in_words(test.p)
            findings.append(
                f"The test of whether the effect of {of} differs by {within} gives {p}."
            )
            blocks.append(findings[-1])
        caption = f"The effect of {of}{shared}, by {within}."
        if how := how_fitted(run):
            caption += f" It is {how}."
        if sum(first in files.pair(other) for other in run.subgroups) > 1:
            caption += " The other features that it interacts with are at their reference or mean."
        file = subgroups_file_name(run, name)
        if stated:
            blocks.append(scale.forest(file, f"{caption} Lines are 95% intervals.", stated))
            blocks.append(
                Table.of(file, caption, [within, *scale.headings], (x.row for x in stated)).as_key()
            )
    if blocks:
        text = (
            "Judge a difference by its test, and not by which subgroups' intervals show an effect."
        )
        yield Section("Subgroups", [text, *blocks], finding=" ".join(findings[:_MOST_TESTS_ON_TOP]))


def subgroups_file_name(run: Summary, interaction: str) -> str:
    """The name of the table, and of the plot, of one interaction's subgroups."""
    return f"subgroups-{list(run.subgroups).index(interaction) + 1}"


def splines(files: RunFiles) -> Iterator[Section]:
    run = files.run
    blocks: list[Block] = []
    for position, (name, effects) in enumerate(run.splines.items(), 1):
        if not any(each.estimate is not None for each in effects):
            continue
        scale = Scale(files)
        title = run.title(name)
        stated = [scale.state(Cell(_short(x.value), x.value), x) for x in effects]
        reference = float((effects[0].reference or "").removeprefix(f"{name}="))
        caption = f"The effect of {title}, against {_short(reference)}."
        if name in files.crossed:
            caption += " The features that it interacts with are at their reference or mean."
        pairs = zip(effects, stated, strict=True)
        points = [(x.value or 0, *shown.figures) for x, shown in pairs if shown.figures]
        points.append((reference, scale.none, scale.none, scale.none))
        drawing = plots.spline(sorted(points), title, scale.title, scale.none, log=scale.is_ratio)
        file = f"spline-{position}"
        figure = Plot(file, f"{caption} The band is its 95% interval.", drawing)
        headings = ["Value", *scale.headings[:2]]
        blocks.append(Pair(figure, Table.of(file, caption, headings, (x.row[:3] for x in stated))))
    if blocks:
        text = (
            "Each curve runs from its first knot to its last. Beyond them the effect is straight."
        )
        yield Section("Curved effects", [text, *blocks])


def _short(value: float | None) -> str:
    return f"{float(f'{value:.4g}'):,.12g}"


def _on_its_own_scale(line: Coefficient) -> Row:
    if line.estimate is None:
        return ["", ""]
    estimate, error, *_ = line.texts()
    return [Cell(estimate, line.estimate), Cell(error, line.se)]


def stated_term(files: RunFiles, name: str, line: Coefficient) -> Stated:
    """A term's line in a table, under a label that says what it compares."""
    run, scale = files.run, Scale(files)
    title = run.term_title(name)
    if line.interaction:
        first, second = files.pair(line.interaction)
        ends = (x.replace("=", ": ", 1) for x in name.removeprefix(first).split(f":{second}", 1))
        title = BY.join(map(add, map(run.title, (first, second)), ends))
    if line.reference:
        against = run.reference(name)
        return scale.state(Cell(f"{title}, against {against}", title, against=against), line)
    if line.level or line.spline_term or not line.feature:
        return scale.state(Cell(title, title), line)
    return scale.per_step(title, line)


def _in_a_subgroup(scale: Scale, effect: Effect, *, is_named: bool) -> Stated:
    """`is_named` says that the caption has what every line compares."""
    subgroup = effect.subgroup or ""
    if effect.reference is None:
        return scale.per_step(subgroup, effect)
    comparison = effect.comparison
    text = subgroup if is_named else f"{subgroup}: {comparison}"
    return scale.state(Cell(text, subgroup, comparison=comparison), effect)
