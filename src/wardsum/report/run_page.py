"""`report.html`: a run as one offline page, with each table and figure as a file beside it."""

from pathlib import Path

from wardsum.errors import InputError
from wardsum.files import Content, write_files
from wardsum.report.pages import render, showable
from wardsum.report.run_files import RunFiles
from wardsum.report.sections import AFTER_THE_METHODS, RESULTS, key_parts
from wardsum.report.sections.methods import methods_paragraph, methods_section
from wardsum.report.sections.patients import in_brief
from wardsum.runtime.folder import REPORT_LIST, REPORT_PARTS
from wardsum.runtime.result import read_trace
from wardsum.runtime.summary import NoResult, PlanSummary, Summary, read_result
from wardsum.text import applicable, counted

_MOST_DEPARTURES = 5


def write_report(folder: Path) -> Path:
    """From a run's folder, or from one within it. A plan gets a page for each analysis too."""
    is_a_plan = (folder / "analyses").is_dir() and (folder / "result.json").exists()
    plan = read_result(folder / "result.json") if is_a_plan else None
    try:
        contents = (
            _of_a_plan(folder, plan) if isinstance(plan, dict) else _contents(RunFiles.read(folder))
        )
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"the files in {folder} are damaged: their parts do not agree") from error
    write_files({folder / name: content for name, content in contents.items()})
    return folder / "report.html"


def _of_a_plan(folder: Path, plan: PlanSummary) -> dict[str, Content]:
    """A first page with each analysis's key tables, and a link to its own page."""
    trace = read_trace(folder)
    contents: dict[str, Content] = {}
    analyses: list[dict[str, object]] = []
    runs = []
    for name, summary in plan.items():
        if isinstance(summary, NoResult):
            analyses.append({"title": summary.label, "withheld": summary.withheld})
            continue
        place = f"analyses/{name}"
        files = RunFiles.read(folder / place, trace)
        contents |= {f"{place}/{file}": content for file, content in _contents(files).items()}
        runs.append(run := files.run)
        lead = [_lead(run), *in_brief(run)]
        analyses.append(
            {
                "title": run.label,
                "place": place,
                "lead": lead,
                "parts": list(key_parts(files)),
                "cautions": run.departures,
            }
        )
    own = {each for run in runs for each in run.departures}
    cautions = dict.fromkeys(x for run in runs for x in _cautions(run) if x not in own)
    page = render(
        "plan.html", run=runs[0], analyses=analyses, cautions=cautions, folder=REPORT_PARTS
    )
    return {"report.html": page, **contents}


def _contents(files: RunFiles) -> dict[str, Content]:
    run = files.run
    results = [section for build in RESULTS for section in build(files)]
    methods = showable(methods_paragraph(files, results))
    closing = (section for build in AFTER_THE_METHODS for section in build(files))
    sections = [*results, methods_section(methods), *closing]
    page = render(
        "run.html",
        run=run,
        lead=_lead(run),
        cautions=[*_cautions(run), *(x for section in sections for x in section.cautions)],
        sections=sections,
        folder=REPORT_PARTS,
    )
    parts: dict[str, Content] = {"methods.txt": f"{methods}\n"}
    parts |= {part.file: part.content() for section in sections for part in section.files}
    parts[REPORT_LIST] = "".join(f"{name}\n" for name in parts)
    return {"report.html": page, **{f"{REPORT_PARTS}/{name}": x for name, x in parts.items()}}


def _lead(run: Summary) -> str:
    """The line under the title."""
    if run.only_measured:
        how = "fitted elsewhere and measured on these patients"
    elif not run.key_bits:
        how = "from files pooled in the clear"
    elif run.variant != "hardened":
        how = "from a published protocol that is known to leak"
    else:
        how = "from encrypted sums"
    if not run.model.model_type and not run.sizes[1:]:
        return f"{run.model.title}, {how}."
    joint = "for" if run.model.model_type else "by"
    return f"{run.model.title} {joint} “{run.title(run.outcome)}”, {how}."


def _cautions(run: Summary) -> list[str]:
    """What a reader must know before anything else."""
    more = run.departures[_MOST_DEPARTURES:]
    sentences = {
        "Small groups were not merged, so this page can show single patients. Guard it as you "
        "would their records.": not (run.guarded or run.epsilon),
        "Every count carries noise. Unless the counts are far larger than the noise, a useless "
        "feature can look strong and a strong one useless.": run.epsilon,
        **{warning: warning not in more for warning in run.warnings},
        f"The methods list {counted(len(more), 'more such change')} to the model.": more,
    }
    return applicable(sentences)
