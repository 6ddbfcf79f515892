"""What differential privacy costs in accuracy."""

from statistics import mean, stdev

import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import RepeatedStratifiedKFold

import wardsum
from benchmarks.harness import SCENARIOS, Bench, key_size, show

BINS = 8
EPSILONS = (0.1, 0.3, 1, 3, None)


def held_out_auc(bench: Bench) -> None:
    """RIMARC on WDBC with 8 equal bins over each public range: five folds, four times."""
    patients = pd.read_csv(SCENARIOS / "data" / "wdbc.csv")
    malignant = patients["diagnosis"] == "M"
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=4, random_state=0)
    entries = []
    for feature in wardsum.load_scenario(SCENARIOS / "wdbc-star.toml").dictionary.features:
        low, high = feature.range
        cuts = [float(low + (high - low) * step / BINS) for step in range(1, BINS)]
        entries.append(f'{feature.name} = {{ type = "number", cuts = {cuts} }}')
    settings = [f"features={{{', '.join(entries)}}}", *key_size(512)]

    for scenario, holder in [("wdbc-cloud.toml", "wisconsin"), ("wdbc-star.toml", "hospital")]:
        for epsilon in EPSILONS:
            noise = [f"privacy.epsilon={epsilon}"] if epsilon else []
            study = wardsum.load_scenario(
                SCENARIOS / scenario, [*settings, "cloud.layout=strata", *noise]
            )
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
                f"{study.topology}, ε = {epsilon}: {mean(aucs):.3f} (SD {stdev(aucs):.3f}); "
                f"{refused} of {folds.get_n_splits()} refused"
            )
