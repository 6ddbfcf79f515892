"""How near the held-out AUC and C come to their values on new patients, in simulated studies."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from attrs import frozen
from lifelines.utils import concordance_index
from sklearn.metrics import roc_auc_score

import wardsum
from benchmarks.harness import Bench, show

STUDIES = 60
REGRESSION_STUDIES = 150
NEW_PATIENTS = 6000


@frozen
class Population:
    """Features are standard normal, or their signs. The log-odds rise with the first `signals`."""

    rows: int
    sites: int
    features: int
    intercept: float
    signals: int = 0
    slope: float = 0.0
    binary: bool = False
    case_mix: float = 0.0
    """How far apart the first and the last site's features are."""

    def draw(self, source: np.random.Generator, rows: int) -> pd.DataFrame:
        """Patients who are dealt to the sites in turn. Their `time` ends at 100, or at the event.

        Its hazard is the odds, so that about as many patients have it as have `y`.
        """
        site = np.arange(rows) % self.sites
        shift = self.case_mix * (site / (self.sites - 1) - 0.5)
        x = source.normal(size=(rows, self.features)) + shift[:, None]
        x = np.sign(x) if self.binary else x.round(3)
        odds = np.exp(self.intercept + self.slope * x[:, : self.signals].sum(axis=1))
        y = (source.random(rows) < odds / (1 + odds)).astype(int)
        frame = pd.DataFrame(x).add_prefix("x").assign(y=y)
        time = np.ceil(source.spawn(1)[0].exponential(100 / odds))
        return frame.assign(time=time.clip(max=100), event=(time <= 100).astype(int))

    def scenario(self, min_cell: int) -> wardsum.Scenario:
        bins = "cuts = [0]" if self.binary else "range = [-2, 2], bins = 8"
        lines = [
            f'model = "rimarc"\ntopology = "star"\nprivacy.min_cell = {min_cell}',
            'outcome = { column = "y", classes = ["0", "1"], positive = "1" }',
            f'parties.site = {{ role = "hospital", count = {self.sites} }}',
            "validation.folds = 5",
            *(f'features.x{at} = {{ type = "number", {bins} }}' for at in range(self.features)),
        ]
        return wardsum.parse_scenario("\n".join(lines))


POPULATIONS = {
    "about 17 events in 1,200, no signal": Population(1200, 4, 6, -4.25),
    "the same with a signal": Population(1200, 4, 6, -4.6, signals=3, slope=0.5),
    "three binary features": Population(600, 4, 3, -1.5, signals=3, slope=0.4, binary=True),
    "20 features of noise, 200 rows": Population(200, 4, 20, 0),
    "40 sites of 15": Population(600, 40, 6, -1, signals=3, slope=0.5),
    "case mix differs by site": Population(1200, 4, 6, -1.5, signals=3, slope=0.5, case_mix=2),
}


def simulated_studies(bench: Bench) -> None:
    """RIMARC's mean AUC over 60 studies, with the standard error of the estimate's bias."""
    seeds = range(bench.size(STUDIES, 2))
    for min_cell in (5, 1):
        for name, population in list(POPULATIONS.items())[bench.size(0, -1) :]:
            scenario = population.scenario(min_cell)
            found = [_one_study(population.draw, population.rows, scenario, x) for x in seeds]
            new, training, estimate = np.array([each for each in found if each]).T
            error = (estimate - new).std(ddof=1) / len(new) ** 0.5
            show(
                f"min_cell {min_cell}, {name}: new patients {new.mean():.3f}, training "
                f"{training.mean():.3f}, estimate {estimate.mean():.3f} ± {error:.3f}; "
                f"{len(seeds) - len(new)} refused"
            )


def _one_study(
    draw: Callable[..., pd.DataFrame], rows: int, scenario: wardsum.Scenario, seed: int
) -> list[float] | None:
    source = np.random.default_rng(seed)
    training, new = draw(source, rows), draw(source, NEW_PATIENTS)
    try:
        result = wardsum.run(scenario, data={"site": training}, plaintext=True)
    except wardsum.Refused:
        return None
    aucs = [roc_auc_score(x["y"], result.model.predict(x)["score"]) for x in (new, training)]
    return [*aucs, result.summary["validation"]["auc"]]


