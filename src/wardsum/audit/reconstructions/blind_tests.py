"""Attacks on the blind test among hospitals."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import islice, pairwise

from wardsum.audit.evidence.blind_tests import HospitalTest, combine, hospital_tests, values_of
from wardsum.audit.evidence.derivation import TEST_PRIME
from wardsum.audit.evidence.view import View
from wardsum.audit.oracle.claims import Claim, TestedRatio, TestedSums

_SMALL = 2**40
"""No count is larger, and a uniform value is smaller once in a million times."""
_SMALL_TERMS = 2**15
_PAIRS_TRIED = 40


def tested_sums(view: View) -> Iterator[Claim]:
    """Whoever knows rho and can take the covers off has every x - v. The first test will do."""
    for test in hospital_tests(view):
        count = len(test.messages[0].content.values) // 8
        drawn = test.masks.blind_stream(test.testers[1:], test.round, "scale", count)
        inverses = (pow(1 + x % (TEST_PRIME - 1), -1, TEST_PRIME) for x in drawn or ())
        if not (first := list(islice(inverses, 3))):
            continue
        for slots in test.candidates():
            if all(abs(_centred(x * y)) < _SMALL for x, y in zip(slots, first, strict=False)):
                yield TestedSums(
                    learns="The pooled counts that were tested, the small ones too.",
                    how="took the covers off the slots, and divided each by its rho",
                    messages=[each.id for each in test.messages],
                    roster=test.masks.attempt.roster,
                    round=test.round,
                    gaps=[_centred(x * y) for x, y in zip(slots, [*first, *inverses], strict=True)],
                )
                return


def slot_ratios(view: View) -> Iterator[Claim]:
    """Two slots that share a factor have the ratio of their x - v, which is a small fraction."""
    earlier: tuple[HospitalTest, Sequence[int]] | None = None
    for test in hospital_tests(view):
        slots = next(test.candidates())
        series = [(test, slots, "divided one slot by the next"), *_over_b(test, slots)]
        found = [
            (test, test, *pair, how)
            for _, each, how in series
            for pair in pairwise(each[:_PAIRS_TRIED])
        ]
        if earlier:
            pairs = zip(earlier[1][:_PAIRS_TRIED], slots, strict=False)
            found += [
                (earlier[0], test, *pair, "divided by a slot of another test") for pair in pairs
            ]
        for one, other, x, y, how in found:
            if x and y and (ratio := _small_fraction(x * pow(y, -1, TEST_PRIME) % TEST_PRIME)):
                yield TestedRatio(
                    learns="The ratio of two slots of a blind test, and so its counts.",
                    how=how,
                    messages=sorted({each.id for each in (*one.messages, *other.messages)}),
                    roster=test.masks.attempt.roster,
                    rounds=(one.round, other.round),
                    ratio=ratio,
                )
                return
        earlier = test, slots


def _over_b(
    test: HospitalTest, slots: Sequence[int]
) -> Iterator[tuple[HospitalTest, list[int], str]]:
    """With no pad, a hub that has B's part apart can divide rho out: the slot over it is
    (x - v) / b, and the slots of one sum share b."""
    for message in test.messages if len(test.messages) == 2 else ():
        if message.sender == test.testers[2] and (cover := test.cover(message.sender)):
            part = combine(values_of(message), cover, signs=[1, -1])[:_PAIRS_TRIED]
            over = [y and x * pow(y, -1, TEST_PRIME) for x, y in zip(slots, part, strict=False)]
            yield test, over, "divided each slot by B's part of it, and then one by the next"


def _centred(value: int) -> int:
    return (value + TEST_PRIME // 2) % TEST_PRIME - TEST_PRIME // 2


def _small_fraction(residue: int) -> Fraction | None:
    """Rational reconstruction, by Euclid's algorithm."""
    (before, rest), (earlier, factor) = (TEST_PRIME, residue), (0, 1)
    while rest >= _SMALL_TERMS:
        quotient = before // rest
        before, rest = rest, before - quotient * rest
        earlier, factor = factor, earlier - quotient * factor
    return Fraction(rest, factor) if abs(factor) < _SMALL_TERMS else None
