"""From a scenario's file or mapping, and any `--set` overrides, to a checked Scenario."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from wardsum.errors import DataError, InputError, ScenarioError
from wardsum.scenario.building import build_scenario
from wardsum.scenario.mappings import as_toml
from wardsum.scenario.measuring import Finished
from wardsum.scenario.settings import Scenario, Source
from wardsum.scenario.splitting import StandIns
from wardsum.scenario.structuring import Place
from wardsum.scenario.toml_parsing import apply_override, parse_toml
from wardsum.scenario.values import Invalid
from wardsum.tables.text import decode_text

MAX_SCENARIO_BYTES = 4 * 2**20
_MOST_PROBLEMS = 100
_WITHOUT_A_FILE = "the scenario"


def load_scenario(
    path: str | os.PathLike[str] | Mapping[str, Any],
    overrides: Sequence[str] = (),
    *,
    given: Finished | None = None,
    stand_ins: StandIns | None = None,
) -> Scenario:
    """Load a scenario from its file, or from a mapping with a file's keys.

    Each override is `KEY=VALUE`, as after `--set`. With a `given` model, the study measures that
    model in place of fitting one. A data file is read only to find the sites of `split_by`.
    Raises ScenarioError, listing all flaws.
    """
    if isinstance(path, Mapping):
        try:
            text = as_toml(path)
        except Invalid as invalid:
            raise ScenarioError(_WITHOUT_A_FILE, [str(invalid)]) from None
        return parse_scenario(text, overrides, given=given, stand_ins=stand_ins)
    path = Path(path)
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_SCENARIO_BYTES + 1)
        if len(raw) > MAX_SCENARIO_BYTES:
            raise DataError(f"it is past the limit of {MAX_SCENARIO_BYTES:,} bytes")
        text = decode_text(raw)
    except OSError as error:
        raise InputError(f"cannot read the scenario {path}: {error.strerror}") from None
    except DataError as error:
        raise ScenarioError(str(path), [str(error)]) from None
    return parse_scenario(text, overrides, path.parent, str(path), given=given, stand_ins=stand_ins)


def parse_scenario(
    text: str,
    overrides: Sequence[str] = (),
    folder: Path = Path(),
    label: str = _WITHOUT_A_FILE,
    *,
    given: Finished | None = None,
    stand_ins: StandIns | None = None,
) -> Scenario:
    """Paths in `text` are relative to `folder`."""
    try:
        document = parse_toml(text)
    except Invalid as invalid:
        raise ScenarioError(label, [str(invalid)]) from None
    for override in overrides:
        apply_override(override, document)
    top = Place(document, problems=[])
    source = Source(text, tuple(overrides), folder)
    scenario = build_scenario(top, source, given, stand_ins or {})
    if scenario and not top.problems:
        return scenario
    problems = list(dict.fromkeys(top.problems))
    if len(problems) > _MOST_PROBLEMS:
        problems[_MOST_PROBLEMS:] = [f"... and {len(problems) - _MOST_PROBLEMS:,} more"]
    raise ScenarioError(label, problems)
