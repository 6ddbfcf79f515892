"""`wardsum trace`."""

import re
import sys
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from wardsum.cli.options import Repeated
from wardsum.errors import InputError, did_you_mean
from wardsum.text import plain, size

if TYPE_CHECKING:
    from wardsum.actors.trace import Entry


def trace(
    folder: Path,
    *,
    party: Repeated = (),
    senders: Annotated[Repeated, Parameter(name="--from")] = (),
    receivers: Annotated[Repeated, Parameter(name="--to")] = (),
    types: Annotated[Repeated, Parameter(name="--type")] = (),
    ids: Annotated[Repeated, Parameter(name="--id")] = (),
    format: Literal["table", "mermaid", "chrome"] = "table",
) -> None:
    """List, filter or export a run's messages. Their contents are never shown.

    Each filter takes several values, with commas between. A message must pass every filter.

    Parameters
    ----------
    folder
        The run's folder, or a trace file.
    party
        One party's view, or a coalition's: what it sent and what was sent to it.
    senders
        Only messages from this party.
    receivers
        Only messages to this party.
    types
        Only messages of this type.
    ids
        Only these messages, as in 3,10-14.
    format
        "mermaid" is a sequence diagram. "chrome" is a timeline for Perfetto or chrome://tracing.
    """
    from wardsum.report import trace_exports
    from wardsum.runtime.result import read_trace

    recorded = read_trace(folder)
    entries, declared = recorded.entries, recorded.about.get("parties")
    names = [*(declared if isinstance(declared, dict) else ()), *_talkers(entries)]
    names = list(dict.fromkeys(names))
    viewers, sending, receiving = (
        _chosen(each, names, "party") for each in (party, senders, receivers)
    )
    kinds = _chosen(types, {each.type for each in entries}, "message type")
    spans = [_span(word) for word in _split(ids)]
    shown = [
        each
        for each in entries
        if (each.sender in viewers or each.receiver in viewers)
        and (each.sender in sending and each.receiver in receiving and each.type in kinds)
        and (not spans or any(each.id in span for span in spans))
    ]
    talkers = _talkers(shown)
    parties = [name for name in names if name in talkers] or names
    own = recorded.about.get("party")  # one party's log cannot say what the others read
    if format == "table":
        _show(shown, own)
    elif format == "chrome":
        print(trace_exports.chrome(parties, shown))
    else:
        print(diagram := trace_exports.mermaid(parties, shown, own))
        if len(diagram) > trace_exports.MERMAID_LIMIT:
            _note("This is longer than Mermaid draws by default. Narrow it with --party or --id.")
    _note(f"{len(shown):,} of {len(entries):,} messages, {size(sum(e.bytes for e in shown))}.")
    if not recorded.complete:
        _note("The trace is cut short or damaged, so messages may be missing.")


def _talkers(entries: Sequence["Entry"]) -> Collection[str]:
    return dict.fromkeys(name for each in entries for name in (each.sender, each.receiver))


def _split(words: Sequence[str]) -> list[str]:
    return [part.strip() for word in words for part in word.split(",")]


def _chosen(words: Sequence[str], choices: Collection[str], what: str) -> set[str]:
    """All the choices, if no word names one."""
    by_fold = {choice.casefold(): choice for choice in choices}
    for word in _split(words):
        if word.casefold() not in by_fold:
            raise InputError(f'this trace has no {what} "{word}"{did_you_mean(word, choices)}')
    return {by_fold[word.casefold()] for word in _split(words)} or set(choices)


def _span(word: str) -> range:
    match = re.fullmatch(r"(\d{1,12})(?:-(\d{1,12}))?", word)
    if not match or not (span := range(int(match[1]), int(match[2] or match[1]) + 1)):
        raise InputError(f'--id takes numbers and rising ranges, as in 3,10-14, not "{word}"')
    return span


def _show(entries: Sequence["Entry"], own: str | None) -> None:
    """A line for each message, never folded, so that other tools can filter a long list."""
    from rich.cells import cell_len

    rows = [["Id", "From", "To", "Type", "Bytes", "Sent (s)", "Read (s)"]]
    for each in entries:
        unknown = "-" if each.sender == own else "unread"
        read = unknown if each.received is None else f"{each.received:.3f}"
        cells = [each.id, each.sender, each.receiver, each.type, each.bytes, f"{each.time:.3f}"]
        rows.append([*map(plain, cells), read])
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows if entries else ():
        padded = []
        for at, (cell, width) in enumerate(zip(row, widths, strict=True)):
            gap = " " * (width - cell_len(cell))
            padded.append(cell + gap if at in (1, 2, 3) else gap + cell)
        print("  ".join(padded))


def _note(text: str) -> None:
    sys.stdout.flush()
    print(text, file=sys.stderr)
