"""`model.json`. Every statistic is text, so that no JSON reader rounds it."""

import json
from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction
from itertools import chain
from typing import Any, TypeVar

from attrs import field, frozen
from cattrs import BaseValidationError, Converter, override, transform_error
from cattrs.gen import make_dict_unstructure_fn

from wardsum.errors import InputError
from wardsum.models.data.dictionary import (
    DEFAULT_MISSING,
    MAX_LEVELS,
    Category,
    Dictionary,
    Number,
    Outcome,
    are_knots,
    are_spelt,
)
from wardsum.models.data.exact import MAX_DECIMALS, exact_text, parse_exact
from wardsum.models.data.outcomes import ClassOutcome, NumberOutcome, TimeOutcome
from wardsum.models.data.recipe import Recipe
from wardsum.models.families import FAMILIES
from wardsum.models.fits.family import Model
from wardsum.models.fits.risk import Calibration
from wardsum.models.regression.model import RegressionModel

T = TypeVar("T")

FORMATS = (1, 2, 3)
"""The second adds interactions, and outcomes that are not a class. The third adds a number's `cap`
and `transform`, a category's `cuts`, a feature's `column`, `random_sd`, ordinal models, and a
time's `entry`, `censor_at` and `competing`. A model is written in the first that holds it."""


@frozen
class StudyFiles:
    """The study's keys of these names under `[files]`, which `predict` reads new files by."""

    columns: tuple[str, ...] | None = None
    missing: tuple[str, ...] = DEFAULT_MISSING
    recode: Mapping[str, Mapping[str, str]] = field(factory=dict, hash=False)
    scale: Mapping[str, Fraction] = field(factory=dict, hash=False)


def _exactly(value: Any, kind: type) -> Any:
    if type(value) is not kind:
        raise ValueError(f"expected {kind.__name__}")
    return value


converter = Converter(forbid_extra_keys=True)
"""Turns dictionaries and models into JSON values and back, with no coercion."""
converter.register_unstructure_hook(Fraction, exact_text)
converter.register_unstructure_hook_func(lambda kind: kind == frozenset[str], sorted)
converter.register_structure_hook(Fraction, lambda text, _: parse_exact(_exactly(text, str)))
# Stores know their study by a digest of its dictionary, which no unused key or label may change.
_IF_SET, _NEVER = override(omit_if_default=True), override(omit=True)
_CAP_AND_TRANSFORM: dict[str, Any] = {"cap": _IF_SET, "transform": _IF_SET}
_OMITTED: dict[type, dict[str, Any]] = {
    Number: {"knots": _IF_SET, "knot_count": _IF_SET, "limits": _IF_SET, "label": _NEVER}
    | {"column": _IF_SET}
    | _CAP_AND_TRANSFORM,
    Category: {"column": _IF_SET, "cuts": _IF_SET, "label": _NEVER},
    ClassOutcome: {"label": _NEVER},
    StudyFiles: {"recode": _IF_SET, "scale": _IF_SET},
}
for _kind, _keys in _OMITTED.items():
    converter.register_unstructure_hook(_kind, make_dict_unstructure_fn(_kind, converter, **_keys))
converter.register_unstructure_hook_factory(
    lambda kind: isinstance(kind, type) and issubclass(kind, RegressionModel),
    lambda kind: make_dict_unstructure_fn(kind, converter, interactions=_IF_SET, random_sd=_IF_SET),
)
converter.register_structure_hook(int, _exactly)
converter.register_structure_hook(str, _exactly)

# A class has no "type", as in the models and stores from before there were other kinds.
_TYPED_OUTCOMES: dict[str, type] = {"number": NumberOutcome, "time": TimeOutcome}
_OF_A_TIME: dict[str, Any] = dict.fromkeys(["entry", "censor_at", "competing"], _IF_SET)


def _with_type(name: str, kind: type) -> Callable[[Any], dict[str, Any]]:
    fields: Callable[[Any], Any] = make_dict_unstructure_fn(
        kind, converter, label=_NEVER, **_CAP_AND_TRANSFORM, **_OF_A_TIME
    )
    return lambda outcome: {"type": name, **fields(outcome)}


def _outcome(value: Any, _: type) -> Any:
    fields = dict(_exactly(value, dict))
    kind = _TYPED_OUTCOMES[fields.pop("type")] if "type" in fields else ClassOutcome
    return converter.structure(fields, kind)


