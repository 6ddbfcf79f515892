"""The layout that every table in a terminal has."""

from collections.abc import Iterable, Sequence

from rich.box import SIMPLE_HEAD
from rich.table import Table

from wardsum.text import plain


def grid(headings: Sequence[str], rows: Iterable[Sequence[object]], words: int) -> Table:
    """Lay out a table. The first `words` columns are text, and the rest align to the right."""
    table = Table(box=SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for at, heading in enumerate(headings):
        table.add_column(plain(heading), justify="left" if at < words else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    return table
