"""Answers as bytes. Their number follows from the question, and so shows nothing else."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import assert_never

from wardsum.errors import RunFailed
from wardsum.models.questions.kinds import BlindTest, Figure, Question, Reveal, Total
from wardsum.scenario.settings import Scenario

_FIGURE_BYTES = 12


def widths(scenario: Scenario, question: Question) -> list[int]:
    """How many bytes each integer of the answer takes."""
    match question:
        case BlindTest():
            return [1] * len(question.checks)
        case Total():
            bounds = question.statistic.bounds(scenario.count_bound)
            return [(bound * len(scenario.holders)).bit_length() // 8 + 1 for bound in bounds]
        case Reveal():
            each = (_FIGURE_BYTES if isinstance(x, Figure) else 1 for x in question.outputs)
            return [x for x, size in zip(each, question.sizes, strict=True) for _ in range(size)]
        case _:
            assert_never(question)


def encode(answer: Sequence[int], widths: Sequence[int]) -> bytes:
    try:
        return b"".join(
            x.to_bytes(size, signed=True) for x, size in zip(answer, widths, strict=True)
        )
    except OverflowError:
        raise RunFailed("a figure is past the range of the arithmetic on shares") from None


def decode(raw: bytes, widths: Sequence[int]) -> list[int]:
    places = pairwise(accumulate(widths, initial=0))
    return [int.from_bytes(raw[start:end], signed=True) for start, end in places]
