import csv
import io
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wardsum.tables.writer import csv_bytes, inert


@pytest.mark.parametrize(
    "text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\uff1d1", "-1e3*A1", '"=1']
)
def test_a_formula_is_marked_as_text(text):
    assert inert(text) == "'" + text


@pytest.mark.parametrize(
    "text", ["-1", "+1.5e-3", "-0,25", "-.5", "<=50K", ">50K", "-", "++", "+/-", "a=b", "007", ""]
)
def test_numbers_and_ordinary_names_stay(text):
    assert inert(text) == text


@given(st.lists(st.text('=+@a;\t\r\n", ', max_size=8), min_size=1, max_size=3))
def test_no_reader_finds_a_formula_or_loses_a_cell(cells):
    text = csv_bytes([cells]).decode()
    (row,) = csv.reader(io.StringIO(text, newline=""))
    assert [cell.replace("'", "") for cell in row] == [re.sub("\r\n?", "\n", c) for c in cells]
    for cell in row:
        assert not any(re.match(r'[ "]*([=@]|\+.*a)', part) for part in re.split("[;\t\n]", cell))


def test_control_characters_are_spelled_out():
    written = csv_bytes([["a\x1b[2J\x00\x9b\x7f", "\x0c=1", "b\tc\xa0é"]])
    assert written.decode() == "a\\x1b[2J\\x00\\x9b\\x7f,\\x0c=1,b\tc\xa0é\n"


def test_text_cannot_turn_the_figures_after_it_round():
    written = csv_bytes([["a\u202eb\u2067", "\u05e9\u05dc", 1.25]])
    assert written.decode() == "a\\u202eb\\u2067,\u05e9\u05dc,1.25\n"


def test_floats_keep_every_digit():
    assert csv_bytes([["é", -0.1 - 0.2, 1e-300]]) == "é,-0.30000000000000004,1e-300\n".encode()
