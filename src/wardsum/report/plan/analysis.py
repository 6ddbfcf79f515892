"""One analysis of a plan, with the sections of its own page."""

from collections.abc import Sequence
from functools import cached_property
from typing import TypeVar

from attrs import evolve, frozen

from wardsum.models.data.dictionary import Outcome
from wardsum.report.parts import Plot, Section
from wardsum.report.run_files import RunFiles
from wardsum.report.sections import Sections, result_sections
from wardsum.report.table import Table
from wardsum.runtime.summary import Summary
from wardsum.text import listed

Part = TypeVar("Part", bound=Table | Plot)

_MOST_NAMED = 50


@frozen(repr=False, slots=False, eq=False)
class Analysis:
    """An analysis that has a result. `name` is its key in the scenario."""

    name: str
    files: RunFiles

    @property
    def run(self) -> Summary:
        return self.files.run

    @property
    def label(self) -> str:
        return self.run.label or self.name

    @property
    def folder(self) -> str:
        """Where its own files are, within the run's folder."""
        return f"analyses/{self.name}"

    @property
    def outcome(self) -> Outcome | None:
        """Its model's outcome in full. One column can make several, as by a transform."""
        return self.files.model.fitted.dictionary.outcome if self.files.model else None

    @cached_property
    def sections(self) -> dict[Sections, list[Section]]:
        return result_sections(self.files)

    @property
    def all_sections(self) -> list[Section]:
        return [section for sections in self.sections.values() for section in sections]

    def signed(self, part: Part, *, in_the_caption: bool = True) -> Part:
        """Return one of its tables or figures, with a name and a caption that say whose it is."""
        caption = f"{self.label}: {part.caption}" if in_the_caption else part.caption
        return evolve(part, name=f"{self.name}.{part.name}", caption=caption)


def in_words(some: Sequence[Analysis], plan: Sequence[Analysis]) -> str:
    """Name some of a plan's analyses: "every analysis", "every regression", or by their labels."""
    if list(some) == list(plan):
        return "every analysis"
    if some[1:] and list(some) == [each for each in plan if each.run.coefficients]:
        return "every regression"
    return listed([f"“{each.label}”" for each in some], _MOST_NAMED)
