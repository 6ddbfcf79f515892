"""Who is in the study, and what they are like."""

from collections.abc import Iterator

from wardsum.report.baseline_table import baseline_table
from wardsum.report.parts import Block, Headline, Items, Section
from wardsum.report.run_files import RunFiles
from wardsum.report.table import Cell, Row, Table
from wardsum.report.wording import count, leading, time_in_words
from wardsum.runtime.summary import Summary
from wardsum.text import counted, listed

_MOST_ROWS_BEFORE_THE_MODEL = 20
_MOST_NOTES = 12
_STUDY_OF = "a study of "
"""A plan does not tell which of its sites have patients in each analysis."""
_MOST_PARTIES = 6


def patients(files: RunFiles) -> Iterator[Section]:
    run = files.run
    describes = not run.model.model_type
    blocks: list[Block] = [" ".join(_origin(files)), _included(run) if run.classes else None]
    if run.classes and run.baseline and not _is_put_off(run):
        blocks.append(baseline_table(run))
    if describes:
        blocks.append(notes(run))
    finding = largest_differences(run) if describes else ""
    yield Section(
        "The patients", blocks, list(size_headlines(run)), finding, methods=[*_methods(run)]
    )


def long_baseline(files: RunFiles) -> Iterator[Section]:
    """A long table would keep the reader from the model, so it comes after that."""
    if _is_put_off(files.run):
        yield Section("The patients in detail", [baseline_table(files.run)])


def in_brief(run: Summary) -> Iterator[str]:
    """Who is in an analysis, for a place that has no room for the table of patients."""
    parties = run.parties
    source = ", ".join(parties) if len(parties) <= _MOST_PARTIES else f"{len(parties)} parties"
    source = _STUDY_OF + source if run.analysis else source
    if len(run.sizes) == 1:
        yield f"{size_in_words(run)} from {source}."
    elif run.classes:
        counts = class_sizes(run)
        noise = f", with noise for ε = {run.epsilon:g}" if run.epsilon else ""
        yield f"{size_in_words(run)} from {source} ({counts}){noise}."
    else:
        yield f"Patients from {source}."
    if run.where:
        yield f"They are those {cohort_in_words(run)}."
    if run.left_out:
        yield run.left_out.in_words(run.min_cell)


def notes(run: Summary) -> Items | None:
    """What was joined or left out."""
    apart = {*run.warnings, *run.advice}
    shown = [note for note in run.notes if note not in apart]
    if more := shown[_MOST_NOTES:]:
        shown[_MOST_NOTES:] = [f"See result.json for {counted(len(more), 'more note')}."]
    return Items(shown, "note") if shown else None


def largest_differences(run: Summary) -> str:
    """The features in which the classes differ most, each taken alone."""
    differences = {k: entry.standardised_difference or 0 for k, entry in run.baseline.items()}
    named = leading(differences, run.title, "the standardised difference", 2)
    return named and f"The groups differ most in {named}."


def size_in_words(run: Summary) -> str:
    """How many patients it has, and how many rows if that is another number."""
    if not run.has_repeated_rows:
        return counted(sum(run.sizes), "patient")
    return f"{counted(run.rows or 0, 'row')} of {counted(run.patients or 0, 'patient')}"


def class_sizes(run: Summary) -> str:
    """Such as "placebo: 307; indomethacin: 295"."""
    return "; ".join(f"{name}: {_about(run)}{n:,}" for name, n in (run.classes or {}).items())


def class_size(run: Summary, size: int) -> Cell:
    return Cell(f"about {size:,}") if run.classes_are_rounded else count(size)


def _about(run: Summary) -> str:
    """The word that goes before the size of a class."""
    return "about " if run.classes_are_rounded else ""


def _is_put_off(run: Summary) -> bool:
    if not (run.classes and run.model.model_type):
        return False
    return baseline_table(run).length > _MOST_ROWS_BEFORE_THE_MODEL


def cohort_in_words(run: Summary) -> str:
    """Such as "whose Sex is female"."""
    conditions = (f"{run.title(name)} is {' or '.join(x)}" for name, x in run.where.items())
    return f"whose {', and whose '.join(conditions)}"


def _origin(files: RunFiles) -> Iterator[str]:
    run = files.run
    yield f"The patients come from {_STUDY_OF if run.analysis else ''}{listed(run.parties)}."
    if run.where:
        yield f"They are those {cohort_in_words(run)}."
    for each in files.model.fitted.dictionary.outcome.classes if files.model else ():
        if each.name == run.positive and each.spellings != (each.name,):
            yield f"The files record {files.event} as {listed(each.spellings, joint='or')}."


