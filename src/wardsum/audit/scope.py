"""What every check is given: the study's own run, and a cut-down study to experiment on."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from attrs import evolve

from wardsum.audit.audited_run import AuditedRun
from wardsum.audit.catalogue import Protocol
from wardsum.audit.experiments import cut_down
from wardsum.audit.experiments.reruns import Reruns
from wardsum.audit.findings import READER, Coalition, Doubt, Finding, Remark

Examination = Callable[[AuditedRun, Sequence[Coalition]], Iterable[Finding | Doubt]]


class Scope:
    """The run, the coalitions to examine in it, and reruns of its cut-down study."""

    def __init__(
        self,
        run: AuditedRun,
        coalitions: Sequence[Coalition],
        protocol: Protocol,
        files: Mapping[str, object],
    ) -> None:
        self.run = run
        self.readers = [each for each in coalitions if READER in each]
        self.files = files
        """The documents that a reader has, by their names."""
        parties = (each[1:] if READER in each else each for each in coalitions)
        self.coalitions = list(dict.fromkeys(filter(None, parties)))
        """The parties of each coalition, who have its messages."""
        self.protocol = protocol
        self.exposed: set[Coalition] = set()
        """Those that have already read another party's data. Statistics would add nothing."""
        scenario = run.scenario
        self.cast = cut_down.cast(scenario, next(iter(self.coalitions), ()))
        self.reruns = Reruns(cut_down.scenario_for(scenario, self.cast), protocol.play)
        self._represented: dict[Coalition, Coalition] = {}
        for members in sorted(self.coalitions, key=len):
            stand_in = tuple(name for name in members if name in self.cast)
            outside = set(scenario.holders).difference(members)
            enough = min(len(outside), 1 if scenario.named("cloud") else 2)
            if stand_in and len(outside.intersection(self.cast)) >= enough:
                self._represented.setdefault(stand_in, members)

    @property
    def stand_ins(self) -> list[Coalition]:
        """The coalitions of the cut-down study, but for those that are exposed."""
        return [each for each, real in self._represented.items() if real not in self.exposed]

    def from_trial(self, trial: AuditedRun, remark: Finding | Doubt) -> Finding | Doubt:
        """In the real study's terms: its coalition, and its own messages of the same kind."""
        if isinstance(remark, Doubt):
            return Doubt(remark.reason)
        cited = [trial.recording.messages[at - 1] for at in remark.messages]
        real = {each.place: each.id for each in self.run.recording.messages}
        return evolve(
            remark,
            coalition=self._represented[remark.coalition],
            messages=tuple(filter(None, (real.get(each.place) for each in cited))),
            witness={**remark.witness, "found_in": "a cut-down study, of made-up patients"},
        )

    def in_both(self, examine: Examination) -> Iterator[Remark]:
        """The study's own run, and then a cut-down one for the coalitions that it cleared."""
        remarks = list(examine(self.run, self.coalitions))
        yield from remarks
        caught = {x.coalition for x in remarks if isinstance(x, Finding) and x.kind == "leak"}
        rest = [each for each in self.stand_ins if self._represented[each] not in caught]
        trial = self.reruns.run(self.reruns.base, 0)
        for remark in examine(trial, rest):
            if isinstance(remark, Doubt) or remark.kind == "leak":
                yield self.from_trial(trial, remark)
