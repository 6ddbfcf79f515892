"""The baseline table: a paper's Table 1."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from math import fsum, sqrt

from attrs import evolve

from wardsum.models.description.baseline import CountedSummary, Entry, Line, NumberSummary, Overall
from wardsum.report.table import Cell, Group, Row, Table
from wardsum.report.wording import fixed, interval_words, number, places_for
from wardsum.runtime.summary import Summary
from wardsum.text import applicable

_NOT_SHOWN = "not shown"
_ALL_DIGITS = 4


def baseline_table(run: Summary) -> Table:
    """With a column for each class that has patients, unless all are of one."""
    if run.has_repeated_rows or run.classes_are_rounded:  # it is then not divided by class
        run = evolve(run, classes={"all patients": run.patients or 0})
    sizes = run.sizes
    classes = {at: name for at, name in enumerate(run.classes or ()) if 0 < sizes[at] < sum(sizes)}
    headings = ["Value", f"All (n = {sum(sizes):,})"]
    headings += (f"{name} (n = {sizes[at]:,})" for at, name in classes.items())
    is_compared = bool(classes) and not run.model.model_type
    groups = []
    for name, entry in run.baseline.items():
        whole = _numbers(entry, run) if isinstance(entry, NumberSummary) else _counts(entry, sizes)
        rows = [[*row[:2], *(row[2 + at] for at in classes)] for row in whole]
        if is_compared:
            for at, row in enumerate(rows):
                row.append("" if at else _difference(entry))
        groups.append(Group(run.title(name), rows))
    caption = _caption(run, len(classes), is_compared=is_compared)
    headings += ["SMD"] if is_compared else []
    # Naive Bayes, like a description, has no other table.
    is_key = not (run.coefficients or run.features or run.only_measured)
    return Table("baseline", caption, headings, groups, "" if classes else "narrow", is_key=is_key)


def overall(entry: NumberSummary, sizes: Sequence[int]) -> Overall | None:
    """A number over all the patients. Before format 3 it is worked out from the classes'."""
    if entry.overall or (entry.missing and not entry.known):
        return entry.overall
    parts = zip(entry.known or sizes, entry.means, entry.deviations, strict=True)
    classes = [(n, mean, deviation or 0) for n, mean, deviation in parts if n]
    known = [(n, mean, deviation) for n, mean, deviation in classes if mean is not None]
    if not known or known != classes:
        return None
    people = sum(n for n, _, _ in known)
    centre = fsum(n * mean for n, mean, _ in known) / people
    squares = fsum((n - 1) * sd**2 + n * (mean - centre) ** 2 for n, mean, sd in known)
    return Overall(mean=centre, deviation=sqrt(squares / (people - 1)))


def _caption(run: Summary, classes: int, *, is_compared: bool) -> str:
    numbers = [each for each in run.baseline.values() if isinstance(each, NumberSummary)]
    sentences = {
        f"The patients, by {run.title(run.outcome)}." if classes else "The patients.": True,
        "Each is described by their first row.": run.patient,
        "A count has its share of the column.": len(numbers) < len(run.baseline),
        "IQR is the interquartile range.": any(each.medians for each in numbers),
        "SMD is the standardised difference.": is_compared,
        "It is the largest between any two groups.": is_compared and classes > 2,
        f"Values were merged, or are not shown, where a count would be under {run.min_cell}.": (
            run.guarded
        ),
        "The counts carry noise, so they need not add up.": run.epsilon,
    }
    return " ".join(applicable(sentences))


def _numbers(entry: NumberSummary, run: Summary) -> Iterator[Row]:
    sizes = run.sizes
    whole = overall(entry, sizes)
    deviations = [whole.deviation if whole else None, *entry.deviations]
    places = max(1, places_for(deviations, 3))
    opened = [whole.decimals if whole else None, *(entry.decimals or [None] * len(sizes))]
    if run.guarded and run.format < 4:  # each deviation had two digits, and its mean to match
        opened = [places_for([each], 2) if each else None for each in deviations]

    def mean_cell(mean: float | None, deviation: float | None, decimals: int | None) -> Cell:
        if mean is None or deviation is None:
            return Cell(_NOT_SHOWN, mean=_NOT_SHOWN, SD=_NOT_SHOWN)
        texts = _true_digits([mean, deviation], places, decimals)
        return Cell("{} ({})".format(*texts), mean=mean, SD=deviation)

    means = [whole.mean if whole else None, *entry.means]
    yield ["Mean (SD)", *map(mean_cell, means, deviations, opened)]
    if entry.medians or (whole and whole.median is not None):
        unknown = [None] * len(sizes)
        medians = [whole.median if whole else None, *(entry.medians or unknown)]
        quartiles = [whole.quartiles if whole else None, *(entry.quartiles or unknown)]
        # Quantiles that were rounded are shown whole, as to round them again could miss a digit.
        most_places = places + (_ALL_DIGITS if run.guarded else 1)
        yield ["Median (IQR)", *_quantile_cells(medians, quartiles, most_places)]
    if entry.missing != 0:
        lacking = [n - known for n, known in zip(sizes, entry.known or (), strict=False)]
        yield ["Missing", *_shares(entry.missing, lacking, sizes)]


def _true_digits(figures: Sequence[float], places: int, opened: int | None) -> list[str]:
    """Figures to so many decimal places, but to no more than they were `opened` to."""
    if opened is not None:
        # A figure that was opened as 14.25 may truly be nearer to 14.2, or to 14.3.
        rests = (Decimal(repr(each)).scaleb(places) % 1 for each in figures)
        is_midway = any(abs(rest) == Decimal("0.5") for rest in rests)
        places = min(opened, places + is_midway)
    return [f"{round(each, places):z,.{max(0, places)}f}" for each in figures]


def _difference(entry: Entry) -> Cell:
    opened = entry.difference_decimals if isinstance(entry, NumberSummary) else None
    return number(entry.standardised_difference, 2 if opened is None else min(2, opened))


def _quantile_cells(
    medians: Sequence[float | None], quartiles: Sequence[Sequence[float] | None], most_places: int
) -> Iterator[Cell]:
    """A number's median and quartiles in each column. They all have the same decimal places, which
    are the fewest that lose nothing."""
    figures = [*medians, *(end for ends in quartiles for end in ends or ())]
    places = max(len(fixed(x, most_places).partition(".")[2].rstrip("0")) for x in figures)
    for median, ends in zip(medians, quartiles, strict=True):
        if median is None:
            yield Cell(_NOT_SHOWN, median=_NOT_SHOWN)
        elif ends is None:
            yield Cell(f"{median:z,.{places}f}", median=median)
        else:
            texts = (f"{x:z,.{places}f}" for x in (median, *ends))
            yield Cell("{} ({} to {})".format(*texts), median=median, Q1=ends[0], Q3=ends[1])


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
    return list(map(count_and_share, counts, [sum(sizes), *sizes]))


def count_and_share(people: int | None, among: int) -> Cell:
    """Such as "27 (9%)"."""
    if people is None:
        return Cell(_NOT_SHOWN, n=_NOT_SHOWN, share=_NOT_SHOWN)
    share = people / (among or 1)
    text = "<1%" if 0 < share <= 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"
    return Cell(f"{people:,} ({text})", n=people, share=share)
