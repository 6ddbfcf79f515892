"""Bytes to text."""

from typing import BinaryIO

from wardsum.errors import DataError
from wardsum.tables.problems import quoted

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SAMPLE_BYTES = 1 << 16


def decode_text(data: bytes) -> str:
    """The text of a small file in UTF-8, UTF-16 or Windows-1252, without its byte-order mark."""
    return data.decode(_encoding_of(data)).removeprefix("\ufeff")


def check_encoding(encoding: str) -> str:
    try:
        "".encode(encoding)
    except (LookupError, ValueError):
        raise DataError(f"files.encoding: {quoted(encoding)} is not a known encoding.") from None
    return encoding


def file_encoding(file: BinaryIO) -> str:
    """A large file's encoding, judged where it first leaves ASCII, however late that is."""
    while sample := file.read(_SAMPLE_BYTES):
        if not sample.isascii():
            # Stop between characters: on an ASCII byte for UTF-8, at an even length for UTF-16.
            while not sample[-1:].isascii() and (more := file.read(2)):
                sample += more
                if len(sample) > 2 * _SAMPLE_BYTES:
                    break
            return _encoding_of(sample)
    return "utf_8"


def _encoding_of(data: bytes) -> str:
    from charset_normalizer import from_bytes

    # With no text to weigh, it takes the first encoding that decodes. Its weighing reads `€` in
    # UTF-8 as three letters of Windows-1252.
    match = from_bytes(
        data, steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    if match is None:
        raise DataError("it is not text in UTF-8, UTF-16 or Windows-1252")
    return match.encoding
