"""One methods section for a whole plan, in which what the analyses share is said once."""

from collections.abc import Iterable, Iterator, Sequence

from wardsum.report.parts import Text
from wardsum.report.plan.analysis import Analysis, in_words
from wardsum.report.sections.methods import closing_sentences


def plan_methods(plan: Sequence[Analysis]) -> Iterator[Text]:
    """Yield a paragraph for each analysis, then those of what they share, each under a heading.

    A statement is shared if it is made by all of the several analyses that have its section.
    """
    by_title: dict[str, dict[Analysis, list[str]]] = {}
    for analysis in plan:
        for section in analysis.all_sections:
            own = by_title.setdefault(section.title, {}).setdefault(analysis, [])
            own += _statements(section.methods)
    shared = {
        title: [x for x in first if others and all(x in each for each in others)]
        for title, (first, *others) in ((k, x.values()) for k, x in by_title.items())
    }

    for analysis in plan:
        titles = dict.fromkeys(section.title for section in analysis.all_sections)
        own = [x for title in titles for x in by_title[title][analysis] if x not in shared[title]]
        yield from _paragraph(analysis.label, own)
    by_scope: dict[str, list[str]] = {}
    for title, statements in shared.items():
        by_scope.setdefault(in_words(list(by_title[title]), plan), []).extend(statements)
    for scope, statements in by_scope.items():
        yield from _paragraph(f"Common to {scope}", statements)
    closing = closing_sentences([each.run for each in plan])
    yield from _paragraph("Privacy and software", list(closing))


def _statements(sentences: Iterable[str]) -> list[str]:
    """Join a sentence that opens with a pronoun to the one before, which it cannot do without."""
    statements: list[str] = []
    for sentence in filter(None, sentences):
        if statements and sentence.startswith(("It ", "Its ", "They ", "Their ")):
            statements[-1] += f" {sentence}"
        else:
            statements.append(sentence)
    return statements


def _paragraph(heading: str, statements: Sequence[str]) -> list[Text]:
    return [Text("heading", heading), Text("methods", " ".join(statements))] if statements else []
