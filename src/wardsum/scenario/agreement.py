"""The settings that the parties must agree on, in the form in which they are digested and compared.

Stores and traces hold these digests, so a study that sets nothing new must keep the ones it had.
"""

import hashlib
import json
from typing import TYPE_CHECKING, Any

from attrs import asdict, evolve, fields_dict

from wardsum.models.data.dictionary import fold_text
from wardsum.models.data.options import RegressionOptions
from wardsum.models.model_format import converter
from wardsum.models.regression.family import RegressionFamily

if TYPE_CHECKING:
    from wardsum.scenario.settings import Scenario


def stored_settings(scenario: "Scenario") -> dict[str, Any]:
    """All that an upload depends on. A cloud's store is bound to these for good."""
    return {
        "model": _model_settings(scenario),
        "outcome": converter.unstructure(scenario.dictionary.outcome),
        "features": [converter.unstructure(each) for each in scenario.dictionary.features],
        "key_bits": scenario.key_bits,
        "max_rows": scenario.max_rows,
        "data holders": [scenario.holders, scenario.dealer],
        "privacy.epsilon": str(scenario.epsilon),
        "cloud.layout": scenario.layout.name,
        "cloud.strata": scenario.strata,
        **plan_settings(scenario),
    }


def plan_settings(scenario: "Scenario") -> dict[str, Any]:
    """Each analysis under its own key, so that a party can be told which one differs."""
    settings: dict[str, Any] = {
        f"analyses.{each.name}": [
            converter.unstructure(evolve(each, label="")),
            round_settings(scenario.of(each)),
        ]
        for each in scenario.analyses
    }
    return settings and settings | {"analyses": [each.name for each in scenario.analyses]}


def _model_settings(scenario: "Scenario") -> object:
    if scenario.given:
        return [scenario.recipe.kind, "validated"]
    return (
        [scenario.recipe.kind, "complete cases"]
        if scenario.recipe.complete_cases
        else scenario.recipe.kind
    )


def _regression_settings(scenario: "Scenario") -> dict[str, Any]:
    """A study that sets none of the later ones keeps the fingerprint that it always had."""
    recipe = scenario.recipe
    table = recipe.kind if isinstance(scenario.family, RegressionFamily) else "logistic"
    later: dict[str, Any] = {
        f"{table}.interactions": recipe.interactions,
        f"{table}.site": recipe.adjusts_for_site,
        f"{table}.se": recipe.robust_errors,
        f"{table}.cluster": recipe.cluster and [recipe.cluster.column],
        f"{table}.random": recipe.random and [recipe.random.column],
        "patient": recipe.patient,
        # Only beside these two does it matter whether the default errors are asked for by name.
        f"{table}.se, as given": (recipe.patient or recipe.random) and recipe.errors,
        f"{table}.crude": recipe.crude,
        f"{table}.imputations": recipe.imputations,
        f"{table}.weights": recipe.weights,
        f"{table}.propensity": converter.unstructure(recipe.propensity),
        f"{table}.marginal": recipe.marginal,
        "the features that have no term": recipe.without_terms,
        "outcome.times": list(map(str, recipe.times)),
        "privacy.publish": sorted(recipe.published),
    }
    # Any options that the family has added, such as `curves`.
    usual = fields_dict(RegressionOptions) if isinstance(recipe.options, RegressionOptions) else ()
    for key, value in asdict(recipe.options).items() if recipe.options else ():
        if key not in usual and value is not None:
            later[f"{recipe.kind}.{key}"] = str(value)
    return {f"{table}.ridge": str(recipe.ridge)} | {key: x for key, x in later.items() if x}


def round_settings(scenario: "Scenario") -> dict[str, Any]:
    """What the further rounds depend on, besides the uploads."""
    given = scenario.given and converter.unstructure(
        [scenario.given.model, scenario.given.calibration]
    )
    return {
        "validation.folds": scenario.folds,
        "validation.by_site": scenario.by_site,
        **_regression_settings(scenario),
        "the model to validate": given and digest_json(given).hex(),
    }


def agreed_settings(scenario: "Scenario") -> dict[str, Any]:
    """All that the parties must agree on: no path, address or other matter of one site."""
    return stored_settings(scenario) | {
        "name": fold_text(scenario.name),
        "topology": scenario.topology.name,
        "variant": [scenario.variant, scenario.mask_bound],
        "parties": [[x.name, x.role, x.release.name] for x in scenario.parties.values()],
        **({"min_hospitals": scenario.needed} if scenario.needed < len(scenario.holders) else {}),
        "privacy.min_cell": scenario.recipe.min_cell,
        "privacy.budget": str(scenario.budget),
        **round_settings(scenario),
        "cloud.approved": scenario.approved,
    }


def digest_json(value: object) -> bytes:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).digest()
