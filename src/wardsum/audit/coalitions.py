"""Which coalitions to examine."""

import random
from collections.abc import Iterable, Sequence
from itertools import combinations

from wardsum.audit.findings import READER, Coalition
from wardsum.errors import InputError, did_you_mean
from wardsum.scenario.settings import Scenario

MOST_HOSPITALS_IN_FULL = 7
_SAMPLED = 10


def named(scenario: Scenario, names: Iterable[str]) -> Coalition:
    """The reader of the files may go without its brackets, unless a party has that name."""
    wanted = [READER if f"({x})" == READER and x not in scenario.parties else x for x in names]
    for name in wanted:
        if name not in (READER, *scenario.parties):
            hint = did_you_mean(name, scenario.parties)
            raise InputError(f"the study has no party {name[:80]!r} to be in a coalition{hint}")
    if not wanted:
        raise InputError("a coalition needs at least one party")
    return tuple(name for name in (READER, *scenario.parties) if name in wanted)


def resisted(scenario: Scenario) -> tuple[list[Coalition], str]:
    """Those that the topology's hardened protocol claims to resist, and a sentence on them."""
    if scenario.named("cloud"):
        return [(name,) for name in scenario.parties], "Each party was examined alone."
    hospitals, most = scenario.holders, len(scenario.holders) - 2
    if len(hospitals) <= MOST_HOSPITALS_IN_FULL:
        every = _up_to(hospitals, most)
        return every, f"All {len(every)} coalitions of up to {most} of the hospitals were examined."
    chooser = random.Random(len(hospitals))
    sample = _up_to([*hospitals[:4], hospitals[-1]], 3)
    for size in [1, most // 2, most] * _SAMPLED:
        sample.append(named(scenario, chooser.sample(hospitals, size)))
    sample = sorted(dict.fromkeys(sample), key=len)
    return sample, (
        f"A sample of {len(sample)} coalitions was examined: all of up to 3 among the first four "
        f"hospitals and the last, and up to {_SAMPLED} more each of 1, {most // 2} and {most} "
        "hospitals. Name any other with --coalition."
    )


def with_readers(scenario: Scenario, examined: Sequence[Coalition]) -> list[Coalition]:
    """Those, and a reader of the files: alone, and with each holder who is examined alone."""
    holders = [name for name in scenario.holders if (name,) in examined]
    return [*examined, (READER,), *((READER, name) for name in holders)]


def _up_to(names: Sequence[str], most: int) -> list[Coalition]:
    return [each for size in range(1, most + 1) for each in combinations(names, size)]


def against_one(scenario: Scenario, holders: Sequence[str]) -> Coalition:
    """A coalition that must succeed: the cloud with the researchers, or all `holders` but one."""
    if scenario.named("cloud"):
        return named(scenario, scenario.named("cloud", "researcher"))
    return (holders[0], *holders[2:])
