"""What an audit concludes."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, Literal, NamedTuple

from attrs import frozen

from wardsum.actors.trace import Trace

FORMAT = 1
MOST_SHOWN = 60
"""Values in one witness."""

Verdict = Literal["leak", "none-detected", "inconclusive"]
Kind = Literal["leak", "output-disclosure"]
Coalition = tuple[str, ...]
"""Names, in the scenario's order."""

READER = "(reader)"
"""Whoever reads a run's files. It comes first in a coalition, and no party can have its name."""


@frozen(repr=False)
class Finding:
    """Something that a coalition can learn, with the evidence."""

    coalition: Coalition
    kind: Kind
    learns: str
    messages: tuple[int, ...]
    witness: Mapping[str, Any]
    """JSON, with at least `recovered` and `truth`. It may quote patients' values."""


class Flaw(NamedTuple):
    """What is amiss with an opened value, whoever is told it."""

    learns: str
    how: str
    recovered: Any
    truth: Any
    insider: str | None = None
    """The site that alone finds it, by subtracting its own patients."""
    is_leak: bool = True

    def to(self, coalition: Coalition, messages: Iterable[int]) -> Finding:
        kind: Kind = "leak" if self.is_leak else "output-disclosure"
        shown = witness(self.recovered, self.truth, self.how)
        return Finding(coalition, kind, self.learns, tuple(messages), shown)


@frozen
class Doubt:
    """A reason why finding nothing would mean nothing."""

    reason: str
    coalitions: tuple[Coalition, ...] | None = None
    """Those that it concerns. With None, all."""


@frozen
class Coverage:
    """A sentence on what a check looked at."""

    text: str


Remark = Finding | Doubt | Coverage
"""What a check yields."""


@frozen
class Check:
    """What one check found."""

    name: str
    outcome: str
    findings: Sequence[Finding] = ()
    doubts: Sequence[Doubt] = ()


@frozen(repr=False)
class Subject:
    """Which run was audited, and when."""

    variant: str
    fingerprint: str
    date: str
    own_trace: Trace | None
    """The messages that findings cite, if the auditor made the run itself. It holds no secret."""


@frozen(repr=False)
class Audit:
    """The outcome of every check."""

    study: str
    declared: Mapping[Coalition, str]
    """Each coalition that was examined, and what the study means it to learn."""
    checks: Sequence[Check]
    notes: Sequence[str]
    subject: Subject | None = None
    """None if the run could not be read."""

    @property
    def findings(self) -> list[Finding]:
        return [finding for check in self.checks for finding in check.findings]

    @property
    def leaks(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.kind == "leak"]

    @property
    def doubts(self) -> list[Doubt]:
        return list(dict.fromkeys(doubt for check in self.checks for doubt in check.doubts))

    @property
    def verdict(self) -> Verdict:
        """A leak stands whatever else is in doubt, since its witness has been checked."""
        return "leak" if self.leaks else "inconclusive" if self.doubts else "none-detected"

    def judge(self, coalition: Coalition) -> tuple[Verdict, str]:
        """One coalition's verdict, and all that it learns."""
        parts = [coalition, *([coalition[:1], coalition[1:]] if READER in coalition else [])]
        if leaks := [each.learns for each in self.leaks if each.coalition in parts]:
            return "leak", " ".join(dict.fromkeys(leaks))
        for doubt in self.doubts:
            if doubt.coalitions is None or any(each in doubt.coalitions for each in parts):
                return "inconclusive", f"Not known. {doubt.reason}"
        return "none-detected", self.declared[coalition]

    def document(self) -> dict[str, Any]:
        """What `wardsum audit --json` prints."""
        return {
            "format": FORMAT,
            "study": self.study,
            "variant": self.subject and self.subject.variant,
            "fingerprint": self.subject and self.subject.fingerprint,
            "date": self.subject and self.subject.date,
            "verdict": self.verdict,
            "coalitions": [
                {"coalition": list(coalition), "verdict": verdict, "learns": learns}
                for coalition in self.declared
                for verdict, learns in [self.judge(coalition)]
            ],
            "findings": [
                {
                    "coalition": list(finding.coalition),
                    "kind": finding.kind,
                    "learns": finding.learns,
                    "messages": list(finding.messages),
                    "witness": dict(finding.witness),
                    "check": check.name,
                }
                for check in self.checks
                for finding in check.findings
            ],
            "checks": [{"name": check.name, "outcome": check.outcome} for check in self.checks],
            "notes": [*dict.fromkeys(doubt.reason for doubt in self.doubts), *self.notes],
        }


def witness(recovered: Any, truth: Any, how: str) -> dict[str, Any]:
    """A long list is cut, and the witness then says so."""
    found = {"recovered": _cut(recovered), "truth": _cut(truth), "how": how}
    if isinstance(recovered, dict | list) and len(recovered) > MOST_SHOWN:
        right = ", all of them right" if recovered == truth else ""
        found["shown"] = f"the first {MOST_SHOWN} of {len(recovered):,} values{right}"
    return found


def _cut(value: Any) -> Any:
    """An integer that JavaScript could not read exactly becomes text."""
    if isinstance(value, dict):
        return {key: _cut(each) for key, each in list(value.items())[:MOST_SHOWN]}
    if isinstance(value, list):
        return list(map(_cut, value[:MOST_SHOWN]))
    if isinstance(value, Integral) and not isinstance(value, bool):
        return int(value) if abs(int(value)) < 2**53 else str(value)
    return value


def leak(coalition: Coalition, learns: str, messages: Iterable[int], **shown: object) -> Finding:
    return Finding(coalition, "leak", learns, tuple(messages), _cut(shown))
