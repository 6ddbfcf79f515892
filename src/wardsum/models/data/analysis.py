"""One analysis of a plan: what is fitted, and to which sample of the patients."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Literal

import numpy as np
from attrs import evolve, field, frozen
from numpy.typing import NDArray

from wardsum.models.data.arrays import Mask, identifiers_of, row_numbers_in
from wardsum.models.data.columns import as_array, as_flags, mapped
from wardsum.models.data.dictionary import (
    Category,
    Dictionary,
    Feature,
    Outcome,
    column_of,
    fold_text,
)
from wardsum.models.data.exact import exact_text
from wardsum.models.data.patients import first_rows
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.records import Records, Value
from wardsum.models.data.site import Reading, Site
from wardsum.models.data.transforms import capped_and_transformed
from wardsum.models.data.weights import without_zero_weights

AnalysisKind = Literal["model of the table", "description", "regression"]
"""A *model of the table*, such as RIMARC or naive Bayes, is computed from the pooled counts alone,
so hiding any of them would change it. The other two kinds only print those counts as Table 1."""


@frozen
class Criterion:
    """One entry of `where`: some levels of a category, or a range of a number."""

    feature: Feature
    levels: tuple[int, ...] = ()
    start: Fraction | None = None
    below: Fraction | None = None
    """The range's ends are in the column's own unit, whatever transform the number has."""

    def is_met(self, column: Sequence[Value]) -> Mask:
        """Which of a column's values meet it. A missing value does not."""
        values = as_array(column, float)
        if isinstance(self.feature, Category):
            return np.isin(values, self.levels)
        is_met = ~np.isnan(values)
        for end, is_lower in [(self.start, True), (self.below, False)]:
            if end is not None:
                # The end goes through the same arithmetic as a cell, so that equal ones stay equal.
                read = [round(end * 10**self.feature.decimals)]
                (scaled,) = capped_and_transformed(read, self.feature)
                is_met &= (values >= scaled) == is_lower
        return np.asarray(is_met)

    @property
    def within(self) -> Feature:
        """The feature as an analysis of these patients has it. A category keeps only the levels
        that meet the criterion, so that two arms of a trial of three are compared as two."""
        feature = self.feature
        if not isinstance(feature, Category) or feature.cuts is not None or len(self.levels) < 2:
            return feature
        return evolve(feature, levels=tuple(feature.levels[at] for at in self.levels))

    @property
    def values_in_words(self) -> list[str]:
        if isinstance(self.feature, Category):
            return [self.feature.levels[at].name for at in self.levels]
        start, below = (None if x is None else exact_text(x) for x in (self.start, self.below))
        if below is None:
            return [f"{start} or more"]
        return [f"under {below}" if start is None else f"{start} to under {below}"]


@frozen
class Sample:
    """Which patients an analysis has, of those who have its outcome."""

    where: tuple[Criterion, ...] = ()
    complete: tuple[Feature, ...] = ()
    """The features that they must have a value of, besides any that the model itself needs."""
    other_outcomes: tuple[Outcome, ...] = ()
    """Those of other analyses, which they must have too."""
    first_rows: bool = False
    """A patient with several such rows is represented by the first of them alone."""


