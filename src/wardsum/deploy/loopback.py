"""Running each party in a process of its own, over TLS on this machine's loopback interface.

The processes report to this one over private socket pairs, which are no part of the network.
"""

import subprocess
import sys
import time
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from multiprocessing.connection import Connection, Pipe, wait
from types import UnionType
from typing import cast

from attrs import evolve

from wardsum.actors.party import Observer
from wardsum.actors.trace import Entry
from wardsum.deploy import loopback_party as child
from wardsum.errors import DataError, InputError, RunFailed, WardsumError
from wardsum.runtime.failures import first_cause
from wardsum.runtime.local import PartyResult
from wardsum.runtime.options import RunOptions, check_options, check_questions
from wardsum.runtime.result import Circumstances, Result
from wardsum.runtime.runner import new_trace
from wardsum.runtime.summary import Timings
from wardsum.scenario.settings import Scenario

MAX_PROCESSES = 64


def attempt_on_loopback(scenario: Scenario, options: RunOptions) -> Result:
    """Raises on bad input, before any message. A later failure is in the result, with its trace."""
    check_options(scenario, options)
    check_questions(scenario, options.allowed.researchers)
    if options.full_trace:
        raise InputError("--trace full needs every party in one process, so not --transport tls")
    if len(scenario.parties) > MAX_PROCESSES:
        raise InputError(
            f"--transport tls starts a process for each party, and at most {MAX_PROCESSES}; "
            f"this study has {len(scenario.parties)}"
        )
    started = time.monotonic()
    with ExitStack() as stack:
        pipes = {_start(stack): name for name in scenario.parties}
        for pipe, name in pipes.items():
            child.tell(pipe, child.Order(scenario, name, evolve(options, observer=Observer())))
        ready = _await_readiness(scenario, pipes, options.observer)
        read = time.monotonic()
        for pipe in pipes:
            child.tell(pipe, child.Start(ready, read))

        takings: dict[str, PartyResult] = {}
        failures: dict[str, child.Failed] = {}
        ledgers: dict[str, list[Entry]] = {name: [] for name in scenario.parties}
        for name, report in _reports(pipes, options.observer, last=child.Finished):
            if isinstance(report, Entry):
                ledgers[name].append(report)
            elif isinstance(report, child.Failed):
                failures[name] = report
            elif isinstance(report, child.Finished) and report.takings is not None:
                takings[name] = report.takings
        timings = Timings(read - started, time.monotonic() - read)

    takings = {name: takings[name] for name in scenario.parties if name in takings}
    errors = {
        name: failures[name].error
        for name in sorted(failures, key=lambda name: failures[name].time)
    }
    trace = evolve(new_trace(scenario, "tls"), entries=merge(ledgers))
    failure = first_cause(scenario, takings, errors)
    return Result.of(Circumstances(scenario, "tls", None, trace, timings), takings, failure)


def merge(ledgers: Mapping[str, Sequence[Entry]]) -> list[Entry]:
    """One entry for each message, from its sender's ledger and its receiver's, on one clock."""
    sent = [each for name, ledger in ledgers.items() for each in ledger if each.sender == name]
    sent.sort(key=lambda entry: entry.time)
    read: defaultdict[tuple[str, str], deque[float]] = defaultdict(deque)
    for name, ledger in ledgers.items():
        for entry in ledger:
            if entry.receiver == name:
                read[entry.sender, name].append(entry.time)
    merged = []
    for number, entry in enumerate(sent, 1):
        times = read[entry.sender, entry.receiver]
        merged.append(evolve(entry, id=number, received=times.popleft() if times else None))
    return merged


def _start(stack: ExitStack) -> Connection:
    """The process ends when its pipe closes, so none outlives this one, however this one ends."""
    ours, theirs = Pipe()
    program = f"from {child.__name__} import main; main({theirs.fileno()})"
    with theirs:
        try:
            process = subprocess.Popen(
                [sys.executable, "-P", "-c", program],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                process_group=0,  # Ctrl-C is for this process alone
            )
        except OSError as error:
            raise RunFailed(f"cannot start a party's process: {error.strerror}") from None
    stack.callback(process.wait)
    stack.callback(process.kill)
    return stack.enter_context(ours)


def _await_readiness(
    scenario: Scenario, pipes: Mapping[Connection, str], observer: Observer
) -> dict[str, child.Ready]:
    reports = dict(_reports(pipes, observer, last=child.Ready | child.Failed))
    ready: dict[str, child.Ready] = {}
    errors: list[WardsumError] = []
    for name in scenario.parties:
        match reports.get(name):
            case child.Ready() as report:
                ready[name] = report
            case child.Failed() as report:
                errors.append(report.error)
            case _:
                errors.append(RunFailed(f"the process of {name} ended before the study began"))
    if bad_data := [str(error) for error in errors if isinstance(error, DataError)]:
        raise DataError("\n".join(dict.fromkeys(bad_data)))
    if errors:
        raise errors[0]
    return ready


def _reports(
    pipes: Mapping[Connection, str], observer: Observer, last: type | UnionType
) -> Iterator[tuple[str, object]]:
    """What each process says, up to its `last` kind of report or its death."""
    speaking, noted = list(pipes), set()
    while speaking:
        for pipe in cast("list[Connection]", wait(speaking)):
            try:
                report = pipe.recv()
            except (EOFError, OSError):
                speaking.remove(pipe)
                continue
            if isinstance(report, child.Progress):
                observer.progress(report.party, report.work, report.done, report.total)
            elif isinstance(report, child.Note):
                if report not in noted:  # dealt parties all describe the same file
                    noted.add(report)
                    observer.note(report.party, report.text)
            else:
                yield pipes[pipe], report
            if isinstance(report, last):
                speaking.remove(pipe)
