"""The test of proportional odds.

An ordinal model gives a term one odds ratio at every cut between the classes. This is the score
test for letting each term's log odds ratio rise or fall steadily from one cut to the next, which is
how the assumption usually fails. It needs no further fit, and uses the fit's kind of errors.
"""

import numpy as np
from attrs import evolve

from wardsum.models.data.dictionary import Dictionary
from wardsum.models.fits.coefficients import JointTest
from wardsum.models.questions.kinds import Program
from wardsum.models.regression.design_matrix import DesignMatrix
from wardsum.models.regression.fitting import Estimate
from wardsum.models.regression.objective import Sizes
from wardsum.models.regression.proportional_odds import ProportionalOdds
from wardsum.models.regression.sandwich import StandardErrors


def trends_across_the_cuts(
    design: DesignMatrix, estimate: Estimate, errors: StandardErrors, dictionary: Dictionary
) -> Program[dict[str, JointTest]]:
    """Return a test for each feature, of its own terms."""
    likelihood, progress = design.likelihood, estimate.progress
    assert isinstance(likelihood, ProportionalOdds)
    trends = [at for at, term in enumerate(design.terms) if len(term.factors) == 1]
    # The same fit, with a trend of 0 for each of those terms.
    sizes = Sizes(*(np.append(x, x[trends]) for x in (progress.sizes.units, progress.sizes.scales)))
    coefficients = np.append(estimate.coefficients, np.zeros(len(trends)))
    wider = evolve(
        estimate,
        objective=evolve(estimate.objective, likelihood=evolve(likelihood, trends=trends)),
        progress=evolve(progress, coefficients=coefficients, sizes=sizes),
    )

    by_feature: dict[str, list[int]] = {}
    for parameter, at in enumerate(trends, len(estimate.coefficients)):
        name = dictionary.features[design.terms[at].factors[0].feature].name
        by_feature.setdefault(name, []).append(parameter)
    denominator = errors.degrees_of_freedom
    tested = {k: own for k, own in by_feature.items() if len(own) <= (denominator or len(own))}
    # A column can be a mixture of terms, and a term's trend then has a part from each such column.
    of_terms = np.eye(len(coefficients))
    of_terms[-len(trends) :, -len(trends) :] = design.mixing[np.ix_(trends, trends)]
    hypotheses = [of_terms[own] for own in tested.values()]
    found = yield from wider.covariance(errors).statistics(hypotheses, after_a_step=True)
    return {
        name: JointTest.of(chi2, len(own), len(own), denominator)
        for (name, own), chi2 in zip(tested.items(), found, strict=True)
    }
