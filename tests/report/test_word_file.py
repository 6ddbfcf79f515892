"""The Word file, read back, against the page that it is written beside."""

import json
import re
import subprocess
import sys
from io import BytesIO

import docx
import pytest
from page_reader import AWKWARD, read_page
from PIL import Image
from plans import describe, logistic, patients, run_plan
from studies import COHORT, cohort, dealt, run_frames

from wardsum.report.run_page import write_report

pytestmark = pytest.mark.usefixtures("with_word_file")

HOSTILE = f"{AWKWARD} </w:t>]]> \x01\x0b\ufffe"
"""XML cannot hold its last three characters."""


def a_study():
    label = f"features.smoker.label={json.dumps(HOSTILE)}"
    return run_frames(dealt(cohort(400)), COHORT, label, f"name={'long ' * 60}", plaintext=True)


def a_plan():
    plan = {
        "baseline": describe("sex", "age"),
        "primary": logistic("arm", label=HOSTILE),
        "by-sex": logistic("arm", "sex", interactions=[["arm", "sex"]]),
    }
    return run_plan(patients(400), plan)


def words(text):
    return " ".join(text.split())


@pytest.mark.parametrize("run", [a_study, a_plan])
def test_it_has_the_pages_tables_figures_and_methods(tmp_path, run):
    run().save(tmp_path)
    html = write_report(tmp_path).read_text(encoding="utf-8")
    results = html.partition("<h2>Methods")[0]
    document = docx.Document(tmp_path / "report" / "report.docx")

    # A group's title is one cell across its row. The page sets tiles apart, each under headings.
    rows = [row._tr.tc_lst for table in document.tables for row in table.rows]
    texts = {tuple(words("".join(x.xpath(".//w:t/text()"))) for x in row) for row in rows}
    on_the_page = set(map(tuple, read_page(results).rows))
    assert len(on_the_page) > 20
    assert {row for row in texts if row[1:]} == {row for row in on_the_page if row[1:]}

    paragraphs = [words("".join(x._p.xpath(".//w:t/text()"))) for x in document.paragraphs]
    captions = [re.fullmatch(r"(Table|Figure) (\d+)\. (.*)", each) for each in paragraphs]
    for kind, style in [("Table", "of-table"), ("Figure", "of-figure")]:
        shown = re.findall(f'"caption {style}">(.*?) <a class="file"', results, re.S)
        expected = [(str(at), read_page(each).text) for at, each in enumerate(shown, 1)]
        assert [x.group(2, 3) for x in captions if x and x[1] == kind] == expected

    images = [x.target_part.blob for x in document.part.rels.values() if "image" in x.reltype]
    assert len(images) == len(document.inline_shapes) == results.count("<svg") > 0
    assert all(Image.open(BytesIO(each)).convert("L").getextrema() == (0, 255) for each in images)

    methods = (tmp_path / "report" / "methods.txt").read_text(encoding="utf-8")
    assert words(methods) == " ".join(paragraphs[paragraphs.index("Methods") + 1 :])
    assert f"{AWKWARD} </w:t>]]> " + 3 * "\N{REPLACEMENT CHARACTER}" in words(methods)


def test_a_run_with_no_report_loads_neither_word_nor_plots():
    loaded = "import sys, wardsum.cli.summary; print({'docx', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", loaded], text=True).strip() == "set()"
