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

from wardsum.circuits.secret import Secret
from wardsum.models.data.arrays import values_of
from wardsum.models.data.site import Site
from wardsum.models.fits.risk import expits
from wardsum.models.questions.kinds import Array
from wardsum.models.questions.revealing import shared_reals
from wardsum.models.regression.binomial import Logit
from wardsum.models.regression.design_matrix import DesignMatrix
from wardsum.models.regression.likelihood import Patients
from wardsum.models.regression.optimum import Optimum
from wardsum.models.regression.rubin import gradients_by_copy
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
    optimum: Optimum
    estimand: str

    def is_treated(self, site: Site) -> NDArray[np.bool_]:
        return self.design.patients(site).outcomes > 0

    def scores(self, site: Site) -> Array:
        eta = linear_predictor(self.design.columns(site), self.optimum.coefficients)
        return expits(eta.clip(-_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS))

    def weights(self, site: Site) -> Array:
        """Each is the target population's density, over the chance of the patient's own group."""
        scores = self.scores(site)
        target = {"ate": 1, "att": scores, "overlap": scores * (1 - scores)}[self.estimand]
        return np.asarray(target / np.where(self.is_treated(site), scores, 1 - scores))

    def reweighting(self, weighted: Optimum, copies: int) -> Secret:
        """What each imputed copy would add to a weighted fit's gradient, if it had a propensity
        model of its own. Rubin's rules need that, but no such model may be opened.

        One Newton step says how far the copy's own coefficients would lie from the common ones. A
        patient's part of the weighted gradient then changes in proportion to their weight.
        """
        objective, own = weighted.objective, self.optimum

        def tally(site: Site) -> Array:
            patients = objective.patients(site)
            parts = objective.likelihood.gradients(
                patients, weighted.coefficients, np.diag(weighted.scales)
            )
            slopes = self.design.columns(site) * self._log_weight_slopes(site) * own.scales[:, None]
            return np.ravel(slopes[:, patients.rows] @ parts.T)

        shape = len(own.scales), len(weighted.scales)
        derivatives = shared_reals(tally, shape[0] * shape[1]).reshape(*shape)
        return gradients_by_copy(own, copies) @ own.inverse @ derivatives

    def _log_weight_slopes(self, site: Site) -> Array:
        """The derivative of each weight's logarithm by the patient's log-odds of treatment."""
        scores = self.scores(site)
        of_targets = {"ate": np.zeros_like(scores), "att": 1 - scores, "overlap": 1 - 2 * scores}
        return np.asarray(of_targets[self.estimand] - (self.is_treated(site) - scores))
