"""Standard output and error, which may be closed, full, or unable to show a letter."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import TextIOWrapper
from typing import Any, Literal, TextIO


def prepare() -> None:
    """Make both streams exist and take any text."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # it was closed before Python started
            setattr(sys, name, open(os.devnull, "w"))  # noqa: PTH123, SIM115
        stream = getattr(sys, name)
        if isinstance(stream, TextIOWrapper):
            # Into a file or pipe, Windows would use a code page that lacks most letters.
            encoding = None if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def abandon(stream: TextIO) -> None:
    """Send all that is left for a stream to nowhere, so that Python's last flush cannot fail."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@contextmanager
def expendable(name: Literal["stdout", "stderr"]) -> Iterator[None]:
    """Drop whatever this stream cannot take, in place of failing."""
    stream = getattr(sys, name)
    setattr(sys, name, _Expendable(stream))
    try:
        yield
    finally:
        setattr(sys, name, stream)
        try:
            stream.flush()
        except OSError:
            abandon(stream)


class _Expendable:
    """A stream that ignores its failures. It goes on trying, since a full disk may be cleared."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        with suppress(OSError):
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with suppress(OSError):
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
