"""A regression's terms, tests, subgroups and splines."""

from collections.abc import Iterator
from operator import add

from wardsum.models.families.ordinal import Ordinal
from wardsum.models.fits.coefficients import Coefficient, Effect
from wardsum.models.regression.effects import NONLINEAR
from wardsum.report import plots
from wardsum.report.effects import Scale, Stated, table_of_tests
from wardsum.report.parts import Block, Pair, Plot, Section, Text
from wardsum.report.run_files import RunFiles
from wardsum.report.table import Cell, Row, Table
from wardsum.report.wording import leading, p_value
from wardsum.runtime.summary import Summary
from wardsum.text import applicable, listed

_MOST_TESTS_ON_TOP = 3
_BEYOND_CHANCE = 0.05
_BY = " \N{MULTIPLICATION SIGN} "


def terms(files: RunFiles) -> Iterator[Block]:
    """The table of every term, and a plot of those that can be read alone."""
    run = files.run
    scale = Scale(files)
    stated = [_term(files, scale, name, line) for name, line in run.coefficients.items()]
    crossed = _crossed(files)
    outcome = files.event if run.positive else run.title(run.outcome)
    if files.model and isinstance(files.model.fitted, Ordinal):
        outcome = f"a later class of {run.title(run.outcome)}"
    clustered = run.errors if run.errors and run.errors.clusters else None
    sentences = {
        f"{scale.title}s for {outcome}, with Wald's intervals and p-values.": True,
        f"Errors are clustered by {clustered and (clustered.column or 'site')}.": clustered,
        "A number's estimate and standard error (SE) are for one unit.": any(
            each.label.entries.get("per", 1) != 1 for each in stated
        ),
        "A spline's terms mean nothing one by one.": any(x.line.spline_term for x in stated),
        "The own term of a feature in an interaction holds only where the other feature is at its "
        "reference, or zero.": crossed,
        "A withheld term was adjusted for, but rests on too few patients to be shown.": any(
            each.line.withheld for each in stated
        ),
    }
    name = f"{scale.title}s".lower().replace(" ", "-")
    rows = ([*each.row, *_on_its_own_scale(each.line)] for each in stated)
    headings = ["Term", *scale.headings, "Estimate", "SE"]
    yield Table.of(name, " ".join(applicable(sentences)), headings, rows).as_key()
    if run.log_likelihood is not None:
        yield Text("finding", _measures_of_fit(run))
    if run.crude:
        yield _crude(files, scale)
    alone = [x for x in stated if x.line.feature not in (None, *crossed) and not x.line.spline_term]
    yield scale.forest(name, f"{scale.title}s with their 95% intervals.", alone)


def _measures_of_fit(run: Summary) -> str:
    kind = "partial log-likelihood" if run.follow_up else "log-likelihood"
    aic = "" if run.aic is None else f", and the AIC is {run.aic:,.1f}"
    return f"The {kind} is {run.log_likelihood:,.1f}{aic}."


def _crude(files: RunFiles, scale: Scale) -> Table:
    stated = (_term(files, scale, name, line) for name, line in files.run.crude.items())
    rows = ([*each.row, *_on_its_own_scale(each.line)] for each in stated)
    caption = (
        f"Crude {scale.title.lower()}s, from a fit of each feature alone to the same patients."
    )
    return Table.of("crude", caption, ["Term", *scale.headings, "Estimate", "SE"], rows).as_key()


