"""What is particular to Stata, SPSS and SAS files, and to Parquet and Arrow."""

import gzip
import struct
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
from pyarrow import parquet
from sas_file import sas7bdat
from table_files import ONE_NUMBER, levels, read, refusal, saved, study

from wardsum.drafting.draft import draft_scenario
from wardsum.estimators import MixedNaiveBayes
from wardsum.models.data.dictionary import Category, Number
from wardsum.tables import parquet as parquet_reader
from wardsum.tables.frame import Frame
from wardsum.tables.options import FileOptions
from wardsum.tables.statistical import _untruncated


def values(origin, dictionary=ONE_NUMBER, **options):
    return [row[1] for row in read(origin, dictionary, **options)[0]]


def category(*names, missing=()):
    return study(Category("x", levels(*map(str, names)), missing))


@pytest.fixture(params=[pyreadstat.write_dta, pyreadstat.write_sav], ids=["Stata", "SPSS"])
def labelled(request, tmp_path):
    def write(column, labels):
        frame = pd.DataFrame({"x": column, "died": 0})
        request.param(frame, str(tmp_path / "data"), variable_value_labels={"x": labels})
        return tmp_path / "data"

    return write


@pytest.fixture
def transport(tmp_path):
    def write(columns, version=5, name="PATIENTS"):
        frame, path = pd.DataFrame(columns).assign(died=0), tmp_path / "data.xpt"
        pyreadstat.write_xport(frame, str(path), file_format_version=version, table_name=name)
        return path.read_bytes()

    return write


def test_statas_float_has_the_digits_that_were_typed(tmp_path):
    frame = pd.DataFrame({"x": np.float32([5.1, 250.1]), "died": 0})
    frame.to_stata(path := tmp_path / "data.dta", write_index=False)
    assert values(path) == [Fraction("5.1"), Fraction("250.1")]
    assert values(path, category(250.1, 5.1)) == [1, 0]


def test_a_short_sas_number_has_the_digits_that_were_typed(tmp_path, transport):
    typed = ["5.1", "-250.1", "0.07", "16.5", "1"]
    whole = transport({"x": [*map(float, typed)]})
    # As under LENGTH x 4: the width is at byte 4 of a variable's entry, and the place at byte 84.
    header = bytearray(whole[: whole.index(b"HEADER RECORD*******OBS") + 80])
    struct.pack_into(">h", header, 640 + 4, 4)
    struct.pack_into(">i", header, 640 + 140 + 84, 4)
    starts = range(len(header), len(header) + 16 * len(typed), 16)
    rows = b"".join(whole[at : at + 4] + whole[at + 8 : at + 16] for at in starts)
    assert values(saved(tmp_path, bytes(header) + rows.ljust(80))) == [*map(Fraction, typed)]
    for number in map(float, typed):  # a sas7bdat file cuts IEEE floats, and nothing writes one
        (stored,) = struct.unpack(">d", struct.pack(">d", number)[:4].ljust(8, b"\0"))
        assert _untruncated(stored, 4, ibm=False) == number


def test_labels_that_are_numbers_are_read_one_way_for_the_whole_column(labelled):
    path = labelled([1, 2, 3], {1: "0", 2: "1", 3: "2"})
    assert values(path, category(1, 2, 3)) == values(path, category(0, 1, 2)) == [0, 1, 2]
    for either in (ONE_NUMBER, category(0, 1, 2, 3)):
        assert 'Choose "labels" or "codes" in files.labelled' in refusal(path, either)
    assert values(path, labelled={"x": "labels"}) == [0, 1, 2]
    assert values(path, labelled={"x": "codes"}) == [1, 2, 3]


def test_labels_that_repeat_their_codes_need_no_choice(labelled):
    path = labelled([1, 2, 9], {1: "1", 2: "2", 9: "Unknown"})
    assert values(path, study(Number("x", missing=("9",)))) == [1, 2, None]
    assert values(path, category(1, 2, 9)) == values(path, category(1, 2, "unknown")) == [0, 1, 2]


