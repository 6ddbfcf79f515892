"""The sections of a run's page, in their order.

Each entry looks in the result for what it shows, and yields no section if that is not there. So a
new kind of result needs only a function like these, and a line here. A plan's first page and the
Word file then show its key tables, its figures, its cautions and its methods too.
"""

from collections.abc import Callable, Iterator

from wardsum.report.parts import Section, Text
from wardsum.report.run_files import RunFiles
from wardsum.report.sections import (
    accuracy,
    by_site,
    clusters,
    curves,
    imputation,
    joint_tests,
    marginal,
    model,
    patients,
    performance,
    privacy,
    regression,
    scoring,
    survival,
    weights,
)
from wardsum.report.table import Table

Sections = Callable[[RunFiles], Iterator[Section]]

RESULTS: tuple[Sections, ...] = (
    patients.patients,
    weights.weights,
    curves.curves,
    model.model,
    marginal.marginal_effect,
    imputation.missing_values,
    clusters.random_intercept,
    regression.subgroups,
    regression.splines,
    joint_tests.joint_tests,
    survival.proportional_hazards,
    regression.proportional_odds,
    patients.long_baseline,
    scoring.score_card,
    performance.discrimination,
    accuracy.accuracy,
    survival.prognosis,
    performance.calibration,
    performance.net_benefit,
    by_site.by_site,
    clusters.funnel,
)
_WITHOUT_KEY_TABLES = (
    regression.splines,
    scoring.score_card,
    performance.calibration,
    performance.net_benefit,
)

AFTER_THE_METHODS: tuple[Sections, ...] = (privacy.who_learned_what, privacy.messages)


def result_sections(files: RunFiles) -> dict[Sections, list[Section]]:
    """An analysis's sections, under the entries of RESULTS that made them."""
    return {build: list(build(files)) for build in RESULTS}


def key_parts(files: RunFiles) -> Iterator[Table | Text]:
    """An analysis's main tables and findings, which are those of its page."""
    for build in (each for each in RESULTS if each not in _WITHOUT_KEY_TABLES):
        for section in build(files):
            yield from section.key_parts
