"""One answer of a run, as a typed value. The terminal, the page and `result.json` all show this."""

import json
from fractions import Fraction
from math import isfinite
from pathlib import Path
from typing import Any

from attrs import Factory, asdict, frozen
from cattrs import BaseValidationError, Converter, transform_error
from cattrs.gen import make_dict_unstructure_fn

from wardsum.actors.trace import Traffic
from wardsum.errors import InputError
from wardsum.models.data.dictionary import Label
from wardsum.models.data.exact import parse_exact
from wardsum.models.data.roc import FeatureRank
from wardsum.models.description.baseline import CountedSummary, Entry, NumberSummary
from wardsum.models.description.exclusions import Exclusions
from wardsum.models.families import FAMILIES
from wardsum.models.fits.causal import Balance, MarginalEffect, Weighting
from wardsum.models.fits.coefficients import (
    Coefficient,
    Effect,
    ErrorMethod,
    Imputation,
    JointTest,
    RandomIntercept,
)
from wardsum.models.fits.curves import Curve, CurveDifference, CurvePoint, FollowUp, OutlinePoint
from wardsum.models.fits.family import Family
from wardsum.models.regression.family import RegressionFamily
from wardsum.models.validation.metrics import (
    Accuracy,
    Classification,
    Prognosis,
    Ranking,
    SiteFigures,
    Validation,
)
from wardsum.models.validation.profiling import SiteProfile
from wardsum.releases.policies import RELEASES
from wardsum.releases.release import Release
from wardsum.releases.weights import WEIGHT_BITS
from wardsum.scenario.disclosure import Statement
from wardsum.scenario.settings import Disclosure, Topology
from wardsum.scenario.topologies import TOPOLOGIES

FORMAT = 4


@frozen
class Timings:
    """In seconds."""

    reading: float
    protocol: float
    network: float | None = None
    """In a simulation: how long the messages would take on that network, with no computing."""


