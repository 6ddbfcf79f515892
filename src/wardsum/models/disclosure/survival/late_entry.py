"""The rule for the small risk sets that late entry can give a curve at its start.

If only two patients have entered, one event halves the curve. The curve and its standard error then
show that one of those two had the event, and the whole curve after it rests on that patient. So an
event counts only if `min_cell` patients are at risk of it, which is Lai and Ying's estimator.
Nobody learns whether any event was passed over, since that would tell the same.
"""

from wardsum.circuits.secret import Operand, Secret
from wardsum.models.data.outcomes import TimeOutcome
from wardsum.models.disclosure.policy import Privacy


def counted_steps(at_risk: Secret, outcome: TimeOutcome, privacy: Privacy) -> Operand:
    """A hidden 1 for each step of time whose events count, and 0 for any other."""
    if outcome.entry is None or privacy.is_exact:
        return 1
    return (at_risk > privacy.min_cell - 0.5).kept()
