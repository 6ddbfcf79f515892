"""Drawing an outline and its tables as plain text, for a terminal."""

import io
import shutil
from collections.abc import Iterable

from rich.console import Console

from wardsum.report.outline import Line
from wardsum.report.parts import Text
from wardsum.report.table import MOST_ROWS, Table
from wardsum.report.text_grid import grid
from wardsum.text import counted, plain

_WIDTH_WITHOUT_A_TERMINAL = 120


def as_text(lines: Iterable[Line]) -> str:
    """Return what `draw` prints, with no colours."""
    text = io.StringIO()
    width = shutil.get_terminal_size((_WIDTH_WITHOUT_A_TERMINAL, 0)).columns
    # In a notebook rich would display the text itself, and leave the file empty.
    console = Console(
        file=text, width=width, color_system=None, force_jupyter=False, markup=False, emoji=False
    )
    draw(lines, console)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def draw(lines: Iterable[Line], console: Console) -> None:
    """Print an outline. A blank line comes before each part, and before a run of notes."""
    before = None
    for line in lines:
        style = line.style if isinstance(line, Text) else ""
        if before is not None and not (isinstance(line, str) or style == before == "note"):
            console.print()
        before = style
        if isinstance(line, Table):
            _draw_table(line, console)
        else:
            text = plain(line.text if isinstance(line, Text) else line)
            console.print(text, style="bold" if style == "heading" else None, soft_wrap=True)


def _draw_table(table: Table, console: Console) -> None:
    has_titles = any(group.title for group in table.groups)
    rows = [
        [*(["" if at else group.title] if has_titles else []), *row]
        for group in table.groups
        for at, row in enumerate(group.rows)
    ]
    console.print(plain(table.caption), style="dim", soft_wrap=True)
    console.print(grid([*[""] * has_titles, *table.headings], rows[:MOST_ROWS], 1 + has_titles))
    if table.rows_left_out:
        console.print(f"See result.json for {counted(table.rows_left_out, 'more row')}.")
