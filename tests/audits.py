"""Small studies to audit, and a way to run some of the auditor's checks alone."""

from unittest.mock import patch

from attrs import evolve, field
from studies import write_study

from wardsum.actors import codec
from wardsum.audit import api
from wardsum.audit.findings import READER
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
