"""The worked example of docs/adding-a-protocol.md, run as it is written."""

import doctest
import re
from pathlib import Path

import pytest
from audits import audit, leaking, study

from wardsum.audit.catalogue import Protocol

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "adding-a-protocol.md").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def example():
    names = {"__name__": "example"}
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], names)
    return names


def test_the_page_shows_what_the_audit_finds(example, monkeypatch):
    monkeypatch.chdir(ROOT / "scenarios")
    session = doctest.DocTestParser().get_doctest(PAGE, dict(example), "the page", None, 0)
    results = doctest.DocTestRunner().run(session)
    assert (results.failed, results.attempted) == (0, 6)


@pytest.mark.parametrize(
    ("declared", "verdict"),
    [(["RunningTotal", "FinalTotal"], "none-detected"), (["FinalTotal"], "inconclusive")],
)
def test_among_three_it_is_cleared_only_if_its_messages_are_declared(
    example, tmp_path, declared, verdict
):
    protocol = Protocol(example["masked_ring"], tuple(example[name] for name in declared))
    result = audit(study(tmp_path, "abc"), protocol=protocol)
    assert (result.verdict, leaking(result)) == (verdict, set())
