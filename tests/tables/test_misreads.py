"""Files that other tools have misread with no word."""

import re
import zipfile
from datetime import timedelta

import openpyxl
import pytest
from table_files import ONE_NUMBER, levels, read, refusal, saved, study

from wardsum.models.data.dictionary import Category, Number
from wardsum.scenario import values


def codes(*spellings):
    return study(Category("x", values.levels(1, 9)(list(spellings))))


def test_codes_that_differ_as_text_are_different_levels(tmp_path):
    path = saved(tmp_path, "x,died\n0042,1\n42,0\n42.0,0\n8.10,1\n8.1,0\n")
    rows, _ = read(path, codes("42", "0042", "8.1", "8.10"))
    assert [x for _, x in rows] == [1, 0, 0, 3, 2]
    assert 'row 2: not a declared level ("0042")' in refusal(path, codes("42", "8.1"))
    assert "row 2" in refusal(saved(tmp_path, "x,died\n8.100,1\n"), codes("8.1", "8.10"))


def test_a_padded_number_is_still_a_number(tmp_path):
    path = saved(tmp_path, "x,died\n007,1\n09,0\n")
    assert read(path, study(Number("x", missing=("09",))))[0] == [(1, 7), (0, None)]


@pytest.mark.parametrize("note", ["", '"seen"'])
@pytest.mark.parametrize("names", ["123", "abc"])
def test_the_row_names_of_r(tmp_path, note, names):
    rows = [f'"{name}"\t{70 + at}\t{at % 2}\t{note}\n' for at, name in enumerate(names)]
    found, summary = read(saved(tmp_path, '"x"\t"died"\t"note"\n' + "".join(rows)), ONE_NUMBER)
    assert found == [(0, 70), (1, 71), (0, 72)]
    assert "row name" in summary.notes[0]


def test_rows_that_end_in_a_separator_have_no_row_names(tmp_path):
    path = saved(tmp_path, "x,died\n1,0,\n2,1,\n3,0,\n")
    assert read(path, ONE_NUMBER)[0] == [(0, 1), (1, 2), (0, 3)]


def workbook(folder, rows, change=lambda book: None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    change(book)
    book.save(folder / "data.xlsx")
    return folder / "data.xlsx"


def edited(path, member, pattern, replacement):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members[member], count = re.subn(pattern, replacement, members[member])
    assert count
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


FORMULAS = [["w", "x", "died"], [8, "=A2/2", 1], [6, "=A3/2", 0]]


@pytest.mark.parametrize(("result", "rows"), [(b"", None), (b"0", None), (b"4", [(1, 4), (0, 4)])])
def test_formulas_need_their_results(tmp_path, result, rows):
    path = workbook(tmp_path, FORMULAS)
    edited(path, "xl/worksheets/sheet1.xml", rb"<v ?/>|<v></v>", b"<v>" + result + b"</v>")
    if rows:
        assert read(path, ONE_NUMBER)[0] == rows
    else:
        assert 'column "x", rows 2, 3: a formula that was never' in refusal(path, ONE_NUMBER)
    assert read(path, study(Number("w")))[0] == [(1, 8), (0, 6)]


def test_formulas_that_a_spreadsheet_worked_out_as_zero(tmp_path):
    path = edited(
        workbook(tmp_path, FORMULAS), "xl/worksheets/sheet1.xml", rb"<v ?/>|<v></v>", b"<v>0</v>"
    )
    edited(path, "xl/workbook.xml", rb'fullCalcOnLoad="1"', b"")
    assert read(path, ONE_NUMBER)[0] == [(1, 0), (0, 0)]


def test_a_merged_cell_fills_its_range_and_a_caption_does_not(tmp_path):
    rows = [["Audit"], ["x", "died"], ["a", 1], [None, 0], [None, 1], ["b", 0], [None, 0], ["Foot"]]

    def merge(book):
        for cells in ("A1:B1", "A3:A5", "A8:B8"):
            book.active.merge_cells(cells)

    found, _ = read(workbook(tmp_path, rows, merge), study(Category("x", levels("a", "b"))))
    assert found == [(1, 0), (0, 0), (1, 0), (0, 1), (0, None)]


def test_an_odd_cell_in_an_unused_column(tmp_path):
    path = workbook(tmp_path, [["x", "died", "stay"], [5, 1, timedelta(days=77)]])
    edited(path, "xl/worksheets/sheet1.xml", rb"<v>77</v>", b"<v>7700000000</v>")
    assert read(path, ONE_NUMBER)[0] == [(1, 5)]


def test_an_archive_whose_two_lists_of_times_differ(tmp_path):
    content = bytearray(workbook(tmp_path, [["x", "died"], [5, 1]]).read_bytes())
    content[10] ^= 1
    assert read(saved(tmp_path, bytes(content)), ONE_NUMBER)[0] == [(1, 5)]


@pytest.mark.parametrize(("sheet", "cell"), [("Sheet", "XFD7000"), ("Other", "AK1048576")])
def test_a_stray_cell_far_away_is_refused_before_its_sheet_is_loaded(tmp_path, sheet, cell):
    def stray(book):
        book.create_sheet("Other")["A1"] = "notes"
        book[sheet][cell] = " "

    path = workbook(tmp_path, [["x", "died"], [5, 1]], stray)
    assert re.search(f'sheet "{sheet}" spans .* stray cell', refusal(path, ONE_NUMBER))
    if sheet == "Other":
        assert read(path, ONE_NUMBER, sheet="Sheet")[0] == [(1, 5)]
