"""Writing files so that a crash or Ctrl-C never leaves half of one."""

import os
import secrets
from collections.abc import Mapping
from contextlib import ExitStack
from math import ceil
from pathlib import Path
from tempfile import TemporaryFile

from attrs import frozen

from wardsum.errors import InputError

_BYTES_OF_A_RUN = 2**20


@frozen(repr=False)
class Secret:
    """The content of a file that only its owner may read."""

    content: str | bytes


Content = str | bytes | Secret


def write_files(files: Mapping[Path, Content]) -> None:
    """Write all the files in full beside their targets, and only then move them into place."""
    drafts: dict[Path, Path] = {}
    try:
        with ExitStack() as stack:
            for path, content in files.items():
                path.parent.mkdir(parents=True, exist_ok=True)
                drafts[path] = _draft(path, content, stack)
            for path, draft in drafts.items():
                draft.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def _draft(path: Path, content: Content, stack: ExitStack) -> Path:
    """The stack removes it, unless it has been moved by then."""
    mode, data = (0o600, content.content) if isinstance(content, Secret) else (0o666, content)
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    if isinstance(content, Secret):
        # Windows ignores a file's mode. A file keeps the rights of the folder that it was made in.
        draft.mkdir(mode=0o700)
        stack.callback(draft.rmdir)
        draft /= path.name
    with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        stack.callback(draft.unlink, missing_ok=True)
        file.write(data.encode() if isinstance(data, str) else data)
        file.flush()
        os.fsync(file.fileno())
    return draft


def check_writable(folder: Path, needed: int = 0) -> None:
    """Fail before the work, and not after it, if its files could not be written.

    There must be room for an ordinary run's files and for `needed` bytes more. Only writing so many
    shows that, since a quota is not counted in a disk's free space.
    """
    nearest = next(each for each in (folder, *folder.absolute().parents) if os.path.lexists(each))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(
            f"cannot write to {folder}: {nearest} is not a folder that you may write in"
        )
    try:
        with TemporaryFile(dir=nearest) as file:
            for _ in range(1 + ceil(needed / _BYTES_OF_A_RUN)):
                file.write(secrets.token_bytes(_BYTES_OF_A_RUN))  # zeros might be compressed
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from None
