"""The analyses' own sections, merged by their titles for the plan's first page.

Nothing here knows what a section is about, so a new kind of result needs no code for a plan.
"""

from collections.abc import Iterator, Sequence, Set
from itertools import count

from attrs import evolve

from wardsum.report.parts import Block, Plot, Section, Text
from wardsum.report.plan.analysis import Analysis
from wardsum.report.sections import Sections
from wardsum.report.table import Group, Table

Parts = list[Table | Text | Plot]


def topics(
    plan: Sequence[Analysis],
    builders: Sequence[Sections],
    replaced: Set[tuple[Analysis, str]],
) -> Iterator[Section]:
    """Yield a section for each title, with the key tables, figures and findings of every analysis.

    `builders` are the entries of RESULTS to take. `replaced` names the tables and figures to leave
    out, because another part of the page stands in for them.
    """
    by_title: dict[str, list[tuple[Analysis, Parts]]] = {}
    for build in builders:
        for analysis in plan:
            for section in analysis.sections[build]:
                if parts := _remaining(section, analysis, replaced):
                    by_title.setdefault(section.title, []).append((analysis, parts))
    for title, found in by_title.items():
        yield Section(title, list(_blocks(found)))


def _remaining(section: Section, analysis: Analysis, replaced: Set[tuple[Analysis, str]]) -> Parts:
    whole = list(section.key_parts_and_figures)
    parts = [x for x in whole if isinstance(x, Text) or (analysis, x.name) not in replaced]
    # A finding does not stay behind when all the tables that it goes with have left.
    is_stranded = len(parts) < len(whole) and all(isinstance(each, Text) for each in parts)
    return [] if is_stranded else parts


def _blocks(found: Sequence[tuple[Analysis, Parts]]) -> Iterator[Block]:
    """Each analysis's parts in turn. Where several have just one table of a kind, those stack."""
    alike: dict[object, list[tuple[Analysis, Parts]]] = {}
    for at, (analysis, parts) in enumerate(found):
        match parts:
            case [Table(groups=[Group(title=None)]) as table]:
                kind: object = (table.name, table.caption, *table.headings)
            case _:
                kind = at
        alike.setdefault(kind, []).append((analysis, parts))
    stacks = count(1)
    for own in alike.values():
        first, parts = own[0]
        if own[1:]:
            tables = [(analysis, x) for analysis, (x,) in own if isinstance(x, Table)]
            groups = [Group(analysis.label, x.groups[0].rows) for analysis, x in tables]
            _, table = tables[0]
            name = f"{table.name}.stacked-{next(stacks)}"
            yield evolve(table, name=name, groups=groups, group_heading="Analysis")
        else:
            yield from (_signed(first, part) for part in parts)


def _signed(analysis: Analysis, part: Table | Text | Plot) -> Block:
    if isinstance(part, Text):
        return f"{analysis.label}: {part.text}"
    return analysis.signed(part)
