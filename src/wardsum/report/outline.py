"""A result in brief: the headings, sentences and key tables that a terminal or a notebook shows."""

from collections.abc import Collection, Iterator

from wardsum.actors.trace import Trace
from wardsum.models.families import FAMILIES
from wardsum.report.parts import Text
from wardsum.report.run_files import RunFiles
from wardsum.report.sections import key_parts
from wardsum.report.sections.patients import in_brief
from wardsum.report.table import Table
from wardsum.runtime.result import Answer, Result
from wardsum.text import counted

Line = str | Text | Table
"""Text alone is a sentence that follows on from the line before it."""


def outline(result: Result) -> Iterator[Line]:
    """Yield a run's title, each of its answers, and then the notes that they all share."""
    first = result.answers[0].summary
    how = "in the clear"
    if first.key_bits:
        how = f"{first.topology.phrase}, with {first.key_bits}-bit keys"
    yield Text("heading", first.name)
    if result.scenario.analyses:
        yield f"A plan of {counted(len(result.scenario.analyses), 'analysis')} {how}."
    else:
        yield f"{first.model.title}{', validated' if first.only_measured else ''} {how}."

    shared = [x for x in first.notes if all(x in each.summary.notes for each in result.answers)]
    for heading, answer in _under_headings(result):
        if heading:
            yield Text("heading", heading)
        if isinstance(answer, str):
            yield f"No result: {answer}."
        else:
            yield from answer_outline(answer, result.trace, without_notes=shared)
    yield from _notes(shared)


def answer_outline(
    answer: Answer, trace: Trace, without_notes: Collection[str] = ()
) -> Iterator[Line]:
    """Yield one answer's patients, key tables and notes."""
    yield from in_brief(answer.summary)
    yield from key_parts(RunFiles(answer.summary, answer.model, trace))
    yield from _notes([each for each in answer.summary.notes if each not in without_notes])


def _under_headings(result: Result) -> Iterator[tuple[str, Answer | str]]:
    """Yield each answer, or the reason that there is none, with its heading if it needs one."""
    found = result.analyses
    for each in result.scenario.analyses:
        title = FAMILIES[each.recipe.kind].title
        yield f"{each.label} ({title})", found.get(each.name) or result.withheld[each.name]
    for answer in () if found else result.answers:
        heading = f"For {answer.summary.recipient} ({answer.summary.release.name})"
        yield heading if result.answers[1:] else "", answer


def _notes(notes: Collection[str]) -> Iterator[Text]:
    return (Text("note", f"Note: {note}") for note in dict.fromkeys(notes))
