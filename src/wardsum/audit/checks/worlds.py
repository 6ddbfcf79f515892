"""Two worlds: can a coalition tell apart two data sets that give it the same declared output?

A few runs of both worlds on the same coins pick out the numbers that follow the data. Each is then
put to a Kolmogorov-Smirnov test on new, independent runs, so the choice does not bias the test.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from math import exp
from statistics import median_low

from gmpy2 import jacobi

from wardsum.audit.coalitions import against_one
from wardsum.audit.evidence.blind_tests import zero_tests
from wardsum.audit.evidence.observations import (
    Spot,
    contents,
    known_masks,
    numbers,
    slots,
)
from wardsum.audit.evidence.recording import Message
from wardsum.audit.evidence.view import View
from wardsum.audit.experiments.cut_down import World
from wardsum.audit.experiments.reruns import Reruns
from wardsum.audit.findings import Coalition, Coverage, Doubt, Finding, Remark, leak
from wardsum.audit.scope import Scope
from wardsum.models.disclosure.own_bins import OwnBins
from wardsum.protocols.cloud.messages import Release
from wardsum.releases.curve import CurveRelease
from wardsum.runtime.cloud.plan import stored_form
from wardsum.text import counted

FALSE_ALARM = 1e-6
SCREENING_RUNS = 5
_SUSPECT = 0.5
"""The distance between two samples from which a number is put to the test."""
_LOOKS = {12: 0.55, 24: 0.55, 48: 0.5, 96: 1.0}
"""Runs of each world, and the distance below which a number is then given up."""
_FIRST_ZEROS = 3
_RESIDUES = {"mod 256": 256, "mod 1000": 1000}

Sample = Sequence[Mapping[Spot, int]]


def two_worlds(scope: Scope) -> Iterator[Remark]:
    reruns = scope.reruns
    experiment = _Experiment(reruns)
    control = against_one(reruns.scenario, reruns.scenario.holders)
    unlike = list(reruns.worlds.values())[-1]
    if reruns.base in reruns.worlds.values() or not experiment.suspects(control, unlike):
        yield Doubt("The test of two worlds missed its positive control.")
    pairs = [(members, world) for members in scope.stand_ins for world in reruns.alike(members)]
    caught = set()
    for members, world in pairs:
        if members not in caught and (found := experiment.test(members, world, len(pairs))):
            caught.add(members)
            yield scope.from_trial(reruns.run(reruns.base, 0), found)
    if not pairs:
        yield Coverage("No coalition was left that has two worlds to tell apart.")
        return
    yield Coverage(
        f"{counted(len({world for _, world in pairs}), 'pair')} of worlds in {reruns}, for "
        f"{len({members for members, _ in pairs})} of the coalitions: {SCREENING_RUNS} runs of "
        f"each, and up to {max(_LOOKS)} more on suspicion. It finds a number that is clearly "
        "larger in one world than in the other, and misses a slight difference. A false alarm has "
        "a chance under 1 in a million."
    )


class _Experiment:
    def __init__(self, reruns: Reruns) -> None:
        self._reruns = reruns
        self._seen: dict[View, dict[Spot, int]] = {}

    def sample(self, members: Coalition, world: World, seeds: range) -> Sample:
        views = [self._reruns.run(world, seed).view(members) for seed in seeds]
        self._seen |= {view: statistics(view) for view in views if view not in self._seen}
        return [self._seen[view] for view in views]

    def suspects(self, members: Coalition, world: World) -> list[Spot]:
        seeds = range(SCREENING_RUNS)
        one, other = (self.sample(members, each, seeds) for each in (self._reruns.base, world))
        spots = dict.fromkeys(spot for each in (*one, *other) for spot in each)
        return [spot for spot in spots if _is_suspect(spot, _at(one, spot), _at(other, spot))]

    def test(self, members: Coalition, difference: str, pairs: int) -> Finding | None:
        base, world = self._reruns.base, self._reruns.worlds[difference]
        suspects = self.suspects(members, world)
        tests = pairs * len(suspects) * len(_LOOKS)
        for runs, least in _LOOKS.items():
            if not suspects:
                break
            one = self.sample(members, base, range(1000, 1000 + runs))
            other = self.sample(members, world, range(2000, 2000 + runs))
            values = {spot: (_at(one, spot), _at(other, spot)) for spot in suspects}
            best = min(suspects, key=lambda spot: chance(*values[spot]))
            if chance(*values[best]) * tests < FALSE_ALARM:
                return self._finding(members, difference, best, *values[best])
            suspects = [spot for spot in suspects if distance(*values[spot]) >= least]
        return None

    def _finding(
        self, members: Coalition, difference: str, spot: Spot, one: list[int], other: list[int]
    ) -> Finding:
        """The witness is a guess at the world of new runs, from this number alone."""
        reruns, seeds = self._reruns, range(3000, 3011)
        cut = max({*one, *other}, key=lambda x: abs(_share(one, x) - _share(other, x)))
        new = _at(self.sample(members, reruns.worlds[difference], seeds), spot)
        below = _share(new, cut) if new else _share(one, cut)
        is_other = abs(below - _share(other, cut)) < abs(below - _share(one, cut))
        return leak(
            members,
            f"Whether {difference}, which its declared output does not show.",
            spot.message_in(reruns.run(reruns.base, 0).view(members)),
            recovered=difference if is_other else "no difference",
            truth=difference,
            how=f"told new runs apart by {spot}",
            medians=[str(median_low(one)), str(median_low(other))],
            chance=f"{chance(one, other):.0e}",
        )


def _is_suspect(spot: Spot, one: Sequence[int], other: Sequence[int]) -> bool:
    """A well-masked residue moves with the data too. One that tells takes only a few values."""
    is_spread = spot.aspect.startswith("mod") and len({*one, *other}) > SCREENING_RUNS
    return not is_spread and distance(one, other) >= _SUSPECT


def _at(sample: Sample, spot: Spot) -> list[int]:
    return sorted(each[spot] for each in sample if spot in each)


def _share(ordered: Sequence[int], limit: int) -> float:
    return bisect_right(ordered, limit) / len(ordered)


def distance(one: Sequence[int], other: Sequence[int]) -> float:
    """The largest gap between the empirical distributions of two sorted samples."""
    if one == other or not (one and other):
        return 0
    return max(abs(_share(one, x) - _share(other, x)) for x in (*one, *other))


def chance(one: Sequence[int], other: Sequence[int]) -> float:
    """How often two samples of one distribution lie so far apart: Smirnov's tail, with the
    factor e in place of 2, which makes it a bound for small samples of one size too."""
    size = len(one) * len(other) / (len(one) + len(other) or 1)
    return exp(1 - 2 * size * distance(one, other) ** 2)


def statistics(view: View) -> dict[Spot, int]:
    """A view's numbers, and whatever of them might show what a mask was meant to hide."""
    seen = numbers(view)
    found = dict(seen)
    for spot, mask in known_masks(view).items():
        if (bare := spot.seen_as("")) in found:
            found[spot.seen_as(f"less {spot.aspect}")] = found[bare] - mask
    found |= _releases(view)
    for (before, x), (spot, y) in pairwise(list(found.items())):
        if before.place == spot.place:
            found[spot.seen_as(f"{spot.aspect} less the one before".strip())] = y - x
    for spot, value in seen.items():
        for aspect, modulus in _RESIDUES.items():
            found[spot.seen_as(aspect)] = value % modulus
    found |= _zeros(view) | _sizes(view)
    for message in view.received:
        for spot, item in contents(view, message):
            if isinstance(item, bytes | str):
                raw = item.encode() if isinstance(item, str) else item
                found[spot] = int.from_bytes(raw)
        for first in message.ciphertexts[:1]:
            found[Spot.of(message, (), "Jacobi symbol")] = int(jacobi(first.value, first.key.n))
    return found


