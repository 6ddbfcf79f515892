"""Validation's figures, each worked out on shares and opened in steps of a tenth of its error.

Where the standard error is itself hidden, it is opened first, to a few bits.
"""

from collections.abc import Callable, Sequence
from math import frexp, sqrt

import numpy as np
from attrs import frozen

from wardsum.circuits.algebra import divide
from wardsum.circuits.secret import Secret, stack
from wardsum.models.data.arrays import places_among
from wardsum.models.data.site import Site
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.questions.kinds import Array, Figure, Program
from wardsum.models.questions.revealing import (
    as_decimal,
    reveal,
    reveal_significant,
    round_step,
    shared,
    shared_reals,
)
from wardsum.models.validation.intervals import ratio_error
from wardsum.models.validation.metrics import HeldOutAuc, Step
from wardsum.models.validation.scores import Integers, Scores

_PURPOSE = "validating"
_VARIANCE_BITS = 6
_EXACT_STEP = 1e-10


@frozen(repr=False, eq=False)
class Banded:
    """Every site's scores, once each patient has taken their band's."""

    scores: Callable[[Site], Scores]
    bands: Callable[[Site], Integers]
    """Each patient's band, counted from the lowest."""
    count: int

    def table(self) -> Secret:
        """The hidden numbers of negative and of positive patients in each band, as two rows."""

        def tally(site: Site) -> Integers:
            return self.scores(site).by_class(self.bands(site), self.count).T.ravel()

        return shared(tally, 2 * self.count).reshape(2, self.count)


@frozen
class Figures:
    """The figures of a study with so many negative and positive patients."""

    negatives: int
    positives: int
    privacy: Privacy
    rows_for_each_patient: float = 1

    def auc(
        self, shown: Banded, final: Banded, held_out: Callable[[Site], Scores]
    ) -> Program[HeldOutAuc | None]:
        """Return the final model's pooled AUC, less its optimism. None if no site has both classes.

        The optimism is how much better the final model ranks within the sites' parts than the
        held-out scores do. The variance is that of the `shown` bands.
        """

        def within_parts(site: Site) -> list[float]:
            return [final.scores(site).weighted_auc[0], *held_out(site).weighted_auc]

        sums = shared_reals(within_parts, 3)
        (has_both,) = yield from reveal(_PURPOSE, sums[2] > 1 / 4)
        if not has_both:
            return None
        variance = yield from self.variance(self._delong(shown.table()))
        within = divide(sums[:2], sums[2])
        widths, heights = self._shares(final.table())
        pooled = heights @ (widths.cumsum() - widths / 2)
        # With no variance, the step is still no finer than one patient's effect.
        error = max(sqrt(variance), 0.1 / min(self.negatives, self.positives))
        both = stack([pooled - (within[0] - within[1]), within[1]])
        (found,) = yield from reveal(_PURPOSE, Figure(both, self.step(error)))
        auc, within_sites = map(as_decimal, found.clip(0, 1))
        return HeldOutAuc(auc, within_sites, variance)

    def mean(self, losses: Callable[[Site], Array]) -> Program[float]:
        """Return the mean of each patient's loss, such as the squared error of their risk."""
        patients = self.negatives + self.positives

        def tally(site: Site) -> list[float]:
            own = losses(site)
            return [own.sum(), float(own @ own)]

        means = shared_reals(tally, 2) / patients
        variance = yield from self.variance((means[1] - means[0] * means[0]) / patients)
        error = max(sqrt(variance), 0.1 / patients)
        (found,) = yield from reveal(_PURPOSE, Figure(means[0], self.step(error)))
        return as_decimal(found)

    def expected(self, risks: Callable[[Site], Array]) -> Program[float]:
        """Return the number of events that the risks lead one to expect."""
        error = ratio_error(self.positives, self.negatives + self.positives)
        bits = self.privacy.rounding.bits(frexp(10 / error)[1] + 1)
        total = shared_reals(lambda site: [risks(site).sum()], 1)
        return float((yield from reveal_significant(_PURPOSE, total[0], bits)))

    def means(
        self,
        values: Callable[[Site], Array],
        groups: Callable[[Site], Integers],
        of: Sequence[Step],
    ) -> Program[list[float]]:
        """Return the mean of a score or a risk in each group of patients, which `of` describes."""
        sizes = np.array([sum(each.people) for each in of])
        rates = np.array([each.people[1] + 1 for each in of]) / (sizes + 2)
        steps = np.array(list(map(self.step, np.sqrt(rates * (1 - rates) / sizes))))
        sums = shared_reals(lambda site: np.bincount(groups(site), values(site), len(of)), len(of))
        (found,) = yield from reveal(_PURPOSE, Figure(sums / sizes, steps))
        return [min(1.0, float(f"{each:.3g}")) for each in found]

    def benefits_lost(
        self, shown: Banded, held_out: Callable[[Site], Scores], edges: Array, risks: Array
    ) -> Program[Array]:
        """Return how much net benefit is lost at each threshold, when patients are held out.

        The thresholds have these `edges` among the points, and these `risks`. The loss counts the
        patients who cross a threshold, so it is rounded to the worth of `min_cell` of them.
        """
        odds = risks / (1 - risks)

        def benefit(scores: Scores) -> Array:
            cells = scores.by_class(places_among(edges, scores.points), len(edges) + 1)
            false, true = cells[:0:-1].cumsum(axis=0)[::-1].T
            return np.asarray(true - odds * false)

        lost = shared_reals(lambda x: benefit(shown.scores(x)) - benefit(held_out(x)), len(edges))
        tenth_of_an_error = sqrt(min(self.negatives, self.positives)) / 10
        few = self.privacy.min_cell * self.rows_for_each_patient
        steps = max(few, tenth_of_an_error) * np.maximum(1, odds)
        (found,) = yield from reveal(
            _PURPOSE, Figure(lost, _EXACT_STEP if self.privacy.is_exact else steps)
        )
        return np.asarray(found / (self.negatives + self.positives))

    def _delong(self, table: Secret) -> Secret:
        """The variance of the AUC, from each patient's placement among the other class.

        Within a band the order of the patients is taken to be random. To count them as tied would
        shrink the interval just where few patients force wide bands.
        """
        widths, heights = self._shares(table)
        of_positives = widths.cumsum() - widths / 2
        of_negatives = 1 - (heights.cumsum() - heights / 2)
        area = heights @ of_positives

        def spread(shares: Secret, placements: Secret, others: Secret) -> Secret:
            return shares @ (placements * placements + others * others / 12) - area * area

        from_positives = spread(heights, of_positives, widths) / max(1, self.positives - 1)
        from_negatives = spread(widths, of_negatives, heights) / max(1, self.negatives - 1)
        return from_positives + from_negatives

    def _shares(self, table: Secret) -> tuple[Secret, Secret]:
        """Each band's share of the negatives and of the positives: its step of the ROC curve."""
        return table[0] / self.negatives, table[1] / self.positives

    def variance(self, hidden: Secret) -> Program[float]:
        bits = self.privacy.rounding.bits(_VARIANCE_BITS)
        return max(0.0, float((yield from reveal_significant(_PURPOSE, hidden, bits))))

    def step(self, error: float) -> float:
        """The step in which to open a figure that has this standard error."""
        return _EXACT_STEP if self.privacy.is_exact else round_step(error / 10)
