"""A site whose times, exposures or numeric outcomes are in another unit than the others'."""

import cohorts
import numpy as np
import pytest
from openings import openings
from regressions import fit, trial, warned


def told(caplog):
    return [each for each in caplog.messages if "differ grossly" in each]


def changed(frame, column, factor, shift=0):
    return frame.assign(
        **{column: frame[column].where(frame["site"] != "c", lambda x: x * factor + shift)}
    )


@pytest.fixture(autouse=True)
def _notes(caplog):
    caplog.set_level("INFO")


@pytest.mark.parametrize("topology", ["ring", "star", "cloud"])
def test_times_in_months_at_one_site(caplog, topology):
    frame = changed(cohorts.cohort(400), "time", 1 / 30)
    result = cohorts.fit(frame, topology=topology, plaintext=False)
    assert [each.partition(". ")[0] for each in told(caplog)] == [
        "c: its patients differ grossly from the other sites' in time"
    ]
    assert "differs grossly from the others in time" in warned(result)
    assert result.summary["departures"] == []


@pytest.mark.parametrize(
    ("model", "outcome", "column", "factor", "shift"),
    [
        ("poisson", "visits", "years", 365, 0),
        ("poisson", "visits", "years", 12, 0),
        ("linear", "weight", "weight", 1 / 1000, 0),
        ("linear", "weight", "weight", 1, 1200),
        ("linear", "change", "change", 100, 0),
        ("linear", "cost", "cost", 150, 0),
    ],
)
def test_an_exposure_or_an_outcome(caplog, model, outcome, column, factor, shift):
    frame = trial(2000)
    frame["change"] = frame["weight"] - 3000
    frame["cost"] = np.exp(frame["change"] / 500).round(2) * (frame["visits"] > 0)
    assert "grossly" not in warned(fit(frame, model, outcome))
    assert told(caplog) == []
    result = fit(changed(frame, column, factor, shift), model, outcome)
    assert f"differs grossly from the others in {column}," in warned(result)
    assert [each[:2] for each in told(caplog)] == ["c:"]


def test_sites_that_differ_only_in_their_risks_are_not_told(caplog):
    assert not any("grossly" in warned(cohorts.fit(cohorts.cohort(400, x))) for x in range(5))
    assert told(caplog) == []


def test_what_is_opened_does_not_depend_on_a_small_sites_times():
    def opened(frame):
        with openings() as found:
            cohorts.fit(frame)
        return [values for purpose, _, values in found.outputs if purpose == "comparing the sites"]

    frame = cohorts.cohort(300, sites="abd")
    frame.loc[:18, "site"] = "c"
    assert opened(frame) == opened(changed(frame, "time", 1000)) != []
