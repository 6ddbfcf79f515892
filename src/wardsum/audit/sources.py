"""Getting the run to examine: by running a scenario, or from the files of an earlier run."""

import json
from pathlib import Path

from attrs import evolve

from wardsum.actors.party import Observer
from wardsum.actors.trace import Trace
from wardsum.audit.audited_run import AuditedRun
from wardsum.audit.evidence.recording import Recording, Unreadable
from wardsum.audit.reconstructions import printed
from wardsum.errors import InputError, Withheld
from wardsum.runtime.local import RoleFunction
from wardsum.runtime.options import RunOptions
from wardsum.runtime.result import Result, read_trace
from wardsum.runtime.runner import attempt
from wardsum.scenario.loading import parse_scenario
from wardsum.scenario.measuring import Finished
from wardsum.scenario.settings import Scenario
from wardsum.version import RELEASE

_MOST_RUNS = 30
_VERDICTS = ("Verdicts", "BlindTestBits")
_FILES = ("result.json", "model.json")
_HEADER = b'{"format": '


def is_a_run(path: Path) -> bool:
    return path.is_dir() or path.suffix == ".jsonl"


def recorded(path: Path, given: Finished | None) -> tuple[Scenario, Trace]:
    """Read the scenario and the full trace of an earlier run.

    Raises Unreadable if another release wrote the trace, or if it ends within its first line.
    """
    try:
        trace = read_trace(path)
    except InputError:
        file = path / "trace.jsonl" if path.is_dir() else path
        if file.is_file() and _is_cut_in_its_header(file):
            raise Unreadable("The trace is cut short, within its first line.") from None
        raise
    if trace.release != RELEASE:
        raise Unreadable(
            f"The trace was made by wardsum {trace.release}, whose messages differ from those of "
            f"{RELEASE}. Audit it with that release, or audit its scenario with this one."
        )
    if not trace.full:
        raise InputError(
            f"the trace in {path} holds no payloads, keys or draws; run the study with "
            "--trace full, or audit its scenario"
        )
    match trace.about.get("scenario"):
        case {"text": str(text), "set": [*overrides]}:
            label = f"the scenario in the trace of {path}"
            return parse_scenario(text, list(map(str, overrides)), label=label, given=given), trace
    raise Unreadable("The trace does not hold its scenario.")


def files_in(path: Path) -> dict[str, object]:
    """The results and models beside a run's trace, by their names. Raises Unreadable."""
    folder = path if path.is_dir() else path.parent
    places = [folder, *sorted(folder.glob("answers/*")), *sorted(folder.glob("analyses/*"))]
    found = [file for x in places for name in _FILES if (file := x / name).is_file()]
    try:
        return {x.relative_to(folder).as_posix(): json.loads(x.read_bytes()) for x in found}
    except (OSError, ValueError):
        raise Unreadable("A result or a model in the run's folder cannot be read.") from None


def files_of(result: Result) -> dict[str, object]:
    """What `files_in` would give, if the result were saved."""
    return {path: json.loads(text) for path, text in result.documents.items()}


def _is_cut_in_its_header(file: Path) -> bool:
    with file.open("rb") as lines:
        first = lines.readline()
    return _HEADER.startswith(first[: len(_HEADER)]) and not first.endswith(b"}\n")


def run_afresh(
    scenario: Scenario, play: RoleFunction, observer: Observer
) -> tuple[AuditedRun, Result, list[str]]:
    """Also its result, and notes on how it was run. Raises InputError on bad data or a refusal."""
    asking = _asking_for_approved_cohorts(scenario)
    options = RunOptions(full_trace=True, observer=observer, play=play)
    if scenario.faults:
        options = evolve(options, transport="simulated")
    notes = [] if asking is scenario else ["Every cohort in cloud.approved was asked for too."]
    for runs in range(1, _MOST_RUNS + 1):
        result = attempt(asking, options)
        # A study that its own data stops has had some tests, so there is a run to judge.
        tested = any(entry.type in _VERDICTS for entry in result.trace.entries)
        stopped = isinstance(result.failure, Withheld) or (tested and not _has_cohorts(asking))
        if isinstance(result.failure, InputError) and not stopped:
            raise result.failure
        run = AuditedRun(Recording.read(result.trace, asking))
        # A mask from 1 to K gives a label away only by luck, which a small study may lack.
        view = run.view(scenario.named("researcher"))
        if not printed.labels_within_reach(view) or any(printed.labels(view)):
            break
        options = evolve(options, observer=Observer())
        observer.progress("audit", "running the study again", runs, None)
    if runs > 1:
        notes.append(f"The study was run {runs} times, waiting for a mask that gives a value away.")
    if result.seed is not None:
        notes.append(f"The scenario's faults were simulated, with the seed {result.seed}.")
    if result.failure:
        notes.append(f"The run ended with no model: {result.failure}.")
    return run, result, notes


def _has_cohorts(scenario: Scenario) -> bool:
    return any(any(party.cohorts) for party in scenario.parties.values())


def _asking_for_approved_cohorts(scenario: Scenario) -> Scenario:
    """Under noise they would overspend the budget, and the folds' researcher can ask for none."""
    free = [name for name in scenario.named("researcher") if name != scenario.coordinator]
    if scenario.epsilon or not scenario.layout.by_patient or not free:
        return scenario
    asked = [cohort for name in free for cohort in scenario.parties[name].cohorts]
    more = [x for x in scenario.approved if x not in asked and set(x) <= set(scenario.strata)]
    if not more:
        return scenario
    first = scenario.parties[free[0]]
    changed = evolve(first, cohorts=(*first.cohorts, *more))
    return evolve(scenario, parties={**scenario.parties, first.name: changed})
