"""One analysis, from its opened table to its result: fit, validate and describe."""

from collections.abc import Mapping, Sequence
from itertools import chain
from operator import sub
from typing import Any, cast

from attrs import evolve, field, frozen

from wardsum.models.data import roc
from wardsum.models.data.analysis import PlannedAnalysis
from wardsum.models.data.recipe import SITES, Recipe
from wardsum.models.data.roc import FeatureRank
from wardsum.models.data.schema import Schema
from wardsum.models.data.site import Site
from wardsum.models.data.strata import Cohort
from wardsum.models.data.totals import Counts, Totals
from wardsum.models.description.baseline import Additions, Entry, baseline, find_additions
from wardsum.models.description.differences import OutcomeComparison, compare_outcomes
from wardsum.models.description.exclusions import Exclusions, count_exclusions
from wardsum.models.disclosure.notes import NEEDS_CONSENT, baseline_note, joining_notes
from wardsum.models.disclosure.numbers import with_moments
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.publishing import Publishing, sites_that_publish
from wardsum.models.disclosure.regression.refits import RegressionRefits
from wardsum.models.disclosure.regression.response import open_response
from wardsum.models.disclosure.rule import PooledTable, open_table
from wardsum.models.families import FAMILIES
from wardsum.models.fits.family import Fit, Model, ScoringModel, TableFamily
from wardsum.models.fits.risk import Calibration
from wardsum.models.questions.kinds import Program
from wardsum.models.questions.running import run_alone
from wardsum.models.questions.together import side_by_side
from wardsum.models.regression.model import RegressionModel
from wardsum.models.validation.by_site import Comparison, compare
from wardsum.models.validation.held_out import Folds
from wardsum.models.validation.metrics import Validation
from wardsum.models.validation.profiling import (
    Profiler,
    SiteProfile,
    can_be_profiled,
    units_within_sites,
)
from wardsum.models.validation.refitting import TableRefits
from wardsum.models.validation.validating import validate
from wardsum.text import Advice, applicable, listed


@frozen
class Design:
    """What every party must know of an analysis, besides its recipe, to run the same program."""

    folds: int | None = None
    insiders: int = 0
    """How many sites could subtract their own patients from the totals. It is 0 for a sole site."""
    sole: bool = False
    """One site holds all the patients."""
    has_rounds: bool = False
    """The sites stay online after the table is opened, to answer further rounds of questions."""
    publishing: tuple[str, ...] = ()
    """The sites whose own figures are published, if they have enough patients."""
    given: "Given | None" = None
    """A finished model, which is measured in place of fitting one."""


@frozen(repr=False)
class Given:
    """A finished model to validate."""

    model: Model
    calibration: Calibration | None


@frozen(repr=False, eq=False)
class Baseline:
    """What was opened for the table that describes the patients."""

    table: PooledTable
    totals: Totals
    """Of the features that are shown by class."""
    additions: Additions

    @property
    def entries(self) -> dict[str, Entry]:
        return baseline(self.table, self.totals, self.additions)


@frozen(kw_only=True, repr=False)
class Analysis:
    """The result of one analysis: a model, or as much of one as its recipient may have."""

    planned: PlannedAnalysis | None = field(default=None, eq=False)
    """Its definition, as it was fitted. It is None if a server answered from stored uploads."""
    parties: tuple[str, ...] = ()
    """Whose patients are in it."""
    empty: tuple[str, ...] = ()
    """Those who took part, but have no patients."""
    release: str = "model"
    cohort: Cohort = field(factory=dict)
    class_counts: tuple[int, ...] | None = None
    ranks: Mapping[str, FeatureRank] = field(factory=dict)
    fit: Fit | None = None
    validation: Validation | None = None
    calibration: Calibration | None = None
    """Turns the model's score into a risk, unless it gives one by itself."""
    exclusions: Exclusions | None = None
    baseline: Baseline | None = field(default=None, eq=False)
    warnings: tuple[str, ...] = ()
    """How the model differs from the one that the scenario asks for."""
    doubts: tuple[str, ...] = ()
    """Warnings that the sites' data may be wrong."""
    notes: tuple[str, ...] = ()
    outcomes: OutcomeComparison | None = field(default=None, eq=False)
    profiles: Mapping[str, SiteProfile] = field(factory=dict)
    sites_not_shown: int | None = None
    """With `by_site`: the published profiles, and how many sites are not among them."""
    profiler: Profiler | None = field(default=None, eq=False)
    folds: Folds | None = field(default=None, eq=False)
    table: PooledTable | None = field(default=None, eq=False)

    @classmethod
    def of_totals(cls, schema: Schema, totals: Sequence[int], parties: Sequence[str]) -> "Analysis":
        """The analysis of a table that is already open, by a family that needs no other sum."""
        return analyse_alone(Site("", schema, totals)).from_sites(parties, parties)

    def from_sites(self, sites: Sequence[str], with_patients: Sequence[str]) -> "Analysis":
        empty = tuple(name for name in sites if name not in with_patients)
        return evolve(self, parties=tuple(with_patients), empty=empty)

    @property
    def smallest_count(self) -> int | None:
        """The smallest count above zero in the table or in the validation."""
        if self.baseline is None:
            return None
        sizes = self.baseline.table.class_counts
        counts = [*sizes, *(self.class_counts or ())]
        for each in self.baseline.table.totals().features.values():
            if isinstance(each, Counts):
                counts += chain(*each.cells, map(sub, sizes, roc.pool(each.cells)))
            else:
                counts += (moments.count for moments in each if moments.is_counted)
        for pooled in self.baseline.additions.together.values():
            if isinstance(pooled, Counts):
                counts += (*pooled.sizes, sum(sizes) - sum(pooled.sizes))
        if self.validation:
            counts += self.validation.counts
        return min(filter(None, counts))

    def comparison(self, site: Site) -> Comparison | None:
        """For one site's own eyes: how the pooled model does there, and how that site does."""
        profile = self.profiler.profile(site) if self.profiler else None
        if self.folds is None or self.folds.recipe.dictionary.outcome.kind != "class":
            return Comparison(rows=site.rows, profile=profile) if profile else None
        found = compare(self.folds, _known_calibration(self.folds, self.calibration), site)
        return evolve(found, profile=profile)


