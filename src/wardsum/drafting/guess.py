"""What `init` drafts for one column."""

from collections.abc import Mapping, Sequence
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


@frozen
class OutcomeGuess:
    """What to write for the outcome."""

    model: str
    other_models: str
    """Those that would do as well, in words."""
    lines: Sequence[str]
    """The rest of `[outcome]`, after its column."""
    cautions: Sequence[str] = ()
    recode: Mapping[str, Mapping[str, Decimal]] = field(factory=dict)
    skipped: Sequence[int] = ()
    """The rows whose class is too rare to declare."""
    time: int | None = None
    """The position of the column of follow-up, which is then no feature."""
    has_classes: bool = True
    event: str | Decimal | None = None
    """The value that is taken for the event, if the outcome has one."""


class LeftOut(Exception):
    """The column makes no feature. The text says why, and quotes no cell."""
