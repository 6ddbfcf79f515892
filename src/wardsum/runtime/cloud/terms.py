"""The terms of an upload: the settings under which its owner gave it to the cloud.

They are stored with the upload, so that an edit of the cloud's own scenario cannot loosen them.
"""

import json

from wardsum.errors import Refused
from wardsum.scenario.settings import Scenario
from wardsum.text import listed


def terms_of(scenario: Scenario) -> str:
    terms = _terms(scenario, *scenario.named("researcher"))
    if scenario.recipe.stores_moments:
        # A store may hold the same rows unrounded. The cloud must not take the two uploads for one,
        # or it would go on giving the sums that it had worked out from the first.
        terms["values"] = "rounded"
    return json.dumps({k: x for k, x in terms.items() if x is not None}, sort_keys=True)


def check_terms(scenario: Scenario, researcher: str, owner: str, stored: str) -> None:
    """Raises Refused unless the owner uploaded under what now applies to this researcher."""
    try:
        agreed = dict(json.loads(stored))
    except (RecursionError, TypeError, ValueError):
        agreed = {}
    if changed := [k for k, x in _terms(scenario, researcher).items() if agreed.get(k) != x]:
        raise Refused(
            f"{owner} uploaded under another {listed(changed)}. Restore the scenario, or have "
            f"{owner} agree to the change by uploading again"
        )


def _terms(scenario: Scenario, *researchers: str) -> dict[str, object]:
    return {
        "privacy.min_cell": scenario.recipe.min_cell,
        "privacy.budget": str(scenario.budget),
        "cloud.approved": scenario.approved_as_text,
        "privacy.publish": sorted(scenario.recipe.published) or None,
        **{f"release for {name}": scenario.parties[name].release.name for name in researchers},
    }
