import pytest
from page_reader import AWKWARD, read_page

from wardsum.audit.findings import witness
from wardsum.report.audit_page import MOST_FINDINGS, render_audit


def finding(kind="leak", learns="They learn b's table.", **witness):
    witness = {"recovered": [3, 14], "truth": [3, 15]} | witness
    return {
        "coalition": ["a", "c"],
        "kind": kind,
        "learns": learns,
        "messages": [7, 9],
        "witness": witness,
    }


def audit(verdict="leak", findings=(), text="Plain"):
    return {
        "study": text,
        "variant": "paper",
        "date": "2026-01-02",
        "fingerprint": "f00d",
        "verdict": verdict,
        "findings": list(findings),
        "coalitions": [
            {"coalition": ["b"], "verdict": "none-detected", "learns": "The total."},
            {"coalition": [text, "c"], "verdict": verdict, "learns": text},
        ],
        "checks": [{"name": text, "outcome": text}],
        "notes": [text],
    }


@pytest.mark.parametrize(
    ("verdict", "words"),
    [
        ("leak", "found a leak"),
        ("none-detected", "No leak was detected"),
        ("inconclusive", "is inconclusive"),
    ],
)
def test_every_verdict_is_secret_and_none_is_called_secure(verdict, words):
    page = render_audit(audit(verdict))
    assert words in read_page(page).text
    assert "as secret as the data" in page
    assert "secure" not in page.lower()


def test_the_page_says_which_run_it_is_about():
    text = read_page(render_audit(audit(findings=[finding()]), own_run=True)).text
    assert "Privacy audit of Plain Of the paper variant, on 2026-01-02" in text
    assert "not about any report beside it" in text
    assert "audit-trace.jsonl" in text
    assert "f00d" in text


def test_a_leak_shows_its_evidence_apart_from_what_the_output_discloses():
    findings = [finding("output-disclosure", "A small cell."), finding(method="subtraction")]
    page = read_page(render_audit(audit(findings=findings)))
    leaks, disclosures = page.text.split("What the output itself discloses")
    assert "Recovered [3, 14] True value [3, 15] Method subtraction Messages 7 and 9" in leaks
    assert "A small cell." in disclosures
    assert page.rows[1] == ["Plain and c", "Leak", "Plain"]


def test_named_values_are_a_table_and_a_shared_finding_is_given_once():
    values = {f"bin {n}": n for n in range(11)}
    found = finding(recovered=values, truth=values | {"bin 1": 5})
    page = read_page(render_audit(audit(findings=[found, found | {"coalition": ["d"]}])))
    assert page.rows.count(["bin 1", "1", "5"]) == 1
    assert "Each of: a and c; d They learn" in page.text
    assert "3 further values" in page.text


def test_the_page_does_not_promise_values_that_the_json_lacks():
    values = {f"bin {n}": n for n in range(100)}
    page = read_page(render_audit(audit(findings=[finding(**witness(values, values, "read"))])))
    assert "--json lists the first 60 of 100 values" in page.text
    assert "further values" not in page.text


def test_users_text_stays_text():
    def page(text):
        found = finding(learns=text, recovered=text, truth={text: 1}, **{text: text})
        named = finding(recovered={text: text}, truth={text: text}) | {"coalition": [text]}
        return read_page(render_audit(audit(findings=[found, named], text=text)))

    assert page(AWKWARD).tags == page("plain").tags
    assert AWKWARD in page(AWKWARD).text


def test_a_long_audit_says_what_it_leaves_out():
    findings = [finding(recovered=[n] * 5000) for n in range(MOST_FINDINGS + 7)]
    page = render_audit(audit(findings=findings))
    assert "7 further findings" in page
    assert "more characters" in page
    assert len(page) < 200_000
