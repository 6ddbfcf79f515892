"""Propensity scores, and the weights that a site makes of them.

A patient's *score* e is their chance of being treated, by a logistic regression of the treatment.
Its coefficients are opened like any others, so each site can work out its own patients' weights,
and no weight is ever shared.

| Estimand  | Weight if treated | Weight if not | Both groups then resemble              |
|---|---|---|---|
| `ate`     | 1/e               | 1/(1 - e)     | all the patients                       |
| `att`     | 1                 | e/(1 - e)     | the treated                            |
| `overlap` | 1 - e             | e             | those who could well have had either   |
"""

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from wardsum.models.data.arrays import values_of
from wardsum.models.data.site import Site
from wardsum.models.fits.risk import expits
from wardsum.models.questions.kinds import Array
from wardsum.models.regression.binomial import Logit
from wardsum.models.regression.design_matrix import DesignMatrix
from wardsum.models.regression.likelihood import Patients
from wardsum.models.regression.sums import linear_predictor
from wardsum.models.regression.terms import Levels

_LARGEST_LOG_ODDS = 14
"""This keeps a weight finite, at about a million. Long before that, one patient dominates."""


@frozen(kw_only=True, repr=False, eq=False)
class TreatmentLikelihood(Logit):
    """Logistic regression of having the level `treated`, in place of the study's outcome."""

    treated: Levels

    def classes_of(self, site: Site) -> NDArray[np.intp]:
        return self.treated.column(values_of(site)[self.treated.feature]).astype(np.intp)

    def patients(self, site: Site, columns: Array) -> Patients:
        return Patients(columns, self.classes_of(site).astype(float))


@frozen(repr=False, eq=False)
class PropensityModel:
    """The fitted model of the treatment."""

    design: DesignMatrix
    coefficients: Array
    estimand: str

    def is_treated(self, site: Site) -> NDArray[np.bool_]:
        return self.design.patients(site).outcomes > 0

    def scores(self, site: Site) -> Array:
        eta = linear_predictor(self.design.columns(site), self.coefficients)
        return expits(eta.clip(-_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS))

    def weights(self, site: Site) -> Array:
        """Each is the target population's density, over the chance of the patient's own group."""
        scores = self.scores(site)
        target = {"ate": 1, "att": scores, "overlap": scores * (1 - scores)}[self.estimand]
        return np.asarray(target / np.where(self.is_treated(site), scores, 1 - scores))