@frozen(kw_only=True, repr=False)
class Summary:
    """Each field is the key of that name in `result.json`."""

    format: int = FORMAT
    version: str
    """wardsum's."""
    date: str | None = None
    name: str
    analysis: str | None = None
    label: str | None = None
    """These two name an analysis of a plan."""
    fingerprint: str
    model: Family
    topology: Topology
    method: str = ""
    """How the model was fitted, in words."""
    departures: list[str] = Factory(list)
    """Those of the warnings that say how the model differs from the scenario's."""
    variant: str
    transport: str
    seed: str | None
    key_bits: int | None
    """None if the files were pooled in the clear."""
    insecure_keys: bool
    min_cell: int
    epsilon: float | None
    roles: dict[str, str]
    parties: list[str]
    """Whose patients are in it."""
    without_patients: list[str]
    recipient: str
    release: Release
    where: dict[str, list[str]]
    outcome: str
    positive: str | None
    labels: dict[str, Label] = Factory(dict)
    rows: int | None
    patients: int | None = None
    """It is less than `rows` only if the study names a `patient`. It is None before format 4."""
    patient: str | None = None
    classes: dict[str, int] | None
    classes_are_rounded: bool = False
    """Too few patients were censored, so `classes` is right only to about `min_cell`."""
    features: dict[str, FeatureRank]
    coefficients: dict[str, Coefficient]
    crude: dict[str, Coefficient] = Factory(dict)
    tests: dict[str, JointTest] = Factory(dict)
    subgroups: dict[str, tuple[Effect, ...]] = Factory(dict)
    splines: dict[str, tuple[Effect, ...]] = Factory(dict)
    follow_up: FollowUp | None = None
    curves: dict[str, Curve] = Factory(dict)
    curve_differences: dict[str, CurveDifference] = Factory(dict)
    log_rank: JointTest | None = None
    proportional_hazards: dict[str, JointTest] = Factory(dict)
    proportional_odds: dict[str, JointTest] = Factory(dict)
    errors: ErrorMethod | None = None
    random: RandomIntercept | None = None
    imputation: Imputation | None = None
    weighting: Weighting | None = None
    balance: dict[str, Balance] = Factory(dict)
    marginal: dict[str, MarginalEffect] = Factory(dict)
    log_likelihood: float | None = None
    aic: float | None = None
    profiles: dict[str, SiteProfile] = Factory(dict)
    sites_not_shown: int | None = None
    """With `by_site`: how many of the study's sites have no figures of their own here."""
    left_out: Exclusions | None
    """None if the study opened its table and nothing more."""
    baseline: dict[str, Entry]
    validation: Validation | None
    notes: list[str]
    """The warnings, and then what was joined or left out."""
    warnings: list[str]
    advice: list[str] = Factory(list)
    """Those of the notes that tell the study's author what to change."""
    declared_outputs: list[Disclosure]
    privacy: Statement | None = None
    smallest_count: int | None = None
    """The fewest patients, short of none, in a count that the recipient saw."""
    timings: Timings
    rounds: int
    traffic: dict[str, Traffic]

    @property
    def sizes(self) -> list[int]:
        return list((self.classes or {}).values())

    @property
    def has_repeated_rows(self) -> bool:
        """Whether it analysed several rows for each patient, so that `classes` counts rows."""
        has_intervals = bool(self.follow_up and self.follow_up.entry)
        return self.patient is not None and (self.model.model_type is not None or has_intervals)

    @property
    def holders(self) -> list[str]:
        return [name for name, role in self.roles.items() if role in ("hospital", "owner")]

    @property
    def dropped(self) -> list[str]:
        return [x for x in self.holders if x not in (*self.parties, *self.without_patients)]

    @property
    def only_measured(self) -> bool:
        """Whether the model was fitted elsewhere, and only validated here."""
        return self.validation is not None and not self.validation.folds

    @property
    def has_model(self) -> bool:
        """Whether there is a `model.json` beside it."""
        return self.release.gives_model and self.model.model_type is not None

    @property
    def guarded(self) -> bool:
        """Whether small groups were joined."""
        return self.min_cell > 1

    @property
    def by_weight(self) -> list[tuple[str, FeatureRank]]:
        return sorted(self.features.items(), key=lambda item: -item[1].weight)

    @property
    def effect_title(self) -> str:
        """What a regression's effects are, such as "Odds ratio"."""
        assert isinstance(self.model, RegressionFamily)
        return self.model.effect_title(of_a_class=self.positive is not None)

    def title(self, column: str) -> str:
        return self.labels.get(column, Label()).title(column)

    def term_title(self, term: str) -> str:
        """A regression's term, under its feature's label if that has one."""
        own = self.coefficients.get(term) or self.crude[term]
        if own.feature is None or own.feature not in self.labels:
            return term
        part = f"spline term {own.spline_term}" if own.spline_term else own.level
        return f"{self.title(own.feature)}: {part}" if part else self.title(own.feature)

    def reference(self, term: str) -> str:
        """The level with which a term is compared, if any."""
        own = self.coefficients.get(term) or self.crude[term]
        return (own.reference or "").removeprefix(f"{own.feature}=")

    def document(self) -> dict[str, Any]:
        document: dict[str, Any] = _converter.unstructure(self)
        return document


@frozen
class NoResult:
    """An analysis of a plan that has no result."""

    label: str
    withheld: str
    """The reason."""


PlanSummary = dict[str, Summary | NoResult]
"""A plan's analyses by name, in the scenario's order. At least one of them has a result."""

_OF_THE_RUN = ("format", "version", "date", "name", "fingerprint", "timings", "rounds", "traffic")


def plan_document(plan: PlanSummary) -> dict[str, Any]:
    """What a plan's `result.json` holds."""
    analyses = {k: x.document() if isinstance(x, Summary) else asdict(x) for k, x in plan.items()}
    first = next(each for each in analyses.values() if "withheld" not in each)
    return {key: first[key] for key in _OF_THE_RUN} | {"analyses": analyses}


def read_summary(path: Path) -> Summary:
    found = read_result(path)
    if not isinstance(found, Summary):
        raise InputError(f"{path} is the result of a plan; name a folder under analyses/ beside it")
    return found


