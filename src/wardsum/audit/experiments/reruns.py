"""Runs of the cut-down study. They are seeded, so an audit's statistics can be repeated."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from attrs import evolve

from wardsum.actors.party import Party
from wardsum.audit.audited_run import AuditedRun
from wardsum.audit.evidence.recording import Recording, Unreadable
from wardsum.audit.experiments import cut_down
from wardsum.audit.experiments.cut_down import World
from wardsum.audit.findings import Coalition
from wardsum.audit.oracle.ideal import ideal
from wardsum.audit.oracle.truth import Truth
from wardsum.crypto.randomness import Randomness
from wardsum.runtime.local import Local, PartyResult, RoleFunction
from wardsum.runtime.options import RunOptions
from wardsum.runtime.runner import attempt
from wardsum.scenario.settings import Scenario
from wardsum.text import counted


class _Coins(Randomness):
    """The same Paillier key in every run, so that runs can be compared modulo n."""

    def __init__(self, me: Party, replaced: Mapping[int, int]) -> None:
        self._own = me.random
        self._for_keys = Randomness(f"trial key {me.name}")
        self._replaced = replaced

    def below(self, bound: int, purpose: str) -> int:
        source = self._for_keys if purpose in ("prime", "fixed base") else self._own
        value = source.below(bound, purpose)
        return self._replaced.get(value, value)


class Reruns:
    """Runs of one cut-down study, each kept by its world and its seed."""

    def __init__(self, scenario: Scenario, play: RoleFunction) -> None:
        self.scenario = scenario
        self.base = cut_down.base_world(scenario)
        self._play = play
        self._runs: dict[object, AuditedRun] = {}

    def __str__(self) -> str:
        scenario, rows = self.scenario, sum(map(len, self.base.values()))
        return (
            f"a cut-down study ({scenario.key_bits}-bit keys, "
            f"{counted(len(scenario.holders), 'data holder')}, {rows} made-up patients)"
        )

    def run(self, world: World, seed: int) -> AuditedRun:
        """Raises Unreadable if the run fails."""
        key = tuple(map(tuple, world.values())), seed
        if key not in self._runs:
            self._runs[key] = self.variation(world, seed)
        return self._runs[key]

    def variation(
        self,
        world: World,
        seed: int,
        *,
        scenario: Scenario | None = None,
        state: Path | None = None,
        replaced: Mapping[int, int] | None = None,
    ) -> AuditedRun:
        """With other faults, a memory or some draws `replaced`. Only the first two may fail."""

        async def play(me: Party, study: Scenario, local: Local) -> PartyResult:
            return await self._play(evolve(me, random=_Coins(me, replaced or {})), study, local)

        study = scenario or self.scenario
        options = RunOptions(
            transport="simulated", seed=seed, full_trace=True, state=state, play=play
        )
        rows = cut_down.records(study, world)
        result = attempt(study, options, {name: [each] for name, each in rows.items()})
        if result.failure and not (study.faults or state):
            raise Unreadable(f"A run of the cut-down study failed: {result.failure}.")
        return AuditedRun(Recording.read(result.trace, study))

    @cached_property
    def worlds(self) -> dict[str, World]:
        return dict(cut_down.other_worlds(self.scenario))

    @cached_property
    def _truths(self) -> Sequence[Truth]:
        worlds = [self.base, *self.worlds.values()]
        return [Truth.planned(self.scenario, cut_down.records(self.scenario, w)) for w in worlds]

    def alike(self, members: Coalition) -> list[str]:
        """The worlds in which a coalition's rows and declared output are as in the base."""
        base, *others = (ideal(truth, members) for truth in self._truths)
        return [name for name, each in zip(self.worlds, others, strict=True) if each == base]
