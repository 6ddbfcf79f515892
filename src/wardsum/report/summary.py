"""The part of `result.json` that a page may show.

Exact fractions become floats here, so that no template can print one: a denominator is a count.
"""

import json
from fractions import Fraction
from math import isfinite
from pathlib import Path
from typing import Any, Literal

from attrs import frozen
from cattrs import BaseValidationError, Converter, transform_error

from wardsum.actors.trace import Traffic
from wardsum.errors import InputError
from wardsum.models.baseline import CountedSummary, NumberSummary
from wardsum.models.exact import parse_exact
from wardsum.models.validation.metrics import Classification, Ranking, Validation
from wardsum.runtime.result import FORMAT, Timings
from wardsum.scenario.disclosure import Disclosure

Entry = CountedSummary | NumberSummary


@frozen
class Rank:
    weight: float
    auc: float | None = None
    roc: tuple[tuple[float, float], ...] = ()


@frozen
class Summary:
    name: str
    fingerprint: str
    model: Literal["rimarc", "naive-bayes"]
    topology: Literal["ring", "star", "cloud"]
    variant: str
    transport: str
    key_bits: int | None
    """None if the files were pooled in the clear."""
    min_cell: int
    epsilon: float | None
    roles: dict[str, str]
    parties: list[str]
    recipient: str
    release: Literal["model", "curve", "weights"]
    where: dict[str, list[str]]
    outcome: str
    positive: str | None
    classes: dict[str, int] | None
    features: dict[str, Rank]
    baseline: dict[str, Entry]
    validation: Validation | None
    notes: list[str]
    declared_outputs: list[Disclosure]
    timings: Timings
    rounds: int
    traffic: dict[str, Traffic]

    @property
    def sizes(self) -> list[int]:
        return list((self.classes or {}).values())

    @property
    def holders(self) -> list[str]:
        return [name for name, role in self.roles.items() if role in ("hospital", "owner")]

    @property
    def guarded(self) -> bool:
        """Whether small groups are kept off the page."""
        return self.min_cell > 1


def read_summary(path: Path) -> Summary:
    try:
        document = json.loads(path.read_bytes())
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise ValueError(f"it does not have format {FORMAT}, which this release reads")
        return _converter.structure(document, Summary)
    except OSError as error:
        raise InputError(f"cannot read the result {path}: {error.strerror}") from None
    except BaseValidationError as error:
        raise InputError(f"{path} is not a wardsum result: {transform_error(error)[0]}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a wardsum result: {error}") from None


def _number(value: Any, _: type) -> float:
    number: Fraction | float = parse_exact(value) if isinstance(value, str) else value
    if not isfinite(number):
        raise ValueError("expected a finite number")
    return float(number)


def _entry(value: Any, _: object) -> Entry:
    kind: type[Entry] = CountedSummary if "lines" in value else NumberSummary
    return _converter.structure(value, kind)


def _validation(value: Any, _: type) -> Validation:
    return Validation(
        int(value["folds"]),
        _converter.structure(value, Ranking) if "auc" in value else None,
        _converter.structure(value, Classification) if "confusion" in value else None,
    )


_converter = Converter()
_converter.register_structure_hook(float, _number)
_converter.register_structure_hook(Entry, _entry)
_converter.register_structure_hook(Validation, _validation)