def joint_tests(files: RunFiles) -> Iterator[Section]:
    tests = files.run.tests
    if not tests:
        return
    text = (
        "Each line tests all the terms of one feature at once, with the others held fixed. The "
        "more its χ² exceeds its degrees of freedom (df), the more the feature tells."
    )
    titled = ((_test_title(files, name), test) for name, test in tests.items())
    caption = "Wald's joint tests."
    if (errors := files.run.errors) and errors.clusters:
        caption += f" With {errors.clusters:,} clusters, p is that of χ²/df as an F statistic."
    if any(test.withheld_terms and not test.withheld for test in tests.values()):
        caption += " A test leaves out the terms that are withheld."
    table = table_of_tests("tests", caption, titled)
    # The test of a lone term only repeats its line in the table of terms.
    table = table.as_key() if any((each.df or 0) > 1 for each in tests.values()) else table
    methods = ["Each predictor's terms were tested together by Wald's χ²."]
    yield Section("Joint tests", [text, table], finding=_what_matters_most(files), methods=methods)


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
    caution = f"The odds may not be proportional for {listed(list(map(run.title, failing)))}."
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
    for position, (name, effects) in enumerate(run.subgroups.items(), 1):
        first, second = _pair(files, name)
        of = run.title(first)
        within = run.title(second)
        scale = Scale(files)
        comparisons = {each.comparison for each in effects if each.reference}
        shared = f" ({min(comparisons)})" if len(comparisons) == 1 else ""
        stated = [_in_a_subgroup(scale, each, is_named=bool(shared)) for each in effects]
        if (test := run.tests.get(name)) and test.p is not None:
            p = f"p = {p_value(test.p)}".replace("= <", "< ")
            findings.append(
                f"The test of whether the effect of {of} differs by {within} gives {p}."
            )
            blocks.append(findings[-1])
        caption = f"The effect of {of}{shared}, by {within}."
        if sum(first in _pair(files, other) for other in run.subgroups) > 1:
            caption += " The other features that it interacts with are at their reference or mean."
        file = f"subgroups-{position}"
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
        if name in _crossed(files):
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


def _pair(files: RunFiles, interaction: str) -> tuple[str, str]:
    """An interaction's two features, whose own names may hold a colon."""
    names = files.model.fitted.dictionary.by_name if files.model else {}
    pairs = ((first, interaction.removeprefix(f"{first}:")) for first in names)
    first, *_ = ((x, y) for x, y in pairs if y in names and f"{x}:{y}" == interaction)
    return first


def _crossed(files: RunFiles) -> set[str]:
    """The features that are in an interaction."""
    return {feature for name in files.run.subgroups for feature in _pair(files, name)}


def _on_its_own_scale(line: Coefficient) -> Row:
    if line.estimate is None:
        return ["", ""]
    estimate, error, *_ = line.texts()
    return [Cell(estimate, line.estimate), Cell(error, line.se)]


def _term(files: RunFiles, scale: Scale, name: str, line: Coefficient) -> Stated:
    run = files.run
    title = run.term_title(name)
    if line.interaction:
        first, second = _pair(files, line.interaction)
        ends = (x.replace("=", ": ", 1) for x in name.removeprefix(first).split(f":{second}", 1))
        title = _BY.join(map(add, map(run.title, (first, second)), ends))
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


def _test_title(files: RunFiles, name: str) -> str:
    run = files.run
    tested = name.removesuffix(NONLINEAR)
    if tested not in run.tests:
        tested = name
    title = run.title(tested)
    if tested in run.subgroups:
        title = _BY.join(map(run.title, _pair(files, tested)))
    return title if tested == name else f"{title}: its curvature"


def _what_matters_most(files: RunFiles) -> str:
    """By Harrell's measure, which does not depend on a feature's unit or its number of terms.

    The own terms of a feature in an interaction tell only part of its effect, so it is not ranked.
    """
    run = files.run
    crossed = _crossed(files)
    tests = {x: run.tests[x] for x in files.predictors if x in run.tests and x not in crossed}
    if len(tests) < 2:
        return ""
    excess = {
        name: test.chi2 - test.df if test.p < _BEYOND_CHANCE else 0
        for name, test in tests.items()
        if test.chi2 is not None and test.df is not None and test.p is not None
    }
    named = leading(excess, run.title, "Wald's χ² less its degrees of freedom", 1)
    where = " outside the interactions" if crossed else ""
    if not any(excess.values()):
        return f"No feature{where} stands out from chance, at p < {_BEYOND_CHANCE}."
    return named and f"What matters most{where} is {named}."
