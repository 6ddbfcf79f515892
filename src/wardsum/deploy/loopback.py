"""`wardsum run --transport tls`: starting `wardsum party` for each party, and reading its files."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from attrs import evolve
from cattrs import structure

from wardsum.deploy.rehearsal import FAILURE, POLL_SECONDS, READY, SCENARIO, check_schedulers
from wardsum.deploy.traffic_log import FOLDER, merge
from wardsum.errors import InputError, RunFailed, WardsumError
from wardsum.files import write_files
from wardsum.models.validation.by_site import Comparison
from wardsum.runtime.failures import first_cause
from wardsum.runtime.options import RunOptions, check_options, check_questions
from wardsum.runtime.result import Answer, Result, read_trace
from wardsum.runtime.runner import new_trace
from wardsum.runtime.scoring import load_model
from wardsum.runtime.summary import NoResult, Summary, Timings, read_result, read_summary
from wardsum.scenario.settings import Scenario

MAX_PROCESSES = 64

# So that Ctrl-C is for this process alone.
if sys.platform == "win32":
    _OWN_GROUP: dict[str, Any] = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
else:
    _OWN_GROUP: dict[str, Any] = {"process_group": 0}


def attempt_on_loopback(path: Path, scenario: Scenario, options: RunOptions) -> Result:
    """Raises on bad input, before any message. A later failure is in the result, with its trace."""
    check_options(scenario, options)
    check_questions(scenario, options.allowed.researchers)
    check_schedulers(scenario)
    if options.full_trace:
        raise InputError("--trace full needs every party in one process, so not --transport tls")
    if len(scenario.parties) > MAX_PROCESSES:
        raise InputError(
            f"--transport tls starts a process for each party, and at most {MAX_PROCESSES}; "
            f"this study has {len(scenario.parties)}"
        )
    started, shown = time.monotonic(), set[str]()
    with TemporaryDirectory(prefix="wardsum-") as folder, ExitStack() as stack:
        shared, stderr = Path(folder), Path(folder, "stderr.txt")
        write_files({shared / SCENARIO: scenario.source.text, stderr: ""})
        flags = [f"--rehearsal={shared}", *_flags(scenario, options), "--", str(path)]
        processes = {name: _start(stack, [*flags, name], stderr) for name in scenario.parties}
        notes = stack.enter_context(stderr.open(encoding="utf-8", errors="replace"))

        def wait(until: Callable[[str], bool]) -> None:
            """Pass the parties' notes on, until each has ended or got that far."""
            waiting = True
            while waiting:
                time.sleep(POLL_SECONDS)
                waiting = any(each.poll() is None and not until(x) for x, each in processes.items())
                for line in notes.readlines():
                    if line not in shown:  # dealt parties all describe the same file
                        shown.add(line)
                        sys.stderr.write(line)

        wait(until=lambda name: (shared / name / READY).exists())
        if unready := [name for name in processes if not (shared / name / READY).exists()]:
            found = _failures(shared, unready)
            if problems := dict.fromkeys(str(found[name]) for name in unready if name in found):
                raise type(next(iter(found.values())))("\n".join(problems))
            raise RunFailed(f"the process of {unready[0]} ended before the study began")
        read = time.monotonic()
        wait(until=lambda _: False)
        timings = Timings(round(read - started, 3), round(time.monotonic() - read, 3))
        finished = [name for name, each in processes.items() if each.returncode == 0]
        return _result(shared, scenario, finished, timings)


def _flags(scenario: Scenario, options: RunOptions) -> Iterable[str]:
    yield from (f"--set={each}" for each in scenario.source.overrides)
    yield from (f"--allow={each}" for each in options.allowed.researchers)
    if options.allowed.difference:
        yield "--allow-difference"
    if options.state:
        yield f"--state={options.state}"


def _start(stack: ExitStack, arguments: Iterable[str], stderr: Path) -> subprocess.Popen[bytes]:
    try:
        with stderr.open("ab") as notes:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "wardsum", "party", *arguments],
                stdin=subprocess.PIPE,  # the party ends when this closes, so none is orphaned
                stderr=notes,
                # A killed party's temporary files, such as its TLS key, then go with the rest.
                env=os.environ | {"TMPDIR": str(stderr.parent)},
                **_OWN_GROUP,
            )
    except OSError as error:
        raise RunFailed(f"cannot start a party's process: {error.strerror}") from None
    stack.enter_context(process)
    stack.callback(process.kill)
    return process


def _failures(shared: Path, names: Iterable[str]) -> dict[str, WardsumError]:
    """In the order in which they happened."""
    found = {x: json.loads(f.read_bytes()) for x in names if (f := shared / x / FAILURE).exists()}
    kinds = {kind.exit_status: kind for kind in (InputError, RunFailed)}
    ordered = sorted(found.items(), key=lambda pair: pair[1]["time"])
    return {name: kinds[each["status"]](each["message"]) for name, each in ordered}


def _result(shared: Path, scenario: Scenario, finished: list[str], timings: Timings) -> Result:
    logs = map(read_trace, shared.glob(f"*/{FOLDER}/*.jsonl"))
    trace = evolve(new_trace(scenario, "tls"), entries=merge(logs))
    rounds, traffic = trace.rounds(), trace.traffic(scenario.parties)
    answers = []
    withheld: dict[str, str] = {}
    for group in scenario.topology.recipients(scenario):
        served = [name for name in group if name in finished]
        found, reasons = _answers(shared / served[0]) if served else ([], {})
        withheld |= reasons
        for answer in found:
            # A party's own summary counts only its own messages and time.
            summary = evolve(answer.summary, timings=timings, rounds=rounds, traffic=traffic)
            answers.append(evolve(answer, summary=summary))
    files = {
        file.parent.relative_to(shared / name / "sites").as_posix(): file
        for name in finished
        for file in sorted((shared / name).glob("sites/**/comparison.json"))
    }
    return Result(
        scenario=scenario,
        answers=answers,
        withheld=withheld,
        comparisons={name: _comparison(file) for name, file in files.items()},
        failure=first_cause(scenario, finished, _failures(shared, scenario.parties)),
        trace=trace,
    )


def _answers(out: Path) -> tuple[list[Answer], dict[str, str]]:
    """One party's answers, and why each of a plan's other analyses has none."""
    places = [out, *sorted(out.glob("answers/*"), key=lambda each: int(each.name))]
    withheld = {}
    if not isinstance(plan := read_result(out / "result.json"), Summary):
        withheld = {name: x.withheld for name, x in plan.items() if isinstance(x, NoResult)}
        places = [out / "analyses" / name for name in plan if name not in withheld]
    answers = []
    for place in places:
        model = load_model(place) if (place / "model.json").exists() else None
        answers.append(Answer(read_summary(place / "result.json"), model))
    return answers, withheld


def _comparison(file: Path) -> Comparison:
    return structure(json.loads(file.read_bytes()), Comparison)
