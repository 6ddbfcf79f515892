"""The table of a trial's main result: the patients and events in each arm, and the effect."""

from wardsum.models.description.baseline import CountedSummary
from wardsum.report.baseline_table import count_and_share
from wardsum.report.effects import Scale, how_fitted
from wardsum.report.run_files import RunFiles
from wardsum.report.table import Row, Table
from wardsum.report.wording import count
from wardsum.text import applicable, listed_labels

_MOST_ADJUSTMENTS = 20


def events_by_level(files: RunFiles, feature: str) -> Table | None:
    """Return a row for each level of a category, or None if the feature has no such effects.

    The counts are those of the analysis's baseline table, so this shows nothing that was withheld.
    """
    run = files.run
    scale = Scale(files)
    effects = [each for each in scale.of_feature(feature) if each.line.reference]
    if not effects:
        return None
    entry = run.baseline.get(feature)
    lines = entry.lines if isinstance(entry, CountedSummary) else ()
    # A line that takes in patients with no value is not of one level alone.
    by_level = {line.label: line for line in lines if not line.missing}
    classes = list(run.classes or ())
    has_events = run.positive in classes and not (run.has_repeated_rows or run.classes_are_rounded)

    def counts(level: str) -> Row:
        line = by_level.get(level)
        people = count(line.people if line else None)
        if not (has_events and run.positive):
            return [people]
        events = line.by_class[classes.index(run.positive)] if line and line.by_class else None
        return [people, count_and_share(events, line.people if line else 0)]

    reference = (effects[0].line.reference or "").removeprefix(f"{feature}=")
    rows: list[Row] = [[reference, *counts(reference), "reference", "", ""]]
    for each in effects:
        level = each.line.level or ""
        rows.append([level, *counts(level), *each.row[1:]])
    sentences = {
        f"{scale.title}s for {files.outcome}, by {run.title(feature)}.": True,
        f"They are {adjustment(files, feature)}.": adjustment(files, feature),
        "The patients and events are counted without the weights.": run.weighting,
        "The events are those of all the follow-up.": has_events and run.follow_up,
        "Each patient is counted by their first row.": run.has_repeated_rows,
    }
    headings = [run.title(feature), "Patients", *["Events"] * has_events, *scale.headings]
    return Table.of("events", " ".join(applicable(sentences)), headings, rows)


def adjustment(files: RunFiles, *apart: str) -> str:
    """What the effects of some features are adjusted for, to follow "They are". It may be empty."""
    run = files.run
    others = [run.title(name) for name in files.predictors if name not in apart]
    further = how_fitted(run)
    if not others:
        return further
    features = f"adjusted for {listed_labels(others, _MOST_ADJUSTMENTS)}"
    return f"{features}, and {further.removeprefix('adjusted ')}" if further else features
