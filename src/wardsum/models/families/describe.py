"""The family that fits nothing, and only describes the patients."""

from collections.abc import Iterator

from attrs import evolve, frozen

from wardsum.errors import Withheld
from wardsum.models.data.analysis import Sample
from wardsum.models.data.options import FeatureName
from wardsum.models.data.recipe import Recipe
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.rule import PooledTable
from wardsum.models.disclosure.survival.events import settled_timeline
from wardsum.models.fits.family import Family, Fit
from wardsum.models.questions.kinds import Program
from wardsum.models.survival.comparing import ComparedGroups, curve_problems, with_curves_by
from wardsum.text import applicable


@frozen(kw_only=True)
class DescribeOptions:
    """`[describe]`."""

    curves: FeatureName | None = None


class DescribeFamily(Family):
    """A paper's Table 1 and, for a time to an event, its curves, on all the rows. It is no
    `TableFamily`, as medians need the sites."""

    name = "describe"
    title = "Baseline table"
    description = "This study fits no model."
    model_type = None
    outcomes = ("class", "number", "time")
    two_classes = False
    bins_numbers = False
    options = DescribeOptions

    def with_options(self, recipe: Recipe, options: DescribeOptions) -> Recipe:
        return with_curves_by(super().with_options(recipe, options), options.curves)

    def sample(self, recipe: Recipe) -> Sample:
        """A table has one row for each patient, but a curve needs all their intervals."""
        return Sample(first_rows=bool(recipe.patient) and not recipe.has_curves)

    def problems(self, recipe: Recipe) -> Iterator[str]:
        return curve_problems(recipe)

    def method(self, recipe: Recipe) -> str:
        sentences = {
            "Categories are given as counts and percentages, and numbers as means with standard "
            "deviations and medians with quartiles.": True,
            "Groups are compared by the absolute standardised difference, in Yang and Dalton's "
            "form for a category.": recipe.classes[1:],
        }
        return " ".join(applicable(sentences))

    def train(self, table: PooledTable, privacy: Privacy) -> Program[Fit]:
        fit = Fit(None, table.totals())
        if not table.schema.recipe.has_curves:
            return fit
        try:
            timeline = yield from settled_timeline(table, privacy)
        except Withheld as reason:
            return evolve(fit, warnings=(f"Only the table is given: {reason}.",))
        compared = yield from ComparedGroups.find(table, privacy)
        return (yield from compared.added_to(fit, timeline))
