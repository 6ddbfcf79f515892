"""The scale that people are ranked on: RIMARC's score, or naive Bayes's log-odds.

Log-odds keep apart the many probabilities that round to 0 or 1.
"""

from collections.abc import Sequence
from math import exp, fsum, log

from wardsum.models.statistics import ModelKind

STEPS = 200
"""The first histogram has an edge at every 1/200 of score or risk, so thresholds can be round."""
_TAIL_EDGES = 100
_LARGEST_LOG_ODDS = 10_000.0


def log_odds(log_joint: Sequence[float], positive: int) -> float:
    others = [each for at, each in enumerate(log_joint) if at != positive]
    largest = max(others)
    odds = log_joint[positive] - largest - log(fsum(exp(each - largest) for each in others))
    return max(-_LARGEST_LOG_ODDS, min(_LARGEST_LOG_ODDS, odds))


def to_score(kind: ModelKind, rank: float) -> float:
    """The score or risk, from 0 to 1, at a point of the scale."""
    if kind == "rimarc":
        return rank
    return 1 / (1 + exp(-rank)) if rank > -700 else 0.0


def extent(kind: ModelKind) -> tuple[float, float]:
    return (0.0, 1.0) if kind == "rimarc" else (-_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS)


def round_edges(kind: ModelKind) -> list[float]:
    if kind == "rimarc":
        return [step / STEPS for step in range(1, STEPS)]
    return [log(step / (STEPS - step)) for step in range(1, STEPS)]


def first_edges(kind: ModelKind) -> list[float]:
    edges = round_edges(kind)
    if kind == "rimarc":
        return edges
    growth = (_LARGEST_LOG_ODDS / edges[-1]) ** (1 / _TAIL_EDGES)
    tail = [edges[-1] * growth**step for step in range(1, _TAIL_EDGES)]
    return [*(-edge for edge in reversed(tail)), *edges, *tail]
