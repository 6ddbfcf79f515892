"""Small studies to audit, and a way to run some of the auditor's checks alone."""

from unittest.mock import patch

from attrs import evolve, field
from studies import COHORT, dealt, write_study

from wardsum.actors import codec
from wardsum.audit import api
from wardsum.audit.findings import READER
from wardsum.models.families.describe import DescribeFamily
from wardsum.models.questions.kinds import Openable, Total
from wardsum.protocols.cloud import server

COLOURS = ("red", "green", "blue")


def patients(at):
    """Twelve rows or more, as typed. No two sites are alike, and no bin is empty."""
    return [
        ("yes" if (row * row + at * row) % 5 < 2 else "no", COLOURS[row % 3], (row * 5 + at) % 8)
        for row in range(12 + 3 * at)
    ]


def study(folder, holders, **settings):
    return write_study(folder, {name: patients(at) for at, name in enumerate(holders)}, **settings)


def guarded_study(folder, holders, **settings):
    """Enough patients for min_cell = 3 at every site. One of them is green, and alone in it."""
    sites = {
        name: [row for row in patients(at + 4) if row[1] != "green"]
        for at, name in enumerate(holders)
    }
    sites[holders[-1]].append(("yes", "green", 3))
    path = write_study(folder, sites, **settings)
    path.write_text(path.read_text().replace("min_cell = 1", "min_cell = 3"))
    return path


def table_of(rows):
    """The class totals and the colours' counts, by the names that a witness gives them."""
    counts = {f"y {y}": sum(row[0] == y for row in rows) for y in ("no", "yes")}
    for colour in COLOURS:
        for y in ("no", "yes"):
            counts[f"colour {colour}, {y}"] = sum(row[:2] == (y, colour) for row in rows)
    return counts


def audit(target, *overrides, checks=None, **options):
    """With `checks`, only those of the auditor's own that have these names."""
    with patch.object(api, "CHECKS", {name: api.CHECKS[name] for name in checks or api.CHECKS}):
        return api.audit_study(target, overrides=overrides, **options)


def leaking(result):
    """The coalitions of parties to which something leaks, each as its members' letters."""
    return {"".join(each.coalition) for each in result.leaks if READER not in each.coalition}


def recovers(result, coalition, expected):
    """Whether a witness of the coalition's holds every expected count."""
    found = [x.witness["recovered"] for x in result.leaks if "".join(x.coalition) == coalition]
    return any(isinstance(each, dict) and each.items() >= expected.items() for each in found)


def add_a_field(monkeypatch, module, kind, fill):
    """As if the message had been declared with a further field, which `fill` gives a value."""
    namespace = {"__module__": kind.__module__, "__annotations__": {"debug": bytes}}
    monkeypatch.setitem(codec.MESSAGE_TYPES, kind.__name__, kind)
    wider = codec.message(type(kind.__name__, (kind,), namespace | {"debug": field(default=b"")}))
    monkeypatch.setattr(module, kind.__name__, wider)
    if kind in server.REQUESTS:
        monkeypatch.setattr(server, "REQUESTS", (*server.REQUESTS, wider))
    encode = codec.Codec.encode

    def filled(self, content):
        return encode(
            self, evolve(content, debug=fill(self)) if type(content) is wider else content
        )

    monkeypatch.setattr(codec.Codec, "encode", filled)


QUICK = ("Positive controls", "Reconstructions", "Accounting", "Opened values", "Files", "Records")
"""The checks that judge the study's own run, and need no statistics."""


def cohort_study(folder, frame, names="abc", features=COHORT, **settings):
    """A DataFrame's rows dealt in turn, or each site's own DataFrame, at the default min_cell."""
    frames = frame if isinstance(frame, dict) else dealt(frame, names)
    sites = {name: rows[["y", *features]].to_numpy().tolist() for name, rows in frames.items()}
    settings = {"model": "logistic", "topology": "star"} | settings
    path = write_study(folder, sites, features=features, classes=("0", "1"), **settings)
    path.write_text(path.read_text().replace("min_cell = 1", ""))
    return path


def also_ask(monkeypatch, program):
    """Have `describe` run a further program, as a new family might. It is given the threshold."""
    train = DescribeFamily.train

    def asking(self, table, threshold):
        yield from program(threshold)
        return (yield from train(self, table, threshold))

    monkeypatch.setattr(DescribeFamily, "train", asking)


def opened(kind, tally, size):
    """The question that opens a sum exactly, and calls it by this kind."""
    members = {
        "kind": kind,
        "tally": lambda self, site: [int(each) for each in tally(site)],
        "bounds": lambda self, max_rows: [2**62] * size,
    }
    return Total(type("Claimed", (Openable,), members)())


def learned(result):
    """All that leaks, in one text."""
    assert result.verdict == "leak"
    return " ".join(each.learns for each in result.leaks)


def assert_clean(result):
    assert not result.leaks, [(each.learns, each.witness) for each in result.leaks[:3]]
    assert not result.doubts, result.doubts
    assert result.verdict == "none-detected"
