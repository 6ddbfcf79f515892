"""Made-up patients with missing values, and a way to see the copies that each site imputes."""

from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
import pandas as pd
from plans import patients

from wardsum.models.data.arrays import values_of
from wardsum.models.regression.imputation.copies import ImputedCopies

IMPUTE = {"missing": "impute"}


def with_gaps(frame, seed=0):
    """Site d never measured BMI, which follows age and weight. The dead more often lack a stage."""
    source = np.random.default_rng(seed + 700)
    bmi = frame["bmi"] + (frame["age"] - 64) / 5 + (frame["weight"] - 3000) / 200
    chances = source.random((3, len(frame)))
    return frame.assign(
        bmi=bmi.round(1).mask((frame["site"] == "d") | (chances[0] < 0.1)),
        stage=frame["stage"].mask(chances[1] < 0.1 + 0.2 * frame["died"]),
        sex=frame["sex"].mask(chances[2] < 0.15),
    )


def incomplete(rows=600, seed=0, sites="abcd"):
    return with_gaps(patients(rows, seed, sites), seed)


@contextmanager
def imputed_copies(frame):
    """Gives a list that, after a run in the clear, holds each imputed copy of the whole frame."""
    by_site, copies, call = {}, [], ImputedCopies.__call__

    def watched(self, site):
        by_site[site.name] = [_as_a_frame(each) for each in call(self, site)]
        return call(self, site)

    with patch.object(ImputedCopies, "__call__", watched):
        yield copies
    index = np.concatenate([frame.index[frame["site"] == name] for name in by_site])
    for parts in zip(*by_site.values(), strict=True):
        copies.append(frame.assign(**pd.concat(parts).set_axis(index)))


def _as_a_frame(site):
    columns = {}
    for feature, values in zip(
        site.schema.recipe.dictionary.features, values_of(site), strict=True
    ):
        if feature.type == "number":
            columns[feature.name] = values / feature.scale
        else:
            columns[feature.name] = pd.Series(values).map(
                dict(enumerate(x.name for x in feature.levels))
            )
    return pd.DataFrame(columns)
