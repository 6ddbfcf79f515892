"""From `[outcome]`, `[outcomes]` and `[features]` to a study's outcomes and features."""

from collections import Counter
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

from attrs import fields_dict, frozen

from wardsum.models.data import dictionary as d
from wardsum.scenario import keys
from wardsum.scenario.outcomes import build_outcome
from wardsum.scenario.structuring import Place
from wardsum.scenario.values import shown


@frozen
class DeclaredOutcome:
    """An outcome, with what else its table says."""

    outcome: d.Outcome
    times: tuple[Fraction, ...]
    place: Place


@frozen
class Declared:
    """A scenario's outcomes and features, by name. That of `[outcome]` is empty."""

    outcomes: Mapping[str, DeclaredOutcome]
    features: Mapping[str, d.Feature]

    @property
    def codebook(self) -> d.Codebook:
        outcomes = tuple(each.outcome for each in self.outcomes.values())
        return d.Codebook(outcomes, tuple(self.features.values()))


def read_declared(study: keys.Study, top: Place) -> Declared | None:
    """None if any part of them is wrong, which `top` has then been told."""
    before, place = len(top.problems), top / "features"
    if "features" not in top or place.table == {}:
        top.report("features", f"declare from 1 to {d.MAX_FEATURES:,} features")
    features = {name: _feature(name, each, place / name) for name, each in study.features.items()}
    uses = Counter(map(d.fold_text, features))
    for name in features:
        if not name.strip() or len(name) > 1000:
            place.report(name, "a feature's name has from 1 to 1,000 characters")
        elif uses[d.fold_text(name)] > 1:
            place.report(name, "names the same column as the outcome or another feature")

    tables = {name: (each, top / "outcomes" / name) for name, each in study.outcomes.items()}
    tables |= {"": (study.outcome, top / "outcome")} if study.outcome else {}
    if "outcome" not in top and not (top / "outcomes").table:
        top.report("outcome", "is missing; give its column and its classes")
    outcomes = {
        name: DeclaredOutcome(built, given.times, own)
        for name, (given, own) in tables.items()
        if (built := build_outcome(given, own))
    }
    if (
        not outcomes
        or len(outcomes) < len(tables)
        or len(top.problems) > before
        or not place.is_sound
    ):
        return None
    declared = Declared(outcomes, features)
    _require_one_spelling(declared, top)
    return declared if len(top.problems) == before else None


def _require_one_spelling(declared: Declared, top: Place) -> None:
    """A file's header is matched whatever its case, so two spellings would claim one column."""
    spellings: dict[str, str] = {}
    for column in declared.codebook.columns:
        if (first := spellings.setdefault(d.fold_text(column), column)) != column:
            text = f"{shown(column)} names the same column as the outcome or feature {shown(first)}"
            top.report("features", f"{text}; spell them alike")


def given_keys(table: object, kind: type) -> dict[str, Any]:
    """Those of the keys declared by `kind` that the table sets."""
    return {key: value for key in fields_dict(kind) if (value := getattr(table, key)) is not None}


def _feature(name: str, feature: keys.Feature, place: Place) -> d.Feature:
    label = d.Label(feature.label, feature.unit)
    column = None if feature.column == name else feature.column
    if column is not None and not column.strip():
        place.report("column", "is empty; name a column of the files")
    if feature.type == "category" or (feature.type is None and "levels" in place):
        of_numbers = [key for key in fields_dict(keys.Number) if key != "cuts"]
        place.forbid(of_numbers, "belongs to a number, and this is a category")
        levels = _levels(feature, place)
        return d.Category(
            name, levels, feature.missing, column=column, cuts=feature.cuts, label=label
        )
    place.forbid(["levels"], 'belongs to type = "category"')
    if "range" not in place:
        place.forbid(["bins"], "needs a range to divide")
    elif "cuts" in place:
        place.report("range", "give cuts or range, not both")
    given = given_keys(feature, keys.Number)
    if isinstance(feature.knots, int):
        given["knot_count"] = given.pop("knots")
    return d.Number(name, missing=feature.missing, column=column, label=label, **given)


def _levels(feature: keys.Feature, place: Place) -> tuple[d.Level, ...]:
    """A category's levels. With `cuts` they are the bins of a number, and need no names."""
    if "levels" not in place and "cuts" not in place:
        place.report("levels", "is missing; list every level")
    if feature.cuts is None:
        return feature.levels
    if "levels" not in place:
        return tuple(d.Level(name, (name,)) for name in d.bin_labels(feature.cuts))
    if len(feature.levels) != len(feature.cuts) + 1:
        place.report(
            "levels", f"with these cuts, give a name to each of {len(feature.cuts) + 1} bins"
        )
    return feature.levels
