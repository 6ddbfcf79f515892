"""What a data holder's operator is told before a run: what it publishes, or what it validates.

A finished model can be crafted to give one patient a score apart, and so to read that patient's
outcome. So the operator is told how it scores the site's own patients.
"""

from collections.abc import Iterable
from typing import cast

from wardsum.actors.party import Observer
from wardsum.models.data.site import Site
from wardsum.models.fits.family import ScoringModel
from wardsum.scenario.disclosure import what_is_published
from wardsum.scenario.settings import Scenario
from wardsum.text import counted, listed

_MOST_NAMES = 50
_FAR_OUT = 3
"""Tukey's outer fences lie so many interquartile ranges beyond the quartiles."""


def show_what_is_asked(observer: Observer, scenario: Scenario, sites: Iterable[Site]) -> None:
    """For each site's own operator. Nothing is shown of an ordinary study."""
    if published := what_is_published(scenario):
        observer.note("privacy", published)
    for site in sites if scenario.given else ():
        observer.note(site.name, _what_it_is(scenario))
        if scores := _how_it_scores(scenario, site):
            observer.note(site.name, scores)


def _what_it_is(scenario: Scenario) -> str:
    dictionary = scenario.dictionary
    names = [feature.name for feature in dictionary.features]
    return (
        f"is asked to validate a model ({scenario.family.title}) of {dictionary.outcome.column}, "
        f"from {counted(len(names), 'feature')}: {listed(names, _MOST_NAMES)}"
    )


def _how_it_scores(scenario: Scenario, site: Site) -> str | None:
    """None if the site has no patients, or the model only predicts classes."""
    import numpy as np

    assert scenario.given is not None
    model = cast("ScoringModel", scenario.given.model)
    batches = [model.assess(len(records), records.columns).ranks for records in site.table]
    ranks = np.concatenate([[], *batches])
    if not len(ranks):
        return None
    low, high = np.quantile(ranks, [0.25, 0.75])
    reach = _FAR_OUT * (high - low)
    extreme = int(np.sum((ranks < low - reach) | (ranks > high + reach)))
    text = (
        f"that model scores its {counted(len(ranks), 'patient')} from "
        f"{model.score_at(ranks.min()):.3g} to {model.score_at(ranks.max()):.3g}, and gives "
        f"{extreme:,} of them an extreme score"
    )
    if 0 < extreme < scenario.recipe.min_cell:
        text += ". A model that was made to set a few patients apart can show their outcomes"
    return text
