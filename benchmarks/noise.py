"""What differential privacy costs in accuracy."""

from statistics import mean, stdev

import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import RepeatedStratifiedKFold

import wardsum
from benchmarks import studies
from benchmarks.harness import SCENARIOS, Bench, key_size, show

BINS = 8
EPSILONS = (0.3, 1, 3, None)


def held_out_auc(bench: Bench) -> None:
    """RIMARC on WDBC with a public grid of 8 cells for each feature: five folds, ten times."""
    patients = pd.read_csv(SCENARIOS / "data" / "wdbc.csv")
    malignant = patients["diagnosis"] == "M"
    splits, repeats = bench.size((5, 10), (2, 1))
    folds = RepeatedStratifiedKFold(n_splits=splits, n_repeats=repeats, random_state=0)
    settings = ["cloud.layout=strata", *key_size(512)]
    for feature in bench.load(studies.bundled(bench, "wdbc-star.toml")).dictionary.features:
        settings.append(f"features.{feature.name}.range={[*map(float, feature.range)]}")
        settings.append(f"features.{feature.name}.bins={BINS}")

    for scenario, holder in [("wdbc-cloud.toml", "wisconsin"), ("wdbc-star.toml", "hospital")]:
        for epsilon in bench.size(EPSILONS, EPSILONS[-2:]):
            noise = [f"privacy.epsilon={epsilon}"] if epsilon else []
            study = bench.load(studies.bundled(bench, scenario), *settings, *noise)
            aucs, refused = [], 0
            for train, test in folds.split(patients, malignant):
                try:
                    model = wardsum.run(study, data={holder: patients.iloc[train]}).model
                except wardsum.Refused:  # the noise has emptied a class
                    refused += 1
                    continue
                scores = model.predict(patients.iloc[test])["score"]
                aucs.append(roc_auc_score(malignant.iloc[test], scores))
            show(
                f"{study.topology.name}, ε = {epsilon}: {mean(aucs):.3f} (SD {stdev(aucs):.3f}); "
                f"{refused} of {folds.get_n_splits()} refused"
            )
