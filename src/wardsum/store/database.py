"""Opening a private, versioned, crash-safe SQLite file."""

import sqlite3
from collections.abc import Sequence
from pathlib import Path

from wardsum.errors import InputError


def open_database(
    path: Path | None, application: int, version: int, tables: str
) -> sqlite3.Connection:
    """With no path, a temporary database that is gone once it is closed."""
    try:
        if path is not None:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(mode=0o600)  # SQLite gives its journal the same mode
        database = sqlite3.connect(path or "", timeout=1)
    except (OSError, sqlite3.Error) as error:
        raise InputError(f"cannot open {path}: {error}") from None
    try:
        _prepare(database, application, version, tables)
    except (sqlite3.Error, ValueError) as error:
        database.close()
        raise InputError(f"cannot use {path}: {error}") from None
    return database


def _prepare(database: sqlite3.Connection, application: int, version: int, tables: str) -> None:
    # Holding the lock stops a second process from spending the same budget.
    database.executescript(
        "PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = EXTRA; PRAGMA secure_delete = ON;"
        "BEGIN EXCLUSIVE; COMMIT;"
    )
    if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
        database.executescript(
            f"BEGIN; PRAGMA application_id = {application}; PRAGMA user_version = {version};"
            f"{tables} COMMIT;"
        )
    if database.execute("PRAGMA application_id").fetchone() != (application,):
        raise ValueError("it is another kind of database")
    (found,) = database.execute("PRAGMA user_version").fetchone()
    if found != version:
        raise ValueError(f"it has format {found}, and this release reads format {version}")


def to_blob(values: Sequence[int]) -> bytes:
    """Signed integers of any size: a 4-byte width, then each of them, big-endian, that wide."""
    width = max((value.bit_length() for value in values), default=0) // 8 + 1
    return width.to_bytes(4) + b"".join(value.to_bytes(width, signed=True) for value in values)


def from_blob(blob: bytes) -> list[int]:
    width = int.from_bytes(blob[:4])
    starts = range(4, len(blob), width)
    return [int.from_bytes(blob[start : start + width], signed=True) for start in starts]
