"""What was imputed, and how much the missing values have cost each estimate."""

from collections.abc import Iterator

from wardsum.models.fits.coefficients import Imputation
from wardsum.report.parts import Section
from wardsum.report.run_files import RunFiles
from wardsum.report.sections.regression import stated_term
from wardsum.report.table import Table
from wardsum.report.wording import percent
from wardsum.text import applicable, listed_labels

_MOST_NAMED = 200
_MOSTLY_MISSING = 0.5


def missing_values(files: RunFiles) -> Iterator[Section]:
    run = files.run
    if not (imputation := run.imputation):
        return
    imputed = listed_labels(map(run.title, imputation.features), _MOST_NAMED)
    text = (
        f"Missing values of {imputed} were imputed {imputation.copies} times. The baseline table "
        "shows only the values that were observed. The estimates are right if a value's being "
        "missing depends only on what was observed, which the data cannot confirm."
    )
    lines = {k: x for k, x in run.coefficients.items() if x.fraction_missing is not None}
    rows = (
        [stated_term(files, name, line).label, percent(line.fraction_missing, 0)]
        for name, line in lines.items()
    )
    caption = (
        "The fraction of missing information of each term. That is about the share of its variance "
        "which the missing values add."
    )
    headings = ["Term", "Missing information"]
    table = Table.of("missing-information", caption, headings, rows, "narrow")
    uncertain = [
        run.title(line.feature)
        for line in lines.values()
        if line.feature and (line.fraction_missing or 0) > _MOSTLY_MISSING
    ]
    caution = (
        f"Over half of the information on {listed_labels(dict.fromkeys(uncertain))} is missing, so "
        "its estimate rests heavily on the imputation models."
    )
    yield Section(
        "Missing values",
        [text, table.as_key() if lines else None],
        cautions=[caution] if uncertain else [],
        methods=_methods(files, imputation, imputed),
    )


def _methods(files: RunFiles, imputation: Imputation, imputed: str) -> list[str]:
    run = files.run
    auxiliary = listed_labels(map(run.title, imputation.auxiliary), _MOST_NAMED)
    outcome = "the outcome"
    if run.follow_up:
        outcome = "the event indicator and each site's own Nelson-Aalen cumulative hazard"
    sentences = {
        f"Missing values of {imputed} were imputed {imputation.copies} times by chained equations, "
        "assuming that they were missing at random.": True,
        "The imputation models were linear for numbers and logistic for categories, were fitted to "
        f"all the sites' patients, and used the other features and {outcome}.": True,
        f"Those features included {auxiliary}, which had no term in the analysis.": auxiliary,
        "They included the products that the model's interactions imply.": files.crossed,
        "The model was fitted once to the stacked imputations, and its variance follows Rubin's "
        "rules, with Barnard and Rubin's degrees of freedom.": True,
        "Joint tests take their p from the F distribution of Li, Raghunathan and Rubin.": any(
            (each.df or 0) > 1 for each in run.tests.values()
        ),
    }
    return applicable(sentences)
