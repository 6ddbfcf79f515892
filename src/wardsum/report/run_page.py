"""`report.html`: a run as one offline page."""

from pathlib import Path

from jinja2 import UndefinedError

from wardsum.actors.trace import Trace
from wardsum.errors import InputError
from wardsum.files import write_files
from wardsum.models.dictionary import Dictionary
from wardsum.report import features, network, plots
from wardsum.report.pages import render
from wardsum.runtime.result import read_trace
from wardsum.runtime.scoring import load_model
from wardsum.runtime.summary import Summary, read_summary

MOST = {
    "plots": 48,
    "weights": 200,
    "bars": 8,
    "steps": 200,
    "tables": 150,
    "lines": 20,
    "notes": 12,
    "confused": 12,
}
"""How many of each thing the page shows. It says what it leaves out."""


def write_report(folder: Path) -> Path:
    """From a run's folder, or that of one of its further answers, `answers/N`."""
    if not (folder / "result.json").exists() and (folder / "failed").is_dir():
        raise InputError(f"the run in {folder} failed, so it has no result to report")
    summary = read_summary(folder / "result.json")
    has_model = summary.release.gives_model
    dictionary = load_model(folder / "model.json").fitted.dictionary if has_model else None
    place = folder.resolve()
    further = place.parent.name == "answers" and not (folder / "trace.jsonl").exists()
    trace = read_trace((place.parent.parent if further else folder) / "trace.jsonl")
    if trace.about.get("fingerprint") != summary.fingerprint:
        raise InputError(f"result.json and trace.jsonl in {folder} are from different studies")
    try:
        page = _render(summary, dictionary, trace)
    except (ArithmeticError, LookupError, UndefinedError, ValueError) as error:
        raise InputError(f"the files in {folder} are damaged: their parts do not agree") from error
    write_files({folder / "report.html": page})
    return folder / "report.html"


def _render(summary: Summary, dictionary: Dictionary | None, trace: Trace) -> str:
    ranked = features.ranked(summary)
    order = {name: at for at, name in enumerate(summary.baseline)}
    in_model = {feature.name for feature in ranked}
    declared = [feature.name for feature in dictionary.features] if dictionary else []
    talkers = [{entry.sender, entry.receiver} for entry in trace.entries]
    with plots.plotters() as (small, large):
        return render(
            "run.html",
            run=summary,
            most=MOST,
            outcome=dictionary.outcome if dictionary else None,
            columns=features.columns(summary),
            ranked=ranked,
            tabled=sorted(
                (feature for feature in ranked[: MOST["tables"]] if feature.entry),
                key=lambda feature: order[feature.name],
            ),
            unused=[name for name in declared if name not in in_model],
            top=features.top_score(ranked[: MOST["plots"]]) if summary.model.weighs_features else 1,
            warnings=summary.warnings,
            feature_notes=[note for note in summary.notes if note not in summary.warnings],
            label=features.label,
            score_places=features.score_places,
            normals=features.normals,
            mean_texts=features.mean_texts,
            small=small,
            large=large,
            colours=plots.COLOURS,
            diagram=network.diagram(summary, trace.entries) if summary.key_bits else None,
            longest_label=network.LONGEST_LABEL,
            flows=network.flows(trace.entries),
            traffic=network.traffic(summary),
            cut_short=not trace.complete,
            own_host=summary.transport == "tls" and all(summary.recipient in t for t in talkers),
        )