@frozen(cache_hash=True, kw_only=True)
class PlannedAnalysis:
    """A model, and the sample that it is fitted to. Equality ignores `name` and `label`."""

    name: str = field(default="", eq=False)
    """Its key under `[analyses]`. The one analysis of a scenario without those has none."""
    label: str = field(default="", eq=False)
    recipe: Recipe
    sample: Sample = Sample()
    kind: AnalysisKind
    folds: int | None = None
    by_site: bool = False
    has_few_censored: bool = False
    """Its outcome is a time, and the patients with no event were found to be too few to count."""

    @property
    def outcome(self) -> Outcome:
        return self.recipe.dictionary.outcome

    @property
    def features(self) -> tuple[Feature, ...]:
        return self.recipe.dictionary.features

    @property
    def all_features(self) -> tuple[Feature, ...]:
        """Its own features and those that only choose its patients, as the files are read."""
        return (*self._as_read, *self.sample.complete, *(x.feature for x in self.sample.where))

    @property
    def _as_read(self) -> tuple[Feature, ...]:
        """Its own features, with any levels that `where` has taken from them."""
        in_where = {each.feature.name: each.feature for each in self.sample.where}
        return tuple(in_where.get(each.name, each) for each in self.features)

    @property
    def required(self) -> tuple[Feature, ...]:
        """Every feature that its patients must have a value of."""
        needed = {each.name for each in self.recipe.needed_features}
        own = (each for each in self._as_read if each.name in needed)
        return tuple(dict.fromkeys([*own, *self.sample.complete]))

    @property
    def required_outcomes(self) -> tuple[Outcome, ...]:
        return (self.outcome, *self.sample.other_outcomes)

    @property
    def is_published(self) -> bool:
        """Whether the sites have agreed to release the results of all its features in full."""
        return all(each.name in self.recipe.published for each in self.features)

    @property
    def is_as_read(self) -> bool:
        """Whether the sites were read as this analysis's sample, and tallied as its table."""
        recipe = self.recipe
        return not (self.name or recipe.patient or recipe.class_starts or self.has_few_censored)

    @property
    def counted_classes(self) -> range:
        """The positions of the classes whose sizes it opens."""
        return range(self.has_few_censored, len(self.recipe.classes))

    @property
    def baseline(self) -> "PlannedAnalysis":
        """The analysis whose table describes its patients. That is usually this one itself.

        A regression of several rows for each patient is described by their first rows. Those are
        not divided by class, since one patient's rows can be of several classes. Nor are the
        patients of an analysis that `has_few_censored`.
        """
        has_repeated_rows = bool(self.recipe.patient) and not self.sample.first_rows
        if not (has_repeated_rows or self.has_few_censored):
            return self
        recipe = evolve(self.recipe, class_starts=(0,))
        sample = evolve(self.sample, first_rows=bool(self.recipe.patient))
        return evolve(self, recipe=recipe, sample=sample, has_few_censored=False)

    @property
    def only_describes_another(self) -> bool:
        """Whether it is the `baseline` of another analysis."""
        return self.recipe.class_starts == (0,)

    def shares_an_outcome(self, other: "PlannedAnalysis") -> bool:
        """Whether the two outcomes are read from any of the same columns, however differently."""
        own, theirs = ({*map(fold_text, each.outcome.columns)} for each in (self, other))
        return not own.isdisjoint(theirs)

    def shares_a_model(self, other: "PlannedAnalysis") -> bool:
        """Whether the two fit a model of one column: an outcome, or a propensity's treatment."""
        return not self._modelled_columns.isdisjoint(other._modelled_columns)

    @property
    def _modelled_columns(self) -> set[str]:
        columns = list(self.outcome.columns)
        if propensity := self.recipe.propensity:
            columns.append(column_of(self.recipe.dictionary.by_name[propensity.treatment]))
        return set(map(fold_text, columns))

    def requiring(
        self, features: Iterable[Feature], outcomes: Iterable[Outcome] = ()
    ) -> "PlannedAnalysis":
        """The same analysis of only the patients who have these features and outcomes too."""
        sample = self.sample
        new_features = (x for x in dict.fromkeys(features) if x not in self.required)
        new_outcomes = (x for x in dict.fromkeys(outcomes) if x not in self.required_outcomes)
        narrower = evolve(
            sample,
            complete=(*sample.complete, *new_features),
            other_outcomes=(*sample.other_outcomes, *new_outcomes),
        )
        return evolve(self, sample=narrower)

    def at(self, site: Site) -> Site:
        """One site's patients who are in this analysis. They are returned as a `Site`, which has
        its own cache of anything that is computed from them."""
        return site.once(_SampleAtASite(self))

    def rows_without(self, feature: Feature, site: Site) -> NDArray[np.intp]:
        """The numbers of a site's rows that have this analysis's outcome, but lack a feature."""
        dictionary, reading = _reading(site, self.outcome, self.all_features)
        at = dictionary.position(feature.name)
        lacking = (
            np.asarray(each.row_numbers)[np.isnan(as_array(each.columns[at], float))]
            for each in reading.records
        )
        return np.concatenate([np.empty(0, np.intp), *lacking])


