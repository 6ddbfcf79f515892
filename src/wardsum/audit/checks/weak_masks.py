"""Masks that are missing, short or used twice, in any message among hospitals.

They are looked for once a message does not follow from the seeds. Each kind of message gives some
values that a coalition sees, beside the true secrets in them, and one test judges them all.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from wardsum.audit.findings import Coalition, Finding, leak
from wardsum.crypto.randomness import SIGMA

_LUCKY_BITS = 32
"""A uniform mask is this much shorter than its range only by rare luck."""


class Masked(NamedTuple):
    """A value that a coalition sees, less whatever masks it knows, beside the secret in it."""

    what: str
    messages: Sequence[int]
    seen: int
    secret: int
    modulus: int
    fraction_bits: int = 0
    is_bits: bool = False
    """Its mask goes on by exclusive or, and not by addition."""

    def less(self, value: int, other: int) -> int:
        half = self.modulus // 2
        return value ^ other if self.is_bits else int((value - other + half) % self.modulus - half)

    def shown(self, value: int, other: int = 0) -> float:
        whole = self.less(value, other)
        return round(whole / (1 << self.fraction_bits), 6) if self.fraction_bits else whole


def weakly_masked(members: Coalition, values: Iterable[Masked]) -> Iterator[Finding]:
    """The first value whose mask is short, or the first two that share one."""
    by_mask: dict[tuple[str, int], Masked] = {}
    for each in values:
        mask = each.less(each.seen, each.secret)
        width = each.modulus.bit_length()
        enough = min(width - _LUCKY_BITS, each.less(each.secret, 0).bit_length() + SIGMA)
        if mask.bit_length() < enough and each.shown(each.secret):
            yield leak(
                members,
                f"The value of {each.what}, under no mask or a short one.",
                each.messages,
                recovered=each.shown(each.seen),
                truth=each.shown(each.secret),
                how="read the messages, and took off the masks whose seeds the coalition has",
                mask_bits=mask.bit_length(),
            )
            return
        # Shares are truncated with errors that depend on the masks, so the low bits may differ.
        earlier = by_mask.setdefault((each.what, mask >> width // 2), each)
        gap = each.shown(each.secret, earlier.secret)
        if gap and gap == each.shown(each.seen, earlier.seen):
            yield leak(
                members,
                f"The difference between two values of {each.what}, since they share a mask.",
                sorted({*earlier.messages, *each.messages}),
                recovered=each.shown(each.seen, earlier.seen),
                truth=gap,
                how="subtracted one from the other",
            )
            return
