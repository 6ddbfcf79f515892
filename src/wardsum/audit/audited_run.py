"""One run under examination: its recording, its truth, and each coalition's view and ideal."""

from collections.abc import Iterable, Iterator
from functools import cache, cached_property, partial

from wardsum.audit.evidence import view
from wardsum.audit.evidence.recording import Recording
from wardsum.audit.findings import Coalition, Finding
from wardsum.audit.oracle.claims import Claim, score
from wardsum.audit.oracle.ideal import ideal
from wardsum.audit.oracle.truth import Truth


class AuditedRun:
    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.scenario = recording.scenario
        self.view = cache(partial(view.view_of, recording))
        self.ideal = cache(lambda members: ideal(self.truth, members))

    @cached_property
    def truth(self) -> Truth:
        return Truth.of(self.recording)

    @property
    def everyone(self) -> view.View:
        return self.view(tuple(self.scenario.parties))

    def confirmed(self, members: Coalition, claims: Iterable[Claim]) -> Iterator[Finding]:
        """Those of a coalition's claims that are true."""
        return filter(None, (score(claim, self.truth, self.ideal(members)) for claim in claims))
