"""Scoring a patient by hand."""

from collections.abc import Iterator, Sequence
from math import ceil, log

from wardsum.models.data.dictionary import Number
from wardsum.report.parts import Block, Items, Section, Text
from wardsum.report.run_files import RunFiles
from wardsum.report.score_card import ScoreCard
from wardsum.report.table import Group, Row, Table
from wardsum.report.wording import risk, time_in_words
from wardsum.runtime.summary import Summary
from wardsum.text import applicable

_RISKS_IN_A_BLOCK = 12


def score_card(files: RunFiles) -> Iterator[Section]:
    run = files.run
    if (card := files.card) is None:
        return
    blocks = [
        Items(_steps(files, card), "steps"),
        *_accuracy(files, card),
        _points(run, card),
        _risks(files, card) if card.risks else None,
        _example(run, card),
    ]
    yield Section("Scoring a patient by hand", blocks)


def _steps(files: RunFiles, card: ScoreCard) -> list[str]:
    last = "Add up the points, and look up the risk." if card.risks else "Add up the points."
    if card.classes:
        last = "Add up the points of each class. The class with the highest total is the likeliest."
    declared = files.model.fitted.dictionary.features if files.model else ()
    numbers = [each for each in declared if isinstance(each, Number)]
    smooth = [item for item in card.items if item.is_smooth]
    rates = [rate for item in smooth for rate in item.rates]
    steps = {
        "Where a heading names a cap or a transform, first apply that to the patient's value.": any(
            each.cap is not None or each.transform for each in numbers
        ),
        "Look up the points for each of the patient's values. An unknown value has none.": True,
        "If a number lies between two lines, take its points in proportion and round them.": smooth,
        "If it lies beyond the first or last line, start from that line's points. Count the units "
        "that it lies past that line, add the points for each, and round the sum.": rates,
        "Points for each unit “more” are subtracted for each unit less.": any(
            each.label.endswith(" more") for each in rates
        ),
        "Where a line says “squared”, also add its points times the square of that count.": any(
            each.is_squared for each in rates
        ),
        "A number with no points for each unit cannot be scored beyond its lines.": any(
            not item.rates for item in smooth
        ),
        last: True,
    }
    return applicable(steps)


def _accuracy(files: RunFiles, card: ScoreCard) -> Iterator[Block]:
    run = files.run
    limit = ", unless a number lies very far beyond its lines" if card.is_open_ended else ""
    if card.risks:
        error = ceil(1000 * card.risk_error) / 10
        most = f"{error:.1f} percentage points"
        yield f"The card's rounding moves no risk by more than {most}{limit}."
        if not (run.model.gives_risk or (files.model and files.model.calibration)):
            yield Text("strong", "These risks are not calibrated, and may be too near 0 and 100%.")
        elif not run.validation:
            yield "These risks were not validated, so they may suit new patients less well."
    elif card.classes:
        yield (
            f"A lead of {log(2) * card.per_log_odds:.0f} points makes one class twice as likely as "
            f"another. The card's rounding moves no total by more than {ceil(card.error)} "
            f"points{limit}."
        )
    else:
        yield Text(
            "strong", "A higher total means a higher risk, but this run cannot say what risk."
        )
    if run.coefficients and "intercept" not in run.coefficients:
        yield "The risks are for the sites taken together. Each site's own level is not known."
    if withheld := [x for x, line in run.coefficients.items() if line.withheld and line.feature]:
        titles = "; ".join(map(run.term_title, withheld))
        yield Text("strong", f"The points are only rough where the estimate is withheld: {titles}.")


def _totals(card: ScoreCard) -> Sequence[str]:
    return card.classes or ["Points"]


def _points(run: Summary, card: ScoreCard) -> Table:
    groups = []
    if card.classes:
        groups.append(Group("Every patient", [["Start with", *map(str, card.starts)]]))
    for item in card.items:
        lines = zip(item.values, item.points, strict=True)
        rows: list[Row] = [[value, *map(str, points)] for value, points in lines]
        rows += ([rate.label, *(f"{x:f}" for x in rate.points)] for rate in item.rates)
        groups.append(Group(run.title(item.name), rows))
    caption = "The points for each value. An unknown value has none."
    headings = ["Value", *_totals(card)]
    return Table("score-card", caption, headings, groups, tiled=len(card.classes) < 3)


def _risks(files: RunFiles, card: ScoreCard) -> Table:
    rows = [[str(line.low), str(line.high), risk(line.risk)] for line in card.risks]
    starts = range(0, len(rows), _RISKS_IN_A_BLOCK)
    blocks = [Group(None, rows[at : at + _RISKS_IN_A_BLOCK]) for at in starts]
    follow_up = files.run.follow_up
    by = f" by {time_in_words(follow_up, follow_up.horizon)}" if follow_up else ""
    measure = "cumulative incidence" if follow_up and follow_up.competing else "risk"
    caption = f"From the total of points to the {measure} of {files.event}{by}."
    if card.is_open_ended:
        caption += " A total beyond either end has the risk at that end."
    caption += " The risks of totals that few patients have are the least certain."
    return Table("points-to-risk", caption, ["Total from", "To", "Risk"], blocks, "even", True)


def _example(run: Summary, card: ScoreCard) -> Table:
    lines: list[tuple[str, str, Sequence[int]]] = []
    if card.classes:
        lines.append(("Every patient", "Start with", card.starts))
    lines += ((run.title(item.name), item.typical, item.typical_points) for item in card.items)
    totals = list(map(sum, zip(*(points for _, _, points in lines), strict=True)))
    rows: list[Row] = [[title, value, *map(str, points)] for title, value, points in lines]
    rows.append(["Total", "", *map(str, totals)])
    caption = "A made-up patient with typical values."
    if card.risks:
        caption += f" The total of {totals[0]} is a risk of {risk(card.line_at(totals[0]).risk)}."
    if card.classes:
        caption += f" The likeliest class is {card.classes[totals.index(max(totals))]}."
    headings = ["Feature", "Value", *_totals(card)]
    return Table.of("worked-example", caption, headings, rows, "narrow")
