"""The papers' protocols as printed, whose leaks are known."""

from pathlib import Path

import pytest
from audits import QUICK, audit, leaking, patients, study, table_of

import wardsum

TOY = Path(__file__).parents[2] / "scenarios" / "toy.toml"
PRINTED_TOY = ("variant=paper", "key_bits=256", "insecure_keys=true")
BAYES = ("model=naive-bayes", "key_bits=384")


def test_exactly_five_coalitions_leak_on_the_ring(tmp_path):
    result = audit(study(tmp_path, "abcde"), "variant=paper", *BAYES)
    assert leaking(result) == {"ac", "ad", "abd", "acd", "ace"}
    assert result.doubts == []
    found = next(each for each in result.leaks if each.coalition == ("a", "c"))
    assert found.witness["recovered"].items() >= table_of(patients(1)).items()
    assert found.witness["sent"] == "RingPrefix from a to b; RingPrefix from b to c"


@pytest.mark.slow
def test_the_linear_span_finds_the_rings_leak_with_no_attack_written_for_it(tmp_path):
    result = audit(study(tmp_path, "abcd"), "variant=paper", *BAYES, checks=["Linear span"])
    assert leaking(result) == {"ac"}


@pytest.mark.parametrize(("variant", "caught"), [("paper-flat", "d ad bd cd"), ("paper", "")])
def test_the_hub_of_the_flat_star_reads_every_table(tmp_path, variant, caught):
    path = study(tmp_path, "abcd", topology="star")
    result = audit(path, f"variant={variant}", *BAYES, checks=QUICK)
    assert (leaking(result), result.doubts) == (set(caught.split()), [])
    for at, found in enumerate(each for each in result.leaks if each.coalition == ("d",)):
        assert found.witness["recovered"].items() >= table_of(patients(at)).items()


def test_rimarc_gives_the_cloud_the_order_and_the_researcher_labels():
    result = audit(TOY, *PRINTED_TOY, "paper.mask_bound=100", checks=QUICK)
    order, labels, *_ = result.leaks
    assert (order.coalition, order.witness["recovered"][:2]) == (("cloud",), ["G", "Y"])
    assert labels.coalition == ("researcher",)
    lines = (TOY.parent / "data" / "toy.csv").read_text().split()
    for row, label in labels.witness["recovered"].items():
        assert label in lines[int(row.split()[-1])].split(",")


def test_the_sort_adds_nothing_to_the_roc_points():
    result = audit(TOY, *PRINTED_TOY, checks=["Reconstructions"], coalitions=["researcher"])
    gaps, counts = (each for each in result.findings if each.kind == "output-disclosure")
    assert gaps.witness["recovered"] == ["0", "0", "0", "72", "216"]
    assert counts.witness["recovered"] == [[0, 4], [2, 0], [2, 1], [3, 0], [3, 0]]


def test_calling_a_run_hardened_does_not_clear_it(tmp_path):
    scenario = wardsum.load_scenario(TOY, PRINTED_TOY)
    wardsum.run(scenario, full_trace=True).save(tmp_path)
    trace = tmp_path / "trace.jsonl"
    trace.write_text(trace.read_text().replace("=paper", "=hardened"))
    assert leaking(audit(tmp_path, checks=QUICK)) == {"cloud", "researcher"}
