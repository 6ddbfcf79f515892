"""`model.json`. Every statistic is text, so that no JSON reader rounds it."""

import json
from fractions import Fraction
from itertools import pairwise
from typing import Any, TypeVar

from attrs import frozen
from cattrs import BaseValidationError, Converter, transform_error

from wardsum.errors import InputError
from wardsum.models.bins import Bins
from wardsum.models.dictionary import DEFAULT_MISSING, MAX_LEVELS, Dictionary, Number
from wardsum.models.exact import MAX_DECIMALS, exact_text, parse_exact
from wardsum.models.fitting import Model
from wardsum.models.naive_bayes import CountedFeature, GaussianFeature, NaiveBayes
from wardsum.models.rimarc import RankedFeature, Rimarc

T = TypeVar("T")

FORMAT = 1


@frozen
class StudyFiles:
    """The study's `files.columns` and `files.missing`, which `predict` reads new files by."""

    columns: tuple[str, ...] | None = None
    missing: tuple[str, ...] = DEFAULT_MISSING


def _exactly(value: Any, kind: type) -> Any:
    if type(value) is not kind:
        raise ValueError(f"expected {kind.__name__}")
    return value


converter = Converter(forbid_extra_keys=True)
"""Turns dictionaries and models into JSON values and back, with no coercion."""
converter.register_unstructure_hook(Fraction, exact_text)
converter.register_structure_hook(Fraction, lambda text, _: parse_exact(_exactly(text, str)))
converter.register_structure_hook(int, _exactly)
converter.register_structure_hook(str, _exactly)


def model_to_json(model: Model) -> dict[str, Any]:
    document: dict[str, Any] = converter.unstructure(model)
    return document


def model_from_json(document: dict[str, Any], dictionary: Dictionary | None = None) -> Model:
    """`dictionary` stands in for the document's own. Raises ValueError on any flaw."""
    if dictionary is not None:
        document = document | {"dictionary": converter.unstructure(dictionary)}
    kind: type[Model] = Rimarc if document.get("model") == "rimarc" else NaiveBayes
    model = _structure(document, kind)
    _check(model)
    return model


def dump_model(model: Model, files: StudyFiles) -> str:
    document = {"format": FORMAT, **model_to_json(model), "files": converter.unstructure(files)}
    return json.dumps(document, indent=1, ensure_ascii=False) + "\n"


def parse_model(text: str | bytes, source: str) -> tuple[Model, StudyFiles]:
    try:
        document = json.loads(text)
        if not isinstance(document, dict) or not {"format", "dictionary"} <= document.keys():
            raise ValueError("it has no format version and dictionary")
        if (version := document.pop("format")) != FORMAT:
            raise ValueError(f"it has format {version!r}, and this release reads format {FORMAT}")
        files = _structure(document.pop("files", None), StudyFiles)
        return model_from_json(document), files
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is not a wardsum model: {error}") from None


def _structure(value: Any, kind: type[T]) -> T:
    try:
        return converter.structure(value, kind)
    except BaseValidationError as error:
        raise ValueError(transform_error(error)[0]) from None
    except TypeError:
        raise ValueError("a part of it is missing, or is not an object") from None


def _check(model: Model) -> None:
    """Refuse a file that is well typed but would score wrongly, or not at all."""
    declared = {feature.name: feature for feature in model.dictionary.features}
    outcome = model.dictionary.outcome
    _require(bool(declared), "features")
    needs_none = isinstance(model, NaiveBayes) and outcome.positive is None
    _require(needs_none or outcome.positive in outcome.names, "positive")
    for each in declared.values():
        if isinstance(each, Number):
            _require(0 <= each.decimals <= MAX_DECIMALS and 0 < each.bins <= MAX_LEVELS, each.name)
    if isinstance(model, Rimarc):
        _require(0 <= model.base_rate <= 1, "base_rate")
        classes = set()
    else:
        classes = set(model.priors)
        _require(bool(classes) and classes <= set(model.dictionary.outcome.names), "priors")
        _require(all(map(_is_probability, model.priors.values())), "priors")
    for feature in model.features:
        _require(feature.name in declared, feature.name)
        entry = declared[feature.name]
        if isinstance(feature, GaussianFeature):
            sound = isinstance(entry, Number) and set(feature.means) == classes
            sound &= set(feature.variances) == classes
            sound &= all(abs(mean) < 2**64 for mean in feature.means.values())
            sound &= all(2.0**-400 < each < 2**130 for each in feature.variances.values())
        else:
            sound = isinstance(entry, Number) == (feature.cuts is not None)
            sound &= all(low < high for low, high in pairwise(feature.cuts or ()))
            sound &= _has_sound_bins(feature, set(Bins(entry, feature.cuts).labels), classes)
        _require(sound, feature.name)


def _has_sound_bins(
    feature: RankedFeature | CountedFeature, labels: set[str], classes: set[str]
) -> bool:
    if isinstance(feature, RankedFeature):
        shares = [feature.weight, *feature.scores.values()]
        return set(feature.scores) <= labels and all(0 <= share <= 1 for share in shares)
    return set(feature.probabilities) <= labels and all(
        set(each) == classes and all(map(_is_probability, each.values()))
        for each in feature.probabilities.values()
    )


def _is_probability(value: Fraction) -> bool:
    return 2.0**-400 < value <= 1


def _require(condition: bool, entry: str) -> None:
    if not condition:
        raise ValueError(f"its entry for {entry} is out of range or does not fit its dictionary")
