"""Positive controls: finding nothing counts only if the auditor finds what must be there."""

from collections.abc import Iterator

from wardsum.audit.audited_run import AuditedRun
from wardsum.audit.catalogue import BUILT_IN, RESULTS
from wardsum.audit.checks.attacks import claims
from wardsum.audit.coalitions import against_one
from wardsum.audit.evidence.attempts import attempts
from wardsum.audit.findings import Coverage, Doubt, Remark
from wardsum.audit.oracle.claims import Rows, Table
from wardsum.audit.scope import Scope
from wardsum.protocols.cloud.messages import Refusal


def positive_controls(scope: Scope) -> Iterator[Remark]:
    run, protocol, reruns = scope.run, scope.protocol, scope.reruns
    trial = reruns.run(reruns.base, 0)
    for each in (run, trial):
        yield from _decryption(each)
    yield Coverage("All parties together had to decrypt.")
    if protocol is not BUILT_IN:
        return  # no reconstruction knows its messages, but the detectors have controls too
    yield from _the_last_holder(trial)
    if run.everyone.of_kind(*RESULTS):
        yield from _the_last_holder(run)
    elif run.scenario.faults or _is_refused(run):
        yield Coverage("The run ended with no result; what was sent until then was examined.")
    else:
        yield Doubt("The run ended with no result, though the scenario has no faults.")
    yield Coverage(
        "The cloud with a researcher had to read the store."
        if run.scenario.named("cloud")
        else "All hospitals but one had to read the last one's table."
    )


def _is_refused(run: AuditedRun) -> bool:
    """Whether the rules stop this study before anything is opened."""
    scenario = run.scenario
    guarded = scenario.recipe.min_cell > 1 and scenario.holders_get_totals
    too_few_sites = guarded and sum(map(bool, run.truth.rows.values())) < 3
    stopped = too_few_sites or run.truth.stored({}, joins=False).grouping is None
    return bool(stopped or run.everyone.of_kind(Refusal))


def _decryption(run: AuditedRun) -> Iterator[Doubt]:
    keys = {key.public: key for held in run.recording.keys.values() for key in held}
    samples = {x.key: x for message in run.recording.messages for x in message.ciphertexts[:1]}
    for public, ciphertext in samples.items():
        if public not in keys:
            yield Doubt("The key was dealt in an earlier run, so this trace does not hold it.")
        elif run.everyone.open(ciphertext) != keys[public].decrypt(ciphertext):
            yield Doubt("A positive control failed: all parties together could not decrypt.")


def _the_last_holder(run: AuditedRun) -> Iterator[Doubt]:
    scenario = run.scenario
    finished = [each for each in attempts(scenario, run.recording.messages) if each.totals]
    members = against_one(scenario, finished[0].roster if finished else scenario.holders)
    tables = (
        claim
        for claim in claims(run.view(members))
        if isinstance(claim, Rows) or (isinstance(claim, Table) and len(claim.holders) == 1)
    )
    if not any(run.confirmed(members, tables)):
        what = "the store" if scenario.named("cloud") else "the last hospital's table"
        yield Doubt(f"A positive control failed: a coalition that can read {what} did not.")