def _sizes(view: View) -> dict[Spot, int]:
    """Each message's length, and how many messages the coalition has seen in all."""
    found = {Spot.of(message, (), "its length"): message.size for message in view.crossing}
    for first in (each for each in view.crossing if each.place.turn == 0):
        found[Spot.of(first, (), "with the number of all messages")] = len(view.crossing)
    return found


def _zeros(view: View) -> dict[Spot, int]:
    """Where the zeros lie in each zero test. The cloud shuffles its checks, so those of one message
    are taken in order of their first zero."""
    by_message: defaultdict[Message, list[list[int]]] = defaultdict(list)
    for test in zero_tests(view):
        zeros = [at for at, slot in enumerate(test.slots) if slot % test.prime == 0]
        by_message[test.message].append(zeros)
    found = {}
    for message, tests in by_message.items():
        for at, zeros in enumerate(sorted(tests) if message.kind == "BlindTestPart" else tests):
            found[Spot.of(message, (at,), "whether a slot is zero")] = len(zeros)
            for number, slot in enumerate(zeros[:_FIRST_ZEROS]):
                found[Spot.of(message, (at, number), "which slot is zero")] = slot
    return found


def _releases(view: View) -> dict[Spot, int]:
    """The slots of each curve and, since a rotation moves them all, what follows the largest."""
    found: dict[Spot, int] = {}
    for message in view.received:
        if isinstance(message.content, Release):
            form = stored_form(view.scenario, OwnBins(message.content.bins, message.content.joined))
            is_curve = isinstance(view.scenario.release_to(message.receiver), CurveRelease)
            if is_curve and (values := slots(view, form.packing, message)):
                found |= {Spot.of(message, (), f"slot {at}"): x for at, x in enumerate(values)}
                first = [values[at] for at in form.shape.counts(0, 0)] or [0]
                after = first[(first.index(max(first)) + 1) % len(first)]
                found[Spot.of(message, (), "the bin after the largest")] = after
    return found
