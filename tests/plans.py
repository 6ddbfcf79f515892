"""Plans of several analyses on a made-up trial."""

import json

import numpy as np
from regressions import by_site, trial
from studies import SMALL_KEYS

import wardsum

OUTCOMES = {
    "arm": {"column": "arm", "classes": ["P", "T"]},
    "died": {"column": "died", "classes": ["0", "1"], "positive": "1"},
    "weight": {"column": "weight", "type": "number"},
    "visits": {"column": "visits", "type": "number", "exposure": "years"},
}
FLAG = {"type": "category", "levels": ["0", "1"]}
FEATURES = {
    "arm": {"type": "category", "levels": ["P", "T"]},
    "stage": {"type": "category", "levels": ["I", "II", "III"]},
    "sex": {"type": "category", "levels": ["F", "M"]},
    "age": {"type": "number"},
    "bmi": {"type": "number"},
}


def patients(rows=800, seed=0, sites="abcd"):
    """The trial of `regressions`, with each patient's sex and body mass index."""
    source = np.random.default_rng(seed + 500)
    return trial(rows, seed, sites).assign(
        sex=source.choice(["F", "M"], rows), bmi=source.normal(27, 4, rows).round(1)
    )


def lacking(frame, column, rows):
    """The same patients, of whom those at these positions have no value in a column."""
    return frame.assign(**{column: frame[column].mask(frame.index.isin(frame.index[rows]))})


def logistic(*features, **keys):
    return {"model": "logistic", "outcome": "died", "features": list(features), **keys}


def linear(*features, **keys):
    return {"model": "linear", "outcome": "weight", "features": list(features), **keys}


def describe(*features, **keys):
    return {"model": "describe", "outcome": "arm", "features": list(features), **keys}


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(k)} = {toml(x)}" for k, x in value.items()) + "}"
    return f"[{', '.join(map(toml, value))}]" if isinstance(value, list) else json.dumps(value)


def plan_text(sites, analyses, *, topology="star", features=None, outcomes=None, **keys):
    """A scenario with the default min_cell. `features` and `outcomes` add to those above."""
    role = "owner" if topology == "cloud" else "hospital"
    parties = {name: {"role": role, "data": f"{name}.csv"} for name in sites}
    if topology == "cloud":
        parties |= {name: {"role": name} for name in ("cloud", "researcher")}
    tables = {
        "topology": topology,
        "outcomes": OUTCOMES | (outcomes or {}),
        "features": FEATURES | (features or {}),
        "analyses": analyses,
        "parties": parties,
    }
    return SMALL_KEYS + "".join(f"{key} = {toml(x)}\n" for key, x in (tables | keys).items())


def write_plan(folder, frame, analyses, **settings):
    sites = by_site(frame)
    for name, own in sites.items():
        own.to_csv(folder / f"{name}.csv", index=False)
    (folder / "plan.toml").write_text(plan_text(sites, analyses, **settings), encoding="utf-8")
    return folder / "plan.toml"


def run_plan(frame, analyses, *, private=False, state=None, consent=False, **settings):
    """In the clear, under the same rules, unless it is `private` or the sites keep a `state`."""
    sites = by_site(frame)
    scenario = wardsum.parse_scenario(plan_text(sites, analyses, **settings))
    options = {"state": state, "allow_difference": consent, "plaintext": not (private or state)}
    return wardsum.run(scenario, data=sites, **options)


def rows_of(result):
    return {name: each.get("rows") for name, each in result.summary["analyses"].items()}
