"""A study's analysis as one program: from the pooled table to a model, and its validation."""

from collections.abc import Mapping, Sequence

from attrs import evolve, field, frozen

from wardsum.models.disclosure.notes import joining_notes
from wardsum.models.disclosure.rule import PooledTable, open_table, require_two_classes
from wardsum.models.disclosure.threshold import Threshold
from wardsum.models.families import FAMILIES
from wardsum.models.family import Fit, TableFamily
from wardsum.models.questions import Program, run_alone
from wardsum.models.roc import FeatureRank
from wardsum.models.schema import Schema
from wardsum.models.site import Site
from wardsum.models.strata import Cohort
from wardsum.models.validation.held_out import Comparison, Folds
from wardsum.models.validation.metrics import Validation
from wardsum.models.validation.pooling import validate


@frozen
class Design:
    """What every party must know of a study to run the same program."""

    folds: int | None = None
    insiders: int = 0
    """How many sites see the totals: none, or all of three or more."""
    sole: bool = False
    """One site holds all the patients."""


@frozen(kw_only=True, repr=False)
class Analysis:
    """One answer: a model, or as much of one as the release allows."""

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
    notes: tuple[str, ...] = ()
    folds: Folds | None = field(default=None, eq=False)

    @classmethod
    def of_totals(cls, schema: Schema, totals: Sequence[int], parties: Sequence[str]) -> "Analysis":
        """The analysis of a table that is already open, by a family that needs no other sum."""
        return analyse_alone(Site("", schema, totals)).from_sites(parties, parties)

    def from_sites(self, sites: Sequence[str], with_patients: Sequence[str]) -> "Analysis":
        empty = tuple(name for name in sites if name not in with_patients)
        return evolve(self, parties=tuple(with_patients), empty=empty)

    def comparison(self, site: Site) -> Comparison | None:
        """For one site's own eyes: how the pooled model does there, against the site's own."""
        return self.folds.compare(site) if self.folds else None


def analyse(table: PooledTable, design: Design) -> Program[Analysis]:
    """Raises Withheld if the table holds fewer than two classes."""
    recipe = table.schema.recipe
    family = FAMILIES[recipe.kind]
    # Noise can push a count below zero.
    table = table.without_negative_counts()
    require_two_classes(table.class_counts)
    fit = yield from family.train(recipe, table.totals())
    folds = validation = None
    if design.folds:
        assert isinstance(family, TableFamily)
        folds = Folds(family, table, fit, design.folds, design.sole)
        validation = yield from validate(folds, Threshold(recipe.min_cell, design.insiders))
    return Analysis(
        class_counts=tuple(table.class_counts),
        ranks=fit.ranks,
        fit=fit,
        validation=validation,
        notes=(*joining_notes(table.groups), *fit.notes, *(validation.notes if validation else ())),
        folds=folds,
    )


def analyse_alone(site: Site) -> Analysis:
    """The model of one site's patients under the same rule, fitted where they lie."""
    table = run_alone(open_table(site.schema), site)
    return run_alone(analyse(table, Design()), site)
