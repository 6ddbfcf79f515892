"""Stores that were written in format 3 still open whole. Never write the ones in 3/ again."""

from pathlib import Path

import pytest
from stored import ask_with_the_owner_away, restore

import wardsum

STORED = Path(__file__).with_name("3")


def test_the_cloud_answers_with_the_owners_away(tmp_path):
    scenario = wardsum.load_scenario(STORED / "cloud.toml")
    result = ask_with_the_owner_away(scenario, restore(scenario, tmp_path, STORED))
    assert result.model == wardsum.load_model(STORED)
    assert not any(entry.type == "BlindTestStart" for entry in result.trace.entries)


def test_an_owner_remembers_how_its_patients_were_divided(tmp_path):
    scenario = wardsum.load_scenario(STORED / "cloud.toml")
    state = restore(scenario, tmp_path, STORED)
    (state / "cloud" / "store.sqlite").unlink()
    levels = 'features.smoker.levels=["current", "never", "former"]'
    turned = wardsum.load_scenario(STORED / "cloud.toml", [levels])
    with pytest.raises(wardsum.Refused, match=r"a has already .* order or recoding of smoker"):
        wardsum.run(turned, state=state)
    for name in ("b", "c", "cloud"):
        (state / name / "store.sqlite").unlink(missing_ok=True)
    assert wardsum.run(scenario, state=state).model == wardsum.load_model(STORED)
