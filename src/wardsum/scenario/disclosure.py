"""What a study means for its patients' privacy, in words that a privacy officer can read.

`wardsum check` prints these before a run, and the report repeats them after it.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from attrs import frozen

from wardsum.crypto.paillier import SMALLEST_SAFE_KEY_BITS
from wardsum.models.data.analysis import PlannedAnalysis
from wardsum.models.data.clusters import FEWEST_CLUSTERS
from wardsum.models.data.dictionary import mention
from wardsum.models.data.outcomes import TimeOutcome
from wardsum.models.data.recipe import Recipe
from wardsum.models.fits.family import TableFamily
from wardsum.scenario.settings import Disclosure, PartySettings, Scenario
from wardsum.text import applicable, listed


@frozen
class Statement:
    """All but the table of who sees what, which each topology makes."""

    leaves_a_site: str
    smallest_group: str
    remains_possible: list[str]


def warnings(scenario: Scenario) -> Iterator[str]:
    """The settings under which more can be learned than the study says."""
    if scenario.printed:
        yield "This study uses a protocol as its paper prints it, which is known to leak."
    if scenario.key_bits < SMALLEST_SAFE_KEY_BITS:
        yield f"This study uses insecure keys of {scenario.key_bits} bits."


def statement(scenario: Scenario) -> Statement:
    return Statement(_leaves_a_site(scenario), _smallest_group(scenario), _remains(scenario))


def _leaves_a_site(scenario: Scenario) -> str:
    cloud = next(iter(scenario.named("cloud")), None)
    if cloud and scenario.stores_rows:
        text = f"Each patient's record leaves its site encrypted, and {cloud} stores it."
    elif cloud and scenario.holders_get_totals:
        text = (
            "No patient's record leaves its site. Each site adds up its own patients, and sends "
            f"the totals, encrypted, to {cloud}, which stores them. It sends its further sums to "
            f"the other sites, under random numbers, in letters that {cloud} cannot open."
        )
    elif cloud:
        text = (
            "No patient's record leaves its site. Each site adds up its own patients, and sends "
            f"the totals, encrypted, to {cloud}, which stores them."
        )
    else:
        text = (
            "No patient's record leaves its hospital. Each hospital adds up its own patients, and "
            "sends only those totals."
        )
    if scenario.printed:
        return f"{text} The protocol does not hide this as well as its paper claims."
    if cloud:
        return f"{text} Neither {cloud} nor a researcher can decrypt anything without the other."
    return (
        f"{text} It first hides them under random numbers, which cancel out only when the totals "
        "of all the hospitals are added together."
    )


def _smallest_group(scenario: Scenario) -> str:
    least = scenario.recipe.min_cell
    if scenario.epsilon:
        return (
            "Small groups are not merged. Instead every count has random noise added, which hides "
            f"any one patient's values (differential privacy, ε = {float(scenario.epsilon):g})."
        )
    if least == 1:
        return "Small groups are not merged, so a count can be of a single patient."
    outside = ""
    if scenario.design.insiders:
        outside = " That also holds for a group's size once any one site has taken away its own."
    return (
        "Before any count of patients is shown, rare values are merged with their neighbours, so "
        f"that each count is of at least {least} patients, or of none.{outside} That limits what "
        "is shown, and not all that can be worked out: see what remains possible. "
        f"{what_is_published(scenario)}"
    ).strip()


def what_is_published(scenario: Scenario) -> str:
    """What `privacy.publish` gives away. It is empty if the study has none."""
    features = scenario.codebook.features
    names = [mention(each) for each in features if each.name in scenario.recipe.published]
    if not names or scenario.recipe.min_cell == 1:
        return ""
    return (
        f"The sites publish the results by {listed(names)} in full: the events in each level, its "
        "effects, its subgroups and its curves. A count among these can be of a single patient. An "
        "analysis of only these features is not compared with any other. So beside another one, "
        "it can show that a few patients of a level lacked a value or fell outside a subgroup, and "
        "what their outcomes were."
    )


def analysis_in_words(scenario: Scenario, analysis: PlannedAnalysis) -> tuple[str, str]:
    """An analysis in a sentence, and what it will release."""
    own = scenario.of(analysis)
    recipe, outcome = analysis.recipe, analysis.outcome
    by_name = {each.name: mention(each) for each in analysis.features}
    features = listed([x for k, x in by_name.items() if k not in recipe.without_terms], 20)
    of = f"{outcome.label.text} ({outcome.column})" if outcome.label.text else outcome.column
    if isinstance(outcome, TimeOutcome):
        of = f"the time to {of}"
        of += f" (with {listed(outcome.competing)} competing)" if outcome.competing else ""
    text = f"{own.family.title} of {of} on {features}"
    if own.given:
        text = f"Validation of a finished model ({own.family.title}) of {of} on {features}"
    elif not own.family.model_type:
        text = f"{own.family.title} of {features}" + (f", by {of}" if outcome.classes else "")
    criteria = (
        f"{mention(x.feature)} is {' or '.join(x.values_in_words)}" for x in analysis.sample.where
    )
    interactions = [" by ".join(pair) for pair in recipe.interactions]
    complete = list(map(mention, analysis.sample.complete))
    parts = {
        f"with {listed(interactions, 20)}": interactions,
        "adjusted for site": recipe.adjusts_for_site,
        f"with a random intercept for each {recipe.random}": recipe.random,
        f"with errors clustered by {recipe.error_clusters}": recipe.error_clusters
        and analysis.kind == "regression",
        f"of each {recipe.patient}'s first row": analysis.sample.first_rows,
        "and on each feature alone": recipe.crude,
        **_imputing_and_weighting(recipe, by_name),
        f"stratified by {listed(recipe.strata, 20)}": recipe.strata,
        f"with curves by {recipe.curves}": recipe.curves,
        f"in the patients whose {' and whose '.join(criteria)}": analysis.sample.where,
        f"of those who have {listed(complete, 20)}": complete,
        "with validation": analysis.folds,
    }
    return f"{', '.join([text, *applicable(parts)])}.", _totals(own, validated=own.validates)


def _imputing_and_weighting(recipe: Recipe, mentions: Mapping[str, str]) -> dict[str, object]:
    """Those parts of an analysis's sentence, each with whether it applies."""

    def some(names: Iterable[str | None]) -> str:
        return listed([mentions[each] for each in names if each], 20)

    treatment = recipe.propensity.treatment if recipe.propensity else None
    confounders = recipe.propensity.features if recipe.propensity else ()
    auxiliary = some(x for x in recipe.without_terms if x not in (recipe.weights, *confounders))
    imputed = f"with missing values imputed {recipe.imputations} times"
    return {
        f"{imputed}, using {auxiliary} too" if auxiliary else imputed: recipe.imputations,
        f"weighted by {some([recipe.weights])}": recipe.weights,
        f"weighted by a propensity score for {some([treatment])} on {some(confounders)} "
        f"(estimand {recipe.propensity and recipe.propensity.estimand})": treatment,
        f"with the marginal effect of {some([recipe.marginal])}": recipe.marginal,
    }


