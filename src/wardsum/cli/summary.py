"""A run's result, for the terminal."""

from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

from wardsum.cli.terminal import console, say, show_table
from wardsum.errors import InputError
from wardsum.report.outline import outline
from wardsum.report.plain_text import draw
from wardsum.runtime.result import Result
from wardsum.runtime.summary import Summary
from wardsum.text import size

_MOST_PARTIES = 12


def finish(result: Result, out: Path, *, report: bool, keep_earlier: bool) -> None:
    """Write a run's files and show its answers, or raise its failure."""
    if result.failure:
        with suppress(InputError):  # the failure matters more than its trace
            result.save(out)
        raise result.failure
    try:
        kept = _save(result, out, keep_earlier=keep_earlier)
        if report:
            from wardsum.report.run_page import write_report

            write_report(out)
    finally:  # a result that could not be written is at least printed
        if result.answers:
            _show_result(result)
    say(f"The run's files are in {out}.")
    if kept:
        say(f"The earlier run's are kept in {kept}.")


def _save(result: Result, out: Path, *, keep_earlier: bool) -> Path | None:
    """`Result.save`, which falls back on a new temporary folder before it raises InputError.

    The other parties have their result by now, and may refuse to run the study again.
    """
    try:
        return result.save(out, keep_earlier=keep_earlier)
    except InputError as error:
        problem = f"{error}. The run did finish"
    try:
        folder = mkdtemp(prefix="wardsum-result-")
        result.save(folder)
    except (InputError, OSError):
        raise InputError(f"{problem}, but its files are lost. Copy what it printed") from None
    raise InputError(f"{problem}, and its files are in {folder}. Move them to a safe place")


def _show_result(result: Result) -> None:
    draw(outline(result), console())
    if (first := result.answers[0].summary).key_bits:
        _show_traffic(first)


def _show_traffic(summary: Summary) -> None:
    rows = [
        [name, summary.roles[name], x.messages_sent, size(x.bytes_sent), size(x.bytes_received)]
        for name, x in summary.traffic.items()
    ]
    if len(rows) > _MOST_PARTIES:
        rows[_MOST_PARTIES - 2 : -1] = [[f"{len(rows) - _MOST_PARTIES + 1} more", "", "", "", ""]]
    show_table(["Party", "Role", "Messages sent", "Sent", "Received"], rows, words=2)
    timings = summary.timings
    say()
    reading = f"after {timings.reading:.1f} s of reading"
    say(f"{summary.rounds} rounds in {timings.protocol:.1f} s, {reading}.")
    if timings.network is not None:
        say(f"On the simulated network the messages would take {timings.network:.2f} s.")
