"""What an ods archive says of itself and calamine does not: its merged cells."""

import zipfile
from xml.etree.ElementTree import iterparse

from wardsum.tables.grid import Merged

CONTENT = "content.xml"

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def merged_cells(archive: zipfile.ZipFile, sheet: str) -> list[Merged]:
    found, row, column, is_wanted = [], 0, 0, False
    with archive.open(CONTENT) as file:
        for event, element in iterparse(file, ("start", "end")):
            tag = element.tag.removeprefix(_TABLE)
            counts = {key.removeprefix(f"{_TABLE}number-"): x for key, x in element.items()}
            if event == "start":
                if tag == "table":
                    row, is_wanted = 0, element.get(f"{_TABLE}name") == sheet
            elif tag == "table-row":
                row, column = row + int(counts.get("rows-repeated", 1)), 0
                element.clear()
            elif tag in ("table-cell", "covered-table-cell"):
                rows, columns = (int(counts.get(f"{x}-spanned", 1)) for x in ("rows", "columns"))
                if is_wanted and rows * columns > 1:
                    found.append(((row, column), (row + rows - 1, column + columns - 1)))
                column += int(counts.get("columns-repeated", 1))
    return found
