"""How well the model does at each site that published its own figures."""

from collections.abc import Iterator, Mapping

from wardsum.models.validation.metrics import SiteFigures
from wardsum.report import plots
from wardsum.report.parts import Block, Plot, Section
from wardsum.report.run_files import RunFiles
from wardsum.report.sections.clusters import not_shown
from wardsum.report.table import Table
from wardsum.report.wording import from_to, number


def by_site(files: RunFiles) -> Iterator[Section]:
    validation = files.run.validation
    if not (validation and validation.ranking and (sites := validation.sites)):
        return
    auc = validation.ranking.auc or 0.5
    blocks = [not_shown(files.run), *_blocks("sites", "", sites, auc)]
    methods = []
    if left_out := {name: each.left_out for name, each in sites.items() if each.left_out}:
        blocks.append(
            "Above, the model had seen other patients of the same site. Below, it was fitted again "
            "without the whole site, which shows better how it would do in a new hospital."
        )
        blocks += _blocks("sites-left-out", ", when it was left out of the fit", left_out, auc)
        methods.append("Each site that was large enough was also left out of the fit in turn.")
    yield Section("By site", blocks, methods=methods)


def _blocks(name: str, when: str, sites: Mapping[str, SiteFigures], auc: float) -> Iterator[Block]:
    drawn = [(site, each.auc, *each.auc_interval) for site, each in sites.items()]
    caption = (
        f"Each site's AUC with its 95% interval{when}. The dashed line is that of all together."
        f"{plots.forest_limit(len(drawn))}"
    )
    yield Plot(name, caption, plots.forest(drawn, "AUC", auc, log=False))
    rows = (
        [
            site,
            number(each.auc, 2),
            from_to(each.auc_interval, 2),
            number(each.observed_expected, 2),
            from_to(each.observed_expected_interval, 2),
        ]
        for site, each in sites.items()
    )
    headings = ["Site", "AUC", "AUC's 95% interval", "Observed over expected", "Its 95% interval"]
    yield Table.of(name, f"Each site's figures{when}.", headings, rows).as_key()
