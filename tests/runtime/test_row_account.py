"""Every row of the files is either used, or left out under its true cause."""

import cohorts
import numpy as np
import pandas as pd
import pytest

import wardsum
from wardsum.cli import main

KEYS = ["id=id", "repeats=first", "other_classes=skip", "without_time=skip", "skip_rows=[2,3]"]
CAUSES = {
    "skipped": 6,
    "no_outcome": 9,
    "other_class": 12,
    "no_time": 15,
    "repeated": 18,
    "incomplete": 21,
}


def untidy():
    """Three sites of 150 rows. A row with one fault has all the later ones too."""
    frame = cohorts.cohort(450).astype(object)
    frame["site"] = list("abc") * 150
    frame["id"] = np.arange(450) // 3  # the same identifiers at each site
    ends = dict(zip(CAUSES, np.cumsum(list(CAUSES.values())) - 1, strict=True))
    frame.loc[: ends["incomplete"], "age"] = None
    frame.loc[: ends["no_time"], "time"] = None
    frame.loc[: ends["other_class"], "died"] = "moved"
    frame.loc[: ends["no_outcome"], "died"] = None
    frame.loc[450 - CAUSES["repeated"] :, "id"] = 100
    frame.loc[ends["no_time"] + 1 : ends["repeated"], "age"] = 50
    return frame


def arguments(folder, frame, *keys):
    return [str(cohorts.write_study(folder, frame)), *(f"--set=files.{each}" for each in keys)]


def test_the_result_the_flow_table_and_the_methods_give_one_account(tmp_path, capsys):
    out = tmp_path / "out"
    assert main(["run", *arguments(tmp_path, untidy(), *KEYS), f"--out={out}", "--report"]) == 0
    result = pd.read_json(out / "result.json", typ="series")
    assert result["left_out"] == CAUSES
    assert result["rows"] + sum(CAUSES.values()) == 450
    flow = pd.read_csv(out / "report" / "patients.csv", index_col=0)["Number"]
    assert list(flow[:8]) == [450, *CAUSES.values(), result["rows"]]
    sentence = (
        "6 for being listed in skip_rows, 9 for no outcome, 12 for an outcome that is not a "
        "declared class, 15 for no time of follow-up, 18 for repeating a patient and 21 for a "
        "missing value."
    )
    assert sentence in (out / "report" / "methods.txt").read_text(encoding="utf-8")
    assert "a: 150 rows read, 20 left out" in capsys.readouterr().err


def test_a_small_count_is_not_given_away_by_a_total(tmp_path):
    frame, out = cohorts.cohort(300), tmp_path / "out"
    given = arguments(tmp_path, frame, "skip_rows=[2]")
    assert main(["run", *given, f"--out={out}", "--plaintext", "--report"]) == 0
    assert pd.read_json(out / "result.json", typ="series")["left_out"]["skipped"] is None
    assert "Rows in the files" not in (out / "report" / "patients.csv").read_text(encoding="utf-8")
    methods = (out / "report" / "methods.txt").read_text(encoding="utf-8")
    assert "fewer than 5 for being listed in skip_rows" in methods


def test_survivors_with_no_time_are_an_error_that_names_its_key():
    frame = cohorts.cohort(300)
    frame["time"] = frame["time"].where((frame["died"] == 1) | (frame.index % 2 == 0))
    with pytest.raises(wardsum.InputError, match=r'but no time.*parties\.a\.without_time = "skip"'):
        cohorts.fit(frame)
    left_out = cohorts.fit(frame, "files.without_time=skip").summary["left_out"]
    assert left_out == {"no_outcome": 0, "incomplete": 0, "no_time": frame["time"].isna().sum()}


@pytest.mark.parametrize(("name", "rows"), [("USUBJID", 200), ("patient_id", 70_000)])
def test_check_notices_an_identifier_that_repeats(tmp_path, capsys, name, rows):
    once = cohorts.cohort(rows, sites="abc").assign(**{name: [f"P{at}" for at in range(rows)]})
    assert main(["check", *arguments(tmp_path, once)]) == 0
    assert "No problem was found" in capsys.readouterr().out
    assert main(["check", *arguments(tmp_path, pd.concat([once, once]))]) == 0
    out = capsys.readouterr().out
    assert f'a: "{name}" repeats, first in row {(once["site"] == "a").sum() + 2},' in out
    assert "P0" not in out
