"""The columns that say to which patient, or to which group of patients, each row belongs."""

import hashlib
import re

from wardsum.models.data.dictionary import fold_text, match_key
from wardsum.models.data.records import Value
from wardsum.tables.cells import Cells
from wardsum.tables.grid import NEVER_CALCULATED, NO_VALUE
from wardsum.tables.options import FileOptions
from wardsum.tables.problems import Cause

_WHOLE_NUMBER = re.compile(r"(\d+)[.,]0")
"""Some programs write 17 as 17.0, so a file that was joined from two can have both."""
_NO_IDENTIFIER = Cause(
    "no value, so the row's patient or group is not known",
    "Give every row one, or list the row in files.skip_rows.",
)


class IdentifierCells(Cells):
    """Reads a cell as a number that stands for its text, and never leaves the site.

    The number is a hash, so that it is the same in every pass over the file, and no list of the
    identifiers has to be kept. Among a million, two share one with a chance of under 10⁻⁷.
    """

    def __init__(self, column: str, options: FileOptions) -> None:
        super().__init__(column, (), options)
        # Where 99 means "no value", a patient can still be number 99.
        self._has_missing_numbers = column != options.patient and not all(
            isinstance(each, str) for each in self._missing
        )

    def parse(self, cell: str) -> Value | Cause:
        if cell == NEVER_CALCULATED:
            return super().parse(cell)
        # Two codes can have one label, so a labelled cell goes by its code.
        return self._parse_text(getattr(cell, "code", cell))

    def _parse(self, cell: str) -> Value | Cause:
        text = fold_text(cell)
        key = match_key(text) if self._has_missing_numbers else text
        if cell is NO_VALUE or not text or key in self._missing:
            return _NO_IDENTIFIER
        if number := _WHOLE_NUMBER.fullmatch(text):
            text = number[1]
        digest = hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest()
        return int.from_bytes(digest) >> 1  # so that it fits a signed 64-bit integer
