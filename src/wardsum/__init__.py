"""Train one risk model across hospitals without pooling their records.

>>> result = wardsum.run("study.toml")
>>> result.save("runs/study")
>>> wardsum.load_model("runs/study").predict(new_patients)
"""

from importlib import import_module
from typing import TYPE_CHECKING

from wardsum.errors import DataError, InputError, Refused, RunFailed, ScenarioError, WardsumError

if TYPE_CHECKING:
    from wardsum.audit.api import audit_study
    from wardsum.audit.findings import Audit
    from wardsum.study.api import run
    from wardsum.study.result import Result
    from wardsum.study.scenario.loading import load_scenario, parse_scenario
    from wardsum.study.scenario.settings import Scenario
    from wardsum.study.scoring import TrainedModel, load_model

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
    "Result": "study.result",
    "Scenario": "study.scenario.settings",
    "TrainedModel": "study.scoring",
    "audit_study": "audit.api",
    "load_model": "study.scoring",
    "load_scenario": "study.scenario.loading",
    "parse_scenario": "study.scenario.loading",
    "run": "study.api",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'wardsum' has no attribute {name!r}")
    return getattr(import_module(f"wardsum.{_HOMES[name]}"), name)
