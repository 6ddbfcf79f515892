"""What may be known of a regression's outcome before the fit."""

from wardsum.errors import Withheld
from wardsum.models.data.arrays import measures_of
from wardsum.models.data.totals import Moments
from wardsum.models.disclosure.rule import PooledTable
from wardsum.models.questions.kinds import Program
from wardsum.models.questions.revealing import reveal_significant, shared_reals
from wardsum.models.regression.response import WITH_AN_EVENT, Response

_EXPOSURE_BITS = 3
"""The mean exposure only gives the fit its starting point, so it is opened very roughly."""


def open_response(table: PooledTable) -> Program[Response]:
    """Raises Withheld if a number hardly varies. The table already tells all about a class."""
    recipe = table.schema.recipe
    outcome = recipe.dictionary.outcome
    if outcome.classes:
        others, positives = table.class_counts[0], sum(table.class_counts[1:])
        needed = {bool(at): f"in the class {name}" for at, name in enumerate(recipe.classes)}
        moments = Moments(others + positives, positives, positives, 1)
        return Response(moments, needed, class_sizes=table.class_counts)

    if outcome.column not in table.varying:
        raise Withheld(
            f"too few patients' {outcome.column} differs from their own site's commonest value, "
            f"in all or outside one site, at privacy.min_cell = {recipe.min_cell}. An estimate "
            "would give those patients' values away"
        )
    pooled = table.overall[outcome.column]
    if not pooled.variance:
        raise Withheld(f"every patient has the same {outcome.column}, so there is nothing to fit")
    needed = {False: "with no event", **WITH_AN_EVENT} if pooled.is_flag else {}
    if not outcome.measures[1:]:
        return Response(pooled, needed)
    exposure = shared_reals(lambda site: [measures_of(site)[1].sum() / pooled.count], 1)[0]
    found = yield from reveal_significant("fitting", exposure, _EXPOSURE_BITS)
    return Response(pooled, needed, float(found))
