"""The record of a run: a line for every message and, only on request, every secret."""

import base64
import json
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from attrs import Factory, define, evolve, frozen

from wardsum.errors import InputError

FORMAT = 3
"""All formats have the same lines, and each has the messages of its own release's protocols."""

_EARLIER_RELEASES = {1: "0.1.0", 2: "0.2.0"}
"""By format. Later traces name their release in the header."""


@define(repr=False)
class Entry:
    id: int
    sender: str
    receiver: str
    type: str
    bytes: int
    time: float
    """Seconds from the start of the run until it was sent."""
    received: float | None = None
    """When its receiver read it, if it did."""
    payload: "Payload | None" = None


Payload = bytes


@frozen(repr=False)
class Draw:
    party: str
    purpose: str
    bound: int
    value: int
    after: int
    """How many messages had been sent by then."""


@frozen(repr=False)
class Held:
    """A key, an input or noise that a party held. `value` is JSON, with big integers as hex."""

    party: str
    label: str
    value: Any


@frozen
class Traffic:
    messages_sent: int
    bytes_sent: int
    messages_received: int
    bytes_received: int


@define(repr=False)
class Trace:
    about: dict[str, Any] = Factory(dict)
    """The header: the release, the study, its topology and parties; if `full`, its scenario too."""
    full: bool = False
    entries: list[Entry] = Factory(list)
    draws: list[Draw] = Factory(list)
    held: list[Held] = Factory(list)
    complete: bool = True
    """False if lines are missing from the file that this was read from."""
    format: int = FORMAT

    @property
    def release(self) -> str:
        """The release of wardsum that wrote this trace."""
        return _EARLIER_RELEASES.get(self.format) or str(self.about.get("release"))

    def without_secrets(self) -> "Trace":
        """The default trace of the same run."""
        about = {key: value for key, value in self.about.items() if key != "scenario"}
        entries = [evolve(each, payload=None) for each in self.entries]
        return Trace(about, entries=entries, format=self.format)

    def traffic(self, parties: Iterable[str]) -> dict[str, Traffic]:
        sent, received = defaultdict(list), defaultdict(list)
        for entry in self.entries:
            sent[entry.sender].append(entry.bytes)
            received[entry.receiver].append(entry.bytes)
        return {
            name: Traffic(
                len(sent[name]), sum(sent[name]), len(received[name]), sum(received[name])
            )
            for name in parties
        }

    def rounds(self) -> int:
        """The longest chain of messages in which each was sent after the one before was read."""
        events = [(entry.time, entry.id, False, entry) for entry in self.entries]
        events += [(e.received, e.id, True, e) for e in self.entries if e.received is not None]
        reached: defaultdict[str, int] = defaultdict(int)
        depth: dict[int, int] = {}
        for _, _, is_read, entry in sorted(events, key=lambda event: event[:3]):
            if is_read:
                reached[entry.receiver] = max(reached[entry.receiver], depth.get(entry.id, 1))
            else:
                depth[entry.id] = reached[entry.sender] + 1
        return max(depth.values(), default=0)

    def dump(self) -> str:
        header = {"format": self.format, **self.about, "full": self.full}
        header["messages"] = len(self.entries)
        if self.full:
            header["held"] = [[each.party, each.label, each.value] for each in self.held]
            header["draws"] = [
                [draw.party, draw.purpose, f"{draw.bound:x}", f"{draw.value:x}", draw.after]
                for draw in self.draws
            ]
        lines = [header, *map(_write_entry, self.entries)]
        return "".join(json.dumps(line) + "\n" for line in lines)

    @classmethod
    def parse(cls, lines: Sequence[bytes], source: str) -> "Trace":
        """A trace that is cut short is read as far as it goes, and marked as not complete."""
        try:
            about = json.loads(lines[0])
            if (version := about.pop("format")) not in (*_EARLIER_RELEASES, FORMAT):
                raise InputError(
                    f"{source} has format {version!r}; this release reads up to {FORMAT}"
                )
            expected, full = about.pop("messages"), about.pop("full")
            held = [Held(*each) for each in about.pop("held", ())]
            draws = [
                Draw(party, purpose, int(bound, 16), int(value, 16), after)
                for party, purpose, bound, value, after in about.pop("draws", ())
            ]
        except _UNREADABLE:
            raise InputError(f"{source} is not a wardsum trace: its header is unreadable") from None
        entries = []
        for line in lines[1:]:
            try:
                entries.append(_read_entry(json.loads(line)))
            except _UNREADABLE:
                break
        complete = len(entries) == expected == len(lines) - 1
        complete &= all(entry.id == number for number, entry in enumerate(entries, 1))
        return cls(about, full, entries, draws, held, complete, version)


_UNREADABLE = (AttributeError, LookupError, RecursionError, TypeError, ValueError)


def _write_entry(entry: Entry) -> dict[str, Any]:
    line = {"id": entry.id, "from": entry.sender, "to": entry.receiver, "type": entry.type}
    line |= {"bytes": entry.bytes, "time": entry.time, "received": entry.received}
    if entry.payload is not None:
        line["payload"] = base64.b64encode(entry.payload).decode()
    return line


def _read_entry(line: Mapping[str, Any]) -> Entry:
    return Entry(
        int(line["id"]),
        str(line["from"]),
        str(line["to"]),
        str(line["type"]),
        int(line["bytes"]),
        float(line["time"]),
        None if line["received"] is None else float(line["received"]),
        base64.b64decode(line["payload"]) if "payload" in line else None,
    )


class Recorder:
    """Writes a trace: of a whole run, or of the one party that runs on this host."""

    def __init__(self, trace: Trace, clock: Callable[[], float]) -> None:
        self.trace = trace
        self._clock = clock
        self._unread: defaultdict[tuple[str, str], deque[Entry]] = defaultdict(deque)

    def sent(self, sender: str, receiver: str, kind: str, frame: bytes) -> None:
        self._unread[sender, receiver].append(self._add(sender, receiver, kind, frame))

    def received(self, sender: str, receiver: str, kind: str, frame: bytes) -> None:
        unread = self._unread[sender, receiver]  # empty if the sender is on another host
        entry = unread.popleft() if unread else self._add(sender, receiver, kind, frame)
        entry.received = self._now()

    def drew(self, party: str, purpose: str, bound: int, value: int) -> None:
        if self.trace.full:
            self.trace.draws.append(Draw(party, purpose, bound, value, len(self.trace.entries)))

    def holds(self, party: str, label: str, value: Any) -> None:
        if self.trace.full:
            self.trace.held.append(Held(party, label, value))

    def _now(self) -> float:
        return round(self._clock(), 6)

    def _add(self, sender: str, receiver: str, kind: str, frame: bytes) -> Entry:
        entries, now = self.trace.entries, self._now()
        payload = frame if self.trace.full else None
        entries.append(
            Entry(len(entries) + 1, sender, receiver, kind, len(frame), now, None, payload)
        )
        return entries[-1]
