"""Telling the user what the rule joined or left out, and what can be done about it."""

from collections.abc import Container, Iterator, Sequence

from wardsum.models.data.bins import Bins
from wardsum.models.data.dictionary import Category, mention
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.schema import Schema
from wardsum.text import Advice, applicable, listed_labels

NEEDS_CONSENT = (
    "If that changes only a few patients, the sites must consent, with --allow-difference"
)
_MOST_NAMES = 50


def joining_notes(groups: Schema) -> Iterator[str]:
    """Say what was joined or left out. `groups` is the schema of the table that a model is from."""
    few = f"fewer than {groups.recipe.min_cell} patients"
    joined = [bins for bins in _kept(groups) if _is_joined(bins)]
    categories = [bins for bins in joined if isinstance(bins.feature, Category)]
    yield from left_out_note(
        groups.recipe, groups.recipe.dictionary.by_name.keys() - groups.left_out
    )
    for bins in categories:
        runs = [listed_labels(names) for names in bins.members if len(names) > 1]
        yield f"{mention(bins.feature)}: levels were joined ({'; '.join(runs[:_MOST_NAMES])})."
    if categories:
        yield Advice(
            "A level with too few patients for privacy.min_cell joins its neighbour in the "
            "dictionary. For better groups, list the levels in a meaningful order, or join them "
            f"there yourself. {NEEDS_CONSENT}."
        )
    if numbers := [bins for bins in joined if not isinstance(bins.feature, Category)]:
        yield f"Bins were joined, so that no count is of {few}, in {_names(numbers)}."
        yield Advice(f"Wider bins in the dictionary let you choose the joins. {NEEDS_CONSENT}.")
    if with_missing := [bins for bins in _kept(groups) if bins.missing_bin is not None]:
        yield (
            "Patients with no value were too few to be counted apart, and were counted with the "
            f"first level or the middle bin, in {_names(with_missing)}."
        )


def left_out_note(recipe: Recipe, kept: Container[str]) -> tuple[str, ...]:
    """A note on the features that are not `kept`, if there are any."""
    names = [mention(each) for each in recipe.dictionary.features if each.name not in kept]
    note = (
        f"Left out, since a count would have been of fewer than {recipe.min_cell} patients, in "
        f"all or outside one site: {listed_labels(names, _MOST_NAMES)}."
    )
    return (note,) if names else ()


def baseline_note(
    groups: Schema, together: Container[str], omitted: Container[str], *, has_model: bool
) -> Iterator[str]:
    """Say how a table that only describes the patients differs from the scenario.

    It shows the features in `together` for all the patients, and not by class. Those in `omitted`
    are too close to another table's.
    """
    left_out = [x for x in groups.recipe.dictionary.features if x.name in groups.left_out]
    pooled = [mention(each) for each in left_out if each.name in together]
    absent = [
        mention(each) for each in left_out if each.name not in together and each.name not in omitted
    ]
    repeated = [mention(each) for each in left_out if each.name in omitted]
    joined = [x for x in _kept(groups) if _is_joined(x) or x.missing_bin is not None]
    changes = {
        f"shows {listed_labels(pooled, _MOST_NAMES)} only for all the patients together": pooled,
        f"has no rows for {listed_labels(absent, _MOST_NAMES)}": absent,
        f"leaves out {listed_labels(repeated, _MOST_NAMES)}, whose figures would differ by a few "
        "patients from another table's or model's": repeated,
        f"counts some values together in {_names(joined)}": joined,
    }
    if made := applicable(changes):
        note = (
            f"So as to show no group of fewer than {groups.recipe.min_cell} patients, the baseline "
            f"table {'. It '.join(made)}."
        )
        yield f"{note} This does not change the model." if has_model else note


def _kept(groups: Schema) -> list[Bins]:
    return [bins for bins in groups.bins if bins and bins.feature.name not in groups.left_out]


def _is_joined(bins: Bins) -> bool:
    return len(bins) < len(Bins.public(bins.feature))


def _names(features: Sequence[Bins]) -> str:
    return listed_labels([mention(bins.feature) for bins in features], _MOST_NAMES)
