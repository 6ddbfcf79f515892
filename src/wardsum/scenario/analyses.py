"""From `[analyses]` to a plan's analyses. A scenario without those has one, from its top keys."""

import re
from collections.abc import Sequence

from attrs import evolve, frozen

from wardsum.models.data.analysis import PlannedAnalysis, Sample
from wardsum.models.data.dictionary import (
    Category,
    Dictionary,
    Feature,
    Number,
    column_of,
    fold_text,
)
from wardsum.models.families import FAMILIES
from wardsum.models.fits.family import Family
from wardsum.scenario import keys, values
from wardsum.scenario.codebook import Declared, DeclaredOutcome
from wardsum.scenario.options import further_features, number_columns, option_keys, read_options
from wardsum.scenario.references import criteria_of
from wardsum.scenario.structuring import Place, structure
from wardsum.scenario.values import Invalid, shown
from wardsum.text import listed

_NAME = re.compile(r"[A-Za-z0-9][\w-]{0,62}", re.ASCII)  # it also names a folder
_KEYS = ("label", "model", "outcome", "features", "where", "complete", "validation")


@frozen
class Analyses:
    """Makes a scenario's analyses. Their problems are added to `top`."""

    study: keys.Study
    top: Place
    model_tables: Place
    """The tables such as `[logistic]`. In a plan they are the defaults of each such analysis."""
    declared: Declared
    min_cell: int
    published: frozenset[str]

    def only_one(self, family: Family) -> PlannedAnalysis | None:
        """That of a scenario with no `[analyses]`, which has every feature."""
        outcome, *others = self.declared.outcomes.values()
        if others:
            self.top.report(
                "outcomes", "several outcomes need [analyses], which say what each is for"
            )
        features = tuple(self.declared.features.values())
        for each in (x for x in features if _clashes(x, outcome)):
            (self.top / "features").report(
                each.name, "names the same column as the outcome or another feature"
            )
        if others or any(_clashes(each, outcome) for each in features):
            return None
        return self._analysis(family, outcome, features, self.study.validation, [])

    def of_a_plan(self) -> list[PlannedAnalysis] | None:
        place = self.top / "analyses"
        before = len(place.problems)
        tables = self.top.resolve("analyses", values.table) or {}
        if not 1 <= len(tables) <= keys.MAX_ANALYSES:
            self.top.report(
                "analyses", f"give from 1 to {keys.MAX_ANALYSES} tables, such as [analyses.main]"
            )
            return None
        analyses = []
        for name in tables:
            if not _NAME.fullmatch(name):
                place.report(name, "an analysis's name is up to 63 letters, digits, - and _")
            elif sum(name.casefold() == other.casefold() for other in tables) > 1:
                place.report(name, "another analysis has this name, in other letter case")
            elif place.resolve(name, values.table) is not None and (each := self._named(name)):
                analyses.append(each)
        return None if len(place.problems) > before else _with_few_curves(analyses)

    def _named(self, name: str) -> PlannedAnalysis | None:
        place = self.top / "analyses" / name
        known = self.declared.features
        family = (
            place.resolve("model", values.named(FAMILIES)) if "model" in place else self.study.model
        )
        if "model" not in place and "model" not in self.top:
            place.report("model", missing_model())
        outcome = self._outcome(place)
        some_features = values.one_or_more(values.named(known))
        features = place.resolve("features", some_features)
        sample = Sample(
            where=place.resolve("where", criteria_of(known)) or (),
            complete=tuple(
                dict.fromkeys(place.resolve("complete", values.list_of(values.named(known))) or ())
            ),
        )
        label = place.resolve("label", values.text)
        validation = self.study.validation
        if place.resolve("validation", values.table) is not None:
            validation = structure(place / "validation", keys.Validation)
            check_folds(validation, place / "validation")
        if not (family and outcome) or ("features" in place and not features):
            return None
        place.allow_only([*_KEYS, *option_keys(family)])

        listed_features = features or ()
        features = features or tuple(x for x in known.values() if not _clashes(x, outcome))
        further = further_features(family, [self.model_tables / family.name, place])
        features += tuple(x for x in known.values() if x.name in further and x not in features)
        narrowed = {each.feature: each.within for each in sample.where}
        features = tuple(narrowed.get(each, each) for each in features)
        if clashing := [each.name for each in features if _clashes(each, outcome)]:
            place.report("features", f"{listed(clashing)} is a column of its own outcome")
        elif not features or len(set(features)) < len(features):
            place.report("features", "list at least one feature, and each of them once")
        elif analysis := self._analysis(family, outcome, features, validation, [place]):
            sample = evolve(sample, first_rows=analysis.sample.first_rows)
            # A feature that the analysis lists has a term, whatever else it serves for.
            with_terms = {each.name for each in listed_features}
            without = tuple(x for x in analysis.recipe.without_terms if x not in with_terms)
            recipe = evolve(analysis.recipe, without_terms=without)
            return evolve(analysis, name=name, label=label or name, recipe=recipe, sample=sample)
        return None

    def _outcome(self, place: Place) -> DeclaredOutcome | None:
        outcomes = self.declared.outcomes
        named = {name: each for name, each in outcomes.items() if name}
        if "outcome" in place and not named:
            place.report("outcome", "names one of [outcomes], and this scenario has none")
        elif "outcome" in place:
            return place.resolve("outcome", values.named(named))
        elif "" in outcomes or len(outcomes) == 1:
            return outcomes.get("") or next(iter(outcomes.values()))
        else:
            place.report(
                "outcome", f"is missing; use {listed(list(map(shown, named)), joint='or')}"
            )
        return None

    def _analysis(
        self,
        family: Family,
        declared: DeclaredOutcome,
        features: tuple[Feature, ...],
        validation: keys.Validation,
        own_options: Sequence[Place],
    ) -> PlannedAnalysis | None:
        outcome = declared.outcome
        places = [self.model_tables / family.name, *own_options]
        for column in number_columns(family, places):
            number = self._number(column)
            if _clashes(number, declared):
                places[-1].report("weights", f"{shown(column)} is a column of the outcome")
                return None
            features += () if any(x.name == number.name for x in features) else (number,)
        dictionary = Dictionary(outcome, features)
        options = read_options(family, places, dictionary)
        if outcome.has_two_groups(wanted=family.two_classes) and outcome.positive is None:
            declared.place.report(
                "positive", f"is missing; {family.title} sets that class against the rest"
            )
            return None
        recipe = family.recipe(dictionary, self.min_cell, noisy=bool(self.study.privacy.epsilon))
        recipe = family.with_options(evolve(recipe, patient=self.study.patient), options)
        recipe = evolve(
            recipe,
            published=self.published.intersection(dictionary.by_name),
            times=declared.times if recipe.has_curves else (),
        )
        # With no model there is nothing to validate, and `--set model=describe` suits any study.
        validation = validation if family.model_type else keys.Validation()
        return PlannedAnalysis(
            recipe=recipe,
            sample=family.sample(recipe),
            kind=family.kind,
            folds=validation.folds or None,
            by_site=validation.by_site,
        )

    def _number(self, column: str) -> Feature:
        """The feature of this name if one is declared, and otherwise a plain number."""
        declared = self.declared.features.values()
        if named := [each for each in declared if fold_text(each.name) == fold_text(column)]:
            return named[0]
        # Two features of one column must spell it alike.
        spelt = [x for x in map(column_of, declared) if fold_text(x) == fold_text(column)]
        return Number(spelt[0] if spelt else column)


