"""Writing files so that a crash or Ctrl-C never leaves half of one."""

import os
import secrets
from collections.abc import Mapping
from pathlib import Path

from attrs import frozen

from wardsum.errors import InputError


@frozen(repr=False)
class Secret:
    """The content of a file that only its owner may read."""

    content: str | bytes


Content = str | bytes | Secret


def write_files(files: Mapping[Path, Content]) -> None:
    """Write all the files in full beside their targets, and only then move them into place."""
    drafts = {path: path.with_name(f".{path.name}.{secrets.token_hex(4)}") for path in files}
    try:
        for path, content in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            _write(drafts[path], content)
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    finally:
        for draft in drafts.values():
            if draft.exists():
                draft.unlink()


def _write(path: Path, content: Content) -> None:
    mode, data = (0o600, content.content) if isinstance(content, Secret) else (0o666, content)
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        file.write(data.encode() if isinstance(data, str) else data)
        file.flush()
        os.fsync(file.fileno())


def check_writable(folder: Path) -> None:
    """Fail before the work, and not after it, if its files could not be written."""
    nearest = next(each for each in (folder, *folder.absolute().parents) if os.path.lexists(each))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(
            f"cannot write to {folder}: {nearest} is not a folder that you may write in"
        )
