from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from table_files import CLEAN, ONE_NUMBER, ROWS, levels, read, refusal, saved, study

from wardsum.errors import DataError
from wardsum.models.data.dictionary import Category, Number
from wardsum.tables.frame import Frame


def values(column, dictionary=ONE_NUMBER, **options):
    rows, _ = read(Frame.of({"x": column, "died": [0] * len(column)}), dictionary, **options)
    return [value for _, value in rows]


@pytest.mark.parametrize(
    "form", [lambda f: f, lambda f: f.to_dict("list"), lambda f: f.to_dict("records"), dict]
)
def test_each_form_reads_as_its_file_does(tmp_path, form):
    frame = pd.read_csv(saved(tmp_path, CLEAN)).set_axis([7, 7, 0])
    assert read(Frame.of(form(frame)))[0] == ROWS


@pytest.mark.parametrize(
    "column",
    [
        [0.1, None],
        [np.float32(0.1), pd.NA],
        [np.float64(0.1), pd.NaT],
        [Decimal("0.1"), Decimal("NaN")],
        np.array([0.1, np.nan], dtype="float16"),
        *(
            pd.Series([0.1, None], dtype=dtype)
            for dtype in ["float32", "Float32", "float64", "Float64", object]
        ),
        pd.Series([0.1, None], dtype="float32").astype("category"),
        pd.array([0.1, None], dtype="Float32"),
    ],
)
def test_a_float_is_its_shortest_digits_and_a_gap_is_missing(column):
    fine = study(Number("x", decimals=18))
    assert values(column, fine, missing=()) == [Fraction(1, 10), None]


@pytest.mark.parametrize("form", [list, lambda each: pd.Series(each, dtype="Int64")])
def test_integers_keep_every_digit(form):
    column = form([np.int64(3), np.int64(2**53 + 1), None])
    assert values(column, study(Number("x", decimals=0))) == [3, 2**53 + 1, None]


def test_only_text_can_have_a_decimal_comma():
    assert values([1.234, "1.234", "2,5"]) == [Fraction("1.234"), 1234, Fraction("2.5")]
    assert values([1.234] * 30_000 + [2.5], decimal=",")[-2:] == [Fraction("1.234"), 2.5]


def test_floats_that_never_repeat_round_as_the_others_do():
    column = [*np.random.default_rng(0).normal(size=26_000).tolist(), 0.0000000025, 1.234]
    expected = [round(Fraction(repr(each)), 9) for each in column]
    assert values([*column, "1.234", "2,5"]) == [*expected, 1234, 2.5]


def test_a_gap_is_never_a_level():
    dictionary = study(Category("x", levels("", "None", "1", "true")))
    assert values(["", None, "None", np.nan, 1.0, True], dictionary) == [0, None, 1, None, 2, 3]


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        ([1.5, np.inf], 'row 2: not a number ("inf")'),
        ([1, True], "not a number"),
        (np.array(["2020-01-01", "2020-01-02"], dtype="datetime64[ns]"), "not a number"),
        ([1, 1e300], "past the bound"),
        ([1e-12, 2e-12], "flatten"),
        (["1,234", "2"], "ambiguous"),
        ([1, "Total"], "totals row"),
    ],
)
def test_the_checks_on_files_apply(column, cause):
    assert cause in refusal(Frame.of({"x": column, "died": [0, 1]}), ONE_NUMBER)


def test_a_column_must_be_there_once():
    assert "missing from the data" in refusal(Frame.of({"x": [1]}), ONE_NUMBER)
    twice = pd.DataFrame([[1, 2, 0]], columns=["x", "x", "died"])
    assert "more than once" in refusal(Frame.of(twice), ONE_NUMBER)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"x": 1}, "list of one dict"),
        ({"x": "abc"}, "list of one dict"),
        ({"x": {0: 1}}, "list of values"),
        ({"x": np.zeros((2, 2))}, "list of values"),
        ({"x": [1], "y": [1, 2]}, "differ in length"),
        ([[1, 2]], "a row is a list"),
        ([{}], "no columns"),
        ("data.csv", "not a str"),
    ],
)
def test_other_shapes_are_refused(data, cause):
    with pytest.raises(DataError, match=cause):
        Frame.of(data)
