"""A weighted analysis: its effective size and, with propensity scores, its balance and overlap."""

from collections.abc import Iterator

from wardsum.models.fits.causal import IMBALANCE, Balance, Weighting
from wardsum.report.parts import Block, Pair, Plot, Section, Text
from wardsum.report.run_files import RunFiles
from wardsum.report.table import Cell, Row, Table
from wardsum.report.weight_plots import balance_plot, overlap_plot
from wardsum.report.wording import ESTIMANDS, count, number
from wardsum.runtime.summary import Summary
from wardsum.text import applicable, listed, listed_labels

_MOST_NAMED = 200
_WEIGHTS = {
    "ate": "the inverse of the probability of the treatment that they had",
    "att": "1 if they were treated, and by the odds of treatment if not",
    "overlap": "the probability of the treatment that they did not have",
}


def weights(files: RunFiles) -> Iterator[Section]:
    run = files.run
    if not (weighting := run.weighting):
        return
    errors = "The standard errors take the weights as known."
    if weighting.column:
        source = f"Each patient was weighted by {run.title(weighting.column)}."
        blocks: list[Block] = [source, Text("finding", _effective_sizes(run, weighting))]
        yield Section("Weights", blocks, methods=[source, errors])
        return
    assert weighting.treatment is not None
    assert weighting.estimand is not None
    _, treated = weighting.effective_sizes
    features = listed_labels(map(run.title, run.balance), _MOST_NAMED) or "no feature"
    source = (
        f"The propensity score for {run.title(weighting.treatment)} being {treated} was from a "
        f"logistic regression on {features}, over all the sites."
    )
    purpose = (
        f"To estimate {ESTIMANDS[weighting.estimand]}, each patient was weighted by "
        f"{_WEIGHTS[weighting.estimand]}."
    )
    blocks = [
        f"{source} {purpose} Weighting cannot remove confounding by anything else.",
        Text("finding", _effective_sizes(run, weighting)),
        _balance(run, weighting),
        _overlap(run, weighting),
    ]
    methods = {
        source: True,
        "It was fitted to the stacked imputations.": run.imputation,
        purpose: True,
        "Balance was judged by standardised differences, in units of the unweighted pooled "
        f"standard deviation, with {IMBALANCE} as the limit.": run.balance,
        errors: True,
    }
    yield Section("Propensity weights", blocks, methods=applicable(methods))


def _effective_sizes(run: Summary, weighting: Weighting) -> str:
    def in_words(level: str, size: int) -> str:
        # Only about two of its digits were opened.
        text = f"about {float(f'{size:.2g}'):,.0f}" if run.guarded else f"{size:,}"
        treatment = weighting.treatment
        return f"{text} where {run.title(treatment)} is {level}" if treatment else text

    sizes = listed([in_words(*each) for each in weighting.effective_sizes.items()])
    return f"After weighting, the effective sample size is {sizes}."


def _balance(run: Summary, weighting: Weighting) -> Block:
    def row(name: str, balance: Balance) -> Row:
        if balance.withheld:
            return [run.title(name), Cell("withheld"), Cell("withheld")]
        return [run.title(name), number(balance.before, 2), number(balance.after, 2)]

    untreated, treated = weighting.effective_sizes
    caption = (
        f"Standardised differences by {run.title(weighting.treatment or '')} ({treated} less "
        f"{untreated}), before and after weighting. For a category, the largest of its levels' "
        "differences is shown."
    )
    rows = (row(*each) for each in run.balance.items())
    table = Table.of("balance", caption, ["Feature", "Before", "After"], rows, "narrow").as_key()
    points = [
        (run.title(name), abs(each.before), abs(each.after))
        for name, each in run.balance.items()
        if each.before is not None and each.after is not None
    ]
    if not points:
        return table if run.balance else None
    caption = (
        "The size of each feature's standardised difference, before and after weighting. The "
        f"dashed line is at {IMBALANCE}."
    )
    return Pair(Plot("balance", caption, balance_plot(points, IMBALANCE)), table)


def _overlap(run: Summary, weighting: Weighting) -> Block:
    bands = weighting.overlap
    if not (filled := [at for at, band in enumerate(bands) if any(band.patients.values())]):
        return None
    assert weighting.treatment is not None
    treatment, levels = run.title(weighting.treatment), list(weighting.effective_sizes)
    rounded = f" Counts are to the nearest {run.min_cell}." if run.guarded else ""
    rows = (
        [
            Cell(f"{band.low:g} to {band.high:g}", low=band.low, high=band.high),
            *(count(band.patients[level]) for level in levels),
        ]
        for band in bands[filled[0] : filled[-1] + 1]
    )
    caption = f"Patients by their propensity score and their {treatment}.{rounded}"
    table = Table.of("overlap", caption, ["Score", *levels], rows, "narrow")
    caption = (
        f"The propensity scores of each group of {treatment}, before weighting. Where one group "
        "has no patients, the other has none to be compared with."
    )
    return Pair(Plot("overlap", caption, overlap_plot(bands, levels), is_key=False), table)
