"""What `wardsum check` can tell of a study's refusals, before anything is sent."""

from collections.abc import Iterator, Sequence
from itertools import combinations, product

from wardsum.errors import TooClose, Withheld
from wardsum.models.data.site import Site
from wardsum.models.disclosure.differencing.conflicts import title
from wardsum.models.disclosure.differencing.pairs import are_compared, why_too_close
from wardsum.models.disclosure.differencing.sharing_rows import share_rows
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.questions.running import InTheClear, run_alone
from wardsum.models.study import review
from wardsum.runtime.history import PastRun
from wardsum.runtime.second_runs import Objections
from wardsum.runtime.sites import ReadSite
from wardsum.runtime.state import State
from wardsum.scenario.settings import Scenario
from wardsum.text import listed


def from_all_the_files(scenario: Scenario, sites: Sequence[Site]) -> Iterator[str]:
    """What the review of a plan will find, for someone who has every site's file."""
    try:
        verdicts = InTheClear(sites).run(review(sites[0].schema, scenario.plan, ()))
    except TooClose as refusal:
        yield f"Unless every site consents, the run will stop and say that {refusal}."
        return
    for name, verdict in verdicts.items():
        if isinstance(verdict, Withheld):
            yield f"{name} will be withheld: {verdict}."
        else:
            yield from (f"{name} will say: {warning}" for warning in verdict.warnings)


def from_one_site(
    scenario: Scenario, site: ReadSite, runs: Sequence[PastRun], state: State | None
) -> Iterator[str]:
    """What a site's own file and store show. `state` is None if the site has no store yet."""
    earlier = []
    if state:
        objections = Objections(scenario, site, runs, state.identity())
        if refusal := objections.in_words(objections.topics(None)):
            yield f"{refusal}."
        for past in runs[-1:]:
            if names := sorted(set(past.stored.roster) ^ set(scenario.holders)):
                yield f"{site.name} must consent: its last run's sites differ in {listed(names)}."
        earlier = [each.analysis for each in objections.comparable(None).values()]

    # A count that is small here need not be small once the other sites have added theirs.
    privacy = Privacy.of(scenario.recipe)
    if privacy.is_exact:
        return
    declared = scenario.plan.analyses
    settled = run_alone(share_rows(declared, privacy), site)
    # An earlier run of an analysis may have left out a few more rows than this site alone would.
    answered = {(each.recipe, each.sample.where) for each in earlier}
    new = [x for x in dict.fromkeys(settled) if (x.recipe, x.sample.where) not in answered]
    for first, second in [*product(earlier, new), *combinations(new, 2)]:
        if are_compared(first, second) and (
            cause := run_alone(why_too_close(first, second, privacy), site)
        ):
            yield (
                f"At {site.name} alone, {title(first, earlier)} and {title(second, earlier)} are "
                f"too close: {cause.what}. The run will stop unless the other sites have enough "
                f"such patients. {cause.mend}."
            )
