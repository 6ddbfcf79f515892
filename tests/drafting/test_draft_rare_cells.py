"""`init` quotes no cell that fewer than five patients share, and drafts no row number."""

import contextlib
import io
import re
import tomllib
from collections import Counter

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from table_files import saved

from wardsum.cli.init import init
from wardsum.drafting.draft import draft_scenario
from wardsum.errors import DataError, InputError
from wardsum.scenario.loading import parse_scenario
from wardsum.tables.options import FileOptions
from wardsum.tables.reader import DataFile

NOTE = "ask Mrs Okafor"


def ward(folder, x, died=()):
    """Forty patients, from row 2 on. `died` replaces the first outcomes."""
    outcomes = [*died, *(["no", "yes"] * 20)[len(died) :]]
    rows = [f"{'MF'[at // 20]},{x[at]},{outcomes[at]}\n" for at in range(40)]
    return saved(folder, "".join(["sex,x,died\n", *rows]))


def patients_read(text):
    scenario = parse_scenario(text)
    source = scenario.parties["hospital-1"].data
    return sum(map(len, DataFile(source.path, scenario.dictionary, source.options)))


@pytest.mark.parametrize(
    ("others", "keys"),
    [
        (["left", "right"] * 19, {"type": "category", "levels": ["left", "right"]}),
        (
            [*range(41, 74), *["n.d."] * 5],
            {"type": "number", "range": [40, 70], "bins": 6, "missing": ["n.d."]},
        ),
    ],
)
def test_a_column_with_a_rare_word_waits_in_a_comment(tmp_path, others, keys):
    draft = draft_scenario(ward(tmp_path, [NOTE, *others, NOTE]), "died", FileOptions())
    assert [*tomllib.loads(draft.text)["features"]] == ["sex"]
    assert patients_read(draft.text) == 40
    assert "in rows 2, 41." in draft.cautions[0]
    uncommented = draft.text.replace("# x = ", "x = ")
    assert tomllib.loads(uncommented)["features"]["x"] == keys
    with pytest.raises(DataError, match="rows 2, 41"):
        patients_read(uncommented)


@pytest.mark.parametrize(("count", "quoted"), [(4, False), (5, True)])
def test_five_patients_are_enough_however_they_spell_it(tmp_path, count, quoted):
    cells = ["Both", "both", " both", "BOTH", "both"][:count] + ["left", "right"] * 20
    text = draft_scenario(ward(tmp_path, cells), "died", FileOptions()).text
    assert ('"both"' in text.casefold()) == quoted


def test_a_score_with_a_rare_value_is_a_number(tmp_path):
    text = draft_scenario(ward(tmp_path, [3, *[0, 1, 2] * 13]), "died", FileOptions()).text
    assert tomllib.loads(text)["features"]["x"] == {"type": "number", "cuts": [1, 2]}


@pytest.mark.parametrize(
    "usual",
    [[0, 1, 2] * 13, ["0.5", "1", "1.5"] * 13, [41, *range(41, 79)], [n / 8 for n in range(39)]],
    ids=["a score", "a few doses", "ages", "a measurement"],
)
def test_a_draft_shows_neither_an_extreme_value_nor_its_row(tmp_path, usual):
    drafts = {}
    for rare, at in [(81, 0), (93, 7), (140, 30), (5000, 39)]:
        path = ward(tmp_path, [*usual[:at], rare, *usual[at:]])
        drafts[at] = draft_scenario(path, "died", FileOptions())
    assert len({each.text for each in drafts.values()}) == 1
    assert "x" in tomllib.loads(drafts[0].text)["features"]


def test_rows_go_to_the_terminal_and_not_into_the_draft(tmp_path, capsys):
    rows = [f"{n % 3},{'ab'[n % 2]},{n}.5,{'MF'[n % 2]},{n // 2 % 2}" for n in range(200)]
    rows[93] = "7,a,1.5,M,0"
    rows[111] = "1,c,1.5,M,0"
    rows[121] = "1,a,lost,M,0"
    rows[131] = "1,a,1.5,M,"
    rows[141] = "1,a,1.5,M,moved"
    init(saved(tmp_path, "\n".join(["score,kind,level,sex,died", *rows])), outcome="died")
    draft, terminal = capsys.readouterr()
    assert set(re.findall(r"rows? (\d+)", terminal)) == {"95", "113", "123", "133", "143"}
    assert not re.search(r"\b(95|113|123|133|143|7|8)\b", draft.replace(str(tmp_path), ""))
    assert patients_read(draft) == 198


