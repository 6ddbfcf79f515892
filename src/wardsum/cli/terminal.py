"""The terminal: tables on standard output, and progress and notes on standard error."""

import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn

from wardsum.actors.party import Observer
from wardsum.report.text_grid import grid
from wardsum.text import plain

_QUIET_SECONDS = 0.5
"""Work that ends sooner shows no progress."""
_LOG_SECONDS = 5
_RULE_WIDTH = 80


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """rich would exit with 1, which from an audit means a leak."""
        raise BrokenPipeError


def console(*, stderr: bool = False) -> Console:
    """rich would read brackets and colons in users' text as markup and emoji."""
    stream = sys.stderr if stderr else sys.stdout
    width = None if stream.isatty() else 120
    return _Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def say(text: str = "", style: str | None = None) -> None:
    console().print(plain(text), style=style, soft_wrap=True)


def show_roster_fingerprint(fingerprint: str) -> None:
    """Set it apart, as the one fingerprint that people must compare for themselves."""
    say()
    say("=" * _RULE_WIDTH)
    say(f"Roster fingerprint, which every party must share: {fingerprint}", "bold")
    say("Compare it with the others by another channel, such as a call. All trust rests on it.")
    say("=" * _RULE_WIDTH)


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]], words: int = 1) -> None:
    """The first `words` columns are text. The others are numbers, and align to the right."""
    say()
    console().print(grid(headings, rows, words))


class _Watcher(Observer):
    """Bars on a terminal. In a log, a line now and then."""

    def __init__(self, bars: Progress) -> None:
        self._bars = bars
        self._lock = threading.Lock()
        self._began: dict[tuple[str, str], float] = {}
        self._tasks: dict[tuple[str, str], TaskID] = {}
        self._logged = -float("inf")

    def note(self, party: str, text: str) -> None:
        self._bars.console.print(plain(f"{party}: {text}"), style="dim", soft_wrap=True)

    def progress(self, party: str, work: str, done: int, total: int | None) -> None:
        key, now, bars = (party, work), time.monotonic(), self._bars
        with self._lock:
            if done == total:
                self._began.pop(key, None)
                if key in self._tasks:
                    bars.remove_task(self._tasks.pop(key))
            elif now - self._began.setdefault(key, now) < _QUIET_SECONDS:
                return
            elif not bars.disable:
                if key not in self._tasks:
                    self._tasks[key] = bars.add_task(plain(f"{party}: {work}"), total=total)
                bars.update(self._tasks[key], completed=done)
            elif now - self._logged > _LOG_SECONDS:
                self._logged = now
                self.note(party, f"{work}, {done:,}" + (f" of {total:,}" if total else ""))


@contextmanager
def watching() -> Iterator[Observer]:
    errors = console(stderr=True)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn())
    live = errors.is_terminal
    bars = Progress(
        *columns, console=errors, transient=True, disable=not live, redirect_stdout=False
    )
    if live:
        bars.start()
    try:
        yield _Watcher(bars)
    finally:
        if live:
            bars.stop()
