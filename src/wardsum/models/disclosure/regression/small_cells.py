"""Finding whether a model's measures of fit would give a small count away.

A log-likelihood adds up how well each level's patients were fitted. Beside the estimates that are
shown, it would tell how many events a withheld level had. An ordinal model of one category is
nearly a table: with its test of proportional odds, a reader can try every table until one matches.
"""

from math import prod

import numpy as np

from wardsum.models.data.arrays import groups_of, values_of
from wardsum.models.data.patients import RowCounts
from wardsum.models.data.site import Site
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.threshold import any_too_few
from wardsum.models.questions.kinds import Program
from wardsum.models.regression.design_matrix import DesignMatrix
from wardsum.models.regression.formula import Formula


def hides_small_counts(formula: Formula, design: DesignMatrix, privacy: Privacy) -> Program[bool]:
    """Whether the fit has a withheld term, or is nearly a table that has a small cell."""
    if design.basis.withheld.any():
        return True
    classes = design.likelihood.classes
    used = sorted({factor.feature for term in design.terms for factor in term.factors})
    is_published = privacy.published.issuperset(formula.dictionary.features[x].name for x in used)
    if classes == 2 or is_published or not formula.is_saturated:
        return False

    alone = [term for term in formula.terms if len(term.factors) == 1]
    by_feature = [[term for term in alone if term.factors[0].feature == at] for at in used]
    shape = (classes, *(1 + len(terms) for terms in by_feature))

    def cells(site: Site) -> RowCounts:
        """The table of the classes by each feature's levels, of which the reference is 0."""
        places = [groups_of(site)]
        for terms in by_feature:
            columns = [np.zeros(site.rows), *(each.column(values_of(site)) for each in terms)]
            places.append(np.argmax(columns, axis=0))
        return RowCounts.by_cell(site, np.ravel_multi_index(places, shape), prod(shape))

    return (yield from any_too_few(prod(shape), cells, privacy.pooled))
