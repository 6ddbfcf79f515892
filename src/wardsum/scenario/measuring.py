"""A scenario that measures a finished model, in place of fitting one."""

from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Protocol

from attrs import evolve

from wardsum.models.analysing import Given
from wardsum.models.data.dictionary import Category, Dictionary, Feature, Level, Number
from wardsum.models.data.exact import exact_text
from wardsum.models.families import FAMILIES
from wardsum.models.fits.family import Model
from wardsum.models.fits.risk import Calibration
from wardsum.models.model_format import StudyFiles
from wardsum.scenario.outcomes import outcome_keys
from wardsum.scenario.settings import Scenario
from wardsum.scenario.toml_writing import entry, literal
from wardsum.text import listed


class Finished(Protocol):
    """What `model.json` holds."""

    @property
    def fitted(self) -> Model: ...

    @property
    def files(self) -> StudyFiles: ...

    @property
    def calibration(self) -> Calibration | None: ...


def measuring(scenario: Scenario, finished: Finished, problems: list[str]) -> Scenario:
    """Sites read their files by the scenario's spellings, into the model's columns."""
    model, family = finished.fitted, FAMILIES[finished.fitted.model]
    found = list(_misfits(scenario.dictionary, model.dictionary))
    if not family.can_be_validated:
        found.append(f"model: {family.title} cannot be validated")
    if scenario.epsilon or scenario.printed or scenario.strata:
        found.append("a validation takes no privacy.epsilon, paper variant or cloud.strata")
    problems += found
    if found:
        return scenario
    own = scenario.dictionary.by_name
    features = tuple(_as_in_the_model(own[each.name], each) for each in model.dictionary.features)
    recipe = family.recipe(
        Dictionary(scenario.dictionary.outcome, features), scenario.recipe.min_cell
    )
    published = scenario.recipe.published.intersection(model.dictionary.by_name)
    return evolve(
        scenario,
        # The table only describes the patients.
        recipe=evolve(
            recipe, bins_numbers=False, published=published, patient=scenario.recipe.patient
        ),
        files=finished.files,
        folds=None,
        given=Given(model, finished.calibration),
    )


def _as_in_the_model(own: Feature, theirs: Feature) -> Feature:
    if isinstance(own, Category) and isinstance(theirs, Category):
        by_name = {level.name: level for level in own.levels}
        return evolve(own, levels=tuple(by_name[level.name] for level in theirs.levels))
    return evolve(theirs, missing=own.missing, column=own.column, label=own.label)


def _misfits(own: Dictionary, theirs: Dictionary) -> Iterator[str]:
    outcome = theirs.outcome
    if (own.outcome.names, own.outcome.description) != (outcome.names, outcome.description):
        yield f"outcome: the model has {outcome.description}"
    declared = own.by_name
    for feature in theirs.features:
        if type(declared.get(feature.name)) is not type(feature):
            yield f"features.{feature.name}: the model needs it, as a {feature.type}"
        elif _names(declared[feature.name]) != (levels := _names(feature)):
            yield f"features.{feature.name}: the model has the levels {listed(levels)}"
        elif _cuts(declared[feature.name]) != (cuts := _cuts(feature)):
            theirs_has = f"cuts = {literal(cuts)}" if cuts else "no cuts"
            yield f"features.{feature.name}: the model has {theirs_has}"


def _cuts(feature: Feature) -> list[Decimal] | None:
    """Those of a category of a number, as a scenario writes them."""
    cuts = feature.cuts if isinstance(feature, Category) else None
    return None if cuts is None else [Decimal(exact_text(each)) for each in cuts]


def _names(feature: Feature) -> list[str]:
    return [] if isinstance(feature, Number) else sorted(level.name for level in feature.levels)


def scenario_of_a_file(finished: Finished, data: Path) -> str:
    """The text of a scenario in which one party holds this file, read as the model's own were."""
    dictionary, files = finished.fitted.dictionary, finished.files
    keys: dict[str, object] = {
        "name": f"Validation on {data.name}",
        "model": "naive-bayes",  # the one that asks nothing of a dictionary
        "topology": "cloud",
        "files": {
            "missing": files.missing,
            "columns": files.columns,
            "recode": files.recode,
            "scale": {name: Decimal(exact_text(each)) for name, each in files.scale.items()},
        },
        "outcome": outcome_keys(dictionary.outcome),
        "features": {
            each.name: {
                "type": each.type,
                "column": each.column,
                "missing": each.missing,
                "cuts": _cuts(each),
                "levels": _levels(each.levels) if isinstance(each, Category) else None,
            }
            for each in dictionary.features
        },
        "parties": {
            "file": {"role": "owner", "data": str(data)},
            **{role: {"role": role} for role in ("cloud", "researcher")},
        },
    }
    return "\n".join(entry(key, value) for key, value in keys.items())


def _levels(levels: tuple[Level, ...]) -> dict[str, tuple[str, ...]]:
    return {level.name: level.spellings for level in levels}
