"""Timing whole processes and calls. Contenders take turns, so that noise falls on all alike."""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

from attrs import frozen

ROOT = Path(__file__).parents[1]
SCENARIOS = ROOT / "scenarios"
WARDSUM = (sys.executable, "-m", "wardsum")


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


class NoData(Exception):
    """A job needs a public data set that was not given."""


@frozen
class Bench:
    scratch: Path
    repeats: int
    data: Path | None
    """A folder with the public data that is not bundled, in adult/, heart/ and gusto/."""

    def folder(self, name: str) -> Path:
        if self.data is None or not (self.data / name).is_dir():
            raise NoData(name)
        return (self.data / name).resolve()

    def in_turn(self, *contenders: Callable[[], float]) -> list[float]:
        """The median of each contender's figures."""
        turns = [[measure() for measure in contenders] for _ in range(self.repeats)]
        return [median(figures) for figures in zip(*turns, strict=True)]

    def run(self, scenario: Path, *overrides: str, flags: tuple[object, ...] = ()) -> Run:
        """A whole `wardsum run`, checked against the same study under `--plaintext`."""
        command = [*WARDSUM, "run", scenario, *(f"--set={each}" for each in overrides)]
        private, clear = self.scratch / "private", self.scratch / "clear"
        measured = process(*command, "--out", private, *flags)
        process(*command, "--out", clear, "--plaintext")
        result, expected = (json.loads((at / "result.json").read_text()) for at in (private, clear))
        for name, rank in expected["features"].items():
            check(result["features"][name]["auc"] == rank["auc"], f"the AUC of {name}")
        if result["release"] == "model":
            models = [(at / "model.json").read_bytes() for at in (private, clear)]
            check(models[0] == models[1], "model.json")
        return Run(measured, result, private)
