"""What `init` drafts for one column."""

from collections.abc import Mapping
from decimal import Decimal

from attrs import field, frozen


@frozen
class Guess:
    """What to write for one column. No part of it quotes a rare cell."""

    keys: Mapping[str, object] | None = None
    """The feature's keys. If it is left out, those that would do once its rows are corrected."""
    left_out: str | None = None
    """Why it is no feature as the file stands."""
    checks: tuple[str, ...] = ()
    """What its owner should confirm."""
    recode: Mapping[str, Decimal] = field(factory=dict)
    """Numbers for cells such as `> 89`."""
    rare_rows: str | None = None
    """Where its rare cells are, in words. It is for the terminal, and never for the draft."""


class LeftOut(Exception):
    """The column makes no feature. The text says why, and quotes no cell."""