def _remains(scenario: Scenario) -> list[str]:
    exact, insiders = not scenario.epsilon, scenario.design.insiders
    risks = {
        "If everyone in a group has the same outcome, then whoever knows that a patient is in "
        "that group knows the patient's outcome.": exact,
        "A site that sees a result can subtract its own patients. It may then find that very few "
        "of a larger group elsewhere had the outcome.": exact and insiders,
        **dict.fromkeys(beyond_the_table(scenario), True),
        "Two results that differ by a few patients give those patients away. So analyses are "
        "compared in pairs, within a study and with the earlier studies that the sites remember. "
        "Three or more together can still set a patient apart, so read a plan first.": exact,
        "Each further answer uses up more of the privacy budget.": not exact,
        "Parties that share what they hold can learn more, as the table says.": True,
        f"If hospitals drop out, as few as {scenario.needed} go on, and fewer of them are then "
        "enough to learn the last one's totals.": scenario.needed < len(scenario.holders),
        "All this assumes that every party runs wardsum unchanged. One that cheats could spoil "
        "the result, or learn a small count.": True,
    }
    return applicable(risks)


def beyond_the_table(scenario: Scenario) -> list[str]:
    """What remains possible from the study's other figures. An audit repeats these."""
    if scenario.analyses:
        of_each = (beyond_the_table(scenario.of(each)) for each in scenario.analyses)
        return list(dict.fromkeys(risk for risks in of_each for risk in risks))
    risks = {
        "A mean and a spread can show that one value is extreme, and a median or a quartile is "
        "some patient's value.": _shows_moments(scenario),
        "Whoever crafts a model against one patient, and has it validated, can read that patient's "
        "outcome.": scenario.given,
        "With very few features, a band of risk can be nearly a group of the table, and the two "
        "can differ by a few patients.": scenario.validates and scenario.dictionary.outcome.classes,
        scenario.family.further_risk: _has_further_sums(scenario),
        "The sites see rough imputation models. Two of them whose patients differ by one, as for "
        "two outcomes, can hint at that patient's features.": scenario.recipe.imputations,
        "A patient with a large weight moves the estimates more than others do. Two fits with "
        "different propensity weights can then hint at that patient's features.": (
            scenario.recipe.propensity
        ),
        "Where nobody is lost to follow-up, a curve counts the events between its precise points. "
        "A median, and each end of its interval, is near the time of some patient's event.": (
            scenario.recipe.has_curves
        ),
    }
    return applicable(risks)


