"""A run's result, for the terminal."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

from wardsum.cli.terminal import say, show_table
from wardsum.errors import InputError
from wardsum.models.families import FAMILIES
from wardsum.report.parts import Text
from wardsum.report.run_files import RunFiles
from wardsum.report.sections import key_parts
from wardsum.report.sections.patients import in_brief
from wardsum.report.table import MOST_ROWS
from wardsum.runtime.result import Answer, Result
from wardsum.runtime.summary import Summary
from wardsum.text import counted, size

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
    """The terminal draws the same key tables as the page."""
    first = result.answers[0].summary
    how = (
        f"{first.topology.phrase}, with {first.key_bits}-bit keys"
        if first.key_bits
        else "in the clear"
    )
    say(first.name, "bold")
    if result.scenario.analyses:
        say(f"A plan of {counted(len(result.scenario.analyses), 'analysis')} {how}.")
    else:
        say(f"{first.model.title}{', validated' if first.only_measured else ''} {how}.")

    # A note that every answer has is told once, at the end.
    of_all = [x for x in first.notes if all(x in each.summary.notes for each in result.answers)]
    for heading, answer in _headed(result):
        if heading:
            say()
            say(heading, "bold")
        if isinstance(answer, str):
            say(f"No result: {answer}.")
            continue
        _show_answer(RunFiles(answer.summary, answer.model, result.trace))
        _show_notes([each for each in answer.summary.notes if each not in of_all])
    if first.key_bits:
        _show_traffic(first)
    _show_notes(of_all)


def _headed(result: Result) -> Iterator[tuple[str, Answer | str]]:
    """Each answer, or the reason that there is none, under its heading. A lone answer has none."""
    found = result.analyses
    for each in result.scenario.analyses:
        title = FAMILIES[each.recipe.kind].title
        yield f"{each.label} ({title})", found.get(each.name) or result.withheld[each.name]
    for answer in () if found else result.answers:
        summary = answer.summary
        yield (
            f"For {summary.recipient} ({summary.release.name})" if result.answers[1:] else "",
            answer,
        )


def _show_answer(files: RunFiles) -> None:
    for sentence in in_brief(files.run):
        say(sentence)
    for part in key_parts(files):
        if isinstance(part, Text):
            say()
            say(part.text)
            continue
        has_titles = any(group.title for group in part.groups)
        rows = [
            [*(["" if at else group.title] if has_titles else []), *row]
            for group in part.groups
            for at, row in enumerate(group.rows)
        ]
        shown = rows[:MOST_ROWS]
        say()
        say(part.caption, "dim")
        show_table([*[""] * has_titles, *part.headings], shown, words=1 + has_titles, spaced=False)
        if len(shown) < len(rows):
            say(f"See result.json for {counted(len(rows) - len(shown), 'more row')}.")


def _show_notes(notes: Sequence[str]) -> None:
    if notes:
        say()
    for note in dict.fromkeys(notes):
        say(f"Note: {note}")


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
