"""The tables about the model: its odds ratios or weights, and its score card."""

from collections.abc import Iterator, Sequence
from decimal import Decimal

from wardsum.report.score_card import Item, ScoreCard
from wardsum.report.table import Group, Row, Table
from wardsum.report.wording import fixed, percent
from wardsum.runtime.summary import Summary

_RISKS_IN_A_BLOCK = 12
_KNOWN_IN_THE_EXAMPLE = 8


def model_tables(run: Summary, card: ScoreCard | None) -> Iterator[Table]:
    if run.coefficients:
        yield _odds_ratios(run)
    if run.features:
        yield _weights(run)
    if card and card.items:
        yield _points(run, card)
        yield _example(run, card)
    if card and card.items and card.risks:
        yield _risks(run, card)


def comparison(run: Summary, term: str) -> str:
    """What a term's odds ratio compares."""
    title, own = run.term_title(term), run.coefficients[term]
    if own.reference:
        return f"{title}, against {run.reference(term)}"
    return f"{title}, per 1" if own.feature and not (own.level or own.spline_term) else title


def _odds_ratios(run: Summary) -> Table:
    rows = []
    for term, each in run.coefficients.items():
        estimate, error, *ratio = each.texts()
        rows.append([comparison(run, term), *ratio, estimate, error])
    outcome = run.positive or run.title(run.outcome)
    caption = f"{run.effect_title}s for {outcome}, with Wald's intervals and p-values."
    if any(each.spline_term for each in run.coefficients.values()):
        caption += " A spline's terms mean nothing one by one: the score card shows their curve."
    headings = ["Term", run.effect_title, "95% interval", "p", "Estimate", "SE"]
    return Table.of("odds-ratios", caption, headings, rows)


def _weights(run: Summary) -> Table:
    width = 3 if run.release.opens_groups else 2
    rows = (
        [run.title(name), fixed(float(rank.weight), 3), fixed(float(rank.auc or 0), 3)][:width]
        for name, rank in run.by_weight
    )
    caption = "Features by weight, which is twice the AUC of the feature alone, less one."
    return Table.of("weights", caption, ["Feature", "Weight", "Training AUC"][:width], rows)


def _totals(card: ScoreCard) -> Sequence[str]:
    return card.classes or ["Points"]


def _points(run: Summary, card: ScoreCard) -> Table:
    groups = (
        [Group("Every patient", [["Start with", *map(str, card.starts)]])] if card.classes else []
    )
    for item in card.items:
        rows = [
            [value, *map(str, own)] for value, own in zip(item.values, item.points, strict=True)
        ]
        groups.append(Group(run.title(item.name), rows))
    caption = "The points for each value. An unknown value has none."
    return Table("score-card", caption, ["Value", *_totals(card)], groups)


def _risk_text(risk: float) -> str:
    return percent(risk, 0 if 0.01 <= risk <= 0.99 else 1)


def _risks(run: Summary, card: ScoreCard) -> Table:
    rows = [[str(each.low), str(each.high), _risk_text(each.risk)] for each in card.risks]
    starts = range(0, len(rows), _RISKS_IN_A_BLOCK)
    blocks = [Group(None, rows[at : at + _RISKS_IN_A_BLOCK]) for at in starts]
    caption = f"From the total of points to the risk of {run.positive}."
    return Table("points-to-risk", caption, ["Total from", "To", "Risk"], blocks)


def _example(run: Summary, card: ScoreCard) -> Table:
    known = card.items[: max(1, min(_KNOWN_IN_THE_EXAMPLE, len(card.items) - 1))]
    lines = [("Every patient", "Start with", card.starts)] if card.classes else []
    lines += ((run.title(item.name), *_made_up(item, at)) for at, item in enumerate(known))
    if others := card.items[len(known) :]:
        title = "All other features" if others[1:] else run.title(others[0].name)
        lines.append((title, "unknown", [0] * len(card.starts)))
    totals = list(map(sum, zip(*(points for _, _, points in lines), strict=True)))
    rows: list[Row] = [[title, value, *map(str, points)] for title, value, points in lines]
    rows.append(["Total", "", *map(str, totals)])
    caption = "A made-up patient."
    if card.risks:
        caption += f" The total of {totals[0]} is a risk of {_risk_text(card.risk_at(totals[0]))}."
    if card.classes:
        caption += f" The likeliest class is {card.classes[totals.index(max(totals))]}."
    return Table.of("worked-example", caption, ["Feature", "Value", *_totals(card)], rows)


def _made_up(item: Item, turn: int) -> tuple[str, list[int]]:
    """A value and its points. A smooth number lies halfway between two lines, to show the rule."""
    if not item.is_smooth:
        at = turn % len(item.values)
        return item.values[at], list(item.points[at])
    at = (len(item.values) - 1) // 3
    value = (Decimal(item.values[at]) + Decimal(item.values[at + 1])) / 2
    pairs = zip(*item.points[at : at + 2], strict=True)
    return f"{value:f}", [round((x + y) / 2) for x, y in pairs]
