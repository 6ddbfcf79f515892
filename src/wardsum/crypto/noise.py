"""Exact discrete noise for differential privacy, sampled by OpenDP."""

from fractions import Fraction
from importlib.util import find_spec
from math import ceil, inf, nextafter

from attrs import frozen

from wardsum.errors import InputError

TAIL = 64
"""Noise is capped at this many times its scale, so that slots have a bound. The chance of reaching
the cap, about e^-64 for each count, is the δ of the guarantee."""


@frozen
class Noise:
    """Two-sided geometric noise, with P(z) proportional to exp(-ε·|z| / sensitivity)."""

    epsilon: Fraction
    sensitivity: int
    """How many counts change, each by one, when a patient is added or removed."""

    @property
    def cap(self) -> int:
        return ceil(TAIL * self.sensitivity / self.epsilon)

    def draw(self, count: int) -> list[int]:
        require_opendp()
        from opendp import domains, measurements, metrics, mod

        mod.enable_features("contrib")
        sampler = measurements.make_laplace(
            domains.vector_domain(domains.atom_domain(T="i64")),
            metrics.l1_distance(T="i64"),
            scale=nextafter(float(self.sensitivity / self.epsilon), inf),  # never round it down
        )
        cap = self.cap
        return [max(-cap, min(cap, int(z))) for z in sampler([0] * count)]


def require_opendp() -> None:
    if find_spec("opendp") is None:
        raise InputError('privacy.epsilon needs OpenDP: install the extra with pip install ".[dp]"')
