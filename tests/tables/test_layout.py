import pytest
from table_files import BODY, CLEAN, COLUMNS, ONE_NUMBER, ROWS, read, refusal, saved, study

from wardsum.models.data.dictionary import Number

SAME_AS_CLEAN = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",,", ",NA,").replace(",", "   ").replace("\n", " \n  "),
    "stray spaces": CLEAN.replace(",", " , "),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "upper case": CLEAN.upper(),
    "all quoted": '"' + CLEAN.strip().replace(",", '", "').replace("\n", '"\n"') + '"',
    "titles": "Ward audit\nage and cost, by ward\n\n" + CLEAN,
    "title of the names": "age cost ward died\n" + CLEAN,
    "padded title": "Ward audit,,,,\n,,,,\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "odd separator line": "sep=~\n" + CLEAN.replace(",", "~"),
    "blank rows": CLEAN.replace("\n", "\n\n,,,,\n  \n"),
    "trailing columns": CLEAN.replace("\n", ",,\n"),
    "trailing separator below the header": "id,age,cost,ward,died\n" + BODY.replace("\n", ",\n"),
    "trailing separator in the header": "id,age,cost,ward,died,\n" + BODY,
    "codes with a point": CLEAN.replace(",1\n", ",1.0\n"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ",").replace(";1\n", ";1,0\n"),
    "thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "joined files": CLEAN.replace("c,55", "\ufeffid,age,cost,ward,died\nc,55"),
    "a remark over lines": CLEAN.replace("\nb,", '\n"b\nsee, the, old, paper, notes",'),
}


@pytest.mark.parametrize("text", SAME_AS_CLEAN.values(), ids=SAME_AS_CLEAN)
@pytest.mark.parametrize("columns", [None, COLUMNS])
def test_an_untidy_file_reads_like_the_clean_one(tmp_path, text, columns):
    assert read(saved(tmp_path, text), columns=columns)[0] == ROWS


@pytest.mark.parametrize("columns", [None, COLUMNS])
def test_columns_come_in_any_order(tmp_path, columns):
    text = "".join(",".join(line.split(",")[::-1]) + "\n" for line in CLEAN.splitlines())
    assert read(saved(tmp_path, text), columns=columns)[0] == ROWS


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize(
    "above",
    [
        "",
        "|2x5 export\n",
        "Audit,,,,\n",
        "Exported,today\n",
        "Age and cost\n",
        "Nr,Alter,€,St,Tod\n",
    ],
)
def test_a_file_with_no_header_of_ours(tmp_path, above, separator):
    rows, summary = read(saved(tmp_path, (above + BODY).replace(",", separator)), columns=COLUMNS)
    assert rows == ROWS
    assert any("skipped row 1" in note for note in summary.notes) == bool(above)


def test_a_separator_line_above_no_header(tmp_path):
    assert read(saved(tmp_path, "sep=,\n" + BODY), columns=COLUMNS)[0] == ROWS


@pytest.mark.parametrize("first", ["z,63", "63,1,Süd,1", "z,old,1,Ost,yes", "17"])
def test_a_damaged_first_row_is_not_taken_for_a_title(tmp_path, first):
    assert "row 1:" in refusal(saved(tmp_path, f"{first}\n{BODY}"), columns=COLUMNS)


def test_header_row_names_a_header_that_looks_like_data(tmp_path):
    path = saved(tmp_path, "0,1,2,3,4\n" + BODY)
    assert read(path, columns=COLUMNS, header_row=1)[0] == ROWS
    assert "files.header_row" in refusal(path, header_row=9)


@pytest.mark.parametrize("columns", [None, COLUMNS])
@pytest.mark.parametrize(
    "text", ["", "\n\n", "\ufeff", "id,age,cost,ward,died", "T\nage,cost,ward,died"]
)
def test_a_file_with_no_patients_is_an_empty_table(tmp_path, text, columns):
    rows, summary = read(saved(tmp_path, text), columns=columns)
    assert (rows, summary.rows_read) == ([], 0)


def test_a_missing_column_gets_a_suggestion_and_the_rest_is_checked(tmp_path):
    path = saved(tmp_path, CLEAN.replace("cost", "costs").replace("63", "old"))
    message = refusal(path)
    assert 'column "cost": it is missing from the header; did you mean "costs"?' in message
    assert 'column "age", row 2: not a number' in message


def test_rename(tmp_path):
    assert read(saved(tmp_path, CLEAN.replace("age", "ALTER")), rename={"Alter": "age"})[0] == ROWS


def test_a_file_with_no_header_asks_for_columns(tmp_path):
    assert "files.columns" in refusal(saved(tmp_path, BODY))


def test_a_repeated_name_needs_a_position(tmp_path):
    path = saved(tmp_path, "x,X,died\n1,2,0\n")
    assert "columns 1, 2. Choose one in files.positions" in refusal(path, ONE_NUMBER)
    assert read(path, ONE_NUMBER, positions={"x": 2})[0] == [(0, 2)]
    assert "files.positions" in refusal(path, ONE_NUMBER, positions={"x": 3})
    assert read(path, study(Number("X"), Number("x")))[0] == [(0, 2, 1)]


def test_a_repeated_name_that_the_study_ignores_is_harmless(tmp_path):
    assert read(saved(tmp_path, "n,n,x,died\n1,2,3,0\n"), ONE_NUMBER)[0] == [(0, 3)]


def test_what_is_no_file(tmp_path):
    assert "No such file" in refusal(tmp_path / "absent.csv")
    assert "not an ordinary file" in refusal(tmp_path)


@pytest.mark.parametrize("columns", [None, COLUMNS])
def test_a_header_sorted_in_among_the_patients_loses_none(tmp_path, columns):
    path = saved(tmp_path, "z,1,1,Nord,0\n" + CLEAN)
    assert "row 1: a patient's row above the header" in refusal(path, columns=columns)
    assert read(path, columns=columns, header_row=2)[0] == ROWS
