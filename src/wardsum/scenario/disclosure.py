"""Who is meant to learn what from a study: its declared outputs, in plain sentences."""

from collections.abc import Iterator

from attrs import frozen

from wardsum.crypto.paillier import SMALLEST_SAFE_KEY_BITS
from wardsum.scenario.settings import Scenario

_POOLED_TABLE = "the pooled table before merging, for every grid cell{}"
_SCORES = "the pooled histogram of held-out scores"


@frozen
class Disclosure:
    who: str
    learns: str


def declared_outputs(scenario: Scenario) -> list[Disclosure]:
    """For a printed protocol, this is what its paper claims."""
    if scenario.topology == "cloud":
        return list(_through_the_cloud(scenario))
    resisted = len(scenario.holders) - 2
    return [
        Disclosure("Every hospital", _pooled_table(scenario, folds=bool(scenario.folds))),
        Disclosure(
            f"Up to {resisted} hospitals together" if resisted > 1 else "One hospital alone",
            "Nothing more than the sum of all the other hospitals' tables.",
        ),
        Disclosure(
            f"{resisted + 1} hospitals together",
            "The last hospital's table, by subtracting their own from the total.",
        ),
    ]


def warnings(scenario: Scenario) -> Iterator[str]:
    """The settings under which the declared outputs are not all that is learned."""
    if scenario.variant != "hardened":
        yield "This study uses a protocol as its paper prints it, which is known to leak."
    if scenario.key_bits < SMALLEST_SAFE_KEY_BITS:
        yield f"This study uses insecure keys of {scenario.key_bits} bits."


def _pooled_table(scenario: Scenario, *, folds: bool) -> str:
    fold_tables = folds and len(scenario.holders) > 1
    text = _POOLED_TABLE.format(" and fold" * fold_tables).capitalize()
    if scenario.epsilon:
        text += f", with noise for ε = {float(scenario.epsilon):g}"
    if folds:
        text += f"; and {_SCORES}"
    return f"{text}. That is their declared output: min_cell protects only what is written down."


def _through_the_cloud(scenario: Scenario) -> Iterator[Disclosure]:
    cloud, owners = scenario.named("cloud")[0], scenario.holders
    stores_rows = scenario.layout == "rows" or scenario.variant != "hardened"
    own_cuts = bool(scenario.recipe.without_public_bins)
    blind_test = scenario.strata and scenario.layout == "strata" and not scenario.epsilon
    blind_test = blind_test and scenario.recipe.min_cell > 1 and scenario.variant == "hardened"
    seen = ["The dictionary", "each query"]
    seen += ["how many rows each owner has"] * stores_rows
    seen += ["how many bins each number has, but not its cut points"] * own_cuts
    seen += ["whether an upload repeats the one before"] * (scenario.variant == "hardened")
    seen += ["before a cohort query, whether any stratum is small"] * bool(blind_test)
    seen += ["the noise that it adds"] * bool(scenario.epsilon)
    yield Disclosure(cloud, f"{'; '.join(seen)}. No count and no patient's value.")

    for name in scenario.named("researcher"):
        release = scenario.parties[name].release if scenario.variant == "hardened" else "curve"
        text = {
            "model": _pooled_table(scenario, folds=name == scenario.validator)
            + " Also the owner's cut points, which lie between patients' values." * own_cuts,
            "curve": "Each feature's counts of positives and negatives by bin, without the names "
            "of the bins. The order of a number's bins is easy to guess.",
            "weights": "Each feature's weight, rounded down to 1/128, and the two class totals.",
        }[release]
        if scenario.strata and scenario.variant == "hardened":
            text += f" It may ask the same of cohorts by {', '.join(scenario.strata)}."
            text += " Those show it the exact number of rows in the store." * stores_rows
        yield Disclosure(name, text)

    models = scenario.folds and len(owners) > 1
    yield Disclosure(
        owners[0] if len(owners) == 1 else "Each owner",
        "The model of each fold, and where the histogram of scores is cut."
        if models
        else "Nothing about other parties' patients.",
    )
    if len(owners) == 2:
        yield Disclosure("An owner with a researcher", "The other owner's part of the answer.")
    yield Disclosure(
        f"{cloud} with a researcher, or with {scenario.dealer} if it keeps the key that it dealt",
        "Everything stored: "
        + ("every patient's row." if stores_rows else "each owner's own tables."),
    )
