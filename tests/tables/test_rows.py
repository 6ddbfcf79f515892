import csv

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from table_files import CLEAN, ONE_NUMBER, ROWS, read, refusal, saved

from wardsum.tables import delimited
from wardsum.tables.grid import MAX_COLUMNS


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("d,50,1,Nord", "fewer cells"),
        ("d,50,1,5,Nord,0", "more cells"),
        ("(3 rows)", "fewer cells"),
        ("Total,165,1234.25,,1", "totals row"),
        ("TOTAL:,165,1234.25,,", "totals row"),
        (",Mean,617,,", "totals row"),
        ("Total,3", "totals row"),
    ],
)
def test_a_doubtful_row_is_named_and_can_be_skipped(tmp_path, row, cause):
    path = saved(tmp_path, f"{CLEAN}{row}\n")
    message = refusal(path)
    assert all(part in message for part in ("row 5:", cause, "files.skip_rows"))
    rows, summary = read(path, skip_rows=(5,))
    assert rows == ROWS
    assert summary.notes == ("skipped row 5: listed in files.skip_rows",)


def test_a_short_row_and_a_long_one_do_not_cancel_out(tmp_path):
    message = refusal(saved(tmp_path, "x,died\n1,0\n1\n0,1,0\n1,1\n"), ONE_NUMBER)
    assert "row 3: a ragged row, with fewer" in message
    assert "row 4: a ragged row, with more" in message


def test_a_shifted_row_cannot_hide_in_trailing_columns(tmp_path):
    assert "row 3: a ragged" in refusal(saved(tmp_path, "died,x,\n0,1,\n0,1,5,\n"), ONE_NUMBER)


def test_total_may_be_a_kind_of_operation(tmp_path):
    text = "hip,x,died\nTotal,1,0\nPartial,2,1\nTotal,,1\n"
    assert read(saved(tmp_path, text), ONE_NUMBER)[0] == [(0, 1), (1, 2), (1, None)]


@pytest.mark.parametrize("end", ["ok", "6'1\""])
def test_a_stray_quote_cannot_swallow_patients(tmp_path, end):
    text = f'x,died,note\n1,0,"tall\n2,1,ok\n3,0,{end}\n'
    assert "row 2: a quotation mark" in refusal(saved(tmp_path, text), ONE_NUMBER)


def test_row_numbers_hold_across_chunks_and_line_breaks(tmp_path):
    text = "Title\n\nx,died,note\n" + '1,0,"a\nb"\n' * 2000 + "1,0,\n" * 2000 + "\nbad,1,\n"
    assert 'column "x", row 4005:' in refusal(saved(tmp_path, text), ONE_NUMBER)


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        (lambda: "x,died,note\n1,0," + "a" * (delimited.MAX_CELL + 1) + "\n", "131,072 characters"),
        (lambda: "x,died\n" + "1," * delimited.MAX_LINE, "4,000,000 characters"),
        (lambda: "a" * (delimited.MAX_LINE + 1), "4,000,000 characters"),
        (lambda: "x,died" + ",a" * MAX_COLUMNS + "\n", "limit of 20,000"),
    ],
)
def test_limits_are_named(tmp_path, text, limit):
    assert limit in refusal(saved(tmp_path, text()), ONE_NUMBER)


@given(
    rows=st.lists(
        st.tuples(st.text('ab ,;|\t"\n', max_size=6), st.integers(-99, 99), st.integers(0, 1)),
        max_size=20,
    ),
    separator=st.sampled_from(",;\t|"),
    chunk=st.integers(1, 30),
)
def test_what_the_csv_module_writes_is_read_back(tmp_path_factory, rows, separator, chunk):
    # A line of a note that has a whole row's cells is taken for a stray quotation mark.
    lines = [line for note, _, _ in rows for line in note.split("\n")[:-1]]
    assume(all(line.count(separator) < 2 for line in lines))
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([("note", "x", "died"), *rows])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "CHUNK_PER_COLUMN", chunk)
        assert read(path, ONE_NUMBER)[0] == [(died, x) for _, x, died in rows]