def rows_in_the_files(run: Summary) -> int | None:
    """None if a count was too small to be opened, or the result is from before all the causes for
    leaving a row out were counted."""
    if not run.left_out or None in run.left_out.by_cause.values() or run.format < 4:
        return None
    return sum(run.sizes) + sum(filter(None, run.left_out.by_cause.values()))


def _included(run: Summary) -> Table:
    """The flow of patients, from the rows in the files to those in the analysis."""
    left_out = run.left_out.by_cause if run.left_out else {}
    rows: list[Row] = []
    if (total := rows_in_the_files(run)) is not None:
        rows.append(["Rows in the files", count(total)])
    for cause, people in left_out.items():
        rows.append([f"Left out for {cause}", count(people, f"fewer than {run.min_cell}")])
    rows.append(["Included", count(sum(run.sizes))])
    if run.sizes[1:]:
        sizes = (run.classes or {}).items()
        rows += ([f"Included: {name}", class_size(run, n)] for name, n in sizes)
    caption = "Patients included and left out."
    if not run.left_out:
        caption = "Patients included. Only each site itself knows how many rows it left out."
    if run.has_repeated_rows:
        rows.append(["Patients with those rows", count(run.patients)])
        caption = "Rows included and left out."
    heading = "Rows" if run.has_repeated_rows else "Patients"
    return Table.of("patients", caption, [heading, "Number"], rows, "narrow")


def size_headlines(run: Summary) -> Iterator[Headline]:
    if run.classes:
        classes = sum(map(bool, run.sizes))
        detail = f"in {classes} groups" if classes > 1 else ""
        if run.positive in run.classes:
            detail = f"{run.positive}: {_about(run)}{run.classes[run.positive]:,}"
        title = "Patients, with noise" if run.epsilon else "Patients"
        if run.has_repeated_rows:
            detail = f"with {counted(sum(run.sizes), 'row')}"
        yield Headline(title, f"{run.patients or sum(run.sizes):,}", detail)
    how = run.topology.phrase if run.key_bits else "in the clear"
    if run.dropped:
        how = f"of {len(run.holders)} that began"
    yield Headline("Sites", str(len(run.parties)), how)


def _follow_up(run: Summary) -> Iterator[str]:
    """How a time to an event began and ended, where that is not the usual way."""
    if run.follow_up and run.follow_up.entry:
        who = (
            "Each row was an interval of follow-up, which began"
            if run.patient
            else "Follow-up began"
        )
        yield f"{who} at the time in {run.follow_up.entry}."
    if run.follow_up and run.follow_up.censor_at:
        end = time_in_words(run.follow_up, run.follow_up.censor_at)
        yield f"All follow-up was censored at {end}."
    if run.classes_are_rounded:
        yield "The number of events was rounded, as very few patients had none at some sites."


def _methods(run: Summary) -> Iterator[str]:
    people = size_in_words(run) if run.classes else "patients"
    cohort = f" {cohort_in_words(run)}," if run.where else ""
    sites = (_STUDY_OF if run.analysis else "") + counted(len(run.parties), "site")
    yield f"The analysis included {people}{cohort} from {sites}."
    if run.patient:
        yield "The baseline table describes each patient's first row."
    if run.weighting and run.baseline:
        yield "The baseline table is not weighted."
    if run.dropped:
        yield f"Of the {len(run.holders)} sites that began, {len(run.dropped)} dropped out."
    if run.left_out:
        yield run.left_out.in_words(run.min_cell, "Others were left out")
    classes = run.classes or {}
    sizes = class_sizes(run)
    outcome = run.title(run.outcome)
    is_divided = not (run.has_repeated_rows or run.classes_are_rounded)
    if not run.model.model_type and is_divided:
        yield f"They were grouped by {outcome} ({sizes})." if run.sizes[1:] else ""
    elif run.positive in classes and len(classes) == 2:
        events = _about(run) + counted(classes[run.positive], "event")
        yield f"The outcome was {outcome}, with {events} (“{run.positive}”)."
    else:
        yield f"The outcome was {outcome}{f' ({sizes})' if run.sizes[1:] else ''}."
    if not run.model.model_type:
        yield run.method
    yield from _follow_up(run)
