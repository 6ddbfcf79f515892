"""Ciphertext lineage: does every ciphertext that is sent carry randomness of its own?

Modulo n a ciphertext is its randomness alone, which takes no key to read. It must be a first-time
encryption, or have been multiplied by a new r^n. What was multiplied never reaches the wire, so the
test is a replay: change each r, and the ciphertext must change by exactly that much.
"""

from collections.abc import Iterator, Sequence
from itertools import count

from gmpy2 import gcd, invert, powmod

from wardsum.audit.audited_run import AuditedRun
from wardsum.audit.evidence.recording import Message
from wardsum.audit.experiments.reruns import Reruns
from wardsum.audit.findings import Coalition, Coverage, Finding, Remark, leak
from wardsum.audit.scope import Scope
from wardsum.crypto.fixed_base import exponent_bits
from wardsum.crypto.paillier import Ciphertext


def ciphertext_lineage(scope: Scope) -> Iterator[Remark]:
    yield from scope.in_both(_repeats)
    reruns = scope.reruns
    run = reruns.run(reruns.base, 0)
    carrying = [each for each in run.recording.messages if each.ciphertexts]
    firsts = {(each.sender, each.receiver, each.kind): each for each in reversed(carrying)}
    caught = set()
    for message in reversed(firsts.values()):
        reached = [each for each in scope.stand_ins if _reaches(message, each)]
        if (reached := [each for each in reached if each not in caught]) and (
            stale := _not_refreshed(reruns, run, message)
        ):
            caught.update(reached)
            for members in reached:
                how = f"replayed the run with new draws for {message.sender}: no r^n is its own"
                yield scope.from_trial(run, _finding(members, [message], *stale, how))
    sent = sum(len(each.ciphertexts) for each in scope.run.recording.messages)
    yield Coverage(
        f"All {sent:,} ciphertexts of the run, for repeated or missing randomness; and a replay "
        f"of each kind of message with other draws, in {reruns}."
    )


def _reaches(message: Message, members: Coalition) -> bool:
    return message.receiver in members and message.sender not in members


def _randomness(ciphertext: Ciphertext) -> int:
    return int(ciphertext.value % ciphertext.key.n)


def _finding(
    members: Coalition, messages: Sequence[Message], recovered: int, truth: int, how: str
) -> Finding:
    last = messages[-1]
    return leak(
        members,
        f"Where a ciphertext in {last.kind} from {last.sender} came from, since it has no new "
        "randomness of its own.",
        dict.fromkeys(each.id for each in messages),
        recovered=recovered,
        truth=truth,
        how=how,
    )


def _repeats(run: AuditedRun, coalitions: Sequence[Coalition]) -> Iterator[Finding]:
    for members in coalitions:
        seen: dict[int, tuple[Message, int]] = {}
        crossing = run.view(members).crossing
        for message, value in ((x, _randomness(c)) for x in crossing for c in x.ciphertexts):
            if _reaches(message, members) and (value == 1 or value in seen):
                how = "it is 1 mod n" if value == 1 else "it equals an earlier one, mod n"
                earlier, foreseen = seen.get(value, (message, 1))
                yield _finding(members, [earlier, message], foreseen, value, how)
                break
            seen[value] = message, value


def _not_refreshed(reruns: Reruns, run: AuditedRun, message: Message) -> tuple[int, int] | None:
    """The randomness of a ciphertext that has none of its own: as foreseen, and as replayed."""
    key, messages = message.ciphertexts[0].key, run.recording.messages
    earlier = messages[: message.id - 1]
    since = max((x.id for x in earlier if x.sender == message.sender and x.ciphertexts), default=0)
    draws = [draw for draw in run.recording.draws[message.sender] if draw.after < message.id]
    exponents = [draw.value for draw in draws if draw.bound == 1 << exponent_bits(key)]
    first_time = {int(powmod(key.fixed_base, each, key.n)) for each in exponents}
    if first_time.issuperset(map(_randomness, message.ciphertexts)):
        return None

    units = [draw.value for draw in draws if draw.bound == key.n and draw.after >= since]
    factors = dict(zip(units, (t for t in count(2) if gcd(t, key.n) == 1), strict=False))
    replaced = {unit: int(unit * factor % key.n) for unit, factor in factors.items()}
    replay = reruns.variation(reruns.base, 0, replaced=replaced).recording.messages
    again = {each.place: each for each in replay}[message.place]
    unspent = {powmod(factor, key.n, key.n) for factor in factors.values()}
    change = 1
    for old, new in zip(message.ciphertexts, again.ciphertexts, strict=True):
        before, change = change, new.value * invert(old.value, key.n) % key.n
        if change in unspent:
            unspent.remove(change)
        elif _randomness(old) not in first_time:
            shared = before if change == before else 1
            return int(old.value * shared % key.n), _randomness(new)
    return None
