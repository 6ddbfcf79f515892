"""The family that fits nothing, and only describes the patients."""

from wardsum.models.data.recipe import Recipe
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.rule import PooledTable
from wardsum.models.fits.family import Family, Fit
from wardsum.models.questions.kinds import Program
from wardsum.text import applicable


class DescribeFamily(Family):
    """A paper's Table 1, on all the rows. It is no `TableFamily`, as medians need the sites."""

    name = "describe"
    title = "Baseline table"
    description = "This study fits no model."
    model_type = None
    outcomes = ("class", "number", "time")
    two_classes = False
    bins_numbers = False

    def method(self, recipe: Recipe) -> str:
        sentences = {
            "Categories are given as counts and percentages, and numbers as means with standard "
            "deviations and medians with quartiles.": True,
            "Groups are compared by the absolute standardised difference, in Yang and Dalton's "
            "form for a category.": recipe.classes[1:],
        }
        return " ".join(applicable(sentences))

    def train(self, table: PooledTable, privacy: Privacy) -> Program[Fit]:
        yield from ()
        return Fit(None, table.totals())
