"""One data holder's patients, as a program's questions see them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar
from zlib import crc32

from attrs import evolve, field, frozen

from wardsum.models.data.dictionary import Dictionary
from wardsum.models.data.differing import Differing
from wardsum.models.data.mad2c import own_bins
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.records import Batches
from wardsum.models.data.schema import Schema

T = TypeVar("T")


class LeftOut(NamedTuple):
    """How many rows of a site's file are not among its patients. Each row has one cause."""

    no_outcome: int = 0
    incomplete: int = 0
    """A regression leaves out a patient who lacks the value of a feature."""
    other_class: int = 0
    no_time: int = 0
    no_exposure: int = 0
    repeated: int = 0
    skipped: int = 0
    outside: int = 0
    """An analysis with `where` leaves out the patients who are not in its subgroup."""
    too_late: int = 0
    no_weight: int = 0


CAUSES = {
    "skipped": "being listed in skip_rows",
    "no_outcome": "no outcome",
    "other_class": "an outcome that is not a declared class",
    "no_time": "no time of follow-up",
    "too_late": "entering after follow-up had ended",
    "no_exposure": "no exposure",
    "repeated": "repeating a patient",
    "outside": "not being in the subgroup",
    "incomplete": "a missing value",
    "no_weight": "a weight of zero",
}
"""Words to follow "left out for", by the fields of `LeftOut`, in the order in which they apply."""


class Reading(NamedTuple):
    """A site's file as it was read under one dictionary: every row that has its outcome."""

    records: Batches
    left_out: LeftOut


@frozen(repr=False, eq=False)
class Site:
    """A hospital's or an owner's patients: their counts and sums, and their rows."""

    name: str
    schema: Schema
    vector: Sequence[int]
    """Their counts and sums, laid out as `schema` says. They are tallied as the file is read."""
    table: Batches = ()
    """The patients' rows. They are kept only if the study needs more than `vector`."""
    left_out: LeftOut = LeftOut()  # noqa: RUF009
    differing: Differing | None = None
    """None for a table that was not tallied from rows."""
    readings: Mapping[Dictionary, Reading] = field(factory=dict)
    """The rows from which the samples of a plan, or of earlier studies, are drawn."""
    consents: bool = False
    """Whether its operator allows analyses that are too close to each other."""
    before_imputing: "Site | None" = None
    """If this is one imputed copy of a site: that site, with its values as they were observed."""
    imputation_seed: int = field(kw_only=True)
    """It gives like patients at different sites different imputed values. It is not secret."""
    first_copy: int = field(default=0, kw_only=True)
    """The imputed copy that it takes first. The auditor checks that this changes no figure."""
    _workings: dict[object, Any] = field(factory=dict, init=False)

    @imputation_seed.default
    def _seed_from_its_name(self) -> int:
        return crc32(self.name.encode())

    @classmethod
    def of(cls, name: str, recipe: Recipe, table: Batches) -> "Site":
        schema = Schema(recipe, own_bins(recipe, table))
        return cls(name, schema, schema.tally(table), table, differing=Differing.of(recipe, table))

    @property
    def class_counts(self) -> Sequence[int]:
        return self.vector[: self.schema.shape.columns]

    @property
    def rows(self) -> int:
        return sum(self.class_counts)

    @property
    def observed(self) -> "Site":
        """The same patients, without any imputed value."""
        return self.before_imputing or self

    def knowing(self, results: Mapping[Callable[["Site"], Any], Any]) -> "Site":
        """An imputed copy, for which `once` gives these results in place of working them out."""
        copy = evolve(self, before_imputing=self)
        copy._workings.update(results.items())
        return copy

    def once(self, work: Callable[["Site"], T]) -> T:
        """The result of `work` on this site, kept so that several questions can share it."""
        if work not in self._workings:
            self._workings[work] = work(self)
        result: T = self._workings[work]
        return result
