"""`wardsum run`."""

from pathlib import Path
from typing import Literal

from wardsum.cli.options import AllowDifference, Allowed, Overrides
from wardsum.errors import InputError


def run(
    scenario: Path,
    *,
    out: Path | None = None,
    overrides: Overrides = (),
    report: bool = False,
    plaintext: bool = False,
    transport: Literal["memory", "simulated", "tls"] = "memory",
    seed: int | None = None,
    trace: Literal["default", "full"] = "default",
    state: Path | None = None,
    allowed: Allowed = (),
    allow_difference: AllowDifference = False,
) -> None:
    """Run every party of a study, print the result and write its files.

    Parameters
    ----------
    scenario
        The study's TOML file.
    out
        The folder for the run's files. By default, runs/ and the scenario's name.
    report
        Also write report.html.
    plaintext
        Pool the files and fit with no cryptography, for comparison.
    transport
        "simulated" has virtual time, and the scenario's faults. "tls" is a process for each
        party, on loopback.
    seed
        Repeat a simulated run exactly.
    trace
        "full" also records payloads, keys, random draws and rows. It is as secret as the data.
    state
        A folder in which the parties remember uploads, budgets and rosters from run to run.
    """
    from wardsum.cli.summary import finish
    from wardsum.cli.terminal import watching
    from wardsum.runtime.folder import check_room
    from wardsum.runtime.local import Permissions
    from wardsum.runtime.options import RunOptions
    from wardsum.runtime.runner import attempt
    from wardsum.scenario.loading import load_scenario

    if plaintext and transport != "memory":
        raise InputError("--plaintext sends no messages, so it takes no --transport")
    study = load_scenario(scenario, overrides)
    out = out or Path("runs", scenario.stem)
    # Parties that remember their runs may refuse to repeat one.
    keep_earlier = state is not None
    check_room(out, keep_earlier=keep_earlier)
    with watching() as observer:
        options = RunOptions(
            transport="plaintext" if plaintext else transport,
            seed=seed,
            full_trace=trace == "full",
            state=state,
            allowed=Permissions(allowed, allow_difference),
            observer=observer,
        )
        if transport == "tls":
            from wardsum.deploy.loopback import attempt_on_loopback

            result = attempt_on_loopback(scenario, study, options)
        else:
            result = attempt(study, options)
    finish(result, out, report=report, keep_earlier=keep_earlier)
