"""Two analyses whose results can be subtracted, since they differ by only a few patients.

This states the rule a second time, from the rows of the analyses that were really opened.
"""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import combinations, product

from wardsum.audit.checks.exact_sums import small, thin
from wardsum.audit.findings import Flaw
from wardsum.audit.oracle.rounds import DeclaredCircuit
from wardsum.circuits.gates import Negative
from wardsum.models.data.analysis import PlannedAnalysis
from wardsum.models.data.dictionary import Category
from wardsum.models.data.site import Site

Patients = set[tuple[str, int]]
"""Each by their site, and their row in its file."""

_HOW = "listed the patients of each analysis, and subtracted them"


def of_a_comparison(found: DeclaredCircuit) -> Iterator[Flaw]:
    """Until its analyses have been compared and a table is opened, a study may open only bits."""
    if not all(isinstance(each, Negative) for each in found.circuit.outputs):
        learns = f"{found.what}, opened before the study's patients have passed their tests."
        yield Flaw(learns, "read the circuit", found.answer, "bits alone")


def too_close(
    opened: Sequence[PlannedAnalysis], earlier: Sequence[PlannedAnalysis], sites: Sequence[Site]
) -> Iterator[Flaw]:
    """It is no leak if every site has consented, or if both were answered before."""
    t = sites[0].schema.recipe.min_cell
    new = [each for each in opened if each not in earlier]
    pairs = [x for x in (*product(earlier, new), *combinations(new, 2)) if t > 1]
    rows_of = cache(partial(_Rows, sites=sites))
    for first, second in pairs:
        if first.is_published or second.is_published or not first.shares_an_outcome(second):
            continue
        one, other = rows_of(first), rows_of(second)
        differences = {"patients": one.everyone ^ other.everyone}
        for (x, own), (y, theirs) in product(one.classes.items(), other.classes.items()):
            differences[f"patients of {x} and of {y}"] = own ^ theirs
        both = one.everyone & other.everyone
        for (a, own), (b, theirs) in product(one.levels.items(), other.levels.items()):
            is_within_one = a in other.levels or b in one.levels
            if not is_within_one and min(len(own & theirs), len(both - own - theirs)) >= t:
                differences[f"patients with {a[1]} and with {b[1]}"] = (own ^ theirs) & both
        patient_of = one.patient_of | other.patient_of
        differences = {what: {patient_of[row] for row in x} for what, x in differences.items()}
        by_site = {
            site.name: {
                what: sum(name == site.name for name, _ in x) for what, x in differences.items()
            }
            for site in sites
        }
        names = " and ".join(each.name or each.label for each in (first, second))
        for flaw in (
            *small({what: len(x) for what, x in differences.items()}, t),
            *thin(by_site, t),
        ):
            yield flaw._replace(
                learns=f"The records of a few patients, by whom the analyses {names} differ.",
                how=_HOW,
                is_leak=not all(site.consents for site in sites),
            )


class _Rows:
    """The patients of one analysis: all of them, by class, and by each level of each category."""

    def __init__(self, analysis: PlannedAnalysis, sites: Sequence[Site]) -> None:
        recipe = analysis.recipe
        self.classes: dict[str, Patients] = {name: set() for name in recipe.classes}
        self.levels: dict[tuple[Category, str], Patients] = {}
        self.patient_of: dict[tuple[str, int], tuple[str, int]] = {}
        """The patient of each row. Without the key `patient`, it is the row itself."""
        for site in map(analysis.at, sites):
            for rows in site.table:
                patients = rows.identifiers.get(sites[0].schema.recipe.patient or "")
                for row, patient in zip(
                    rows.row_numbers, patients or rows.row_numbers, strict=False
                ):
                    self.patient_of[site.name, row] = site.name, patient
                groups = recipe.group(rows.labels)
                for row, group, *values in zip(
                    rows.row_numbers, groups, *rows.columns, strict=False
                ):
                    self.classes[recipe.classes[group]].add((site.name, row))
                    for feature, value in zip(analysis.features, values, strict=True):
                        if isinstance(feature, Category) and value is not None:
                            level = feature, f"{feature.name}={feature.levels[value].name}"
                            self.levels.setdefault(level, set()).add((site.name, row))
        self.everyone: Patients = set().union(*self.classes.values())
        if analysis.has_few_censored:  # their number is not opened
            del self.classes[recipe.classes[0]]
