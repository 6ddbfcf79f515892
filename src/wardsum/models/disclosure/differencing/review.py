"""Deciding what a study may open, before it opens anything. It reveals only yes or no.

An analysis that the sites have answered before is a *repeat*. It shows what it showed then, and so
needs no test against the others. Only curves that it had to do without are tested again.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import compress

from attrs import evolve, frozen

from wardsum.errors import Withheld
from wardsum.models.data.analysis import PlannedAnalysis, Sample
from wardsum.models.data.dictionary import mention
from wardsum.models.data.patients import RowCounts, first_rows, patient_codes
from wardsum.models.data.schema import Schema
from wardsum.models.data.site import Site
from wardsum.models.description.together import groups_together
from wardsum.models.disclosure import rule
from wardsum.models.disclosure.class_joining import joined_classes_warning, with_classes_joined
from wardsum.models.disclosure.clusters import require_enough_clusters
from wardsum.models.disclosure.differencing.conflicts import (
    Conflict,
    WhyTooClose,
    all_sites_consent,
    require_consent,
    title,
)
from wardsum.models.disclosure.differencing.curves import curves_too_close
from wardsum.models.disclosure.differencing.joint_terms import unsafe_together
from wardsum.models.disclosure.differencing.pairs import pairs_to_compare, why_too_close
from wardsum.models.disclosure.differencing.sharing_rows import (
    as_answered,
    narrowing_warning,
    share_rows,
)
from wardsum.models.disclosure.differencing.shown import Shown, ShownGroups
from wardsum.models.disclosure.differencing.subgroups import remainder_tests
from wardsum.models.disclosure.differencing.tables import features_too_close, near_copies
from wardsum.models.disclosure.grouping import Grouping
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.survival.few_censored import with_few_censored_hidden
from wardsum.models.disclosure.threshold import any_too_few
from wardsum.models.questions.kinds import Program
from wardsum.models.questions.on_sample import on_sample
from wardsum.models.questions.running import or_withheld
from wardsum.models.questions.together import side_by_side
from wardsum.text import listed


@frozen(repr=False)
class Approved:
    """An analysis that may be opened, and how much of it."""

    shown: Shown
    schema: Schema
    grouping: Grouping
    """These two are of the table that describes its patients, which is that of its `baseline`."""
    omitted: frozenset[str] = frozenset()
    """The features that its table may not show at all."""
    warnings: tuple[str, ...] = ()
    """How it now differs from the analysis that the scenario asks for."""

    @property
    def analysis(self) -> PlannedAnalysis:
        return self.shown.analysis

    def without(self, features: frozenset[str]) -> "Approved":
        """The same, with some more features omitted from its table."""
        groups = {name: x for name, x in self.shown.groups.items() if name not in features}
        positions = set(map(self.schema.recipe.dictionary.position, features))
        return evolve(
            self,
            shown=evolve(self.shown, groups=groups),
            grouping=self.grouping.without(positions),
            omitted=self.omitted | features,
        )


Verdicts = dict[str, Approved | Withheld]
"""By the name of each analysis: what it may open, or why it may open nothing."""


class Review:
    """The review of one study's analyses. `schema` is that of the sites' own tables."""

    def __init__(self, schema: Schema, earlier: Sequence[Shown], privacy: Privacy) -> None:
        self._schema = schema
        self._privacy = privacy
        self._answered = {} if privacy.is_exact else {each.analysis: each for each in earlier}
        self._earlier = list(self._answered)
        self._withheld: dict[str, Withheld] = {}

    def of(self, declared: Sequence[PlannedAnalysis]) -> Program[Verdicts]:
        """Raises TooClose if some analyses are too close, and the sites do not all consent."""
        privacy = self._privacy
        joined = yield from side_by_side(list(map(self._settle_classes, declared)))
        settled = yield from self._with_enough_patients(joined)
        if not privacy.is_exact:
            settled = yield from self._settle_samples(settled)
            yield from require_consent((yield from self._conflicts(settled)), self._earlier)
            settled = yield from self._safe_together(settled)
        approved = yield from side_by_side(list(map(self._approve, settled)))
        if not privacy.is_exact:
            approved = yield from self._compare_tables(approved)
            approved = yield from self._compare_curves(approved)

        by_name = {each.analysis.name: each for each in approved}
        verdicts: Verdicts = {}
        for each in declared:
            if found := by_name.get(each.name):
                narrowing = narrowing_warning(each, found.analysis)
                warnings = (*narrowing, *joined_classes_warning(found.analysis), *found.warnings)
                verdicts[each.name] = evolve(found, warnings=warnings)
            else:
                verdicts[each.name] = self._withheld[each.name]
        return verdicts

    def _schema_of(self, analysis: PlannedAnalysis) -> Schema:
        """The layout of an analysis's table. The one analysis of a scenario with no `[analyses]`
        has no name. It keeps the sites' own layout, whose bins a sole site may have chosen."""
        return self._schema if analysis.is_as_read else Schema(analysis.recipe)

    def _is_new(self, analysis: PlannedAnalysis) -> bool:
        return analysis not in self._answered

    def _settle_classes(self, analysis: PlannedAnalysis) -> Program[PlannedAnalysis]:
        """Deal with the small classes that need not stop an analysis."""
        joined = yield from with_classes_joined(analysis, self._privacy)
        return (yield from with_few_censored_hidden(joined, self._privacy))

    def _with_enough_patients(
        self, analyses: Sequence[PlannedAnalysis]
    ) -> Program[list[PlannedAnalysis]]:
        """Set aside each analysis that has too few patients in a class, or too few sites."""

        def test(analysis: PlannedAnalysis) -> Program[list[None]]:
            schema = self._schema_of(analysis)
            checks = [rule.check_study(schema, self._privacy, analysis.counted_classes)]
            checks += [require_enough_clusters(analysis, self._privacy)]
            # The sites have checked this for the study, but a plan's analysis has only part of it.
            checks += [rule.check_sites(self._privacy)] if analysis.name else []
            checks = [on_sample(analysis, each) for each in checks]
            if (baseline := analysis.baseline) != analysis:
                of_first_rows = rule.check_study(self._schema_of(baseline), self._privacy)
                checks.append(on_sample(baseline, of_first_rows))
            return side_by_side(checks)

        tests = list(map(test, analyses))
        found = yield from side_by_side(list(map(or_withheld, tests)))
        self._withheld |= {
            x.name: why for x, why in zip(analyses, found, strict=True) if isinstance(why, Withheld)
        }
        return [each for each in analyses if each.name not in self._withheld]

    def _settle_samples(
        self, analyses: Sequence[PlannedAnalysis]
    ) -> Program[list[PlannedAnalysis]]:
        """Leave out the few patients by whom some analyses would otherwise differ."""
        shared = yield from share_rows(analyses, self._privacy)
        # Without those patients, a class may be too small after all.
        changed = [at for at, each in enumerate(shared) if each != analyses[at]]
        rejoining = [self._settle_classes(shared[at]) for at in changed]
        for at, each in zip(changed, (yield from side_by_side(rejoining)), strict=True):
            shared[at] = each
        settled = [as_answered(x, y, self._earlier) for x, y in zip(analyses, shared, strict=True)]
        narrowed = [new for old, new in zip(analyses, settled, strict=True) if new != old]
        yield from self._with_enough_patients(narrowed)
        return [each for each in settled if each.name not in self._withheld]

    def _conflicts(self, analyses: Sequence[PlannedAnalysis]) -> Program[list[Conflict]]:
        """Compare each new analysis with the other new ones, and with all that were answered."""
        new = list(dict.fromkeys(filter(self._is_new, analyses)))

        def of_a_pair(first: PlannedAnalysis, second: PlannedAnalysis) -> Program[Conflict | None]:
            cause = yield from why_too_close(first, second, self._privacy)
            return cause and Conflict((first, second), cause)

        tests = [of_a_pair(*pair) for pair in pairs_to_compare(self._earlier, new)]
        tests += remainder_tests([*self._earlier, *new], self._privacy) if new else []
        found = yield from side_by_side(tests)
        return [each for each in found if each and any(map(self._is_new, each.analyses))]

    def _safe_together(self, analyses: Sequence[PlannedAnalysis]) -> Program[list[PlannedAnalysis]]:
        """Set aside each regression that is not safe beside the others of its outcome."""
        new = [x for x in analyses if self._is_new(x)]
        regressions = [x for x in dict.fromkeys([*self._earlier, *new]) if x.kind == "regression"]
        by_outcome = dict.fromkeys(
            tuple(x for x in regressions if x.shares_an_outcome(each))
            for each in new
            if each.kind == "regression"
        )
        found = yield from side_by_side([unsafe_together(x, self._privacy) for x in by_outcome])
        reasons = {x: reason for each in found for x, reason in each.items() if self._is_new(x)}
        if not reasons or (yield from all_sites_consent()):
            return list(analyses)
        for each in (x for x in analyses if x in reasons):
            self._withheld[each.name] = Withheld(
                f"this regression is not safe beside the earlier ones of {each.outcome.column}, in "
                f"this study or in others: {reasons[each]}. Use fewer features, or have every site "
                "run with --allow-difference"
            )
        return [each for each in analyses if each not in reasons]

    def _approve(self, analysis: PlannedAnalysis) -> Program[Approved]:
        """Settle the groups of the table that describes an analysis's patients."""
        found = yield from on_sample(analysis.baseline, self._group(analysis.baseline))
        found = evolve(found, shown=evolve(found.shown, analysis=analysis))
        if analysis.baseline.sample == analysis.sample:
            return found
        # The model has each number's mean over all the rows, and the table has it over the first
        # ones. Their difference is of the later rows, so enough patients must have any.
        later_rows = any_too_few(1, _with_later_rows, self._privacy)
        if (yield from on_sample(analysis, later_rows)):
            return found.without(frozenset(x.name for x in analysis.recipe.without_bins))
        return found

    def _group(self, analysis: PlannedAnalysis) -> Program[Approved]:
        """Join the small groups of one analysis's table."""
        schema, privacy = self._schema_of(analysis), self._privacy
        recipe = schema.recipe
        grouping = yield from rule.find_groups(schema.shape, privacy, stored=recipe.stores_moments)
        # RIMARC and naive Bayes are computed from these counts, so none can be hidden from them.
        is_a_baseline_table = analysis.kind != "model of the table" and not privacy.is_exact
        if is_a_baseline_table:
            # This program already runs on the analysis's sample, so none is selected again.
            copies = yield from near_copies(evolve(analysis, sample=Sample()), privacy)
            grouping = grouping.without(set(map(recipe.dictionary.position, copies)))
        by_class = grouping.widen(schema)
        groups = dict(_shown_groups(by_class, by_class=True))
        if is_a_baseline_table:
            together = dict(
                _shown_groups((yield from groups_together(by_class, privacy)), by_class=False)
            )
            numbers = {x.name: ShownGroups.of(None, by_class=False) for x in recipe.without_bins}
            groups = numbers | together | groups
        return Approved(Shown(analysis, groups, recipe.has_curves), schema, grouping)

    def _compare_tables(self, approved: Sequence[Approved]) -> Program[list[Approved]]:
        """Of two tables that are too close, the later one hides the feature. A regression's table
        counts as later than any other, since it is only an addition to that analysis's result."""
        new = [each for each in approved if self._is_new(each.analysis)]
        order = ["model of the table", "description", "regression"]
        new.sort(key=lambda each: order.index(each.analysis.kind))
        tables = [*self._answered.values(), *(each.shown for each in new)]
        tests = [
            features_too_close(tables[at], tables[:at], self._privacy)
            for at in range(len(self._answered), len(tables))
        ]
        omitted: dict[str, frozenset[str]] = {}
        conflicts: list[Conflict] = []
        for each, close in zip(new, (yield from side_by_side(tests)), strict=True):
            if each.analysis.kind == "model of the table":
                conflicts += _conflicts_of_a_model(each.analysis, close)
            else:
                omitted[each.analysis.name] = frozenset(close)
        yield from require_consent(conflicts, self._earlier)
        for each in approved:
            if before := self._answered.get(each.analysis):
                omitted[each.analysis.name] = frozenset(each.shown.groups.keys() - before.groups)
        return [each.without(omitted.get(each.analysis.name, frozenset())) for each in approved]

    def _compare_curves(self, approved: Sequence[Approved]) -> Program[list[Approved]]:
        """Curves that are too close to earlier ones are not opened, unless every site consents."""
        opened = [each.analysis for each in self._answered.values() if each.has_curves]
        compared = []
        for each in approved:
            analysis = each.analysis
            if not each.shown.has_curves or analysis in opened:
                compared.append(each)
                continue
            tests = [curves_too_close(other, analysis, self._privacy) for other in opened]
            close = list(compress(opened, (yield from side_by_side(tests))))
            if close and not (yield from all_sites_consent()):
                warning = (
                    "There are no curves, since they would differ by a few events from those of "
                    f"{listed([title(x, self._earlier) for x in close])}. To have both, name their "
                    "category in privacy.publish, or have every site run with --allow-difference."
                )
                shown = evolve(each.shown, has_curves=False)
                compared.append(evolve(each, shown=shown, warnings=(warning,)))
            else:
                opened.append(analysis)
                compared.append(each)
        return compared


def _with_later_rows(site: Site) -> RowCounts:
    patients = patient_codes(site)
    assert patients is not None
    return RowCounts.where(site, [~first_rows(patients)])


def _shown_groups(groups: Schema, *, by_class: bool) -> Iterator[tuple[str, ShownGroups]]:
    for feature, bins in zip(groups.recipe.dictionary.features, groups.bins, strict=True):
        if feature.name not in groups.left_out:
            yield feature.name, ShownGroups.of(bins, by_class=by_class)


def _conflicts_of_a_model(
    analysis: PlannedAnalysis, close: Mapping[str, PlannedAnalysis]
) -> Iterator[Conflict]:
    """A model of the table cannot do without a feature, or it would be another model."""
    for other in dict.fromkeys(close.values()):
        features = [mention(x) for x in analysis.features if close.get(x.name) is other]
        cause = WhyTooClose(
            f"their tables of {listed(features, 20)} differ by a few patients",
            "Give both the same patients, levels and cuts",
        )
        yield Conflict((other, analysis), cause)
