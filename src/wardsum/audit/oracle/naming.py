"""The slots of a table by their names, for a witness that a reader can check."""

from collections.abc import Mapping
from fractions import Fraction

from wardsum.models.data.bins import Bins
from wardsum.models.data.dictionary import Dictionary, Number
from wardsum.models.data.exact import exact_text
from wardsum.models.data.schema import Schema
from wardsum.models.data.strata import Cohort
from wardsum.text import listed

Slots = Mapping[int, int]
"""Some of a vector's values, by position."""


def slot_meanings(schema: Schema) -> list[tuple[str, str, str, int]]:
    """For each slot: a column, what is said of it, a class, and the scale of the slot's value."""
    recipe = schema.recipe
    meanings = [(recipe.dictionary.outcome.column, "", name, 1) for name in recipe.classes]
    for feature, bins in zip(recipe.dictionary.features, schema.bins, strict=True):
        if feature.name in schema.left_out:
            continue
        if bins is not None:
            meanings += [(feature.name, x, y, 1) for x in bins.labels for y in recipe.classes]
        elif isinstance(feature, Number):
            moments = list(enumerate(["count", "sum", "sum of squares"]))
            meanings += [
                (feature.name, moment, name, feature.scale**power)
                for name in recipe.classes
                for power, moment in moments
            ]
    return meanings


def named(schema: Schema | None, values: Slots) -> dict[str, int | str]:
    """Values by what they count. What JavaScript could not read exactly is text."""
    meanings, result = slot_meanings(schema) if schema else None, dict[str, int | str]()
    for slot, value in values.items():
        column, part, group, scale = meanings[slot] if meanings else ("", "", "", 1)
        name = f"{column} {part}, {group}" if part else f"{column} {group}"
        exact = value if scale == 1 and abs(value) < 2**53 else exact_text(Fraction(value, scale))
        result[f"slot {slot}" if name in result or not meanings else name] = exact
    return result


def patient(schema: Schema, values: Slots) -> dict[str, str]:
    """One row's class, and its bin or value in each feature."""
    meanings, row = slot_meanings(schema), {}
    gaussian = {
        feature.name
        for feature, bins in zip(schema.recipe.dictionary.features, schema.bins, strict=True)
        if bins is None
    }
    for slot in sorted(filter(values.__getitem__, values)):
        column, part, group, scale = meanings[slot]
        if column not in gaussian:
            row[column] = part or group
        elif part != "sum of squares":
            row[column] = exact_text(Fraction(values[slot], scale)) if part == "sum" else "0"
    return row


def cohort_in_words(dictionary: Dictionary, cohort: Cohort) -> str:
    conditions = []
    for name, levels in cohort.items():
        labels = Bins.public(dictionary.by_name[name]).labels
        conditions.append(f"{name} {' or '.join(labels[at] for at in levels)}")
    return f"those with {listed(conditions)}" if cohort else "all patients"
