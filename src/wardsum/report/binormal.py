"""A smooth ROC curve, for when a few measured points hide its shape.

Small groups are merged before anyone sees them, so a good model's curve may have only two or three
points. Straight lines between them would enclose far less than its AUC.
"""

from collections.abc import Sequence
from math import hypot
from statistics import NormalDist

_NORMAL = NormalDist()
_SLOPES = [2 ** (step / 20) for step in range(-30, 31)]
_DEVIATES = [step / 20 for step in range(-100, 101)]


def binormal_curve(points: Sequence[tuple[float, float]], auc: float) -> list[tuple[float, float]]:
    """Of the curves y = Φ(a + b·Φ⁻¹(x)) with this area, the one that lies nearest to `points`."""
    separation = _NORMAL.inv_cdf(min(max(auc, 1e-6), 1 - 1e-6))

    def height(deviate: float, slope: float) -> float:
        return _NORMAL.cdf(separation * hypot(1, slope) + slope * deviate)  # AUC = Φ(a / √(1 + b²))

    inner = [(_NORMAL.inv_cdf(x), y) for x, y in points if 0 < x < 1]

    def misfit(slope: float) -> tuple[float, float]:
        return sum((height(deviate, slope) - y) ** 2 for deviate, y in inner), abs(slope - 1)

    slope = min(_SLOPES, key=misfit)
    return [(0, 0), *((_NORMAL.cdf(each), height(each, slope)) for each in _DEVIATES), (1, 1)]
