"""Running a study from Python."""

import logging
import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from wardsum.actors.party import Observer
from wardsum.api.result import Result
from wardsum.errors import DataError, InputError, did_you_mean
from wardsum.models.data.site import CAUSES
from wardsum.runtime.local import Permissions
from wardsum.runtime.options import RunOptions
from wardsum.runtime.runner import attempt
from wardsum.runtime.sites import data_file
from wardsum.scenario.loading import load_scenario
from wardsum.scenario.settings import Scenario
from wardsum.tables.frame import Frame
from wardsum.tables.reader import DataFile


class _Log(Observer):
    def note(self, party: str, text: str) -> None:
        logging.getLogger("wardsum").info("%s: %s", party, text)


def run(
    scenario: Scenario | Mapping[str, Any] | str | os.PathLike[str],
    *,
    data: Mapping[str, Any] | None = None,
    plaintext: bool = False,
    transport: Literal["memory", "simulated"] = "memory",
    seed: int | None = None,
    full_trace: bool = False,
    state: str | os.PathLike[str] | None = None,
    allow: Sequence[str] = (),
    allow_difference: bool = False,
) -> Result:
    """Run every party in this process, as `wardsum run` does, but write no result files.

    The scenario is a file's path, a mapping with a file's keys, or one that is already loaded.
    `data` stands in for parties' files: for each name under `[parties]`, a data frame, a mapping
    of columns, a list of dicts or a path. In a mapping, a party's own `data` may be such rows too.
    Raises InputError for a bad scenario, bad data or a refusal, and RunFailed if the parties
    cannot finish.
    """
    if transport not in ("memory", "simulated"):
        raise InputError(f'transport is "memory" or "simulated" in Python, not {transport!r}')
    if plaintext and transport != "memory":
        raise InputError("plaintext=True sends no messages, so it takes no transport")
    if data is not None and not isinstance(data, Mapping):
        raise InputError('data gives each party its own rows, as in data={"north": rows}')
    options = RunOptions(
        transport="plaintext" if plaintext else transport,
        seed=seed,
        full_trace=full_trace,
        state=None if state is None else Path(state),
        allowed=Permissions((allow,) if isinstance(allow, str) else tuple(allow), allow_difference),
        observer=_Log(),
    )
    if isinstance(scenario, Mapping):
        scenario, own_rows = _without_rows(scenario)
        data = {**own_rows, **(data or {})}
    origins = {name: _origin(name, rows) for name, rows in (data or {}).items()}
    if not isinstance(scenario, Scenario):
        scenario = load_scenario(scenario, stand_ins=origins)
    tables = {name: _table(scenario, name, origin) for name, origin in origins.items()}
    result = attempt(scenario, options, tables)
    if result.failure:
        raise result.failure
    for name, table in tables.items():
        # Every other cause is one that the scenario asks for.
        for cause in ("no_outcome", "no_exposure"):
            if count := getattr(table.summary.all_left_out, cause):
                text = f"{name}: rows left out for having {CAUSES[cause]}: {count:,}"
                warnings.warn(text, stacklevel=2)
    return Result.showing(result)


def _without_rows(keys: Mapping[str, Any]) -> tuple[Mapping[str, Any], dict[str, Any]]:
    """Split a scenario's keys from any rows that stand where a party's path would."""
    parties = keys.get("parties")
    if not isinstance(parties, Mapping):
        return keys, {}
    rows = {
        name: party["data"]
        for name, party in parties.items()
        if isinstance(party, Mapping)
        and not isinstance(party.get("data"), str | os.PathLike | None)
    }
    emptied = {name: {**parties[name], "data": None} for name in rows}
    return {**keys, "parties": {**parties, **emptied}}, rows


def _origin(name: str, rows: Any) -> Path | Frame:
    try:
        return Path(rows) if isinstance(rows, str | os.PathLike) else Frame.of(rows)
    except DataError as error:
        raise DataError(f"{name}: {error}") from None


def _table(study: Scenario, name: str, origin: Path | Frame) -> DataFile:
    sources = {party.data.entry: party.data for party in study.parties.values() if party.data}
    if name not in sources:
        raise InputError(f"data: {name!r} is no data holder{did_you_mean(str(name), sources)}")
    return data_file(study, sources[name], origin)
