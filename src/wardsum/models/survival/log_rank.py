"""The log-rank test, stratified by site and by any `strata`. A competing event is censoring in it.

Each site sums its own risk sets: the groups' observed less expected events U, and their covariance
V. Only χ² = U'·V⁻¹·U is opened, with the rank of V as its degrees of freedom.
"""

from collections.abc import Iterator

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
from wardsum.models.survival.groups import PatientGroups

_PURPOSE = "comparing the curves"


def log_rank(groups: PatientGroups, privacy: Privacy) -> Program[JointTest]:
    """Return the test that the groups have one hazard within each site.

    It is withheld if a group is compared through few patients, whose times it would tell.
    """
    size = groups.count

    def compared(site: Site) -> list[int]:
        """Each group's patients at an event, or all the others if they are fewer. Each stratum
        gives the event that has the most."""
        fewer = (np.minimum(x, x.sum(axis=0) - x) for _, x in _risk_sets(groups, site))
        return list(np.sum([each.max(axis=1, initial=0) for each in fewer], axis=0).tolist())

    def tally(site: Site) -> Array:
        return np.asarray(np.sum([_sums(*each) for each in _risk_sets(groups, site)], axis=0))

    each_group = Requirement(tuple(map(Count.at, range(size))))
    if any((yield from failing([each_group], compared, privacy))):
        return JointTest(withheld=True)

    sums = shared_reals(tally, size + size * size)
    excess = sums[:size]
    covariance = sums[size:].reshape(size, size)
    solved = solve(covariance, concatenate([excess[:, None], covariance], axis=1)).kept()
    (rank,) = yield from reveal(_PURPOSE, Figure(solved[:, 1:].diagonal().sum(), 1))
    if not rank:
        return JointTest()
    bits = privacy.rounding.variance_bits
    statistic = yield from reveal_significant(_PURPOSE, excess @ solved[:, 0], bits)
    return JointTest.of(max(0.0, float(statistic)), int(rank), int(rank))


def _risk_sets(groups: PatientGroups, site: Site) -> Iterator[tuple[Array, Array]]:
    """For each stratum of a site: each group's events and patients at risk, at each event."""
    episodes, group_of_each = groups.episodes(site)
    for rows, stratum in episodes.by_stratum():
        moments = np.unique(stratum.times[stratum.is_event])
        events = []
        at_risk = []
        for own in (stratum[group_of_each[rows] == at] for at in range(groups.count)):
            places = np.searchsorted(moments, np.sort(own.times[own.is_event]))
            events.append(np.bincount(places, minlength=len(moments)))
            at_risk.append(own.at_risk(moments))
        yield np.array(events), np.array(at_risk)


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
