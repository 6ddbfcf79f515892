"""Shape: the number, order and lengths of messages must not depend on hidden data."""

from collections.abc import Iterator
from itertools import zip_longest

from wardsum.audit.evidence.recording import Place
from wardsum.audit.experiments.cut_down import World
from wardsum.audit.experiments.reruns import Reruns
from wardsum.audit.findings import Coalition, Coverage, Finding, Remark, leak
from wardsum.audit.scope import Scope
from wardsum.text import counted

_CONFIRMING_RUNS = 12

Outline = tuple[tuple[Place, int], ...]
"""The messages that a coalition sees, and their lengths."""


def message_shapes(scope: Scope) -> Iterator[Remark]:
    reruns, compared = scope.reruns, set()
    for members in scope.stand_ins:
        for difference in reruns.alike(members):
            compared.add(difference)
            if _always_differ(reruns, members, reruns.worlds[difference]):
                finding = _finding(reruns, members, difference)
                yield scope.from_trial(reruns.run(reruns.base, 0), finding)
                break
    yield Coverage(
        f"The types and lengths of messages in {counted(len(compared), 'pair')} of worlds in "
        f"{reruns}."
    )


def _finding(reruns: Reruns, members: Coalition, difference: str) -> Finding:
    """The witness is a guess at the world of a new run, from its outline alone."""
    base, world = reruns.base, reruns.worlds[difference]
    usual = [_outline(reruns, members, base, seed) for seed in range(_CONFIRMING_RUNS)]
    new = _outline(reruns, members, world, _CONFIRMING_RUNS)
    changes = zip_longest(usual[0], _outline(reruns, members, world, 0))
    one, other = next(pair for pair in changes if pair[0] != pair[1])
    return leak(
        members,
        f"Whether {difference}, from the number or the lengths of the messages.",
        [
            each.id
            for each in reruns.run(base, 0).recording.messages
            if one and each.place == one[0]
        ],
        recovered="no difference" if new in usual else difference,
        truth=difference,
        how=f"saw {_described(other)} in place of {_described(one)}",
    )


def _always_differ(reruns: Reruns, members: Coalition, world: World) -> bool:
    """A length that varies by chance turns up in both worlds."""
    one, other = set(), set()
    for seed in range(_CONFIRMING_RUNS):
        one.add(_outline(reruns, members, reruns.base, seed))
        other.add(_outline(reruns, members, world, seed))
        if one & other:
            return False
    return True


def _outline(reruns: Reruns, members: Coalition, world: World, seed: int) -> Outline:
    messages = reruns.run(world, seed).view(members).crossing
    return tuple(sorted((each.place, each.size) for each in messages))


def _described(line: tuple[Place, int] | None) -> str:
    return f"{line[0].kind} of {line[1]:,} bytes from {line[0].sender}" if line else "no message"
