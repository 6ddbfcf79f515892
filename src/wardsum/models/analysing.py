"""One analysis, from its opened table to its result: fit, validate and describe."""

from collections.abc import Mapping, Sequence
from itertools import chain
from operator import sub
from typing import cast

from attrs import evolve, field, frozen

from wardsum.models.data import roc
from wardsum.models.data.analysis import PlannedAnalysis
from wardsum.models.data.roc import FeatureRank
from wardsum.models.data.schema import Schema
from wardsum.models.data.site import Site
from wardsum.models.data.strata import Cohort
from wardsum.models.data.totals import Counts
from wardsum.models.description.baseline import Additions, find_additions
from wardsum.models.description.differences import OutcomeComparison, compare_outcomes
from wardsum.models.description.exclusions import Exclusions, count_exclusions
from wardsum.models.disclosure.notes import NEEDS_CONSENT, baseline_note, joining_notes
from wardsum.models.disclosure.numbers import with_moments
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.rule import PooledTable, open_table
from wardsum.models.families import FAMILIES
from wardsum.models.fits.family import Fit, Model, ScoringModel, TableFamily
from wardsum.models.fits.risk import Calibration
from wardsum.models.questions.kinds import Program
from wardsum.models.questions.running import run_alone
from wardsum.models.validation.by_site import Comparison, compare
from wardsum.models.validation.held_out import Folds
from wardsum.models.validation.metrics import Validation
from wardsum.models.validation.refitting import TableRefits
from wardsum.models.validation.validating import validate
from wardsum.text import Advice, listed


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
    additions: Additions = field(factory=Additions)
    """To the baseline table."""
    warnings: tuple[str, ...] = ()
    """How the model differs from the one that the scenario asks for."""
    doubts: tuple[str, ...] = ()
    """Warnings that the sites' data may be wrong."""
    notes: tuple[str, ...] = ()
    outcomes: OutcomeComparison | None = field(default=None, eq=False)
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
        if self.table is None:
            return None
        sizes = self.table.class_counts
        counts = list(sizes)
        for each in self.table.totals().features.values():
            if isinstance(each, Counts):
                counts += chain(*each.cells, map(sub, sizes, roc.pool(each.cells)))
            else:
                counts += (moments.count for moments in each if moments.is_counted)
        for pooled in self.additions.together.values():
            if isinstance(pooled, Counts):
                counts += (*pooled.sizes, sum(sizes) - sum(pooled.sizes))
        if self.validation:
            counts += self.validation.counts
        return min(filter(None, counts))

    def comparison(self, site: Site) -> Comparison | None:
        """For one site's own eyes: how the pooled model does there."""
        if self.folds is None or self.folds.recipe.dictionary.outcome.kind != "class":
            return None
        return compare(self.folds, _known_calibration(self.folds, self.calibration), site)


def analyse(table: PooledTable, design: Design) -> Program[Analysis]:
    """Fit, validate and describe. Raises Withheld if the outcome is too rare, or the family has no
    model. If the sites do not stay online, this asks nothing that their tables do not answer."""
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
    if design.folds or given:
        refits = fit.refits
        if isinstance(family, TableFamily) and not given:
            refits = TableRefits(family, table, design.sole)
        folds = Folds(
            family, table, cast("ScoringModel", fit.model), refits, design.folds or 0, privacy
        )
        result = yield from _validated(result, folds, privacy, design)
    additions = yield from find_additions(table, fit.totals, privacy, has_rows=design.has_rounds)
    result = evolve(result, additions=additions)
    if design.has_rounds:
        result = yield from _with_exclusions(result, fit, recipe.min_cell)
    if design.has_rounds and design.insiders and recipe.dictionary.outcome.measures:
        result = yield from _with_outcomes_compared(result, table)
    if is_the_model:
        return result
    note = baseline_note(
        table.groups, result.additions.together, table.omitted, has_model=bool(fit.model)
    )
    return evolve(result, notes=(*note, *result.notes))


def _validated(
    result: Analysis, folds: Folds, privacy: Privacy, design: Design
) -> Program[Analysis]:
    folds = yield from folds.prepared()
    known = _known_calibration(folds, result.calibration)
    validation, line = yield from validate(folds, privacy, known, design.publishing)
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
