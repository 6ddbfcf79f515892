"""Auditing a study from Python."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import date
from pathlib import Path

from attrs import evolve

from wardsum.actors.party import Observer
from wardsum.audit import sources
from wardsum.audit.audited_run import AuditedRun
from wardsum.audit.catalogue import BUILT_IN, Protocol
from wardsum.audit.checks import (
    accounting,
    attacks,
    controls,
    files,
    lineage,
    openings,
    records,
    repeats,
    span,
    worlds,
)
from wardsum.audit.coalitions import named, resisted, with_readers
from wardsum.audit.evidence.recording import Recording, Unreadable
from wardsum.audit.findings import (
    READER,
    Audit,
    Check,
    Coalition,
    Coverage,
    Doubt,
    Finding,
    Remark,
    Subject,
)
from wardsum.audit.oracle.ideal import in_words
from wardsum.audit.oracle.sites import MISFITS
from wardsum.audit.scope import Scope
from wardsum.crypto.paillier import SMALLEST_SAFE_KEY_BITS
from wardsum.errors import InputError
from wardsum.runtime.scoring import TrainedModel, load_model
from wardsum.scenario.disclosure import beyond_the_table
from wardsum.scenario.loading import load_scenario
from wardsum.scenario.settings import Scenario
from wardsum.text import counted

CHECKS: Mapping[str, Callable[[Scope], Iterable[Remark]]] = {
    "Positive controls": controls.positive_controls,
    "Reconstructions": attacks.reconstructions,
    "Repeats": repeats.repeats,
    "Accounting": accounting.accounting,
    "Opened values": openings.opened_values,
    "Files": files.files,
    "Ciphertext lineage": lineage.ciphertext_lineage,
    "Linear span": span.linear_span,
    "Two worlds": worlds.two_worlds,
    "Records": records.records,
}

_IN_THE_FILES = "the results and the models in the run's files"
_MOST_DESCRIBED = 4


def audit_study(
    target: Scenario | str | os.PathLike[str],
    *,
    coalitions: Iterable[Iterable[str] | str] = (),
    overrides: Sequence[str] = (),
    model: TrainedModel | str | os.PathLike[str] | None = None,
    protocol: Protocol = BUILT_IN,
    observer: Observer | None = None,
) -> Audit:
    """Say what parties and coalitions could learn beyond a study's declared output.

    `target` is a scenario, which is run here, or the folder of a run with a full trace. Each of
    `coalitions` is some parties' names; by default, all that the topology claims to resist.
    `overrides` are as after `--set`. With a `model`, the study validates that model in place of
    fitting one. Raises InputError on bad input or a refused query.
    """
    observer, trace, study = observer or Observer(), None, str(target)
    is_run = not isinstance(target, Scenario) and sources.is_a_run(Path(target))
    if overrides and (is_run or isinstance(target, Scenario)):
        raise InputError("--set changes a scenario file, not a run or a loaded scenario")
    given = model if model is None or isinstance(model, TrainedModel) else load_model(model)
    try:
        if isinstance(target, Scenario):
            scenario = target
        elif is_run:
            scenario, trace = sources.recorded(Path(target), given)
        else:
            scenario = load_scenario(target, overrides, given=given)
        study = scenario.name
        chosen = [named(scenario, _names(each)) for each in coalitions]
        extent = "Only what was named was examined."
        if not chosen:
            chosen, extent = resisted(scenario)
            chosen = with_readers(scenario, chosen)
        if trace is None:
            run, result, notes = sources.run_afresh(scenario, protocol.play, observer)
            trace = result.trace
            documents = sources.files_of(result)
        else:
            run = AuditedRun(Recording.read(trace, scenario))
            documents = sources.files_in(Path(str(target)))
            notes = ["The cut-down study ran on this installation's code, not the recorded run's."]
        subject = Subject(
            variant=scenario.variant,
            fingerprint=run.recording.study.hex(),
            date=date.today().isoformat(),
            own_trace=None if is_run else trace.without_secrets(),
        )
        scope = Scope(run, list(dict.fromkeys(chosen)), protocol, documents)
        declared = _declared(scope)
    except Unreadable as error:
        return Audit(study, {}, [Check("Reading the run", str(error), (), [Doubt(str(error))])], [])
    checks = []
    for done, name in enumerate(CHECKS):
        observer.progress("audit", "checking", done, len(CHECKS))
        checks.append(_check(name, scope))
    observer.progress("audit", "checking", len(CHECKS), len(CHECKS))
    return Audit(study, declared, checks, [extent, *notes, *_caveats(scenario)], subject)


def _names(coalition: Iterable[str] | str) -> Iterable[str]:
    return map(str.strip, coalition.split(",")) if isinstance(coalition, str) else coalition


def _declared(scope: Scope) -> dict[Coalition, str]:
    run = scope.run
    try:
        found = {each: in_words(run.scenario, run.ideal(each)) for each in scope.coalitions}
    except MISFITS:
        raise Unreadable("The trace's rows, noise or queries do not fit its scenario.") from None
    for members in scope.readers:
        besides = "" if members == (READER,) else ", besides what its parties are given"
        found[members] = f"Its declared output: {_IN_THE_FILES}{besides}."
    return found


def _check(name: str, scope: Scope) -> Check:
    remarks: list[Remark] = []
    try:
        remarks.extend(CHECKS[name](scope))
    except Unreadable as error:
        remarks.append(Doubt(str(error)))
    except MISFITS as error:  # its text could quote a patient's value
        remarks.append(Doubt(f"The check '{name}' could not finish ({type(error).__name__})."))
    findings = [_described(x, scope.run) for x in remarks if isinstance(x, Finding)]
    doubts = list(dict.fromkeys(x for x in remarks if isinstance(x, Doubt)))
    covered = [x.text for x in remarks if isinstance(x, Coverage)]
    if leaking := {each.coalition for each in findings if each.kind == "leak"}:
        result = f"A leak to {counted(len(leaking), 'coalition')}."
    elif doubts:
        result = "Inconclusive."
    elif findings:
        result = f"{counted(len({each.learns for each in findings}), 'disclosure')} by the output."
    else:
        result = "Nothing amiss." if covered else "Does not apply to this study."
    return Check(name, " ".join([result, *covered]), findings, doubts)


def _described(finding: Finding, run: AuditedRun) -> Finding:
    """Ids alone would mean nothing to a reader who has no trace at hand."""
    ids = tuple(sorted(finding.messages))
    cited = (run.recording.messages[at - 1] for at in ids)
    kinds = list(dict.fromkeys(f"{x.kind} from {x.sender} to {x.receiver}" for x in cited))
    if not kinds:
        return finding
    more = ["and others"] if kinds[_MOST_DESCRIBED:] else []
    sent = "; ".join([*kinds[:_MOST_DESCRIBED], *more])
    return evolve(finding, messages=ids, witness={**finding.witness, "sent": sent})


def _caveats(scenario: Scenario) -> Iterator[str]:
    if scenario.key_bits < SMALLEST_SAFE_KEY_BITS:
        yield f"Keys of {scenario.key_bits} bits are too short for real data; none was attacked."
    yield "The audit assumes that parties follow the protocol, and ignores timing."
    for risk in beyond_the_table(scenario):
        yield f"This remains possible, and is not counted as a leak. {risk}"
