"""`report.html`: a run as one offline page, with its tables, figures and Word file beside it."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from wardsum.errors import InputError
from wardsum.files import Content, write_files
from wardsum.report.opening import cautions, lead
from wardsum.report.pages import render, showable
from wardsum.report.parts import Report, Section, Text
from wardsum.report.plan.analysis import Analysis
from wardsum.report.plan.first_page import plan_report
from wardsum.report.run_files import RunFiles
from wardsum.report.sections import AFTER_THE_METHODS, result_sections
from wardsum.report.sections.methods import methods_paragraph
from wardsum.report.word_file import word_file
from wardsum.runtime.folder import REPORT_LIST, REPORT_PARTS
from wardsum.runtime.result import read_trace
from wardsum.runtime.summary import NoResult, PlanSummary, read_result

_WORD_FILE = "report.docx"


def write_report(folder: Path) -> Path:
    """From a run's folder, or from one within it. A plan gets a page for each analysis too."""
    is_a_plan = (folder / "analyses").is_dir() and (folder / "result.json").exists()
    plan = read_result(folder / "result.json") if is_a_plan else None
    try:
        contents = (
            _of_a_plan(folder, plan)
            if isinstance(plan, dict)
            else _of_one_analysis(RunFiles.read(folder))
        )
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"the files in {folder} are damaged: their parts do not agree") from error
    write_files({folder / name: content for name, content in contents.items()})
    return folder / "report.html"


def _of_a_plan(folder: Path, plan: PlanSummary) -> dict[str, Content]:
    """The plan's first page, and a page of its own for each analysis that has a result."""
    trace = read_trace(folder)
    analyses = [
        Analysis(name, RunFiles.read(folder / "analyses" / name, trace))
        for name, summary in plan.items()
        if not isinstance(summary, NoResult)
    ]
    withheld = [each for each in plan.values() if isinstance(each, NoResult)]
    contents = _contents(plan_report(analyses, withheld))
    for each in analyses:
        own = _contents(_report(each.files, each.all_sections))
        contents |= {f"{each.folder}/{file}": content for file, content in own.items()}
    return contents


def _of_one_analysis(files: RunFiles) -> dict[str, Content]:
    return _contents(_report(files, list(chain(*result_sections(files).values()))))


def _report(files: RunFiles, results: Sequence[Section]) -> Report:
    run = files.run
    return Report(
        title=f"{run.name}: {run.label}" if run.label else run.name,
        lead=lead(run),
        cautions=cautions(run, results),
        results=results,
        methods=[Text("methods", methods_paragraph(run, results))],
        appendices=[section for build in AFTER_THE_METHODS for section in build(files)],
        run=run,
    )


def _contents(report: Report) -> dict[str, Content]:
    """A page and the files beside it, by their paths."""
    note = (
        f"The folder “{REPORT_PARTS}”, beside this page, has these methods as text, each table as "
        "CSV, each figure as SVG, and all of them in a Word file."
    )
    methods = Section("Methods, for a manuscript", [*report.methods, Text("note", note)])
    sections = [*report.results, methods, *report.appendices]
    page = render(
        "run.html", report=report, sections=sections, folder=REPORT_PARTS, word_file=_WORD_FILE
    )
    parts: dict[str, Content] = {
        "methods.txt": showable("\n\n".join(each.text for each in report.methods)) + "\n",
        _WORD_FILE: word_file(report),
    }
    parts |= {part.file: part.content() for section in sections for part in section.files}
    parts[REPORT_LIST] = "".join(f"{name}\n" for name in parts)
    return {"report.html": page, **{f"{REPORT_PARTS}/{name}": x for name, x in parts.items()}}
