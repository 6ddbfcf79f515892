"""Timing whole processes and calls. Contenders take turns, so that noise falls on all alike."""

import io
import json
import math
import runpy
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from statistics import median
from typing import Any, TypeVar
from unittest.mock import patch

from attrs import frozen

from wardsum import Scenario, load_scenario

ROOT = Path(__file__).parents[1]
SCENARIOS = ROOT / "scenarios"
TINY_KEY_BITS = 512

T = TypeVar("T")


@frozen
class Process:
    seconds: float
    cpu_seconds: float
    megabytes: float
    output: str


@frozen
class Run:
    process: Process
    result: dict[str, Any]
    folder: Path

    @property
    def seconds(self) -> float:
        return self.process.seconds

    @property
    def bytes_sent(self) -> int:
        return sum(each["bytes_sent"] for each in self.result["traffic"].values())


def process(*command: object) -> Process:
    # A child's peak memory starts from its parent's, so a small process in between measures it.
    meter = [sys.executable, "-S", str(ROOT / "benchmarks" / "meter.py"), *map(str, command)]
    done = subprocess.run(meter, capture_output=True, text=True, cwd=ROOT)
    if done.returncode:
        sys.exit(done.stderr)
    return Process(*json.loads(done.stderr.splitlines()[-1]), done.stdout)


def _in_this_process(module: str, *arguments: object) -> Process:
    """What `python -m` would do, without the time to start. Memory is not measured."""
    output = io.TextIOWrapper(io.BytesIO(), "utf-8")  # some commands write bytes
    started = time.perf_counter()
    cpu_started = time.process_time()
    with patch.object(sys, "argv", [module, *map(str, arguments)]), redirect_stdout(output):
        try:
            runpy.run_module(module, run_name="__main__")
        except SystemExit as ending:
            if ending.code:
                raise
    cpu_seconds = time.process_time() - cpu_started
    output.seek(0)
    return Process(time.perf_counter() - started, cpu_seconds, math.nan, output.read())


def seconds(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def key_size(bits: int) -> list[str]:
    return [f"key_bits={bits}", "insecure_keys=true"]


def check(condition: bool, what: str) -> None:
    if not condition:
        sys.exit(f"WRONG RESULT: {what}")


def show(text: str) -> None:
    print(f"  {text}", flush=True)


def show_ratio(what: str, ratio: float, target: str = "") -> None:
    figure = f"{ratio:,.0f}" if ratio >= 100 else f"{ratio:.2f}"
    show(f"{what}: {figure}x" + (f" (target {target})" if target else ""))


class Skipped(Exception):
    """A job cannot run here, for the reason given."""


@frozen
class Bench:
    scratch: Path
    repeats: int
    data: Path | None
    """A folder with the public data that is not bundled: adult/, heart/, gusto/, medpar.csv."""
    tiny: bool = False
    """A tiny run makes every check, on little data and short keys. Its figures mean nothing."""

    def size(self, full: T, tiny: T) -> T:
        return tiny if self.tiny else full

    def folder(self, name: str) -> Path:
        if self.data is None or not (self.data / name).is_dir():
            raise Skipped(f"it needs --data FOLDER, with {name}/ in it")
        return (self.data / name).resolve()

    def in_turn(self, *contenders: Callable[[], float]) -> list[float]:
        """The median of each contender's figures."""
        turns = [[measure() for measure in contenders] for _ in range(self.repeats)]
        return [median(figures) for figures in zip(*turns, strict=True)]

    def python(self, module: str, *arguments: object) -> Process:
        """`python -m`, as a whole process unless the run is tiny."""
        if self.tiny:
            return _in_this_process(module, *arguments)
        return process(sys.executable, "-m", module, *arguments)

    def settings(self, *overrides: str) -> list[str]:
        """A study's overrides, and after them a tiny run's short key."""
        return [*overrides, *self.size([], key_size(TINY_KEY_BITS))]

    def load(self, scenario: Path, *overrides: str) -> Scenario:
        return load_scenario(scenario, self.settings(*overrides))

    def run_arguments(self, scenario: Path, *overrides: str) -> list[object]:
        return ["run", scenario, *(f"--set={each}" for each in self.settings(*overrides))]

    def run(self, scenario: Path, *overrides: str, flags: tuple[object, ...] = ()) -> Run:
        """A whole `wardsum run`, checked against the same study under `--plaintext`."""
        command = ["wardsum", *self.run_arguments(scenario, *overrides)]
        private, clear = self.scratch / "private", self.scratch / "clear"
        measured = self.python(*command, "--out", private, *flags)
        self.python(*command, "--out", clear, "--plaintext")
        result, expected = (json.loads((at / "result.json").read_text()) for at in (private, clear))
        for name, rank in expected["features"].items():
            check(result["features"][name]["auc"] == rank["auc"], f"the AUC of {name}")
        if result["release"] == "model":
            models = [(at / "model.json").read_bytes() for at in (private, clear)]
            check(models[0] == models[1], "model.json")
        return Run(measured, result, private)
