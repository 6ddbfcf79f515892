"""The log-rank test, stratified by site.

Each site sums its own risk sets: the groups' observed less expected events U, and their covariance
V. Only χ² = U'·V⁻¹·U is opened, with the rank of V as its degrees of freedom.
"""

import numpy as np

from wardsum.circuits.algebra import solve
from wardsum.circuits.secret import concatenate
from wardsum.models.data.site import Site
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.threshold import Count, Requirement, failing
from wardsum.models.fits.coefficients import JointTest
from wardsum.models.questions.kinds import Array, Figure, Program
from wardsum.models.questions.revealing import (
    reveal,
    reveal_significant,
    shared_reals,
)
from wardsum.models.survival.product_limit import PatientGroups
from wardsum.models.survival.timeline import follow_up, followed_until

_PURPOSE = "comparing the curves"


def log_rank(groups: PatientGroups, privacy: Privacy) -> Program[JointTest]:
    """Return the test that the groups have one hazard within each site.

    It is withheld if a group is compared through few patients, whose times it would tell.
    """
    size = groups.count

    def compared(site: Site) -> list[int]:
        """Each group's patients at the site's first event, or all the others if they are fewer."""
        counts = _risk_sets(groups, site)[1][:, :1].sum(axis=1)
        return list(np.minimum(counts, counts.sum() - counts).tolist())

    each_group = Requirement(tuple(map(Count.at, range(size))))
    if any((yield from failing([each_group], compared, privacy))):
        return JointTest(withheld=True)

    sums = shared_reals(lambda site: _sums(*_risk_sets(groups, site)), size + size * size)
    excess = sums[:size]
    covariance = sums[size:].reshape(size, size)
    solved = solve(covariance, concatenate([excess[:, None], covariance], axis=1)).kept()
    (rank,) = yield from reveal(_PURPOSE, Figure(solved[:, 1:].diagonal().sum(), 1))
    if not rank:
        return JointTest()
    bits = privacy.rounding.variance_bits
    statistic = yield from reveal_significant(_PURPOSE, excess @ solved[:, 0], bits)
    return JointTest.of(max(0.0, float(statistic)), int(rank), int(rank))


def _risk_sets(groups: PatientGroups, site: Site) -> tuple[Array, Array]:
    """Each group's events and patients at risk, at each time of an event at one site."""
    times, is_event = follow_up(site)
    moments = np.unique(times[is_event])
    events = []
    at_risk = []
    for own, ends in groups.follow_ups(site):
        events.append(np.bincount(np.searchsorted(moments, own[ends]), minlength=len(moments)))
        at_risk.append(followed_until(moments, own))
    return np.array(events), np.array(at_risk)


def _sums(events: Array, at_risk: Array) -> Array:
    """U, and then V, which is that of the hypergeometric distribution."""
    all_events = events.sum(axis=0)
    all_at_risk = at_risk.sum(axis=0)
    shares = at_risk / all_at_risk
    weighted = shares * (all_events * (all_at_risk - all_events) / np.maximum(all_at_risk - 1, 1))
    between = weighted @ shares.T
    # Its rows then add up to 0 as nearly as can be, so that rounding adds nothing to its rank.
    np.fill_diagonal(between, 0)
    covariance = np.diag(between.sum(axis=1)) - between
    return np.append((events - shares * all_events).sum(axis=1), covariance)
