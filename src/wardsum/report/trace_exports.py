"""A trace's messages for other tools. No export holds a payload."""

import json
import re
from collections.abc import Sequence

from wardsum.actors.trace import Entry

MERMAID_LIMIT = 50_000
"""The characters that Mermaid draws by default: its `maxTextSize`."""

_MICROSECONDS = 10**6


def mermaid(parties: Sequence[str], entries: Sequence[Entry], own: str | None = None) -> str:
    """A sequence diagram. A message that was never read ends in a cross, unless this is its
    sender's `own` traffic log."""
    ids = {name: f"p{number}" for number, name in enumerate(parties, 1)}
    lines = [f"participant {ids[name]} as {_as_text(name)}" for name in parties]
    for each in entries:
        arrow = "--x" if each.received is None and each.sender != own else "->>"
        text = f"{each.id}. {_as_text(each.type)}, {each.bytes:,} B"
        lines.append(f"{ids[each.sender]}{arrow}{ids[each.receiver]}: {text}")
    return "\n    ".join(["sequenceDiagram", *lines])


def _as_text(text: str) -> str:
    """Character codes keep Mermaid from reading a name as syntax, markup or mathematics."""
    return re.sub(r"[^\w -]", lambda match: f"#{ord(match[0])};", text)


def chrome(parties: Sequence[str], entries: Sequence[Entry]) -> str:
    """The Trace Event format: a track for each party, and an arrow from each sending to its
    reading. These are slices of one microsecond, since an arrow must start and end on a slice."""
    tracks = {name: {"pid": number, "tid": number} for number, name in enumerate(parties, 1)}
    events: list[dict[str, object]] = [
        {"ph": "M", "name": "process_name", "args": {"name": name}, **track}
        for name, track in tracks.items()
    ]
    for each in entries:
        about = {"id": each.id, "from": each.sender, "to": each.receiver, "bytes": each.bytes}
        ends = [("send", "s", each.sender, each.time), ("read", "f", each.receiver, each.received)]
        for verb, phase, party, time in ends:
            if time is None:
                continue
            at = {"cat": "message", "ts": round(time * _MICROSECONDS), **tracks[party]}
            events.append({"ph": "X", "name": f"{verb} {each.type}", "dur": 1, "args": about, **at})
            if each.received is not None:
                events.append({"ph": phase, "name": each.type, "id": each.id, "bp": "e", **at})
    return json.dumps({"traceEvents": events, "displayTimeUnit": "ms"})
