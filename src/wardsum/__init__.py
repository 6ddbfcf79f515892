"""Analyse the patients of several hospitals without pooling their records.

>>> result = wardsum.run("study.toml")
>>> print(result)
>>> result.tables["odds-ratios"]
>>> result.report("runs/study")
>>> wardsum.load_model("runs/study").predict(new_patients)
"""

from importlib import import_module
from typing import TYPE_CHECKING

from wardsum.errors import DataError, InputError, Refused, RunFailed, ScenarioError, WardsumError

if TYPE_CHECKING:
    from wardsum.api.result import Result
    from wardsum.api.running import run
    from wardsum.audit.api import audit_study
    from wardsum.audit.findings import Audit
    from wardsum.runtime.scoring import TrainedModel, load_model
    from wardsum.scenario.loading import load_scenario, parse_scenario
    from wardsum.scenario.settings import Scenario

__all__ = [
    "Audit",
    "DataError",
    "InputError",
    "Refused",
    "Result",
    "RunFailed",
    "Scenario",
    "ScenarioError",
    "TrainedModel",
    "WardsumError",
    "audit_study",
    "load_model",
    "load_scenario",
    "parse_scenario",
    "run",
]

# Imported on first use, so that `wardsum --help` need not wait for the cryptography.
_HOMES = {
    "Audit": "audit.findings",
    "Result": "api.result",
    "Scenario": "scenario.settings",
    "TrainedModel": "runtime.scoring",
    "audit_study": "audit.api",
    "load_model": "runtime.scoring",
    "load_scenario": "scenario.loading",
    "parse_scenario": "scenario.loading",
    "run": "api.running",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'wardsum' has no attribute {name!r}")
    return getattr(import_module(f"wardsum.{_HOMES[name]}"), name)
