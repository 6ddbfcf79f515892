from fractions import Fraction

import openpyxl
import pandas as pd
import pytest
from table_files import CLEAN, COLUMNS, ONE_NUMBER, ROWS, read, refusal, saved

from wardsum.tables import workbook

TABLE = [
    COLUMNS,
    ("a", 63, 1234.5, "Süd", 1),
    ("b", 47, None, "Nord", 0),
    ("c", 55, -0.25, "Nord", 0),
]


def book(folder, **sheets):
    made = openpyxl.Workbook()
    made.remove(made.active)
    for name, rows in sheets.items():
        sheet = made.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "Hidden" else "visible"
        for row in rows:
            sheet.append(row)
    made.save(folder / "book.xlsx")
    return folder / "book.xlsx"


def test_ods(tmp_path):
    pd.DataFrame(TABLE[1:], columns=COLUMNS).to_excel(tmp_path / "book.ods", index=False)
    assert read(tmp_path / "book.ods")[0] == ROWS


def test_a_merged_cell_fills_its_range_in_ods(tmp_path):
    frame = pd.DataFrame({"x": [5, 5, 5, 7], "id": list("abcd"), "died": [1, 0, 1, 0]})
    frame.set_index(["x", "id"]).to_excel(tmp_path / "book.ods", merge_cells=True)
    assert read(tmp_path / "book.ods", ONE_NUMBER)[0] == [(1, 5), (0, 5), (1, 5), (0, 7)]


def test_the_sheet_with_the_columns_is_chosen(tmp_path):
    rows, summary = read(book(tmp_path, Key=[["age", "years"]], Empty=[], Data=TABLE, Hidden=TABLE))
    assert rows == ROWS
    assert summary.notes[0].startswith('read the sheet "Data"')


def test_two_sheets_that_fit_need_a_choice(tmp_path):
    path = book(tmp_path, First=TABLE[:2], Second=TABLE)
    assert '"First", "Second" each have' in refusal(path)
    assert read(path, sheet="second")[0] == ROWS
    assert 'did you mean "Second"' in refusal(path, sheet="Secnd")


def test_no_header(tmp_path):
    assert read(book(tmp_path, Notes=[["Audit"]], Data=TABLE[1:]), columns=COLUMNS)[0] == ROWS


def test_more_names_than_columns(tmp_path):
    assert "fewer cells" in refusal(book(tmp_path, Data=TABLE[1:]), columns=(*COLUMNS, "remark"))


def test_rows_and_columns_are_numbered_as_on_screen(tmp_path):
    path = book(tmp_path, Data=[[], [], [None, "x", "x", "died"], [None, 1, "#DIV/0!", 0]])
    assert "as columns 2, 3" in refusal(path, ONE_NUMBER)
    assert 'row 4: not a number ("#DIV/0!")' in refusal(path, ONE_NUMBER, positions={"x": 3})


@pytest.mark.parametrize("decimal", [None, ","])
def test_a_stored_number_is_never_reread_as_typed_text(tmp_path, decimal):
    path = book(tmp_path, Data=[["x", "died"], [1.234, 0], ["1.234", 0], ["2,5", 0], [1.234, 0]])
    rows, _ = read(path, ONE_NUMBER, decimal=decimal)
    assert [x for _, x in rows] == [*map(Fraction, ["1.234", "1234", "2.5", "1.234"])]


def test_text_named_as_a_workbook(tmp_path):
    assert read(saved(tmp_path, CLEAN.replace(",", "\t"), "export.xls"))[0] == ROWS


def test_a_damaged_workbook(tmp_path):
    half = book(tmp_path, Data=TABLE).read_bytes()[:2000]
    assert "not a readable" in refusal(saved(tmp_path, half, "half.xlsx"))


def test_a_stray_cell_in_the_far_corner_is_refused(tmp_path):
    made = openpyxl.load_workbook(path := book(tmp_path, Data=TABLE))
    made["Data"]["XFD1048576"] = 1
    made.save(path)
    assert "stray cell" in refusal(path)


def test_size_is_judged_unpacked(tmp_path, monkeypatch):
    path = book(tmp_path, Data=TABLE)
    monkeypatch.setattr(workbook, "MAX_WORKBOOK_BYTES", path.stat().st_size + 1)
    assert "unpacked" in refusal(path)


def test_a_missing_column_names_the_sheet_that_was_read_and_the_others(tmp_path):
    path = book(tmp_path, Wards=[["ward", "beds", "floor"], ["a", 3, 1]], Staff=[["name"], ["b"]])
    assert 'the sheet "Wards"; files.sheet can name "Staff"' in refusal(path)