def missing_model() -> str:
    return f"is missing; use {listed(list(map(shown, FAMILIES)), len(FAMILIES), joint='or')}"


def check_folds(validation: keys.Validation, place: Place) -> None:
    if validation.folds == 1:
        place.report("folds", "one fold leaves nothing to fit; use 2 or more, or 0 for none")


def read_published(place: Place, declared: Declared) -> frozenset[str]:
    """The names in `privacy.publish`. `place` is that of `[privacy]`."""

    def category(value: object) -> str:
        feature = values.named(declared.features)(value)
        if not isinstance(feature, Category):
            raise Invalid(
                f"{shown(feature.name)} is a number, and only a category can be published"
            )
        return feature.name

    return frozenset(place.resolve("publish", values.list_of(category, keys.MAX_PUBLISHED)) or ())


def _clashes(feature: Feature, declared: DeclaredOutcome) -> bool:
    """Whether a feature has the column of an outcome, or that column's name."""
    taken = set(map(fold_text, declared.outcome.columns))
    return not taken.isdisjoint(map(fold_text, [feature.name, column_of(feature)]))


def _with_few_curves(analyses: Sequence[PlannedAnalysis]) -> list[PlannedAnalysis]:
    """Every analysis of a time could draw one curve of all its patients, but those would be nearly
    the same curve. So none does if any of its outcome has `curves`. Otherwise one does: the first
    description, which has all the rows, or else the first regression."""
    drawn = {each.outcome for each in analyses if each.recipe.curves}
    kept = {}
    for each in sorted(analyses, key=lambda each: each.kind != "description"):
        if each.recipe.has_curves and not each.recipe.curves:
            if each.outcome in drawn:
                each = evolve(each, recipe=evolve(each.recipe, has_curves=False, times=()))
            drawn.add(each.outcome)
        kept[each.name] = each
    return [kept[each.name] for each in analyses]