def test_a_labelled_code_is_no_measurement_until_the_study_says_so(labelled):
    path = labelled([63, -7, -8], {-7: "Refused", -8: "Not known"})
    message = refusal(path, ONE_NUMBER)
    assert '("-7 = Refused", "-8 = Not known")' in message
    assert "features.x.missing" in message
    assert values(path, study(Number("x", missing=("-7", "not known")))) == [63, None, None]
    assert values(path, labelled={"x": "codes"}, missing=("Refused",)) == [63, None, -8]


def test_recode_comes_before_a_label(labelled):
    path = labelled([1, 2], {1: "no", 2: "yes"})
    assert values(path, category("no", "yes"), recode={"x": {"1": "yes", "2": "no"}}) == [1, 0]


def test_a_second_table_is_named(tmp_path, transport):
    both = transport({"x": [1, 2]}) + transport({"y": [3]}, name="LABS")[240:]
    assert 'several tables: "PATIENTS", "LABS"' in refusal(saved(tmp_path, both), ONE_NUMBER)


@pytest.mark.parametrize(("version", "lost"), [(5, 1), (5, 24), (5, 80), (5, 160), (8, 240)])
def test_a_transport_file_that_was_cut_short_is_refused(tmp_path, transport, version, lost):
    whole = transport({"x": range(100), "y": 1.5}, version)
    assert len(values(saved(tmp_path, whole))) == 100
    assert "cut short" in refusal(saved(tmp_path, whole[:-lost]), ONE_NUMBER)


@pytest.mark.parametrize(
    ("word", "encoding", "given"),
    [("Süd", "utf-8", None), ("Süd", "cp1252", None), ("Łódź", "cp1250", "cp1250")],
)
def test_text_is_decoded_as_in_a_text_file(tmp_path, transport, word, encoding, given):
    data = word.encode(encoding)
    marker = "q" * len(data)
    frame = pd.DataFrame({"x": [marker], "died": 0})
    frame.to_stata(tmp_path / "old.dta", version=117, variable_labels={"died": marker})
    for content in (transport(frame), (tmp_path / "old.dta").read_bytes()):
        path = saved(tmp_path, content.replace(marker.encode(), data))
        assert values(path, category("Nord", word), encoding=given) == [1]


def test_a_date_is_no_number_and_a_far_one_stops_nothing(tmp_path):
    frame = pd.DataFrame({"x": range(40), "seen": [1e9, *range(39)], "died": [0, 1] * 20})
    frame["x"] *= 1.5
    pyreadstat.write_dta(frame, str(path := tmp_path / "data"), variable_format={"seen": "%td"})
    assert len(values(path)) == 40
    assert "a date or a time of day" in refusal(path, study(Number("seen")))
    assert "it looks like a date" in draft_scenario(path, "died", FileOptions()).text


def write_sas7bdat(frame, path, variable_format):
    Path(path).write_bytes(sas7bdat(frame, formats=variable_format))


@pytest.mark.parametrize(
    ("write", "dates", "numbers"),
    [
        (pyreadstat.write_sav, "MOYR8 QYR8 WKYR10 MTIME8 DTIME11 EDATE10", "F8.2 MONTH3 WKDAY3"),
        (pyreadstat.write_dta, "%tm %tq %tw %th %tc", "%9.0g %ty"),
        (pyreadstat.write_xport, "MMYY5. YEAR4. MONNAME9. YYQ6. WEEKDATX29.", "BEST12. DOLLAR8."),
        (write_sas7bdat, "MMYYS YEAR MONTH DTMONYY NLDATE E8601DT", "BEST COMMA"),
    ],
)
def test_every_format_of_a_date_is_known(tmp_path, write, dates, numbers):
    frame, path = pd.DataFrame({"x": [1.0, 2.0], "died": [0.0, 1.0]}), tmp_path / "data"
    for shown_as in dates.split():
        write(frame, str(path), variable_format={"x": shown_as})
        assert "a date or a time of day" in refusal(path, study(Number("x"))), shown_as
    for shown_as in numbers.split():
        write(frame, str(path), variable_format={"x": shown_as})
        assert values(path) == [1, 2], shown_as


