"""A run's folder: which files in it are a run's own, and what becomes of an earlier run's."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from shutil import copy2, rmtree

from wardsum.errors import InputError
from wardsum.files import Content, check_writable, write_files

AUDIT_FILES = ("audit.html", "audit.json", "audit-trace.jsonl")
REPORT_PARTS = "report"
"""The folder for the report's tables and figures."""
REPORT_LIST = "contents.txt"
"""In that folder, it names the files that the report wrote. Any others are the user's."""
EARLIER = "earlier"

_OF_AN_ANSWER = ("model.json", "result.json", "report.html", f"{REPORT_PARTS}/{REPORT_LIST}")
_RESULTS = (
    *(place + name for place in ("", "answers/*/", "analyses/*/") for name in _OF_AN_ANSWER),
    "sites/**/comparison.json",
)


def check_room(folder: Path, *, keep_earlier: bool) -> None:
    """Fail before a run starts if there is no room for its files, or to keep an earlier run's."""
    check_writable(folder)
    if keep_earlier and (results := _results(folder)):
        copied = results | _others(folder)
        check_writable(folder / EARLIER, sum(path.stat().st_size for path in copied))


def replace_run(folder: Path, files: Mapping[Path, Content], *, keep_earlier: bool) -> Path | None:
    """Write a run's files, and remove an earlier run's, which would pass for this one's.

    Returns where those were kept, if they were.
    """
    results = _results(folder)
    earlier = results | _others(folder)
    overwritten = set(filter(Path.exists, files)) - {folder / "trace.jsonl"}
    is_worth_keeping = keep_earlier and (results or overwritten)
    kept = _keep(folder, earlier | overwritten) if is_worth_keeping else None
    write_files(files)
    for path in earlier - files.keys():
        path.unlink()
        with suppress(OSError):  # at the first folder that holds something else
            for emptied in path.relative_to(folder).parents[:-1]:
                (folder / emptied).rmdir()
    return kept


def _results(folder: Path) -> set[Path]:
    """An earlier run's results. With no trace beside them, files of these names are the user's."""
    results = _found(folder, *_RESULTS) if (folder / "trace.jsonl").exists() else set()
    return results | {part for x in results if x.name == REPORT_LIST for part in _listed(x)}


def _others(folder: Path) -> set[Path]:
    return _found(folder, "trace.jsonl", *AUDIT_FILES, "failed/trace.jsonl")


def _found(folder: Path, *patterns: str) -> set[Path]:
    return {path for pattern in patterns for path in folder.glob(pattern)}


def _listed(contents: Path) -> list[Path]:
    names = contents.read_text(encoding="utf-8", errors="replace").splitlines()
    return [path for path in contents.parent.iterdir() if path.name in names and path.is_file()]


def _keep(folder: Path, files: set[Path]) -> Path:
    """Copies them, so that the folder holds a whole run whenever this is cut short. Some may be
    secret, so the copies are in a folder that only its owner can open."""
    time = datetime.fromtimestamp(min(path.stat().st_mtime for path in files), UTC)
    names = (f"{time:%Y%m%dT%H%M%SZ}{f'-{number}' if number > 1 else ''}" for number in count(1))
    place = next(each for name in names if not (each := folder / EARLIER / name).exists())
    try:
        place.mkdir(mode=0o700, parents=True)
        for path in files:
            copy = place / path.relative_to(folder)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy2(path, copy)
    except OSError as error:
        rmtree(place, ignore_errors=True)  # half a copy would pass for a whole run
        raise InputError(f"cannot keep the earlier run in {place}: {error.strerror}") from None
    return place