@frozen
class _SampleAtASite:
    """Selects an analysis's patients at a site. It is also the key under which they are cached."""

    analysis: PlannedAnalysis

    def __call__(self, site: Site) -> Site:
        analysis = self.analysis
        recipe, sample = analysis.recipe, analysis.sample
        if recipe == site.schema.recipe and sample == Sample():
            return site
        if sample.first_rows or recipe.class_starts:
            return self._from_all_its_rows(site)
        dictionary, reading = _reading(site, analysis.outcome, analysis.all_features)
        with_other_outcomes = [rows_with(each, site) for each in sample.other_outcomes]
        batches = []
        outside = incomplete = no_weight = 0
        for records in reading.records:
            columns = dict(zip(dictionary.by_name, records.columns, strict=True))
            is_inside = np.ones(len(records), dtype=bool)
            for each in sample.where:
                is_inside &= each.is_met(columns[each.feature.name])
            is_kept = is_inside.copy()
            for feature in analysis.required:
                is_kept &= ~np.isnan(as_array(columns[feature.name], float))
            for rows in with_other_outcomes:
                is_kept &= np.isin(records.row_numbers, rows)
            outside += int((~is_inside).sum())
            incomplete += int((is_inside & ~is_kept).sum())
            for each in (x for x in sample.where if x.within != x.feature):
                positions: dict[Value, int] = {old: new for new, old in enumerate(each.levels)}
                columns[each.feature.name] = mapped(positions.get, columns[each.feature.name])
            own = evolve(records, columns=[columns[each.name] for each in analysis.features])
            own = without_zero_weights(recipe, own if is_kept.all() else _only(own, is_kept))
            no_weight += int(is_kept.sum()) - len(own)
            batches += [own] if own else []
        counts = {"outside": outside, "incomplete": incomplete, "no_weight": no_weight}
        left_out = reading.left_out._replace(**counts)
        return evolve(Site.of(site.name, recipe, batches), left_out=left_out)

    def _from_all_its_rows(self, site: Site) -> Site:
        """Tally the same sample again, with some classes joined or with only the first rows."""
        recipe, sample = self.analysis.recipe, self.analysis.sample
        whole = evolve(
            self.analysis,
            recipe=evolve(recipe, class_starts=site.schema.recipe.class_starts),
            sample=evolve(sample, first_rows=False),
        ).at(site)
        batches = list(whole.table)
        left_out = whole.left_out
        # An earlier study's column of patients is not read unless today's study has it too.
        patients = identifiers_of(whole).get(recipe.patient or "")
        if sample.first_rows and patients is not None:
            is_first = first_rows(patients)
            ends = np.cumsum(list(map(len, batches)))
            batches = list(map(_only, batches, np.split(is_first, ends[:-1])))
            left_out = left_out._replace(repeated=left_out.repeated + int((~is_first).sum()))
        return evolve(Site.of(site.name, recipe, batches), left_out=left_out)


def _only(records: Records, is_kept: Mask) -> Records:
    return records.where(as_flags(is_kept))


def _reading(
    site: Site, outcome: Outcome, features: Sequence[Feature] = ()
) -> tuple[Dictionary, Reading]:
    """One of a site's readings that has this outcome and all these features."""
    for dictionary, reading in site.readings.items():
        if dictionary.outcome == outcome and set(features) <= set(dictionary.features):
            return dictionary, reading
    raise LookupError("the site has not read these columns")


def rows_with(outcome: Outcome, site: Site) -> NDArray[np.intp]:
    """The numbers of a site's rows that have an outcome."""
    _, reading = _reading(site, outcome)
    return row_numbers_in(reading.records)