def describe_together(table: PooledTable, privacy: Privacy) -> Program[Baseline]:
    """The baseline table of an analysis whose patients are described all in one class."""
    table = yield from with_moments(table, privacy, has_rows=True, of_the_outcome=False)
    totals = table.totals()
    additions = yield from find_additions(table, totals, privacy, has_rows=True)
    return Baseline(table, totals, additions)


def analyse(
    table: PooledTable, design: Design, described: Baseline | None = None
) -> Program[Analysis]:
    """Fit, validate and, unless the patients are `described` already, describe.

    Raises Withheld if the outcome is too rare, or the family has no model. If the sites do not stay
    online, this asks nothing that their tables do not answer.
    """
    recipe = table.schema.recipe
    given = design.given
    family = FAMILIES[recipe.kind]
    privacy = Privacy.of(recipe, design.insiders)
    # Noise can push a count below zero.
    table = table.without_negative_counts()
    recipe.dictionary.outcome.require_enough(table.class_counts)
    table = yield from with_moments(
        table, privacy, has_rows=design.has_rounds, of_the_outcome=bool(family.model_type)
    )

    fit = Fit(given.model, table.totals()) if given else (yield from family.train(table, privacy))
    is_the_model = isinstance(family, TableFamily) and not given
    result = Analysis(
        class_counts=tuple(table.class_counts),
        ranks=fit.ranks,
        fit=fit,
        table=table,
        calibration=given.calibration if given else None,
        warnings=fit.warnings,
        notes=(*joining_notes(table.groups), *fit.notes) if is_the_model else fit.notes,
    )
    publishing = None
    if design.publishing:
        publishing = yield from sites_that_publish(design.publishing, recipe, privacy)
        result = _with_sites_counted(result, publishing, len(design.publishing), privacy)
    if not design.sole and (design.publishing or recipe.random == SITES):
        result = yield from _profiled(result, fit, table, publishing or Publishing(), privacy)
    describing = _described(table, fit, privacy, design, described)
    if design.folds or given:
        refits = fit.refits
        if isinstance(family, TableFamily) and not given:
            refits = TableRefits(family, table, design.sole)
        folds = Folds(
            family, table, cast("ScoringModel", fit.model), refits, design.folds or 0, privacy
        )
        # Neither of these needs the other, so they share their rounds.
        programs: list[Program[Any]] = [folds.prepared(), describing]
        folds, described = yield from side_by_side(programs)
        result = yield from _validated(result, folds, privacy, design, publishing)
    else:
        described = yield from describing
    result = evolve(result, baseline=described, fit=_for_new_patients(fit, recipe))
    if design.has_rounds:
        result = yield from _with_exclusions(result, fit, recipe.min_cell)
    if design.has_rounds and design.insiders and recipe.dictionary.outcome.measures:
        result = yield from _with_outcomes_compared(result, table)
    if is_the_model:
        return result
    shown, together = described.table, described.additions.together
    note = baseline_note(shown.groups, together, shown.omitted, has_model=bool(fit.model))
    return evolve(result, notes=(*note, *result.notes))


def _for_new_patients(fit: Fit, recipe: Recipe) -> Fit:
    """The fit with a model that does not ask a new patient for the features that have no term."""
    if not (recipe.without_terms and isinstance(fit.model, RegressionModel)):
        return fit
    dictionary = fit.model.dictionary
    unneeded = set(recipe.without_terms).difference(recipe.strata)
    features = tuple(each for each in dictionary.features if each.name not in unneeded)
    return evolve(fit, model=evolve(fit.model, dictionary=evolve(dictionary, features=features)))


