"""The hidden sums at the end of a fit, from which its errors and its log-likelihood are found."""

import numpy as np

from wardsum.circuits.algebra import inverse, refined
from wardsum.models.regression.newton import Progress
from wardsum.models.regression.objective import Objective


class Optimum:
    """The loss, the gradient g, the Hessian H and its inverse, at a fit's opened coefficients.

    All but the loss are measured in the coefficients' `scales`, in which H has a diagonal of about
    1. They leave out the last `held` parameters, which the errors then treat as known.
    """

    def __init__(self, objective: Objective, progress: Progress, held: int) -> None:
        self.objective = objective
        self.coefficients = progress.coefficients
        size = len(self.coefficients) - held
        self.scales = progress.sizes.scales[:size]
        if held:
            sums = objective.at(self.coefficients)
        else:
            sums = objective.for_a_step(self.coefficients, self.scales)
        self.gradient = sums.gradient[:size] * self.scales
        self.hessian = sums.hessian[:size, :size] * np.outer(self.scales, self.scales)
        # Two of Newton's corrections take the solver's own ridge out of the inverse.
        self.inverse = refined(self.hessian, refined(self.hessian, inverse(self.hessian))).kept()
        self.step = self.inverse @ self.gradient
        """What is left of the way to the true optimum, since the coefficients were rounded."""
        self.loss = (
            sums.loss - self.gradient @ self.step / 2 - objective.penalty_at(self.coefficients)
        )
        """Minus the log-likelihood after that step, without any penalty."""