REGRESSION_POPULATIONS = {
    "one flag": Population(600, 4, 1, -1, signals=1, slope=0.45, binary=True),
    "18 weak terms": Population(600, 4, 18, -1.5, signals=18, slope=0.1),
    # A Cox model of so many terms is refused in only 200 rows.
    **{name: each for name, each in POPULATIONS.items() if each.rows > 200},
    "20 features of noise, 400 rows": Population(400, 4, 20, 0),
    "200 sites of 3": Population(600, 200, 6, -1, signals=3, slope=0.5),
}
_TIME = ('outcome={column="event", classes=["0", "1"], positive="1", time="time", horizon=100}',)


def held_out_regressions(bench: Bench) -> None:
    """A logistic model's mean AUC and a Cox model's mean C over 150 studies, by default."""
    seeds = range(bench.size(REGRESSION_STUDIES, 2))
    for name, population in list(REGRESSION_POPULATIONS.items())[: bench.size(None, 1)]:
        text = population.scenario(5).source.text
        for model, overrides in {"logistic": (), "cox": _TIME}.items():
            scenario = wardsum.parse_scenario(text, [f"model={model}", *overrides])
            found = [_one_regression(population, scenario, seed) for seed in seeds]
            new, training, estimate = np.array([each for each in found if each]).T
            error = (estimate - new).std(ddof=1) / len(new) ** 0.5
            show(
                f"{model}, {name}: new patients {new.mean():.3f}, training {training.mean():.3f}, "
                f"estimate {estimate.mean():.3f} ± {error:.3f}; {len(seeds) - len(new)} refused"
            )


def _one_regression(
    population: Population, scenario: wardsum.Scenario, seed: int
) -> list[float] | None:
    source = np.random.default_rng(seed)
    training, new = (population.draw(source, rows) for rows in (population.rows, NEW_PATIENTS))
    try:
        result = wardsum.run(scenario, data={"site": training}, plaintext=True)
    except wardsum.Refused:
        return None
    risks = [result.model.predict(each)["risk"] for each in (new, training)]
    if scenario.family.name == "logistic":
        aucs = map(roc_auc_score, (new["y"], training["y"]), risks)
        return [*aucs, result.summary["validation"]["auc"]]
    # Sites that are all alike have the same C together as each has alone.
    sites = population.sites if population.case_mix else 1
    indices = (_c_within_sites(*each, sites) for each in zip((new, training), risks, strict=True))
    return [*indices, result.summary["validation"]["c_index"]]


def _c_within_sites(patients: pd.DataFrame, risks: pd.Series, sites: int) -> float:
    """Each site's C, weighted by its events."""
    by_site = [patients.assign(risk=risks)[at::sites] for at in range(sites)]
    indices = [concordance_index(own["time"], -own["risk"], own["event"]) for own in by_site]
    return float(np.average(indices, weights=[own["event"].sum() for own in by_site]))


def coverage(bench: Bench) -> None:
    """How often a finished model's 95% interval covers its true AUC, in 400 studies each."""
    population = Population(3000, 3, 1, -2.5, signals=1, slope=1.2)
    source = np.random.default_rng(0)
    text = population.scenario(5).source.text
    training = {"site": population.draw(source, population.rows)}
    fitting = wardsum.parse_scenario(text, ["model=logistic", "validation.folds=0"])
    model = wardsum.run(fitting, data=training, plaintext=True).model
    everyone = population.draw(source, bench.size(10**6, 2000))
    truth = roc_auc_score(everyone["y"], everyone["x0"])
    measuring = wardsum.parse_scenario(text, ["model=logistic"], given=model)
    by_class = [everyone[everyone["y"] == y] for y in (0, 1)]
    for events in (15, 75):
        covered = []
        for _ in range(bench.size(400, 1)):
            sizes = zip(by_class, (300, events), strict=True)
            rows = pd.concat(each.sample(size, random_state=source) for each, size in sizes)
            result = wardsum.run(measuring, data={"site": rows}, plaintext=True)
            low, high = result.summary["validation"]["auc_interval"]
            covered.append(low <= truth <= high)
        show(f"{events} events, with a true AUC of {truth:.2f}: {np.mean(covered):.0%}")
