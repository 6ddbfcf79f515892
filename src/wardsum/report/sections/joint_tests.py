"""A regression's tests of several terms at once, and the features that matter most by them."""

from collections.abc import Iterator

from wardsum.models.regression.effects import NONLINEAR, OVERALL
from wardsum.report.effects import table_of_tests
from wardsum.report.parts import Section
from wardsum.report.run_files import RunFiles
from wardsum.report.wording import BY, leading
from wardsum.text import applicable

_BEYOND_CHANCE = 0.05


def joint_tests(files: RunFiles) -> Iterator[Section]:
    tests = files.run.tests
    if not tests:
        return
    has_overall_tests = any(name + OVERALL in tests for name in files.crossed)
    sentences = {
        "Each line tests some terms at once, with the others held fixed.": True,
        "Those are all the terms of one feature.": not files.crossed,
        "The more its χ² exceeds its degrees of freedom (df), the more those terms tell.": True,
        "The own terms of a feature in an interaction are its effect in just one subgroup.": (
            files.crossed
        ),
        "To say whether it has any effect, quote the test of all its terms.": has_overall_tests,
    }
    titled = ((title, tests[name]) for name, title in _titles(files) if name in tests)
    caption = "Wald's joint tests."
    if (errors := files.run.errors) and errors.clusters:
        caption += f" With {errors.clusters:,} clusters, p is that of χ²/df as an F statistic."
    elif files.run.imputation:
        caption += " To allow for the imputations, p is that of χ²/df as an F statistic."
    if any(test.withheld_terms and not test.withheld for test in tests.values()):
        caption += " A test leaves out the terms that are withheld."
    table = table_of_tests("tests", caption, titled)
    # The test of a lone term only repeats its line in the table of terms.
    table = table.as_key() if any((each.df or 0) > 1 for each in tests.values()) else table
    methods = {
        "Each predictor's terms were tested together by Wald's χ².": True,
        "A predictor in an interaction was also tested together with its interaction terms.": (
            has_overall_tests
        ),
    }
    yield Section(
        "Joint tests",
        [" ".join(applicable(sentences)), table],
        finding=_what_matters_most(files),
        methods=applicable(methods),
    )


def _titles(files: RunFiles) -> Iterator[tuple[str, str]]:
    """The name and title of each test that the result may have, in the table's order."""
    run = files.run
    further = {name + NONLINEAR for name in run.tests} | {name + OVERALL for name in files.crossed}
    for name in (each for each in run.tests if each not in further):
        title = run.title(name)
        where = ""
        if name in run.subgroups:
            title = BY.join(map(run.title, files.pair(name)))
        elif name in files.crossed:
            yield name + OVERALL, f"{title}: all its terms, with interactions"
            where = f"only where {_reference_subgroup(files, name)}"
        yield name, f"{title}: {where}" if where else title
        yield name + NONLINEAR, f"{title}: its curvature{where and ', '}{where}"


def _reference_subgroup(files: RunFiles, feature: str) -> str:
    """The patients to whom a feature's own terms apply, such as "Sex is female"."""
    run = files.run
    references = {x.feature: run.reference(k) for k, x in run.coefficients.items() if x.reference}
    pairs = (pair for pair in map(files.pair, run.subgroups) if feature in pair)
    others = (other for pair in pairs for other in pair if other != feature)
    return " and ".join(f"{run.title(x)} is {references.get(x, 0)}" for x in others)


def _what_matters_most(files: RunFiles) -> str:
    """By Harrell's measure, which does not depend on a feature's unit or its number of terms.

    The own terms of a feature in an interaction tell only part of its effect, so it is not ranked.
    """
    run = files.run
    crossed = files.crossed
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