def test_a_rare_class_is_skipped_at_this_site_alone_and_not_silently(tmp_path, capsys):
    init(ward(tmp_path, ["a", "b"] * 20, ["no", NOTE]), outcome="died", skip_rows="9")
    out, err = capsys.readouterr()
    draft = tomllib.loads(out)
    assert draft["outcome"]["classes"] == ["no", "yes"]
    assert draft["files"] == {"skip_rows": [9]}
    assert draft["parties"]["hospital"]["other_classes"] == "skip"
    assert patients_read(out) == 38
    assert "Left out row 3:" in err


@pytest.mark.parametrize(("count", "read"), [(5, 35), (8, 32), (9, 40)])
def test_a_class_too_small_to_deal_is_set_aside(tmp_path, count, read):
    draft = draft_scenario(ward(tmp_path, "ab" * 20, ["moved"] * count), "died", FileOptions())
    assert patients_read(draft.text) == read
    assert any('"moved"' in each for each in draft.cautions) == (read < 40)


def test_rows_are_counted_as_the_reader_counts_them_all_through_a_long_file(tmp_path):
    rows = "M,41.5,no\nF,62.5,yes\n" * 100_000
    path = saved(tmp_path, f"Ward 7\n\nsex,x,died\nM,{NOTE},no\nM,1,\n{rows}F,{NOTE},no\n")
    assert "in rows 4, 200006." in draft_scenario(path, "died", FileOptions()).cautions[-1]


@pytest.mark.parametrize("outcome", ["died", "Okafur", "1"])
def test_a_first_patient_is_not_quoted_as_a_header(tmp_path, outcome):
    path = saved(tmp_path, "Okafor,1\n" + "left,0\nright,1\n" * 9)
    with pytest.raises(DataError, match=r"files\.columns") as caught:
        draft_scenario(path, outcome, FileOptions())
    assert "okafor" not in str(caught.value).casefold()


# Marked so that nothing else in the output, such as a round bound, could be taken for one.
ODD_CELLS = st.builds(
    str.format,
    st.sampled_from(
        ["zq{}z", "see Dr Zq{}z", "Total (zq{}z)", "diedzq{}z", "7319{}7", "5.7319{}7"]
    ),
    st.integers(0, 3),
)
USUAL = [["no", "yes"], ["0", "1", "2"], [f"{n}.5" for n in range(30)], ["7", "8", "9", "n.d."]]


@settings(max_examples=300, deadline=None)
@given(
    usual=st.lists(st.sampled_from(USUAL), min_size=1, max_size=3),
    size=st.sampled_from([6, 20, 60]),
    odd=st.lists(st.tuples(st.integers(0, 59), st.integers(0, 3), ODD_CELLS, st.integers(1, 6))),
    header=st.sampled_from([True, True, True, False]),
)
@example(usual=USUAL[:1], size=20, odd=[(19, 0, "Total (zq0z)", 1)], header=True)
def test_no_rare_cell_is_in_anything_that_init_prints(tmp_path_factory, usual, size, odd, header):
    columns = [[cells[row % len(cells)] for row in range(size)] for cells in [*usual, USUAL[0]]]
    for row, column, cell, times in odd:
        for at in range(row, row + times):
            columns[column % len(columns)][at % size] = cell
    names = [[*"abc"[: len(usual)], "died"]] if header else []
    lines = [",".join(row) for row in (*names, *zip(*columns, strict=True))]
    path = saved(tmp_path_factory.getbasetemp(), "\n".join(lines))

    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            init(path, outcome="died")
        except InputError as error:
            err.write(str(error))
    draft = out.buffer.getvalue().decode()

    counts = [Counter(cells) for cells in columns]
    shared = {cell for each in counts for cell in each if each[cell] >= 5}
    marks = re.compile(r"zq\dz|7319\d7", re.IGNORECASE)
    printed = (draft + err.getvalue()).replace(str(path), "")
    assert set(marks.findall(printed)) <= set(marks.findall(" ".join(shared)))
    if draft:
        keys = tomllib.loads(draft)
        skipped = sum(count for count in counts[-1].values() if count < 5)
        set_aside = sum(counts[-1][str(each)] for each in keys["outcome"].get("missing", []))
        assert patients_read(draft) == size - skipped - set_aside
