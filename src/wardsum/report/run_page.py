"""`report.html`: a run as one offline page, with each table and figure as a file beside it."""

from math import ceil
from pathlib import Path

from jinja2 import UndefinedError

from wardsum.actors.trace import Trace
from wardsum.errors import InputError
from wardsum.files import Content, write_files
from wardsum.models.fits.risk import Calibration
from wardsum.report.figures import feature_curves, figures
from wardsum.report.methods import methods
from wardsum.report.model_tables import model_tables
from wardsum.report.network import parties_figure, traffic_table
from wardsum.report.pages import render, showable
from wardsum.report.patient_tables import patient_tables
from wardsum.report.performance_tables import performance_tables
from wardsum.report.score_card import ScoreCard
from wardsum.report.table import Table
from wardsum.runtime.folder import REPORT_PARTS
from wardsum.runtime.result import read_trace
from wardsum.runtime.scoring import TrainedModel, load_model
from wardsum.runtime.summary import Summary, read_summary


def write_report(folder: Path) -> Path:
    """From a run's folder, or that of one of its further answers, `answers/N`."""
    if not (folder / "result.json").exists() and (folder / "failed").is_dir():
        raise InputError(f"the run in {folder} failed, so it has no result to report")
    run = read_summary(folder / "result.json")
    model = load_model(folder / "model.json") if run.has_model else None
    place = folder.resolve()
    further = place.parent.name == "answers" and not (folder / "trace.jsonl").exists()
    trace = read_trace((place.parent.parent if further else folder) / "trace.jsonl")
    if trace.about.get("fingerprint") != run.fingerprint:
        raise InputError(f"result.json and trace.jsonl in {folder} are from different studies")
    if model and model.fitted.model != run.model.name:
        raise InputError(f"result.json and model.json in {folder} are from different studies")
    try:
        files = _files(run, model, trace)
    except (ArithmeticError, LookupError, UndefinedError, ValueError) as error:
        raise InputError(f"the files in {folder} are damaged: their parts do not agree") from error
    write_files({folder / name: content for name, content in files.items()})
    return folder / "report.html"


def _files(run: Summary, model: TrainedModel | None, trace: Trace) -> dict[str, Content]:
    card = _score_card(run, model) if model else None
    tables = [*patient_tables(run), *model_tables(run, card), *performance_tables(run)]
    drawn, curves = list(figures(run)), list(feature_curves(run))
    if run.key_bits:
        seen = ([each.who, each.learns] for each in run.declared_outputs)
        tables += (
            Table.of("who-saw-what", "Who sees which totals.", ["Who", "Sees"], seen),
            traffic_table(run),
        )
        drawn.append(parties_figure(run, trace.entries))
    talkers = ({entry.sender, entry.receiver} for entry in trace.entries)
    declared = model.fitted.dictionary.by_name if model else {}
    paragraph = showable(methods(run))
    page = render(
        "run.html",
        run=run,
        outcome=model.fitted.dictionary.outcome if model else None,
        unused=[run.title(name) for name in declared if name not in run.baseline],
        card=card,
        risk_error=ceil(1000 * card.risk_error) / 10 if card and card.risks else None,
        is_calibrated=bool(model and model.calibration) or run.model.gives_risk,
        tables={each.name: each for each in tables},
        figures={each.name: each for each in drawn},
        curves=curves,
        methods=paragraph,
        parts=REPORT_PARTS,
        trace=trace,
        own_host=run.transport == "tls" and all(run.recipient in each for each in talkers),
    )
    return {
        "report.html": page,
        f"{REPORT_PARTS}/methods.txt": f"{paragraph}\n",
        **{f"{REPORT_PARTS}/{each.name}.csv": each.content() for each in tables},
        **{f"{REPORT_PARTS}/{each.name}.svg": each.svg for each in (*drawn, *curves)},
    }


def _score_card(run: Summary, model: TrainedModel) -> ScoreCard | None:
    """With no calibration, log-odds are taken as they stand, and a ranking gives no risk."""
    additive = run.model.additive(model.fitted)
    line = model.calibration or (None if run.model.weighs_features else Calibration())
    return ScoreCard(additive, line) if additive else None
