"""Who is meant to learn what from a study, in plain sentences. Each topology picks its own."""

from collections.abc import Iterator, Sequence

from wardsum.crypto.paillier import SMALLEST_SAFE_KEY_BITS
from wardsum.scenario.settings import Disclosure, PartySettings, Scenario
from wardsum.text import listed


def warnings(scenario: Scenario) -> Iterator[str]:
    """The settings under which the declared outputs are not all that is learned."""
    if scenario.printed:
        yield "This study uses a protocol as its paper prints it, which is known to leak."
    if scenario.key_bits < SMALLEST_SAFE_KEY_BITS:
        yield f"This study uses insecure keys of {scenario.key_bits} bits."


def pooled_table(scenario: Scenario, *, validated: bool) -> str:
    """What a party that is given the model sees."""
    t = scenario.recipe.min_cell
    if scenario.epsilon:
        text = f"The pooled table of counts, with noise for ε = {float(scenario.epsilon):g}."
    elif t == 1:
        text = "The pooled table of counts and sums, in which a count may be of one patient."
    else:
        text = (
            f"The pooled table of counts and sums, once groups are joined so that no count is "
            f"from 1 to {t - 1}, and which groups were too small."
        )
    if validated:
        text += (
            " Also the held-out patients by band of score, and sums that give the AUC and the "
            "calibration."
        )
    if validated and scenario.by_site:
        text += " Also each large enough site's own AUC, and its observed against expected events."
    if not (scenario.from_table_alone or scenario.given):
        text += f" Also {scenario.family.further_sums}."
    if validated or not scenario.from_table_alone:
        text += " Also how many rows were left out."
    return text


def among_hospitals(scenario: Scenario, testers: Sequence[str]) -> Iterator[Disclosure]:
    """`testers` are the three hospitals that carry out the blind tests."""
    resisted = len(scenario.holders) - 2
    table = pooled_table(scenario, validated=scenario.validates)
    if not (scenario.epsilon or scenario.printed):
        table += " Also which hospitals have no patients."
    yield Disclosure("Every hospital", table)
    if scenario.recipe.min_cell > 1 and resisted > 1:
        yield Disclosure(
            f"Any two of {listed(testers)} together",
            "The pooled counts that were tested, the small ones too.",
        )
    yield Disclosure(
        f"Up to {resisted} hospitals together" if resisted > 1 else "One hospital alone",
        "The sum of all the other hospitals' tables, by subtraction, and no single one of them.",
    )
    yield Disclosure(
        f"{resisted + 1} hospitals together",
        "The last hospital's table, by subtracting their own from the total.",
    )


def through_the_cloud(scenario: Scenario) -> Iterator[Disclosure]:
    """For the printed protocol, this is what its paper claims."""
    cloud, owners = scenario.named("cloud")[0], scenario.holders
    yield Disclosure(cloud, f"{'; '.join(_seen_by_the_cloud(scenario))}. No patient's value.")
    for name in scenario.named("researcher"):
        yield Disclosure(name, _seen_by_a_researcher(scenario, scenario.parties[name]))
    yield Disclosure(
        owners[0] if len(owners) == 1 else "Each owner",
        pooled_table(scenario, validated=scenario.validates)
        if scenario.design.insiders
        else "Nothing about other parties' patients.",
    )
    if len(owners) == 2:
        yield Disclosure("An owner with a researcher", "The other owner's part of the answer.")
    stored = "every patient's row" if scenario.stores_rows else "each owner's own tables"
    yield Disclosure(
        f"{cloud} with a researcher, or with {scenario.dealer} if it keeps the key that it dealt",
        f"Everything stored: {stored}.",
    )


def _seen_by_the_cloud(scenario: Scenario) -> Iterator[str]:
    guarded, sole = scenario.recipe.min_cell > 1, len(scenario.holders) == 1
    yield "The dictionary"
    yield "each query"
    yield (
        "how many rows each owner has" if scenario.stores_rows else "which owners have no patients"
    )
    if sole and (guarded or scenario.recipe.without_public_bins):
        yield "how many groups each feature has, but not where they are cut"
    if not scenario.printed:
        yield "whether an upload repeats the one before"
    if guarded:
        yield "whether a class is too small"
    if guarded and (scenario.strata or not sole):
        yield "which groups were too small, and so were joined"
    if scenario.design.insiders:
        yield "how many further sums there were, and how long"
    if scenario.epsilon:
        yield "the noise that it adds"


def _seen_by_a_researcher(scenario: Scenario, researcher: PartySettings) -> str:
    release = scenario.release_to(researcher.name)
    text = release.shows
    if release.gives_model:
        text = pooled_table(
            scenario, validated=scenario.validates and researcher.name == scenario.coordinator
        )
        if scenario.recipe.without_public_bins:
            text += " Also the owner's cut points, which lie between patients' values."
    if scenario.strata and not scenario.printed:
        text += f" It may ask the same of cohorts by {', '.join(scenario.strata)}."
        if scenario.stores_rows:
            text += " Those show it the exact number of rows in the store."
    return text
