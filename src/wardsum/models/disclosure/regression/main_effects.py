"""Finding out, by blind tests, what can be fitted and shown of each feature.

No term is joined or left out for its patients' outcomes. A level with few patients joins its
neighbour, and a number in which few patients differ is left out. A level with enough patients, but
few of some class, stays in the model and is *withheld*. Each such step gives a warning.
"""

from collections.abc import Sequence
from functools import partial
from itertools import compress, islice

import numpy as np

from wardsum.models.data.dictionary import Category, mention
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.site import Site
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.regression.interactions import ANY_VALUE
from wardsum.models.disclosure.regression.level_counts import NOT_ZERO, ZERO, LevelCounts
from wardsum.models.disclosure.regression.numeric_terms import number_factors
from wardsum.models.disclosure.rule import PooledTable
from wardsum.models.disclosure.runs import join_runs, singly
from wardsum.models.disclosure.threshold import Requirement, all_failing, are_empty, failing
from wardsum.models.questions.kinds import Program
from wardsum.models.questions.revealing import reveal, shared
from wardsum.models.regression.formula import Cells, label_of
from wardsum.models.regression.likelihood import Likelihood
from wardsum.models.regression.terms import Numeric

FLAG: list[Cells] = [(ZERO,), (NOT_ZERO,)]