def read_result(path: Path) -> Summary | PlanSummary:
    """A `result.json` of any format."""
    try:
        document = json.loads(path.read_bytes())
        if not isinstance(document, dict) or document.get("format") not in range(1, FORMAT + 1):
            raise ValueError(f"it does not have a format up to {FORMAT}, which this release reads")
        if "analyses" not in document:
            return _converter.structure(_from_format_2(_from_format_1(document)), Summary)
        return {
            name: _converter.structure(each, NoResult)
            if "withheld" in each
            else _converter.structure(each, Summary)
            for name, each in document["analyses"].items()
        }
    except OSError as error:
        raise InputError(f"cannot read the result {path}: {error.strerror}") from None
    except BaseValidationError as error:
        raise InputError(f"{path} is not a wardsum result: {transform_error(error)[0]}") from None
    except (AttributeError, RecursionError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a wardsum result: {error}") from None


def _from_format_1(document: dict[str, Any]) -> dict[str, Any]:
    """Format 1 did not keep warnings apart, so its notes are all shown as warnings."""
    if document["format"] != 1:
        return document
    notes = list(document.get("notes", ()))
    if document.get("min_cell", 1) > 1:
        notes.append(
            "This result is from wardsum 0.1, which applied min_cell only after decryption. Its "
            "weights and curves can give small counts away."
        )
    return document | {
        "version": "0.1.0",
        "without_patients": [],
        "coefficients": {},
        "left_out": None,
        "notes": notes,
        "warnings": notes,
    }


def _from_format_2(document: dict[str, Any]) -> dict[str, Any]:
    """Its `method` says that patients were left out, even where `left_out` has none."""
    if document["format"] != 2:
        return document
    method = document.get("method", "").replace(" Patients with a missing value were left out.", "")
    return document | {"method": method}


def _write_rank(rank: FeatureRank) -> dict[str, Any]:
    """Fractions are text, so that no JSON reader rounds them."""
    if rank.curve is None:
        return {"weight": weight_text(rank)}
    return {
        "auc": str(rank.auc),
        "weight": str(rank.weight),
        "bins": rank.bins,
        "roc": [[str(x), str(y)] for x, y in rank.curve],
    }


def weight_text(rank: FeatureRank) -> str:
    """A rounded weight, over its public denominator."""
    return f"{rank.weight * 2**WEIGHT_BITS}/{2**WEIGHT_BITS}"


def _read_rank(value: Any, _: type) -> FeatureRank:
    points = value.get("roc")
    curve = None if points is None else tuple((_exact(x), _exact(y)) for x, y in points)
    return FeatureRank(_exact(value["weight"]), curve, value.get("bins"))


def _exact(text: str) -> Fraction:
    if not 0 <= (value := parse_exact(text)) <= 1:
        raise ValueError("expected a fraction from 0 to 1")
    return value


def _write_validation(validation: Validation) -> dict[str, Any]:
    figures = (
        validation.ranking,
        validation.classification,
        validation.accuracy,
        validation.prognosis,
    )
    parts = [asdict(part) for part in figures if part]
    if validation.sites is not None:
        parts.append({"sites": {name: asdict(each) for name, each in validation.sites.items()}})
    if validation.leave_one_out:
        parts.insert(0, {"leave_one_out": True})
    return {"folds": validation.folds} | {key: x for part in parts for key, x in part.items()}


def _read_validation(value: Any, _: type) -> Validation:
    return Validation(
        int(value["folds"]),
        _converter.structure(value, Ranking) if "auc" in value else None,
        _converter.structure(value, Classification) if "confusion" in value else None,
        _converter.structure(value["sites"], dict[str, SiteFigures]) if "sites" in value else None,
        _converter.structure(value, Accuracy) if "rmse" in value else None,
        _converter.structure(value, Prognosis) if "c_index" in value else None,
        bool(value.get("leave_one_out")),
    )


def _read_number(value: Any, _: type) -> float:
    if not isfinite(value):
        raise ValueError("expected a finite number")
    return float(value)


def _read_entry(value: Any, _: object) -> Entry:
    kind: type[Entry] = CountedSummary if "lines" in value else NumberSummary
    return _converter.structure(value, kind)


_converter = Converter()
_converter.register_structure_hook(float, _read_number)
for _kind in (Exclusions, OutlinePoint, CurvePoint):
    _converter.register_unstructure_hook(
        _kind, make_dict_unstructure_fn(_kind, _converter, _cattrs_omit_if_default=True)
    )
_converter.register_structure_hook(Entry, _read_entry)
_converter.register_structure_hook(FeatureRank, _read_rank)
_converter.register_unstructure_hook(FeatureRank, _write_rank)
_converter.register_structure_hook(Validation, _read_validation)
_converter.register_unstructure_hook(Validation, _write_validation)
_converter.register_structure_hook(Family, lambda name, _: FAMILIES[name])
_converter.register_structure_hook(Topology, lambda name, _: TOPOLOGIES[name])
_converter.register_structure_hook(Release, lambda name, _: RELEASES[name])
for _named in (Family, Topology, Release):
    _converter.register_unstructure_hook(_named, lambda each: each.name)
