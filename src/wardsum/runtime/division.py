"""How a study divides one site's patients, and by how many of them two divisions differ.

A division holds no row, only the site's own counts. So two of them show a least number of patients
who are treated differently. That errs on the safe side: the fewer they are, the more two results
give away.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, chain, zip_longest

from attrs import frozen

from wardsum.models.data.dictionary import Number, fold_text
from wardsum.models.data.exact import exact_text
from wardsum.models.data.outcomes import TimeOutcome
from wardsum.models.data.site import Site
from wardsum.models.data.totals import Counts, Moments, pooled
from wardsum.models.fits.family import TableFamily
from wardsum.models.survival.round_times import MOST_POINTS, quoted_times
from wardsum.scenario.settings import Scenario

_ROUND_TIMES = "round times"


@frozen(repr=False)
class FeatureDivision:
    """One feature's part of a site's table."""

    name: str
    cuts: tuple[str, ...] | None
    cells: tuple[tuple[int, ...], ...]
    """Patients by bin and class. A number with moments has one bin, of its known values."""
    sums: tuple[int, ...] = ()
    """For such a number, the sum of its values and that of their squares."""

    @classmethod
    def of(
        cls, name: str, statistics: Counts | Sequence[Moments], positive: int | None
    ) -> "FeatureDivision":
        if isinstance(statistics, Counts):
            cuts = statistics.bins.cuts
            written = None if cuts is None else tuple(map(exact_text, cuts))
            return cls(name, written, tuple(_in_order(x, positive) for x in statistics.cells))
        whole = pooled(statistics)
        known = _in_order([each.count for each in statistics], positive)
        return cls(name, None, (known,), (int(whole.total), int(whole.squares)))

    @property
    def is_binned(self) -> bool:
        return not self.sums

    @property
    def is_number(self) -> bool:
        return self.cuts is not None or not self.is_binned

    def moved(self, other: "FeatureDivision", *, by_class: bool) -> int:
        """The least number of the same patients that the two treat differently."""
        if self.cuts != other.cuts:
            edges = [{0, *accumulate(map(sum, each.cells))} for each in (self, other)]
            if between := min(chain(_gaps(*edges), _gaps(*edges[::-1])), default=0):
                return between
            if len(self.cells) != len(other.cells):  # by a cut that parts nobody here
                return 0
        if by_class:
            counts = [list(chain(*each.cells)) for each in (self, other)]
        else:
            counts = [list(map(sum, each.cells)) for each in (self, other)]
        return _distance(*counts) or int(_unscaled(*self.sums) != _unscaled(*other.sums))


@frozen(repr=False)
class Division:
    """All that decides which of a site's patients a study counts together."""

    classes: tuple[int, ...]
    features: Mapping[str, FeatureDivision]
    """By name and kind, since one family bins a number and another sums it."""
    settings: Mapping[str, str]
    """Those of the scenario's that bear on the groups, by what a refusal calls them."""

    @classmethod
    def of(cls, scenario: Scenario, site: Site) -> "Division":
        totals = site.schema.read(site.vector)
        positive = scenario.recipe.positive
        features = {}
        for name, statistics in totals.features.items():
            kind = "bins" if isinstance(statistics, Counts) else "moments"
            features[f"{kind} of {fold_text(name)}"] = FeatureDivision.of(
                name, statistics, positive
            )
        settings = {
            **_of_follow_up(scenario),
            **_of_knots(scenario),
            "privacy.min_cell": scenario.recipe.min_cell,
            # Other folds give a model of the table other bands. A regression's are all the same.
            "validation.folds": isinstance(scenario.family, TableFamily) and scenario.folds,
            "cloud.strata": sorted(map(fold_text, scenario.strata)),
            "cloud.approved": scenario.approved_as_text,
            "model to validate": scenario.round_settings["the model to validate"],
        }
        classes = _in_order(totals.class_counts, positive)
        return cls(classes, features, {k: str(x) for k, x in settings.items() if x})

    def setting(self, name: str) -> str | None:
        """One of `settings`. Curves that were stored with no `outcome.times` had round times."""
        has_round_times = name == "outcome.times" and "cox.curves" in self.settings
        return self.settings.get(name, _ROUND_TIMES if has_round_times else None)

    def named(self, name: str) -> FeatureDivision | None:
        """The feature that has this folded name, of either kind."""
        return self.features.get(f"bins of {name}") or self.features.get(f"moments of {name}")

    def moved(self, other: "Division") -> int:
        """The least number of patients who are in only one of two studies, or in another class."""
        if len(self.classes) != len(other.classes):
            return abs(sum(self.classes) - sum(other.classes))
        alike = (
            each.moved(theirs, by_class=True)
            for key, each in self.features.items()
            if (theirs := other.features.get(key)) and theirs.cuts == each.cuts
        )
        return max([_distance(self.classes, other.classes), *alike])


def _of_follow_up(scenario: Scenario) -> dict[str, object]:
    """Two sets of curves are joined at different times, and so can differ by one event."""
    outcome = scenario.dictionary.outcome
    if not isinstance(outcome, TimeOutcome):
        return {}
    if scenario.family.name != "cox" or scenario.given:
        return {"outcome.horizon": outcome.horizon}
    round_times = quoted_times(outcome, MOST_POINTS)
    return {
        "outcome.horizon": outcome.horizon,
        "cox.curves": [fold_text(scenario.recipe.curves or "")],
        "outcome.times": list(map(exact_text, scenario.recipe.times)) or _ROUND_TIMES,
        # The unit decides which times are round.
        "outcome.unit": not scenario.recipe.times and list(map(exact_text, round_times)),
    }


def _of_knots(scenario: Scenario) -> dict[str, object]:
    """Knots that are given as values, since two such splines can differ by one patient."""
    numbers = (each for each in scenario.dictionary.features if isinstance(each, Number))
    return {knots_setting(each.name): list(map(exact_text, each.knots or ())) for each in numbers}


def knots_setting(feature: str) -> str:
    return f"features.{fold_text(feature)}.knots"


def _in_order(by_class: Sequence[int], positive: int | None) -> tuple[int, ...]:
    """With the positive class last, as some families have it anyway."""
    order = sorted(range(len(by_class)), key=lambda column: column == positive)
    return tuple(by_class[column] for column in order)


def _unscaled(total: int = 0, squares: int = 0) -> tuple[int, int]:
    """The sums without the zeros that a number's `decimals` put after every value."""
    while squares and total % 10 == 0 and squares % 100 == 0:
        total //= 10
        squares //= 100
    return total, squares


def _distance(one: Sequence[int], other: Sequence[int]) -> int:
    """The fewest patients who must come, go or move to turn some counts into others."""
    changes = [x - y for x, y in zip_longest(one, other, fillvalue=0)]
    return max(sum(x for x in changes if x > 0), -sum(x for x in changes if x < 0))


def _gaps(edges: set[int], others: set[int]) -> Iterator[int]:
    """For each edge that the others lack, the patients between it and the nearest of them."""
    return (min(abs(edge - other) for other in others) for edge in edges - others)
