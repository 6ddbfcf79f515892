"""Every format gives the rows of the clean file, and any other is named for what it is."""

import bz2
import gzip
import pickle
import sqlite3
from contextlib import closing
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet
from table_files import CLEAN, ROWS, STUDY, levels, read, refusal, saved, study

from wardsum.errors import DataError
from wardsum.models.data.dictionary import Category, Number
from wardsum.tables import delimited, statistical
from wardsum.tables import parquet as parquet_reader

FRAME = pd.DataFrame(
    {
        "age": [63, 47, 55],
        "cost": [1234.5, None, -0.25],
        "ward": ["Süd", "Nord", "Nord"],
        "died": [1, 0, 0],
    }
)


def test_gzipped_text(tmp_path):
    packed = gzip.compress(CLEAN.replace(",", ";").encode("utf-16"))
    assert read(saved(tmp_path, packed))[0] == ROWS
    assert "gzip" in refusal(saved(tmp_path, packed[:-12]))


@pytest.mark.parametrize("cost", [pa.float32(), pa.float64(), pa.decimal128(9, 3)], ids=str)
def test_parquet(tmp_path, cost):
    columns = {
        "notes": pa.array([[1], [], None]),
        "seen": pa.array([2**62, None, 0], pa.timestamp("ns")),
        "age": pa.array(FRAME["age"], pa.uint8()),
        "cost": pa.array([Decimal("1234.5"), None, Decimal("-0.25")]).cast(cost),
        "ward": pa.array(FRAME["ward"]).dictionary_encode(),
        "died": FRAME["died"],
    }
    parquet.write_table(pa.table(columns), path := tmp_path / "data")
    assert read(path)[0] == ROWS
    assert "Parquet" in refusal(saved(tmp_path, path.read_bytes()[:-20]))


WRITERS = [pyreadstat.write_dta, pyreadstat.write_sav, pyreadstat.write_xport]


@pytest.mark.parametrize("write", [*WRITERS, lambda frame, path: frame.to_parquet(path)])
def test_a_long_binary_file_is_read_in_chunks(tmp_path, monkeypatch, write):
    monkeypatch.setattr(statistical, "_CHUNK_CELLS", 1)
    monkeypatch.setattr(parquet_reader, "_BATCH_CELLS", 1)
    write(pd.concat([FRAME] * 256, ignore_index=True), path := str(tmp_path / "data"))
    assert read(tmp_path / path)[0] == ROWS * 256


@pytest.mark.parametrize("write", WRITERS[:2])
@pytest.mark.parametrize("ward", [("Nord", "Süd"), ("1", "2")], ids=["labels", "codes"])
def test_a_level_may_be_declared_by_its_label_or_its_code(tmp_path, write, ward):
    labels = {"ward": {1: "Nord", 2: "Süd"}, "cost": {-9: "not known"}}
    frame = FRAME.assign(ward=[2, 1, 1], cost=[1234.5, -9, -0.25])
    write(frame, str(tmp_path / "data"), variable_value_labels=labels)
    cost = Number("cost", missing=("not known",))
    assert (
        read(tmp_path / "data", study(Number("age"), cost, Category("ward", levels(*ward))))[0]
        == ROWS
    )


def test_spss_missing_codes_are_missing(tmp_path):
    frame = FRAME.assign(cost=[1234.5, -9, -0.25])
    pyreadstat.write_sav(frame, str(tmp_path / "data"), missing_ranges={"cost": [-9]})
    assert read(tmp_path / "data")[0] == ROWS


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (b"%PDF-1.7\n", "a PDF"),
        (gzip.compress(b"X\n\0\0\0\3\0\4", mtime=0), "an R data file"),
        (bz2.compress(CLEAN.encode()), "an archive"),
        (pickle.dumps([1]), "a Python pickle"),
        (b"$FL2 cut short", "SPSS"),
    ],
)
def test_another_binary_file_is_named(tmp_path, content, kind):
    assert kind in refusal(saved(tmp_path, content))


def test_a_database_is_named(tmp_path):
    with closing(sqlite3.connect(tmp_path / "data")) as database:
        database.execute("CREATE TABLE patients (age)")
    assert "SQLite" in refusal(tmp_path / "data")


CELLS = st.sampled_from(
    ["63", " 1", '"0"', "1", "0", "", "Nord", ' "Süd"', '"a,b"', '"', 'a"b', '"\n"']
)
LINES = st.tuples(CELLS, CELLS, CELLS).map(lambda x: "{},63,1.5,Nord,{}".format(*x)) | st.lists(
    CELLS, max_size=6
).map(",".join)


@given(st.lists(LINES | st.sampled_from(CLEAN.splitlines()), max_size=8), st.integers(1, 20))
def test_text_in_bulk_reads_as_it_does_line_by_line(tmp_path_factory, lines, chunk):
    path = saved(tmp_path_factory.getbasetemp(), CLEAN + "\n".join(lines), "bulk.csv")
    found = []
    for bulk in (0, 10**9):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(delimited, "CHUNK_PER_COLUMN", chunk)
            patch.setattr(delimited, "BULK_TEXT", bulk)
            try:
                found.append(read(path, STUDY))
            except DataError as error:
                found.append(str(error))
    assert found[0] == found[1]
