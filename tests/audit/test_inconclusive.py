"""An auditor that cannot see must say so."""

import base64
import json

import cbor2
import pytest
from attrs import evolve
from audits import QUICK, audit, study

import wardsum
from wardsum.actors.codec import MESSAGE_TYPES
from wardsum.audit.catalogue import BUILT_IN, Protocol
from wardsum.audit.evidence import view
from wardsum.audit.experiments import cut_down as miniature
from wardsum.protocols.sum.commit import Commit
from wardsum.protocols.sum.keys import Session


@pytest.fixture
def run(tmp_path):
    wardsum.run(study(tmp_path, "abc"), full_trace=True).save(tmp_path / "run")
    return tmp_path / "run"


def edit(run, change):
    path = run / "trace.jsonl"
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    change(lines)
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))


def doubts(result):
    assert result.verdict == "inconclusive"
    return " ".join(each.reason for each in result.doubts)


def test_a_whole_trace_is_conclusive(run):
    assert audit(run, checks=QUICK).verdict == "none-detected"


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.99])
def test_a_trace_cut_anywhere(run, share):
    path = run / "trace.jsonl"
    whole = path.read_bytes()
    path.write_bytes(whole[: int(share * len(whole))])
    assert "cut short" in doubts(audit(run))


def test_a_trace_whose_header_hides_the_cut(run):
    def cut(lines):
        del lines[8:]
        lines[0]["messages"] = 7

    edit(run, cut)
    assert "no result" in doubts(audit(run, checks=QUICK))


def test_bytes_that_are_no_known_message(run):
    frame = cbor2.dumps(["Gossip", {}])
    changed = {"payload": base64.b64encode(frame).decode(), "bytes": len(frame)}
    edit(run, lambda lines: lines[3].update(changed))
    assert "Message 3 is unknown" in doubts(audit(run))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda lines: lines[2].update(type="Commit"), "not of the type"),
        (lambda lines: lines[2].pop("payload"), "bytes of message 2 are missing"),
        (lambda lines: lines[2].update(to="z"), "not in the study"),
        (lambda lines: lines[0].update(held=[]), "lacks some party's rows"),
        (lambda lines: lines[0].update(draws=[]), "no random draws"),
        (lambda lines: lines[0].update(draws=lines[0]["draws"][:6]), "do not follow from its"),
        (lambda lines: lines[0].pop("scenario"), "does not hold its scenario"),
    ],
)
def test_a_damaged_trace(run, change, reason):
    edit(run, change)
    assert reason in doubts(audit(run, checks=QUICK))


def test_bytes_that_a_message_does_not_need(run):
    def padded(lines):
        line = next(each for each in lines[1:] if each["type"] == "Commit")
        frame = base64.b64decode(line["payload"]).replace(b"\xa0", b"\xb8\x00")
        line.update(payload=base64.b64encode(frame).decode(), bytes=len(frame))

    edit(run, padded)
    assert "bytes that its content does not need" in doubts(audit(run))


def test_a_message_that_nobody_declared(run):
    known = tuple(kind for kind in BUILT_IN.messages if kind is not Commit)
    result = audit(run, checks=QUICK, protocol=Protocol(BUILT_IN.play, known))
    assert "does not know the message Commit" in doubts(result)


def test_every_message_of_the_product_is_declared():
    own = {
        kind for kind in MESSAGE_TYPES.values() if kind.__module__.startswith("wardsum.protocols")
    }
    assert own == set(BUILT_IN.messages)


def test_masks_from_nowhere(monkeypatch, tmp_path):
    stream = Session.stream
    monkeypatch.setattr(Session, "stream", lambda *given: 3 * stream(*given))
    assert "do not follow from its draws" in doubts(audit(study(tmp_path, "abc"), checks=QUICK))


@pytest.mark.parametrize("check", ["Positive controls", "Linear span", "Two worlds"])
@pytest.mark.parametrize("topology", ["star", "cloud"])
def test_an_empty_view(monkeypatch, tmp_path, topology, check):
    view_of = view.view_of
    monkeypatch.setattr(view, "view_of", lambda *given: evolve(view_of(*given), messages=[]))
    path = study(tmp_path, "a" if topology == "cloud" else "abc", topology=topology)
    assert "positive control" in doubts(audit(path, checks=[check]))


@pytest.mark.parametrize("topology", ["ring", "cloud"])
def test_decryption_that_is_disabled(monkeypatch, tmp_path, topology):
    monkeypatch.setattr(view.View, "open", lambda self, item: None)
    path = study(tmp_path, "abc", topology=topology)
    assert "could not decrypt" in doubts(audit(path, checks=["Positive controls"]))


def test_identical_worlds(monkeypatch, tmp_path):
    monkeypatch.setattr(miniature, "other_worlds", lambda x: [("same", miniature.base_world(x))])
    assert "positive control" in doubts(audit(study(tmp_path, "abc"), checks=["Two worlds"]))