class MainEffects:
    """Each feature's levels or factors as they will be fitted. `find` fills them in."""

    def __init__(
        self, table: PooledTable, recipe: Recipe, privacy: Privacy, likelihood: Likelihood
    ) -> None:
        self._table = table
        self._recipe = recipe
        self.features = recipe.dictionary.features
        self._privacy = privacy
        self.likelihood = likelihood
        self.level_counts = LevelCounts(recipe, likelihood)
        self.margins = self.level_counts.margins
        self._few = f"fewer than {recipe.min_cell}"
        # A site could subtract its own patients from a level's mean, and read a number's value.
        self.joining = privacy.pooled if recipe.dictionary.outcome.classes else privacy
        where = " (in all, or outside one site)" if self.joining.insiders else ""
        self._few_patients = f"{self._few} patients{where}"
        self.warnings: list[str] = []
        self.levels: dict[int, list[Cells]] = {}
        """For each category, the cells of each level as it is fitted."""
        self.numbers: dict[int, list[Numeric]] = {}
        self.lacking: list[int] = []
        """The features that some patient lacks."""
        self.indicated: list[int] = []
        """Those of them whose patients with no value have a term."""
        self.imputed: list[int] = []
        """Those of them whose missing values are imputed."""
        self.of_sites: list[int] = []
        """The features that are constant within each site."""
        self.site_labels: list[int] = []
        """Those of them that only say which site a patient is at."""
        self.absorbed: list[int] = []
        """All of them if the fit is stratified, any `strata`, and any that only serve another
        model. These have no terms."""
        position = recipe.dictionary.position
        self._without_terms = list(map(position, (*recipe.strata, *recipe.without_terms)))
        self.withheld: set[tuple[int, Cells]] = set()
        self.uncompared: set[tuple[int, Cells]] = set()
        """These two hold levels, each with its feature."""
        self.with_small_counts: set[int] = set()
        """The features with a level that is withheld for having a few of a class, and not none."""

    def find(self) -> Program[None]:
        yield from self._find_levels()
        yield from self._join_levels()
        self.numbers, warnings = yield from number_factors(self._table, self.absorbed)
        self.warnings += warnings
        yield from self._place_missing()
        yield from self._find_withheld()

    def _find_levels(self) -> Program[None]:
        """Find the levels that have patients, and the features that tell only of a site."""
        level_counts = self.level_counts
        asked = [
            (at, cell)
            for at, feature in enumerate(self.features)
            for cell in range(level_counts.missing_cell(at) + 1)
            if isinstance(feature, Category) or cell == level_counts.missing_cell(at)
            if feature.name not in self._recipe.without_terms
        ]
        counts = [self.margins[at].count([cell]) for at, cell in asked]
        counts += map(level_counts.differing, range(len(self.features)))
        empty = iter((yield from are_empty(counts, level_counts.counts)))
        for (at, cell), is_empty in zip(asked, islice(empty, len(asked)), strict=True):
            if cell == level_counts.missing_cell(at):
                self.lacking += [] if is_empty else [at]
            elif is_empty:
                self._warn(at, f"{self.label(at, (cell,))} has no estimate, as no patient has it")
            else:
                self.levels.setdefault(at, []).append((cell,))
        if self._privacy.insiders:
            varying = {
                *(x for x in level_counts.numbers if x not in self._without_terms),
                *(at for at, levels in self.levels.items() if levels[1:]),
            }
            self.of_sites = [at for at, is_empty in enumerate(empty) if is_empty and at in varying]
        if self.likelihood.is_stratified:
            self.absorbed = [at for at in self.of_sites if at not in self._without_terms]
        else:
            self.site_labels = yield from self._labels_among(self.of_sites)
        for at in self.absorbed:
            self._warn(at, "it is constant within each site, so the sites' effects include its own")
        self.absorbed += self._without_terms

    def _labels_among(self, of_sites: Sequence[int]) -> Program[list[int]]:
        """The categories in which no two sites share a level. This opens a bit for each."""
        categories = [at for at in of_sites if at in self.levels]

        def has_each(at: int, site: Site) -> list[bool]:
            counts = self.level_counts.counts(site)
            return [self.margins[at].count(cells).of(counts) > 0 for cells in self.levels[at]]

        sites = (shared(partial(has_each, at), len(self.levels[at])) for at in categories)
        bits = yield from reveal("choosing the terms", *((x > 1.5).sum() < 0.5 for x in sites))
        return list(compress(categories, bits))

    def _join_levels(self) -> Program[None]:
        categories = [at for at in self.levels if at not in self.absorbed]

        def cells(row: int, run: range) -> Cells:
            return sum(self.levels[categories[row]][run.start : run.stop], ())

        def requirement(row: int, run: range) -> Requirement:
            return self.margins[categories[row]].enough(cells(row, run))

        rows = [singly(range(len(self.levels[at]))) for at in categories]
        joined = yield from join_runs(rows, requirement, self.level_counts.counts, self.joining)
        for row, (at, runs) in enumerate(zip(categories, joined, strict=True)):
            self.levels[at] = [cells(row, run) for run in runs]
            for members in (each for each in self.levels[at] if len(each) > 1):
                names = self.label(at, members, joint="and")
                self._warn(at, f"{names} were joined, as a level had {self._few_patients}")
            if len(runs) == 1:
                self._warn(at, "it was left out, as its patients then share one level")

    def _place_missing(self) -> Program[None]:
        """Impute a feature's missing values, or give those patients a term. If they are few, they
        get the commonest level or the mean instead."""
        level_counts = self.level_counts
        lacking = [at for at in self.lacking if at not in self._without_terms]
        asked = [self.margins[at].enough((level_counts.missing_cell(at),)) for at in lacking]
        privacy = self.joining
        if self._recipe.imputations:
            # These patients get no term, so their number at one site or outside it does not matter.
            asked, privacy = [Requirement(each.counts[:1]) for each in asked], privacy.pooled
        too_few = yield from failing(asked, level_counts.counts, privacy)
        few = self._few_patients if privacy.insiders else f"{self._few} patients"
        for at, fails in zip(lacking, too_few, strict=True):
            # Having no value is a stratum of its own, and so is never imputed.
            is_a_stratum = self.features[at].name in self._table.schema.recipe.strata
            if not fails and (is_a_stratum or not self._recipe.imputations):
                self.indicated.append(at)
            elif not fails:
                self.imputed.append(at)
            elif len(self.levels.get(at, ())) > 1:
                commonest = yield from self.largest(at)
                label = self.label(at, self.levels[at][commonest])
                self.levels[at][commonest] += (level_counts.missing_cell(at),)
                self._warn(at, f"{few} had no value, and were counted as {label}")
            elif at in self.numbers:
                self._warn(at, f"{few} had no value, and were given its mean")

    def largest(self, feature: int) -> Program[int]:
        """The position of the level with the most patients. A tie goes by name, not by order."""
        levels = self.levels[feature]
        labels = [self.label(feature, cells) for cells in levels]

        def tally(site: Site) -> list[int]:
            return [
                self.margins[feature].count(x).of(self.level_counts.counts(site)) for x in levels
            ]

        sizes = shared(tally, len(levels)) - np.argsort(np.argsort(labels)) / (2 * len(levels))
        is_largest = (sizes[:, None] < sizes[None, :]).sum(axis=1) < 0.5
        (bits,) = yield from reveal("choosing the terms", is_largest)
        return int(bits.argmax())

    def _find_withheld(self) -> Program[None]:
        """Find the levels that have too few patients of a kind that is needed."""
        level_counts = self.level_counts
        needed = self.likelihood.needed
        own = {at: x for at, x in self.levels.items() if x[1:] and at not in self.absorbed}
        own |= {at: FLAG for at, factors in self.numbers.items() if factors[0].base is not None}
        asked = [(at, cells) for at, levels in own.items() for cells in levels]
        asked += ((at, (level_counts.missing_cell(at),)) for at in self.indicated)
        if self.likelihood.is_stratified:
            counts = [self.margins[at].compared(cells) for at, cells in asked]
            self.uncompared = set(
                compress(asked, (yield from are_empty(counts, level_counts.counts)))
            )
        asked = [level for level in asked if needed and level not in self.uncompared]

        requirements = [
            self.margins[at].to_be_shown(cells, is_published=self.is_published(at))
            for at, cells in asked
        ]
        fails = yield from all_failing(requirements, level_counts.counts, self._privacy)
        # With two classes the warning can say that a level has nobody in one of them.
        sides = len(needed) if self.likelihood.classes == 2 else 0
        counts = [x for each in compress(requirements, fails) for x in each[0].counts[:sides]]
        empty = iter((yield from are_empty(counts, level_counts.counts)))
        for at, cells in compress(asked, fails):
            absent = list(compress(needed.values(), list(islice(empty, sides))))
            lack = f"no patient {absent[0]}" if absent else self.too_few_needed
            self.withheld.add((at, cells))
            self.with_small_counts |= set() if absent else {at}
            self._warn(at, f"{self.label(at, cells)} has {self.adjusted_for(lack)}")

    def is_published(self, at: int) -> bool:
        return self.features[at].name in self._privacy.published

    @property
    def too_few_needed(self) -> str:
        if self.likelihood.classes > 2:
            return f"{self._few} patients on one side of every cut between the classes"
        first, *others = self.likelihood.needed.values()
        return f"{self._few} in a class" if others else f"{self._few} patients {first}"

    def adjusted_for(self, lack: str) -> str:
        where = " that can be compared within a site" if self.likelihood.is_stratified else ""
        return f"{lack}{where}, so it was adjusted for and its estimate is withheld"

    def name(self, at: int, cells: Cells) -> str:
        name = self.features[at].name
        is_smooth = at in self.numbers and cells == ANY_VALUE
        return name if is_smooth else f"{name}={self.label(at, cells)}"

    def label(self, at: int, cells: Cells, joint: str = "or") -> str:
        return label_of(self.features[at], cells, joint)

    def warning(self, at: int, what: str) -> str:
        return f"{mention(self.features[at])}: {what}."

    def _warn(self, at: int, what: str) -> None:
        self.warnings.append(self.warning(at, what))
