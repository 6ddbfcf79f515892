"""A result as a Python program gets it: one that shows its tables, and writes its report."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from attrs import asdict, frozen

from wardsum.actors.trace import Trace
from wardsum.api.frames import frames_of
from wardsum.report.outline import Line, answer_outline, outline
from wardsum.report.pages import render
from wardsum.report.plain_text import as_text
from wardsum.report.plan.analysis import Analysis
from wardsum.report.plan.first_page import plan_report
from wardsum.report.run_files import RunFiles
from wardsum.report.run_page import write_report
from wardsum.report.sections import AFTER_THE_METHODS, RESULTS
from wardsum.runtime import result as runtime

if TYPE_CHECKING:
    from pandas import DataFrame


class _Shown:
    """Something that prints as its outline, in a terminal and in a notebook."""

    __slots__ = ()

    def _outline(self) -> Iterator[Line]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return as_text(self._outline())

    def _repr_html_(self) -> str:
        return render("notebook.html", lines=self._outline())


@frozen(repr=False)
class Answer(_Shown, runtime.Answer):
    """The result of one analysis of a plan, or of one researcher's query."""

    trace: Trace

    @property
    def tables(self) -> dict[str, "DataFrame"]:
        """Each table of its report as a pandas data frame, by the name of its CSV file."""
        files = self._files
        return frames_of(x for build in (*RESULTS, *AFTER_THE_METHODS) for x in build(files))

    @property
    def _files(self) -> RunFiles:
        return RunFiles(self.summary, self.model, self.trace)

    def _outline(self) -> Iterator[Line]:
        return answer_outline(self, self.trace)


@frozen(kw_only=True, repr=False)
class Result(_Shown, runtime.Result):
    """The result of a study. Print it to see its main tables."""

    answers: Sequence[Answer]

    @classmethod
    def showing(cls, result: runtime.Result) -> "Result":
        """Return the same result, able to show itself."""
        fields = asdict(result, recurse=False)
        fields["answers"] = [Answer(x.summary, x.model, result.trace) for x in result.answers]
        return cls(**fields)

    @property
    def tables(self) -> dict[str, "DataFrame"]:
        """Each table of the report as a pandas data frame, by the name of its CSV file.

        In a plan, those of its first page come first, such as "forest". Then come each analysis's
        own, such as "adjusted/odds-ratios". A second or later cohort or researcher has its number
        in that place, as in "2/weights".
        """
        plan = [Analysis(name, x._files) for x in self.answers if (name := x.summary.analysis)]
        tables = frames_of(plan_report(plan, []).results) if plan else {}
        for number, answer in enumerate(self.answers, 1):
            place = answer.summary.analysis or (str(number) if number > 1 else "")
            tables |= {f"{place}/{x}" if place else x: frame for x, frame in answer.tables.items()}
        return tables

    def report(self, folder: str | os.PathLike[str], *, keep_earlier: bool = False) -> Path:
        """Save the run's files as `save` does, add the report, and return its page's path."""
        self.save(folder, keep_earlier=keep_earlier)
        return write_report(Path(folder))

    def _outline(self) -> Iterator[Line]:
        return outline(self)
