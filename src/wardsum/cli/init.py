"""`wardsum init`."""

import sys
from pathlib import Path
from typing import Literal

from wardsum.errors import InputError


def init(
    data: Path,
    *,
    outcome: str,
    sheet: str | None = None,
    columns: str | None = None,
    header_row: int | None = None,
    skip_rows: str | None = None,
    separator: str | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str | None = None,
) -> None:
    """Print a draft scenario for a data file.

    Save it in the current folder, as in `wardsum init patients.csv --outcome died > study.toml`,
    then check its guesses. Each option below sets the `files` key of the same name.

    Parameters
    ----------
    data
        A text table or a workbook.
    outcome
        The column to predict.
    sheet
        The workbook's sheet.
    columns
        Names for a file that has no header row, with commas between them.
    header_row
        The header's row number.
    skip_rows
        Numbers of rows that are not patients, such as totals, with commas between them.
    separator
        The character between cells.
    decimal
        The mark before the decimals.
    encoding
        The text's encoding, such as cp1250.
    """
    from wardsum.study.draft import PUBLIC_REMINDER, draft_scenario
    from wardsum.tables.options import FileOptions

    options = FileOptions(
        columns=_names(columns) if columns else None,
        sheet=sheet,
        encoding=encoding,
        separator="\t" if separator == r"\t" else separator,
        decimal=decimal,
        header_row=None if header_row is None else _row_number("--header-row", str(header_row)),
        skip_rows=tuple(_row_number("--skip-rows", row) for row in skip_rows.split(","))
        if skip_rows
        else (),
    )
    try:
        draft = draft_scenario(data, outcome, options)
    except InputError as error:
        raise InputError(_in_terms_of_options(str(error))) from None
    # TOML is UTF-8, whatever the terminal's encoding.
    sys.stdout.buffer.write(draft.encode())
    sys.stdout.flush()
    print(PUBLIC_REMINDER, file=sys.stderr)


def _names(text: str) -> tuple[str, ...]:
    names = tuple(name.strip() for name in text.split(","))
    if not all(names):
        raise InputError("--columns needs a name for every column, with commas between them")
    return names


def _row_number(option: str, text: str) -> int:
    if not (text.strip().isdecimal() and len(text) < 20 and int(text) > 0):
        raise InputError(f"{option} takes row numbers, counted from 1; got {text!r}")
    return int(text)


def _in_terms_of_options(message: str) -> str:
    """There is no scenario yet, so a key is of no use to the reader."""
    for key in ("sheet", "columns", "header_row", "skip_rows", "separator", "decimal", "encoding"):
        message = message.replace(f"files.{key}", f"--{key.replace('_', '-')}")
    return message
