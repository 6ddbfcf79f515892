"""What one site can tell of a study's refusals beforehand, from its own file and store alone."""

from collections.abc import Iterator, Sequence
from itertools import combinations, product

from wardsum.models.disclosure.differencing.conflicts import title
from wardsum.models.disclosure.differencing.pairs import are_compared, why_too_close
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.questions.running import run_alone
from wardsum.runtime.history import PastRun
from wardsum.runtime.second_runs import Objections
from wardsum.runtime.sites import ReadSite
from wardsum.runtime.state import State
from wardsum.scenario.settings import Scenario


def foresee(
    scenario: Scenario, site: ReadSite, runs: Sequence[PastRun], state: State | None
) -> Iterator[str]:
    """Sentences for the site's own operator. `state` is None if the site has no store yet."""
    earlier = []
    if state:
        objections = Objections(scenario, site, runs, state.identity())
        if refusal := objections.in_words(objections.topics(None)):
            yield refusal
        for past in runs[-1:]:
            if names := sorted(set(past.stored.roster) ^ set(scenario.holders)):
                yield f"its last run's sites differ in {', '.join(names)}, so it must consent"
        earlier = [each.analysis for each in objections.comparable(None).values()]

    # A count that is small here need not be small once the other sites have added theirs.
    privacy = Privacy.of(scenario.recipe)
    new = [each for each in dict.fromkeys(scenario.plan.analyses) if each not in earlier]
    pairs = [] if privacy.is_exact else [*product(earlier, new), *combinations(new, 2)]
    for first, second in pairs:
        if are_compared(first, second) and (
            cause := run_alone(why_too_close(first, second, privacy), site)
        ):
            yield (
                f"{title(first, earlier)} and {title(second, earlier)} are too close at this site "
                f"alone: {cause.what}. That matters unless other sites have enough such patients"
            )
