"""Typed lengths of time, which are converted to the study's unit or else refused."""

from fractions import Fraction

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from attrs import evolve
from pyarrow import parquet
from table_files import levels, refusal, study

from wardsum.errors import DataError
from wardsum.models.data.dictionary import Dictionary, Number
from wardsum.models.data.outcomes import TimeOutcome
from wardsum.tables.frame import Frame
from wardsum.tables.options import FileOptions
from wardsum.tables.reader import DataFile

DAYS = [0.5, *range(1, 400)]
FRAME = pd.DataFrame({"died": 1, "t": pd.to_timedelta(DAYS, unit="D"), "x": range(400)})
OUTCOME = TimeOutcome("died", levels("0", "1"), "1", time="t", horizon=Fraction(9), unit="days")


def times(origin, unit="days", **options):
    dictionary = Dictionary(evolve(OUTCOME, unit=unit), (Number("x"),))
    file = DataFile(origin, dictionary, FileOptions(**options))
    return [time / 10**9 for records in file for time in records.measures[0]]


@pytest.fixture
def origins(tmp_path):
    table = pa.Table.from_pandas(FRAME)
    found = [*map(Frame.of, [FRAME, table, pl.from_arrow(table), FRAME.to_dict("records")])]
    for ticks in ("s", "ms", "us", "ns"):
        column = table["t"].cast(pa.duration(ticks))
        parquet.write_table(table.set_column(1, "t", column), path := tmp_path / ticks)
        found.append(path)
    return found


def test_a_duration_is_read_in_the_unit_of_the_study(origins):
    for origin in origins:
        assert times(origin) == DAYS
        assert times(origin, "Years") == pytest.approx([x / 365.25 for x in DAYS], abs=1e-9)


def test_a_duration_is_refused_where_its_unit_is_not_known(origins):
    for origin in origins:
        with pytest.raises(DataError, match=r"a duration.*Set outcome\.unit to"):
            times(origin, "cycles")
        with pytest.raises(DataError, match=r"Remove the column from files\.scale"):
            times(origin, scale={"t": Fraction(24)})
        assert "a duration, where a number is needed" in refusal(origin, study(Number("t")))


def test_a_missing_duration_is_a_missing_time():
    frame = FRAME.assign(t=FRAME["t"].where(FRAME["x"] > 0))
    for data in (frame, pa.Table.from_pandas(frame), {k: frame[k].to_numpy() for k in frame}):
        assert times(Frame.of(data), without_time="skip") == DAYS[1:]
