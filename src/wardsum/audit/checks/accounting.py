"""Accounting: every field of every message is public, a declared output, a ciphertext or masked.

`catalogue` says which each field is meant to be. The hospitals' messages are worked out again from
their seeds, what a cloud study tells on purpose is held against the oracle, and any other value
that a coalition can open must be a secret under one of its sender's draws.
"""

from collections.abc import Iterator, Sequence
from functools import partial

from wardsum.actors.letters import Letter, envelope
from wardsum.audit.audited_run import AuditedRun
from wardsum.audit.catalogue import FIELDS, Protocol
from wardsum.audit.checks.cloud_outputs import cloud_outputs
from wardsum.audit.checks.drawn_masks import drawn_masks, sampled
from wardsum.audit.checks.hospital_masks import hospital_messages
from wardsum.audit.evidence.recording import leaves
from wardsum.audit.findings import Coalition, Coverage, Doubt, Finding, Remark, leak
from wardsum.audit.scope import Scope
from wardsum.crypto.paillier import Ciphertext

_KNOWN = {kind.__name__: fields for kind, fields in FIELDS.items()}


def accounting(scope: Scope) -> Iterator[Remark]:
    def examine(run: AuditedRun, coalitions: Sequence[Coalition]) -> Iterator[Finding | Doubt]:
        yield from _unknown(run, scope.protocol)
        yield from _signatures(run, coalitions)
        yield from hospital_messages(run, coalitions)
        for members in coalitions:
            yield from cloud_outputs(run, members)
            yield from drawn_masks(run, run.view(members), scope.protocol.masked)

    yield from scope.in_both(examine)
    yield Coverage(
        "Every field of every message, in every round; of the values that are masked by a draw, up "
        f"to {sampled(scope.run):,} of each kind. Then the same in {scope.reruns}. A mask that is "
        "not simply added is left to the other checks."
    )


def _signatures(run: AuditedRun, coalitions: Sequence[Coalition]) -> Iterator[Finding | Doubt]:
    """A letter's signature must be of its sealed bytes, since anyone who carries it can test it."""
    identities = run.recording.identities
    signers = {name: each.public for name, each in identities.items()}
    carried = {x: m for m in run.recording.messages for x in m.plain if isinstance(x, Letter)}
    for letter, message in carried.items():
        context = envelope(letter.sender, letter.recipient, letter.topic)
        has_signed = partial(signers[letter.sender].has_signed, letter.signature, context)
        if has_signed(letter.sealed):
            continue
        yield Doubt(f"A letter in {message.kind} is not signed over its sealed bytes.")
        content = identities[letter.recipient].unseal(letter.sealed, context)
        for members in coalitions if has_signed(content) else ():
            carries = any(letter in each.plain for each in run.view(members).received)
            if carries and letter.recipient not in members:
                yield leak(
                    members,
                    f"Any letter of {letter.sender} that can be guessed, from its signature.",
                    [message.id],
                    recovered=content.hex(),
                    truth=content.hex(),
                    how="tested the letter's content against its signature",
                )
        return


def _unknown(run: AuditedRun, protocol: Protocol) -> Iterator[Doubt]:
    sent = [*(each.content for each in run.recording.messages), *run.everyone.letters.values()]
    for content in sent:
        kind = type(content).__name__
        if not isinstance(content, protocol.messages):
            yield Doubt(f"The auditor does not know the message {kind}.")
        for path, item in leaves(content) if kind in _KNOWN else ():
            name = next(step for step in reversed(path) if isinstance(step, str))
            nature = _KNOWN[kind].get(name)
            if not nature or (nature == "ciphertext" and not isinstance(item, Ciphertext | Letter)):
                yield Doubt(f"Nothing accounts for the field {name} of {kind}.")
