"""Running a study from Python."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from wardsum.models.records import Table
from wardsum.study.result import Result
from wardsum.study.runner import RunOptions, attempt
from wardsum.study.scenario.loading import load_scenario
from wardsum.study.scenario.settings import Scenario


def run(
    scenario: Scenario | str | os.PathLike[str],
    *,
    data: Mapping[str, Table] | None = None,
    plaintext: bool = False,
    transport: Literal["memory", "simulated"] = "memory",
    seed: int | None = None,
    full_trace: bool = False,
    state: str | os.PathLike[str] | None = None,
    allow: Sequence[str] = (),
) -> Result:
    """Run every party in this process, as `wardsum run` does, but write no result files.

    `data` stands in for parties' files. Raises InputError for a bad scenario, bad data or a
    refusal, and RunFailed if the parties cannot finish.
    """
    options = RunOptions(
        transport="plaintext" if plaintext else transport,
        seed=seed,
        full_trace=full_trace,
        state=None if state is None else Path(state),
        allowed=tuple(allow),
    )
    study = scenario if isinstance(scenario, Scenario) else load_scenario(scenario)
    result = attempt(study, options, data)
    if result.failure:
        raise result.failure
    return result