def _described(
    table: PooledTable, fit: Fit, privacy: Privacy, design: Design, already: Baseline | None
) -> Program[Baseline]:
    """The baseline table of an analysis, unless it has one `already`."""
    if already is not None:
        return already
    additions = yield from find_additions(table, fit.totals, privacy, has_rows=design.has_rounds)
    return Baseline(table, fit.totals, additions)


def _with_sites_counted(
    result: Analysis, publishing: Publishing, sites: int, privacy: Privacy
) -> Analysis:
    """The result with the number of sites that publish no figures of their own."""
    hidden = sites - len(publishing.names)
    coarse = publishing.coarsely_rounded
    notes = {
        f"{hidden} of the {sites} sites are not shown, as their figures would tell of too few "
        f"patients. A site needs at least {max(2, privacy.min_cell)} patients with each outcome, "
        "and a larger one may be left out to hide a tiny one.": hidden,
        f"The observed outcomes of {listed(coarse)} are rounded coarsely, since the "
        "sites' totals would otherwise give a tiny site's away.": coarse,
    }
    return evolve(result, sites_not_shown=hidden, notes=(*result.notes, *applicable(notes)))


def _profiled(
    result: Analysis, fit: Fit, table: PooledTable, publishing: Publishing, privacy: Privacy
) -> Program[Analysis]:
    """The result with the means for each site to profile itself, if its model is a regression."""
    recipe = table.schema.recipe
    if not (isinstance(fit.model, RegressionModel) and can_be_profiled(recipe)):
        return result
    own_effect = None
    if recipe.random == SITES and isinstance(fit.refits, RegressionRefits):
        own_effect = fit.refits.own_effect
    response = yield from open_response(table)
    errors = fit.findings.errors
    profiler = Profiler(
        fit.model,
        own_effect,
        fit.findings.random if own_effect else None,
        units=units_within_sites(recipe, fit.findings, len(table.sites)),
        distrusts_the_model=bool(errors and errors.clusters),
    )
    profiler = yield from profiler.with_dispersion(recipe, response, privacy.rounding)
    note = Advice("Each site has its own profile, in sites/NAME/comparison.json at that site.")
    profiles = yield from profiler.published(publishing, privacy.min_cell)
    return evolve(result, profiler=profiler, profiles=profiles, notes=(*result.notes, note))


def _validated(
    result: Analysis,
    folds: Folds,
    privacy: Privacy,
    design: Design,
    publishing: Publishing | None,
) -> Program[Analysis]:
    known = _known_calibration(folds, result.calibration)
    validation, line = yield from validate(folds, privacy, known, publishing)
    return evolve(
        result,
        validation=validation,
        calibration=result.calibration if known or design.given else line,
        notes=(*result.notes, *validation.notes),
        folds=None if design.sole else folds,
    )


def _with_exclusions(result: Analysis, fit: Fit, min_cell: int) -> Program[Analysis]:
    """The result with the numbers of rows that the sites left out."""
    exclusions = yield from count_exclusions(min_cell)
    warnings = result.warnings
    notes = result.notes
    if fit.unused and exclusions.incomplete != 0:
        warnings += (
            f"Patients who lack a value of {listed(fit.unused, 20, joint='or')} were left out, "
            "although the model has no term for it.",
        )
        advice = "Removing such a feature from the scenario would bring its patients back"
        notes += (Advice(f"{advice}. {NEEDS_CONSENT}."),)
    return evolve(result, exclusions=exclusions, warnings=warnings, notes=notes)


def _with_outcomes_compared(result: Analysis, table: PooledTable) -> Program[Analysis]:
    """The result with a warning if some site's times, exposures or numeric outcomes stand out."""
    comparison, differing = yield from compare_outcomes(table)
    doubts = (
        f"At least one site differs grossly from the others in {name}, and has been told so. If it "
        "uses another unit, these results are wrong."
        for name in differing
    )
    return evolve(result, outcomes=comparison, doubts=tuple(doubts))


def _known_calibration(folds: Folds, calibration: Calibration | None) -> Calibration | None:
    """Return the calibration line that turns points into log-odds, or None if none has been fitted.

    Points that are log-odds already need only the identity. That holds for a regression, and for a
    finished naive Bayes model that was saved with no line.
    """
    are_log_odds = folds.family.gives_risk or not (folds.refits or folds.family.weighs_features)
    return calibration or (Calibration() if are_log_odds else None)


def analyse_opened(table: PooledTable) -> Analysis:
    """The analysis of a table that a cloud has opened, which holds its numbers' exact sums."""
    return run_alone(analyse(table, Design()), Site("", table.schema, table.vector))


def analyse_alone(site: Site) -> Analysis:
    """The model of one site's patients under the same rule, fitted where they lie."""
    return run_alone(analyse(run_alone(open_table(site.schema), site), Design()), site)
