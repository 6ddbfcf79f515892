"""A small sas7bdat file, since no library writes one. It is 32-bit, uncompressed and numeric."""

import struct

_PAGE = 4096
_MAGIC = bytes(12) + bytes.fromhex("c2ea8160b31411cfbd92080009c7318c181f1011")
_ROWS_IN_A_PAGE = 50


def sas7bdat(frame, deleted=(), formats=None):
    """The rows at the positions `deleted` are in the file, but marked as SAS marks deleted ones."""
    pages = [_metadata(frame, len(deleted), formats or {})]
    for first in range(0, len(frame), _ROWS_IN_A_PAGE):
        rows = frame.iloc[first : first + _ROWS_IN_A_PAGE]
        marks = "".join("01"[first + at in deleted] for at in range(len(rows))).ljust(56, "0")
        kind = 0x180 if "1" in marks else 0x100
        body = rows.to_numpy("<f8").tobytes() + int(marks, 2).to_bytes(7)
        pages.append(struct.pack("<16xHH4x", kind, len(rows)) + body)
    header = _laid_out(
        1024,
        {
            0: _MAGIC + b"\x22\x22\x00\x22\x22\x01\x02\x31",  # 32 bits, little-endian
            70: b"\x14",  # UTF-8
            84: b"SAS FILE" + b"PATIENTS".ljust(64) + b"DATA    ",
            196: struct.pack("<III", 1024, _PAGE, len(pages)),
            216: b"9.0401M0Linux",
        },
    )
    return header + b"".join(page.ljust(_PAGE, b"\0") for page in pages)


def _metadata(frame, deleted, formats):
    """The first page, whose subheaders give the table's size and describe its columns."""
    text = bytearray(28)

    def stored(words):
        text.extend(words.encode().ljust(16))
        return struct.pack("<HHH", 0, len(text) - 16 + 2, len(words))

    def listing(signature, body):
        return struct.pack("<iH", signature, len(body) - 6) + body

    width = frame.shape[1]
    names = b"".join(stored(name) + bytes(2) for name in frame)
    shown_as = [stored(formats.get(name, "")) for name in frame]
    numbers = b"".join(struct.pack("<II2xBx", 8 * at, 8, 1) for at in range(width))
    size = struct.pack("<III", 8 * width, len(frame), deleted)
    subheaders = [
        _laid_out(480, {0: b"\xf7" * 4, 20: size, 36: struct.pack("<I", width)}),
        b"\xf6" * 4 + struct.pack("<I4x", width),
        listing(-3, bytes(text)),
        listing(-1, bytes(6) + names + bytes(8)),
        listing(-4, bytes(6) + numbers + bytes(8)),
        *(_laid_out(52, {0: struct.pack("<i", -1026), 34: each}) for each in shown_as),
    ]
    parts, end = {16: struct.pack("<HHH", 0, len(subheaders), len(subheaders))}, _PAGE
    for at, subheader in enumerate(subheaders):
        end -= len(subheader)
        parts |= {24 + 12 * at: struct.pack("<II", end, len(subheader)), end: subheader}
    return _laid_out(_PAGE, parts)


def _laid_out(size, parts):
    data = bytearray(size)
    for offset, part in parts.items():
        data[offset : offset + len(part)] = part
    return bytes(data)
