"""How the sites, or the groups within them, differ: a random intercept, and a funnel plot."""

from collections.abc import Iterator

from wardsum.models.validation.intervals import Interval
from wardsum.models.validation.profiling import LIMITS, SiteProfile, funnel_limits
from wardsum.report import plots
from wardsum.report.parts import Block, Plot, Section
from wardsum.report.run_files import RunFiles
from wardsum.report.table import Cell, Row, Table
from wardsum.report.wording import count, from_to, number
from wardsum.runtime.summary import Summary
from wardsum.text import counted, listed_labels

_MOST_NAMED = 8


def random_intercept(files: RunFiles) -> Iterator[Section]:
    if (random := files.run.random) is None:
        return
    groups = "sites" if random.column is None else f"groups by {random.column}"
    text = (
        f"Each of the {groups} has an intercept of its own, and the model estimates how widely "
        "those are spread. The intraclass correlation is the share of the unexplained variation "
        "that lies between them."
    )
    if random.median_odds_ratio or random.median_rate_ratio:
        text += (
            " The median ratio compares like patients from two of them, the higher against the "
            "lower, and can be read beside the terms' ratios."
        )
    figures = {
        "Standard deviation of the intercepts": random.sd,
        "Standard deviation of the residuals": random.residual_sd,
        "Intraclass correlation": random.icc,
        "Median odds ratio": random.median_odds_ratio,
        "Median rate ratio": random.median_rate_ratio,
    }
    rows: list[Row] = [[f"Number of {groups}", count(random.groups)]]
    rows += ([name, _three_digits(x)] for name, x in figures.items() if x is not None)
    table = Table.of("random", "The random intercept.", ["Figure", "Value"], rows, "narrow")
    none = "" if random.sd else f"The {groups} differ by no more than chance would make them."
    yield Section("The random intercept", [text, table.as_key(), none])


def funnel(files: RunFiles) -> Iterator[Section]:
    run = files.run
    if not (profiles := run.profiles):
        return
    first = next(iter(profiles.values()))
    is_ratio = first.measure == "ratio"
    measure = "Observed over expected" if is_ratio else "Observed less expected"

    def limits(precision: float) -> list[Interval]:
        return [funnel_limits(first.measure, 1 / precision, each) for each in LIMITS.values()]

    # The sites that lie furthest out come first.
    outside = [name for name, each in profiles.items() if not each.place.startswith("within")]
    outside.sort(key=lambda name: -abs(profiles[name].value - is_ratio) / profiles[name].error)
    points = {name: (1 / each.error, each.value) for name, each in profiles.items()}
    caption = (
        "Each site's outcomes against those that the model expects of its patients. By chance "
        "alone, 95% of sites would lie in the darker band, and 99.8% in the lighter one."
    )
    drawing = plots.funnel(points, outside[:_MOST_NAMED], limits, measure, float(is_ratio))
    headings = ["Site", measure, "Place in the funnel"]
    table_caption = "Each site's profile."
    if first.effect is not None:
        headings += ["Shrunken effect", "Its 95% interval"]
        table_caption += (
            " A shrunken effect is the site's own intercept, on the scale of the estimates. The "
            "fewer its patients, the nearer to 0 it is drawn."
        )
    table = Table.of("profiles", table_caption, headings, (_row(*x) for x in profiles.items()))
    finding = f"Outside the 95% limits: {listed_labels(outside, _MOST_NAMED)}." if outside else ""
    blocks: list[Block] = [
        "A site outside the limits differs by more than chance. The cause may be its care, but may "
        "as well be its records, or differences among patients that the model does not have.",
        not_shown(run),
        Plot("funnel", caption, drawing),
        finding,
        table.as_key(),
    ]
    method = (
        "Each site's observed outcomes were compared with those expected of an average site, in a "
        f"funnel plot with 95% and 99.8% limits. {not_shown(run)}"
    )
    yield Section("The sites compared", blocks, methods=[method.strip()])


def not_shown(run: Summary) -> str:
    """How many of the study's sites have no figures of their own, if any."""
    if not run.sites_not_shown:
        return ""
    return (
        f"Of the {counted(len(run.holders), 'site')}, {run.sites_not_shown:,} could not be shown, "
        "as that would have told of too few patients."
    )


def _row(name: str, profile: SiteProfile) -> Row:
    value = number(profile.value, 2) if profile.measure == "ratio" else _three_digits(profile.value)
    if profile.effect is None or profile.effect_interval is None:
        return [name, value, profile.place]
    interval = from_to(profile.effect_interval, lambda end: f"{end:.3g}")
    return [name, value, profile.place, _three_digits(profile.effect), interval]


def _three_digits(figure: float) -> Cell:
    return Cell(f"{float(f'{figure:.3g}'):,g}", figure)
