"""What `wardsum check` can tell of a study's refusals, before anything is sent."""

from collections.abc import Iterator, Mapping, Sequence

from wardsum.errors import TooClose, Withheld
from wardsum.models.data.analysis import PlannedAnalysis
from wardsum.models.data.site import Site
from wardsum.models.disclosure.differencing.conflicts import title
from wardsum.models.disclosure.differencing.pairs import pairs_to_compare, why_too_close
from wardsum.models.disclosure.differencing.sharing_rows import share_rows
from wardsum.models.disclosure.differencing.shown import Shown
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.questions.running import InTheClear, run_alone
from wardsum.models.study import review
from wardsum.runtime.second_runs import Objections
from wardsum.runtime.sites import Histories, ReadSite
from wardsum.runtime.state import State
from wardsum.scenario.settings import Scenario
from wardsum.text import listed


def foresee(
    scenario: Scenario,
    sites: Sequence[ReadSite],
    histories: Histories,
    states: Mapping[str, State],
) -> Iterator[str]:
    """Lines for whoever has these sites' files. Only a site with a store is in `states`."""
    recipe = scenario.recipe
    answered: list[dict[bytes, Shown]] = []
    for site in sites:
        runs = histories.get(site.name, ())
        if site.name in states:
            objections = Objections(scenario, site, runs, states[site.name].identity())
            if refusal := objections.in_words(objections.topics(None)):
                yield f"{refusal}."
        answered.append(objections.comparable(None) if site.name in states else {})
        for past in runs[-1:]:
            if names := sorted(set(past.stored.roster) ^ set(scenario.holders)):
                yield f"{site.name} must consent: its last run's sites differ in {listed(names)}."
    if len(sites) < len(scenario.holders):
        for site, own in zip(sites, answered, strict=True):
            yield from _from_one_site(scenario, site, [each.analysis for each in own.values()])
    elif scenario.analyses or any(answered) or recipe.clusters or recipe.has_ordered_classes:
        common = sorted(key for key in answered[0] if all(key in own for own in answered))
        yield from _from_all_the_files(scenario, sites, [answered[0][key] for key in common])


def _from_all_the_files(
    scenario: Scenario, sites: Sequence[Site], earlier: Sequence[Shown]
) -> Iterator[str]:
    """What the study's review will find, since it can be made here in the clear."""
    try:
        verdicts = InTheClear(sites).run(review(sites[0].schema, scenario.plan, earlier))
    except TooClose as refusal:
        yield from f"Unless every site consents, the run will stop and say: {refusal}.".split("\n")
        return
    for key, verdict in verdicts.items():
        name = key or "The study"
        if isinstance(verdict, Withheld):
            yield f"{name} will be withheld: {verdict}."
        else:
            yield from (f"{name} will say: {warning}" for warning in verdict.warnings)


def _from_one_site(
    scenario: Scenario, site: Site, earlier: Sequence[PlannedAnalysis]
) -> Iterator[str]:
    """A count that is small here need not be small once the other sites have added theirs."""
    privacy = Privacy.of(scenario.recipe)
    if privacy.is_exact:
        return
    declared = scenario.plan.analyses
    settled = run_alone(share_rows(declared, privacy), site)
    # An earlier run of an analysis may have left out a few more rows than this site alone would.
    answered = {(each.recipe, each.sample.where) for each in earlier}
    new = [x for x in dict.fromkeys(settled) if (x.recipe, x.sample.where) not in answered]
    for first, second in pairs_to_compare(earlier, new):
        if cause := run_alone(why_too_close(first, second, privacy), site):
            yield (
                f"At {site.name} alone, {title(first, earlier)} and {title(second, earlier)} are "
                f"too close: {cause.what}. The run will stop unless the other sites have enough "
                f"such patients. {cause.mend}."
            )