def _shows_moments(scenario: Scenario) -> bool:
    gives_model = any(each.release.gives_model for each in scenario.parties.values())
    return gives_model and not scenario.epsilon and _has_sums(scenario)


def _has_further_sums(scenario: Scenario) -> bool:
    return bool(scenario.family.model_type) and not (scenario.from_table_alone or scenario.given)


def _has_sums(scenario: Scenario) -> bool:
    return bool(scenario.recipe.without_bins)


def _totals(scenario: Scenario, *, validated: bool) -> str:
    """What a party that is given the model sees."""
    if scenario.analyses:
        return (
            "What each analysis releases, and whether any two of them, or one and an earlier "
            "study, differ by only a few patients."
        )
    further = _has_further_sums(scenario)
    has_rounds = validated or not scenario.from_table_alone or scenario.is_part_of_a_plan
    is_a_number = not scenario.dictionary.outcome.classes
    unless_imputed = ", if no value needs imputing" if scenario.recipe.imputations else ""
    extras = {
        "the mean and spread of the outcome": is_a_number and scenario.family.model_type,
        "the mean and spread of each number": _has_sums(scenario),
        "each number's exact sums, of values that the owners have rounded": (
            scenario.recipe.stores_moments
        ),
        "each number's quartiles, and its 1st and 99th percentiles": _has_sums(scenario)
        and has_rounds,
        "which values were rare enough to be merged": scenario.recipe.min_cell > 1,
        scenario.family.further_sums: further,
        f"its log-likelihood{unless_imputed}": further and not scenario.recipe.is_weighted,
        "a rough regression of each incomplete feature on the others": scenario.recipe.imputations,
        "the propensity model, the groups' balance, and their sizes in bands of its score": (
            scenario.recipe.propensity
        ),
        "the effective sample size": scenario.recipe.is_weighted,
        "the mean predicted outcome under each level": scenario.recipe.marginal,
        "how many clusters there are": scenario.recipe.clusters and further,
        "the spread of the random intercept": scenario.recipe.random,
        "how each large enough site's outcomes compare with those expected": (
            scenario.by_site and not isinstance(scenario.family, TableFamily)
        ),
        "the survival curves, medians and restricted means, rounded": scenario.recipe.has_curves,
        f"the events in each level of {listed(sorted(scenario.recipe.published))}, however few": (
            scenario.recipe.published
        ),
        "how many patients fall in each band of risk": validated and not is_a_number,
        "roughly how the estimates are correlated": scenario.folds
        and not scenario.from_table_alone,
        "how well the model does": validated,
        "how well the model does at each large enough site": validated and scenario.by_site,
        "the estimates without each such site, rounded coarsely": (
            scenario.folds and scenario.by_site and not scenario.from_table_alone
        ),
        "how many rows were left out": has_rounds,
        "roughly the median of the outcome's numbers, and whether some site's lie far from it": (
            has_rounds and len(scenario.holders) > 1 and scenario.dictionary.outcome.measures
        ),
    }
    by_class = "" if is_a_number else "for each outcome, "
    text = f"Totals over all the sites: {by_class}how many patients have each value"
    text += ", with noise." if scenario.epsilon else "."
    seen = applicable(extras)
    return f"{text} Also {'; '.join(seen)}." if seen else text


def among_hospitals(scenario: Scenario, testers: Sequence[str]) -> Iterator[Disclosure]:
    """`testers` are the three hospitals that carry out the blind tests and compute on shares."""
    seen = _totals(scenario, validated=scenario.validates)
    if not (scenario.epsilon or scenario.printed):
        seen += " It can tell which hospitals have no patients."
    yield Disclosure("Every hospital", seen)
    yield from _together(scenario, testers, "hospital")


