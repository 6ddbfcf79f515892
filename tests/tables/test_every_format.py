"""Any small table gives the same records from every format and kind of frame."""

import csv
import gzip
from decimal import Decimal
from fractions import Fraction

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet
from table_files import levels, read, study

from wardsum.models.data.dictionary import Category, Number
from wardsum.tables.frame import Frame

WARDS = ["Nord", "Süd", "O'Hare, B", "7"]
GRADES = {1: "0", 2: "1", 3: "2"}
"""Labels that are numbers, by their codes."""
STUDY = study(
    Number("single"),
    Number("fine"),
    Number("count"),
    Category("ward", levels(*WARDS)),
    Category("grade", levels(*GRADES.values())),
)


def decimals(digits):
    whole = st.integers(1 - 10**digits, 10**digits - 1)
    return st.builds(
        lambda x, places: Decimal(x).scaleb(-places), whole, st.integers(digits - 6, 6)
    )


ROW = st.fixed_dictionaries(
    {
        "note": st.text(st.characters(exclude_categories=["C"]), max_size=6).map("n{}".format),
        "single": st.none() | decimals(6),
        "fine": st.none() | decimals(12),
        "count": st.none() | st.integers(-(10**9), 10**9),
        "ward": st.none() | st.sampled_from(WARDS),
        "grade": st.none() | st.sampled_from([*GRADES.values()]),
        "seen": st.integers(-(2**62), 2**62),
        "died": st.sampled_from([0, 1, 0, 1, None]),
    }
)


def as_arrow(rows):
    """Two chunks, each with dictionaries of its own, and unused columns of awkward types."""

    def batch(part):
        def column(name, kind, convert=lambda x: x):
            return pa.array([None if x[name] is None else convert(x[name]) for x in part], kind)

        return pa.record_batch(
            {
                "visits": column("seen", pa.list_(pa.int64()), lambda x: [x]),
                "note": column("note", pa.binary(), lambda x: x.encode() + b"\xff"),
                "seen": column("seen", pa.timestamp("us")),
                "single": column("single", pa.float32(), float),
                "fine": column("fine", pa.float64(), float),
                "count": column("count", pa.int64()),
                "ward": column("ward", pa.string()).dictionary_encode(),
                "grade": column("grade", pa.binary(), str.encode),
                "died": column("died", pa.int8()).dictionary_encode(),
            }
        )

    half = len(rows) // 2
    return pa.Table.from_batches([batch(rows[:half]), batch(rows[half:])])


def as_pandas(rows):
    kinds = {"single": "float32", "fine": "float64", "count": "float64", "died": "float64"}
    return pd.DataFrame(rows).astype(kinds)


def frames(rows):
    table = as_arrow(rows)
    polars = pl.from_arrow(table)
    yield "dicts", rows
    yield "pandas", as_pandas(rows)
    yield "nullable", as_pandas(rows).astype({"single": "Float32", "count": "Int64"})
    yield "categoricals", as_pandas(rows).astype("category")
    yield "pandas on Arrow", table.to_pandas(types_mapper=pd.ArrowDtype)
    yield "pyarrow", table
    yield "pyarrow's columns", dict(zip(table.column_names, table.columns, strict=True))
    yield "polars", polars.with_columns(visits=pl.Series([object()] * len(rows), dtype=pl.Object))
    yield "polars's columns", polars.to_dict()


def files(rows, path):
    """Writes each format in turn to `path`."""
    for opener in (open, gzip.open):
        with opener(path, "wt", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([rows[0].keys(), *(row.values() for row in rows)])
        yield "text"
    book = openpyxl.Workbook()
    for row in [rows[0].keys(), *(row.values() for row in rows)]:
        book.active.append([*row])
    book.save(path)
    yield "xlsx"
    pd.DataFrame(rows).to_excel(path, engine="odf", index=False)
    yield "ods"
    parquet.write_table(as_arrow(rows), path, row_group_size=2, write_page_checksum=True)
    yield "Parquet from pyarrow"
    pl.from_arrow(as_arrow(rows)).write_parquet(path)
    yield "Parquet from polars"

    plain = as_pandas(rows).fillna({"ward": "", "grade": ""}).astype({"seen": float})
    ward_labels = dict(enumerate(WARDS, 5))
    labels = {"ward": ward_labels, "grade": GRADES}
    coded = plain.assign(
        **{x: plain[x].map({v: k for k, v in labels[x].items()}).astype(float) for x in labels}
    )
    for version in (114, 117, 118):
        older = coded.assign(note=coded["note"].map(lambda x: x.encode().decode("latin-1")))
        older.to_stata(path, version=version, value_labels=labels, write_index=False)
        yield f"Stata {version}"
    # These have no float of four bytes.
    single = pd.Series([row["single"] for row in rows], dtype=float)
    for compress in (False, True):
        pyreadstat.write_sav(
            coded.assign(single=single, count=coded["count"].fillna(0.5)),
            str(path),
            compress=compress,
            variable_value_labels=labels,
            missing_ranges={"count": [0.5]},
            variable_format={"seen": "DATETIME20"},
        )
        yield "SPSS"
    for version in (5, 8):
        pyreadstat.write_xport(plain.assign(single=single), str(path), file_format_version=version)
        yield f"SAS transport {version}"


def record(row):
    numbers = (row[name] and Fraction(row[name]) for name in ("single", "fine", "count"))
    ward = row["ward"] and WARDS.index(row["ward"])
    return (row["died"], *numbers, ward, row["grade"] and int(row["grade"]))


FULL = {"note": "n", "single": Decimal("5.1"), "fine": Decimal("0.1"), "count": 1}
FULL |= {"ward": "Nord", "grade": "0", "seen": 0, "died": 1}


@settings(max_examples=25)
@given(st.lists(ROW, max_size=6))
def test_every_format_and_frame_gives_the_same_records(tmp_path_factory, drawn):
    rows = [FULL | row for row in [*drawn, {}]]  # with their keys in one order
    expected = [record(row) for row in rows if row["died"] is not None]

    def check(kind, origin):
        records, summary = read(origin, STUDY)
        assert records == expected, kind
        assert summary.all_left_out.no_outcome == len(rows) - len(expected), kind

    for kind, frame in frames(rows):
        check(kind, Frame.of(frame))
    path = tmp_path_factory.getbasetemp() / "any-format.ods"  # the content decides, not the name
    for kind in files(rows, path):
        check(kind, path)