for _name, _kind in _TYPED_OUTCOMES.items():
    converter.register_unstructure_hook(_kind, _with_type(_name, _kind))
converter.register_structure_hook_func(lambda kind: kind is Outcome, _outcome)
_OF_A_RECIPE: dict[str, Any] = dict.fromkeys(
    ["imputations", "weights", "propensity", "without_terms", "marginal"], _IF_SET
)
converter.register_unstructure_hook(
    Recipe, make_dict_unstructure_fn(Recipe, converter, options=_NEVER, **_OF_A_RECIPE)
)


def dump_model(model: Model, files: StudyFiles, calibration: Calibration | None = None) -> str:
    fields = converter.unstructure(model)
    document = {
        "format": _format_of(model, fields),
        "model": model.model,
        **fields,
        **({"calibration": converter.unstructure(calibration)} if calibration else {}),
        "files": converter.unstructure(files),
    }
    return json.dumps(document, indent=1, ensure_ascii=False) + "\n"


def _format_of(model: Model, fields: Mapping[str, Any]) -> int:
    outcome = model.dictionary.outcome
    numbers = [*model.dictionary.features, *(each.number for each in outcome.measures)]
    if (
        "cuts" in fields
        or "random_sd" in fields
        or _OF_A_TIME.keys() & fields["dictionary"]["outcome"].keys()
        or any(
            x.column or (x.cuts if isinstance(x, Category) else x.transform or x.cap is not None)
            for x in numbers
        )
    ):
        return 3
    return 2 if "interactions" in fields or outcome.kind != "class" else 1


def parse_model(text: str | bytes, source: str) -> tuple[Model, StudyFiles, Calibration | None]:
    try:
        document = json.loads(text)
        if not isinstance(document, dict) or not {"format", "dictionary"} <= document.keys():
            raise ValueError("it has no format version and dictionary")
        if (version := document.pop("format")) not in FORMATS:
            raise ValueError(f"it has format {version!r}, and this release reads formats 1 to 3")
        files = _structure(document.pop("files", None), StudyFiles)
        line = document.pop("calibration", None)
        model = _model(document)
        return model, files, None if line is None else _calibration(line, model)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is not a wardsum model: {error}") from None


def _structure(value: Any, kind: type[T]) -> T:
    try:
        return converter.structure(value, kind)
    except BaseValidationError as error:
        raise ValueError(transform_error(error)[0]) from None
    except (AttributeError, TypeError):
        raise ValueError("a part of it is missing, or is not an object") from None


def _model(document: dict[str, Any]) -> Model:
    kind = document.get("model")
    types = {name: each.model_type for name, each in FAMILIES.items() if each.model_type}
    if not isinstance(kind, str) or kind not in types:
        raise ValueError(f"its model is none of {', '.join(types)}")
    model = _structure(document, types[kind])
    if model.dictionary.outcome.kind not in FAMILIES[kind].outcomes:
        raise ValueError("its kind of outcome does not fit its model")
    for entry in chain(_flaws(model.dictionary), model.flaws()):
        raise ValueError(f"its entry for {entry} is out of range or does not fit its dictionary")
    return model


def _calibration(value: Any, model: Model) -> Calibration:
    line, family = _structure(value, Calibration), FAMILIES[model.model]
    applies = (
        family.can_be_validated and not family.gives_risk and model.dictionary.outcome.positive
    )
    if not (applies and abs(line.intercept) < 2**64 and 0 <= line.slope < 2**64):
        raise ValueError("its calibration is out of range or does not fit its model")
    return line


def _has_fitting_cuts(category: Category) -> bool:
    cuts = category.cuts
    return cuts is None or (len(cuts) + 1 == len(category.levels) and list(cuts) == sorted({*cuts}))


def _flaws(dictionary: Dictionary) -> Iterator[str]:
    if not dictionary.features:
        yield "features"
    yield from dictionary.outcome.flaws()
    for each in dictionary.features:
        if isinstance(each, Category) and not (are_spelt(each.levels) and _has_fitting_cuts(each)):
            yield each.name
        if isinstance(each, Number) and not (
            0 <= each.decimals <= MAX_DECIMALS
            and 0 < each.bins <= MAX_LEVELS
            and are_knots(each.knots)
        ):
            yield each.name