def _together(scenario: Scenario, testers: Sequence[str], role: str) -> Iterator[Disclosure]:
    """What sites that work out the totals among themselves learn, if they share what they hold."""
    resisted = len(scenario.holders) - 2
    hidden = {
        "The counts over all the sites before they were merged, the small ones too.": (
            scenario.recipe.min_cell > 1
        ),
        "The exact sums over all the sites that are otherwise kept hidden, from which single "
        "patients can be worked out.": scenario.has_rounds
        or (_has_sums(scenario) and scenario.recipe.min_cell > 1),
    }
    if any(each.kind == "regression" for each in scenario.plan.analyses):
        each_site = (
            "If errors are clustered by site, as they are for a feature that is constant within "
            "each site, then also each site's own sums."
        )
        hidden[each_site] = len(scenario.holders) >= FEWEST_CLUSTERS
    if seen := applicable(hidden):
        yield Disclosure(f"Any two of {listed(testers)} together", " ".join(seen))
    yield Disclosure(
        f"Up to {resisted} {role}s together" if resisted > 1 else f"One {role} alone",
        f"The totals of all the other {role}s combined, by subtraction, but not of any one.",
    )
    yield Disclosure(
        f"{resisted + 1} {role}s together",
        f"The last {role}'s own totals, by subtracting theirs.",
    )


def through_the_cloud(scenario: Scenario) -> Iterator[Disclosure]:
    """For the printed protocol, this is what its paper claims."""
    cloud, owners = scenario.named("cloud")[0], scenario.holders
    yield Disclosure(cloud, f"{'; '.join(_seen_by_the_cloud(scenario))}. No patient's value.")
    for name in scenario.named("researcher"):
        yield Disclosure(name, _seen_by_a_researcher(scenario, scenario.parties[name]))
    yield Disclosure(owners[0] if len(owners) == 1 else "Each owner", _seen_by_an_owner(scenario))
    if scenario.holders_get_totals:  # as on a star, whose hub is the last
        yield from _together(scenario, [owners[-1], *owners[:2]], "owner")
    stored = "every patient's record" if scenario.stores_rows else "each owner's own totals"
    yield Disclosure(
        f"{cloud} with a researcher, or with {scenario.dealer} if it keeps the key that it dealt",
        f"Everything stored: {stored}.",
    )


def _seen_by_an_owner(scenario: Scenario) -> str:
    owners = len(scenario.holders)
    if owners == 1:
        return "Only its own patients, since there are no others."
    if scenario.holders_get_totals:
        seen = _totals(scenario, validated=scenario.validates)
        return f"{seen} The owners work these out among themselves, in sealed letters."
    others = "the other owner" if owners == 2 else "the other owners combined"
    return (
        "The run sends it no result. From any result that it is shown, it can subtract its own "
        f"patients, and so get the same of {others}."
    )


def _seen_by_the_cloud(scenario: Scenario) -> Iterator[str]:
    guarded, sole = scenario.recipe.min_cell > 1, len(scenario.holders) == 1
    yield "The list of features"
    yield "each query"
    yield (
        "how many rows each owner has" if scenario.stores_rows else "which owners have no patients"
    )
    if sole and (guarded or scenario.recipe.without_public_bins):
        yield "how many groups each feature has, but not where they are cut"
    if not scenario.printed:
        yield "whether an upload repeats the one before"
    if guarded:
        yield "whether an outcome is too rare to go on"
    if guarded and (scenario.strata or not sole):
        yield "which values were rare enough to be merged"
    if scenario.holders_get_totals:
        yield "how many sealed letters the owners send each other, when, and how long they are"
    if scenario.has_rounds:
        yield "roughly how long the sealed record of the answers is"
    if scenario.epsilon:
        yield "the noise that it adds"


def _seen_by_a_researcher(scenario: Scenario, researcher: PartySettings) -> str:
    release = scenario.release_to(researcher.name)
    guarded = scenario.recipe.min_cell > 1
    text = release.shows
    if release.gives_model:
        text = _totals(
            scenario, validated=scenario.validates and researcher.name == scenario.coordinator
        )
        if scenario.recipe.without_public_bins:
            where = "are round numbers" if guarded else "lie between patients' values"
            text += f" Also the owner's cut points, which {where}."
    if researcher.name == scenario.coordinator and not scenario.from_table_alone:
        text += " It is told the definitions of the analyses that the owners have answered before."
    if scenario.strata and not scenario.printed:
        strata = [mention(scenario.dictionary.by_name[name]) for name in scenario.strata]
        text += f" It may ask the same of cohorts by {listed(strata, 20)}."
        if scenario.stores_rows:
            whose = "that each owner has" if guarded else "in the store"
            text += f" Those show it the exact number of rows {whose}."
    if guarded and scenario.design.insiders:
        text += (
            " If it referees the cloud's blind tests, as the first to ask does, it sees for how "
            "many owners a count fell short."
        )
    return text
