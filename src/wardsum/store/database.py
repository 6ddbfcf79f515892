"""Opening a private, versioned, crash-safe SQLite file."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from wardsum.errors import InputError

_DAMAGED = "it is damaged. Restore it from a backup"


def open_database(
    path: Path | None, application: int, tables: str, upgrades: Sequence[str]
) -> sqlite3.Connection:
    """With no path, a temporary database that is gone once it is closed.

    `tables` makes the newest format. `upgrades` are the scripts that lead to it from format 1.
    """
    try:
        if path is not None:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(mode=0o600)  # SQLite gives its journal the same mode
        database = sqlite3.connect(path or "", timeout=1)
    except (OSError, sqlite3.Error) as error:
        raise InputError(f"cannot open {path}: {error}") from None
    try:
        _prepare(database, application, tables, upgrades)
    except (sqlite3.Error, ValueError) as error:
        database.close()
        raise InputError(f"cannot use {path}: {error}") from None
    return database


def _prepare(
    database: sqlite3.Connection, application: int, tables: str, upgrades: Sequence[str]
) -> None:
    version = 1 + len(upgrades)
    # Holding the lock stops a second process from spending the same budget. It also keeps the
    # journal, which would hold what was deleted unless it is cut to nothing after each change.
    database.executescript(
        "PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = EXTRA; PRAGMA secure_delete = ON;"
        "PRAGMA journal_size_limit = 0; BEGIN EXCLUSIVE; COMMIT;"
    )
    if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
        database.executescript(
            f"BEGIN; PRAGMA application_id = {application}; PRAGMA user_version = {version};"
            f"{tables} COMMIT;"
        )
    if database.execute("PRAGMA application_id").fetchone() != (application,):
        raise ValueError("it is another kind of database")
    if database.execute("PRAGMA quick_check(1)").fetchone() != ("ok",) or _is_mistyped(database):
        raise ValueError(_DAMAGED)
    (found,) = database.execute("PRAGMA user_version").fetchone()
    if not 1 <= found <= version:
        raise ValueError(f"it has format {found}, and this release reads formats up to {version}")
    for number, script in enumerate(upgrades[found - 1 :], found + 1):
        database.executescript(f"BEGIN; {script} PRAGMA user_version = {number}; COMMIT;")


def _is_mistyped(database: sqlite3.Connection) -> bool:
    """Whether a column holds another type than its own, which SQLite allows."""
    columns = "SELECT t.name, c.name, c.type FROM sqlite_master t, pragma_table_info(t.name) c"
    strays = """SELECT 1 FROM "{}" WHERE typeof("{}") NOT IN (lower(?), 'null') LIMIT 1"""
    return any(
        database.execute(strays.format(table, column), [kind]).fetchone()
        for table, column, kind in database.execute(columns).fetchall()
    )


def to_blob(values: Sequence[int]) -> bytes:
    """Signed integers of any size: a 4-byte width, then each of them, big-endian, that wide."""
    width = max((value.bit_length() for value in values), default=0) // 8 + 1
    return width.to_bytes(4) + b"".join(value.to_bytes(width, signed=True) for value in values)


@contextmanager
def decoding() -> Iterator[None]:
    """Around the reading of stored values, whose damage SQLite itself does not notice."""
    try:
        yield
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        raise sqlite3.DatabaseError(_DAMAGED) from None


@decoding()
def from_blob(blob: bytes) -> list[int]:
    width = int.from_bytes(blob[:4])
    if (len(blob) - 4) % width:
        raise sqlite3.DatabaseError(_DAMAGED)
    starts = range(4, len(blob), width)
    return [int.from_bytes(blob[start : start + width], signed=True) for start in starts]
