"""Telling the user what the rule joined or left out, and what can be done about it."""

from collections.abc import Container, Iterator, Sequence

from wardsum.models.data.bins import Bins
from wardsum.models.data.dictionary import Category, mention
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.schema import Schema
from wardsum.text import applicable, listed

NEEDS_CONSENT = "A site that remembers this run must consent to that, with --allow-difference"
_MOST_NAMES = 50


def joining_notes(groups: Schema, *, only_describes: bool = False) -> Iterator[str]:
    """Say what was joined or left out. `groups` is the schema of a table that was opened.

    If that `only_describes` the patients, the model is not affected, and one note is enough.
    """
    rule = f"privacy.min_cell = {groups.recipe.min_cell}"
    kept = [bins for bins in groups.bins if bins and bins.feature.name not in groups.left_out]
    joined = [bins for bins in kept if len(bins) < len(Bins.public(bins.feature))]
    categories = [bins for bins in joined if isinstance(bins.feature, Category)]
    if only_describes:
        yield from _baseline_note(
            groups, [x for x in kept if x in joined or x.missing_bin is not None]
        )
        return
    yield from left_out_note(
        groups.recipe, groups.recipe.dictionary.by_name.keys() - groups.left_out
    )
    for bins in categories:
        runs = [listed(names) for names in bins.members if len(names) > 1]
        yield f"{mention(bins.feature)}: levels were joined ({'; '.join(runs[:_MOST_NAMES])})."
    if categories:
        yield (
            f"A level with too few patients for {rule} joins its neighbour in the dictionary. For "
            "better groups, list the levels in a meaningful order, or join them there yourself. "
            f"{NEEDS_CONSENT}."
        )
    if numbers := [bins for bins in joined if not isinstance(bins.feature, Category)]:
        yield (
            f"Bins with too few patients for {rule} were joined to their neighbours in "
            f"{_names(numbers)}. Wider bins in the dictionary let you choose where. "
            f"{NEEDS_CONSENT}."
        )
    if with_missing := [bins for bins in kept if bins.missing_bin is not None]:
        yield (
            f"Patients with no value were too few in some class for {rule}, and were counted with "
            f"the first level or the middle bin, in {_names(with_missing)}."
        )


def left_out_note(recipe: Recipe, kept: Container[str]) -> tuple[str, ...]:
    """A note on the features that are not `kept`, if there are any."""
    names = [mention(each) for each in recipe.dictionary.features if each.name not in kept]
    note = (
        f"Left out, since some class has too few patients for privacy.min_cell = "
        f"{recipe.min_cell}, in all or outside one site: {listed(names, _MOST_NAMES)}. More "
        "patients would bring them back."
    )
    return (note,) if names else ()


def _baseline_note(groups: Schema, joined: Sequence[Bins]) -> Iterator[str]:
    features = groups.recipe.dictionary.features
    absent = [mention(each) for each in features if each.name in groups.left_out]
    changes = {
        f"has no rows for {listed(absent, _MOST_NAMES)}": absent,
        f"counts some values together in {_names(joined)}": joined,
    }
    if made := applicable(changes):
        yield (
            f"So as to show no group of fewer than {groups.recipe.min_cell} patients, the baseline "
            f"table {', and '.join(made)}. This does not change the model."
        )


def _names(features: Sequence[Bins]) -> str:
    return listed([mention(bins.feature) for bins in features], _MOST_NAMES)
