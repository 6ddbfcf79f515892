"""The tables about the patients: who is in the study, and what they are like."""

from collections.abc import Iterator, Sequence

from wardsum.models.description.baseline import CountedSummary, Line, NumberSummary
from wardsum.report.table import Group, Row, Table
from wardsum.report.wording import interval_words, places_for
from wardsum.runtime.summary import Summary
from wardsum.text import applicable


def patient_tables(run: Summary) -> Iterator[Table]:
    if run.classes:
        yield _included(run)
    if run.classes and run.baseline:
        yield _baseline(run)


def _included(run: Summary) -> Table:
    rows = [["Included", f"{sum(run.sizes):,}"]]
    rows += ([f"Included: {name}", f"{n:,}"] for name, n in (run.classes or {}).items())
    for reason, count in run.left_out.by_reason.items() if run.left_out else ():
        text = f"fewer than {run.min_cell}" if count is None else f"{count:,}"
        rows.append([f"Left out for {reason}", text])
    caption = "Patients included and left out."
    if not run.left_out:
        caption = "Patients included. Only each site itself knows how many rows it left out."
    return Table.of("patients", caption, ["Patients", "Number"], rows)


def _baseline(run: Summary) -> Table:
    classes = {at: name for at, name in enumerate(run.classes or ()) if run.sizes[at]}
    headings = [f"{name} (n = {run.sizes[at]:,})" for at, name in classes.items()]
    groups = []
    for name, entry in run.baseline.items():
        rows = _means(entry, run) if isinstance(entry, NumberSummary) else _counts(entry, run.sizes)
        kept = [[*row[:2], *(row[2 + at] for at in classes)] for row in rows]
        groups.append(Group(run.title(name), kept))
    sentences = {
        f"The patients, by {run.title(run.outcome)}: their number and share of the column, or a "
        "mean and standard deviation.": True,
        f"Values were merged where a count would have been under {run.min_cell}.": run.guarded,
        "Where a few values are missing, their number is not shown.": any(
            map(_hides_missing, run.baseline.values())
        ),
        "The counts carry noise, so they need not add up.": run.epsilon,
    }
    caption = " ".join(applicable(sentences))
    return Table("baseline", caption, ["Value", f"All (n = {sum(run.sizes):,})", *headings], groups)


def _hides_missing(entry: CountedSummary | NumberSummary) -> bool:
    return isinstance(entry, NumberSummary) and entry.missing is None


def _means(entry: NumberSummary, run: Summary) -> Iterator[Row]:
    sizes, rounded = run.sizes, run.guarded
    places = places_for(entry.deviations, 2 if rounded else 3)
    places = places if rounded else max(1, places)

    def text(mean: float | None, deviation: float | None) -> str:
        if mean is None or deviation is None:
            return "not shown"
        return "{1:,.{0}f} ({2:,.{0}f})".format(
            max(0, places), *(round(x, places) for x in (mean, deviation))
        )

    overall = entry.overall(sizes) or (None, None)
    name = "Mean (SD), rounded" if rounded else "Mean (SD)"
    yield [name, text(*overall), *map(text, entry.means, entry.deviations)]
    if entry.missing != 0:
        lacking = [n - known for n, known in zip(sizes, entry.known or (), strict=False)]
        yield ["Missing", *_shares(entry.missing, lacking, sizes)]


def _counts(entry: CountedSummary, sizes: Sequence[int]) -> Iterator[Row]:
    for line in entry.lines:
        if line.people:
            yield [_value(line), *_shares(line.people, line.by_class, sizes)]


def _value(line: Line) -> str:
    if line.label is None:
        return "Missing"
    is_interval = line.low is not None or line.high is not None
    text = interval_words(line.label) if is_interval else line.label
    return f"{text}, or missing" if line.missing else text


def _shares(people: int | None, by_class: Sequence[int] | None, sizes: Sequence[int]) -> Row:
    counts = [people, *by_class] if by_class else [people, *(None for _ in sizes)]
    return list(map(_share, counts, [sum(sizes), *sizes]))


def _share(people: int | None, among: int) -> str:
    if people is None:
        return "not shown"
    share = people / (among or 1)
    return f"{people:,} ({'<1%' if 0 < share <= 0.005 else f'{share:.0%}'})"