def test_a_sas_file_is_read_without_its_deleted_rows(tmp_path, monkeypatch):
    monkeypatch.setattr("wardsum.tables.statistical._CHUNK_CELLS", 1)  # 256 rows at a time
    frame = pd.DataFrame({"x": range(700), "died": [0, 1] * 350})
    deleted = {1, 2, 255, 300, 699}
    assert values(saved(tmp_path, sas7bdat(frame))) == list(range(700))
    assert values(saved(tmp_path, sas7bdat(frame, deleted))) == sorted(set(range(700)) - deleted)


def test_other_forms_of_these_files_are_named(tmp_path):
    frame = pd.DataFrame({"x": [1.0], "died": 0})
    pyreadstat.write_por(frame, str(tmp_path / "data.por"))
    assert "SPSS portable file" in refusal(tmp_path / "data.por")
    frame.to_stata(tmp_path / "data.dta.gz")
    assert "gzipped Stata file" in refusal(tmp_path / "data.dta.gz")


def test_a_gzip_of_blank_lines_is_refused(tmp_path):
    packed = gzip.compress(b"x,died\n" + b"\n" * 30_000_000)
    assert "nearly all are blank" in refusal(saved(tmp_path, packed), ONE_NUMBER)


def test_a_page_that_fails_its_checksum_is_refused(tmp_path):
    table, path = pa.table({"x": [1234.5], "died": [0]}), tmp_path / "data"
    parquet.write_table(table, path, compression="none", write_page_checksum=True)
    changed = path.read_bytes().replace(struct.pack("<d", 1234.5), struct.pack("<d", 4321.5), 1)
    assert "damaged" in refusal(saved(tmp_path, changed), ONE_NUMBER)


def test_only_the_studys_columns_are_decoded(tmp_path, monkeypatch):
    frame = pd.DataFrame({"note": ["a"], "x": [1.5], "other": [2.0], "died": [0]})
    frame.to_parquet(tmp_path / "data.parquet")
    pyreadstat.write_sav(frame, str(tmp_path / "data.sav"))
    decoded = []

    def read_sav(*arguments, read_sav=pyreadstat.read_sav, **options):
        data, about = read_sav(*arguments, **options)
        decoded.extend(value for column in data.values() for value in column)
        return data, about

    def arrow_cells(column, arrow_cells=parquet_reader.arrow_cells):
        decoded.extend(column.to_pylist())
        return arrow_cells(column)

    monkeypatch.setattr(pyreadstat, "read_sav", read_sav)
    monkeypatch.setattr(parquet_reader, "arrow_cells", arrow_cells)
    assert values(tmp_path / "data.sav") == values(tmp_path / "data.parquet") == [1.5]
    assert decoded == [1.5, 0, 1.5, 0]


def test_parquet_may_repeat_a_name(tmp_path):
    parquet.write_table(pa.table([[1], [0], [2]], ["x", "died", "x"]), path := tmp_path / "data")
    assert values(path, positions={"x": 3}) == [2]


@pytest.mark.parametrize("frame", [pl.DataFrame, pa.table])
def test_long_identifiers_beside_a_null_stay_apart(frame):
    rows = frame({"id": [2**53, 2**53 + 1, None], "x": [1, 2, 3], "died": [0, 0, None]})
    assert values(Frame.of(rows), id=("id",), repeats="first") == [1, 2]


@pytest.mark.parametrize(
    "frame",
    [
        lambda x: pl.DataFrame({"x": pl.Series(x, dtype=pl.Categorical)}),
        lambda x: pl.DataFrame({"x": pl.Series(x, dtype=pl.Enum(["3", "2", "1"]))}),
        lambda x: pa.table({"x": pa.array(x).dictionary_encode()}),
        lambda x: pa.table({"x": pa.array(x).dictionary_encode()}).to_pandas(
            types_mapper=pd.ArrowDtype
        ),
    ],
)
def test_an_estimator_takes_any_categorical_for_a_category(frame):
    fitted = MixedNaiveBayes().fit(frame(["1", "2", "3", None] * 3), [0, 1, 1] * 4)
    assert fitted.model_.fitted.dictionary.features == (Category("x", levels("1", "2", "3")),)
