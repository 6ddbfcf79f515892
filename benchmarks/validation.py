"""How near the cross-validated AUC comes to the AUC on new patients, in simulated studies."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from attrs import frozen
from sklearn.metrics import roc_auc_score

import wardsum
from benchmarks.harness import Bench, show

STUDIES = 60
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
        site = np.arange(rows) % self.sites
        shift = self.case_mix * (site / (self.sites - 1) - 0.5)
        x = source.normal(size=(rows, self.features)) + shift[:, None]
        x = np.sign(x) if self.binary else x.round(3)
        odds = np.exp(self.intercept + self.slope * x[:, : self.signals].sum(axis=1))
        y = (source.random(rows) < odds / (1 + odds)).astype(int)
        return pd.DataFrame(x).add_prefix("x").assign(y=y)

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
