"""One party's own record of what it sent and received, written to disk as it happens."""

import json
import os
import time
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from attrs import define, evolve

from wardsum.actors.trace import Entry, Recorder, Trace, Traffic
from wardsum.errors import InputError

FOLDER = "ledgers"
"""Where a party keeps its traffic logs, under the folder of its results."""

_COUNT_WIDTH = 20


@define(repr=False)
class OwnTrace(Trace):
    """The messages of one party, which `about["party"]` names. It knows nothing of the rest."""

    counted_rounds: int = 0
    """From the `CountingLink`, since its own messages do not show the others' steps between."""

    def traffic(self, parties: Iterable[str]) -> dict[str, Traffic]:
        return super().traffic([self.about["party"]])

    def rounds(self) -> int:
        return self.counted_rounds


class TrafficLog(Recorder):
    """A default trace in a new file, which can be read whenever the party is killed. Unless it is
    to `keep` them, no entries stay in memory. Times count from `start`, on the monotonic clock.

    If the file is moved away or emptied, as by a log rotator, a new one is begun in its place.
    """

    def __init__(self, trace: OwnTrace, start: float, folder: Path, *, keep: bool) -> None:
        super().__init__(trace, lambda: time.monotonic() - start)
        now = datetime.now(UTC)
        trace.about["started"] = now.isoformat(timespec="seconds")
        self.path = folder / f"{now:%Y%m%dT%H%M%S.%f}Z.jsonl"
        self._keep = keep
        self._count = 0
        header = json.loads(evolve(trace, entries=[]).dump())
        del header["messages"]
        self._opening = json.dumps(header).removesuffix("}").encode() + b', "messages": '
        with self._writing():
            self._begin()

    def _begin(self) -> None:
        self._in_this_file = 0
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_bytes(self._opening + self._padded_count() + b"}\n")

    def sent(self, sender: str, receiver: str, kind: str, frame: bytes) -> None:
        self._write(Entry(self._count + 1, sender, receiver, kind, len(frame), self._now()))

    def received(self, sender: str, receiver: str, kind: str, frame: bytes) -> None:
        now = self._now()
        self._write(Entry(self._count + 1, sender, receiver, kind, len(frame), now, now))

    def _write(self, entry: Entry) -> None:
        self._count += 1
        if self._keep:
            self.trace.entries.append(entry)
        with self._writing():
            if not (self.path.exists() and self.path.stat().st_size):
                self._begin()
            self._in_this_file += 1
            _, line = (
                Trace(entries=[evolve(entry, id=self._in_this_file)])
                .dump()
                .splitlines(keepends=True)
            )
            with self.path.open("r+b") as file:
                file.seek(0, os.SEEK_END)
                file.write(line.encode())
                file.seek(len(self._opening))
                file.write(self._padded_count())

    def _padded_count(self) -> bytes:
        return f"{self._in_this_file:<{_COUNT_WIDTH}}".encode()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(
                f"cannot write the traffic log {self.path}: {error.strerror}"
            ) from None


def merge(logs: Iterable[Trace]) -> list[Entry]:
    """One entry for each message, from its sender's log and its receiver's, which share a clock."""
    sent: list[Entry] = []
    read: defaultdict[tuple[str, str], deque[float]] = defaultdict(deque)
    for log in logs:
        for entry in log.entries:
            if entry.sender == log.about["party"]:
                sent.append(entry)
            else:
                read[entry.sender, entry.receiver].append(entry.time)
    merged = []
    for number, entry in enumerate(sorted(sent, key=lambda entry: entry.time), 1):
        times = read[entry.sender, entry.receiver]
        merged.append(evolve(entry, id=number, received=times.popleft() if times else None))
    return merged
