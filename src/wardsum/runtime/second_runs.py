"""A data holder's consent to a study, given the studies that it has answered before.

The earlier analyses are normally part of the plan: the study's own program tests the new ones
against them, and needs no consent if they pass. This file has the cases in which that test would
not be enough, or cannot be made. In each of them, the site's operator must consent:

- the other sites, or a setting such as `min_cell`, have changed;
- the data has changed, in a column that both studies use;
- the studies cannot be compared row by row, and the new one does not just repeat an earlier one.
"""

import hmac
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import NamedTuple

from wardsum.crypto.identity import Identity
from wardsum.crypto.masks import digest
from wardsum.models.data.dictionary import Category, column_of, fold_text
from wardsum.models.data.exact import exact_text
from wardsum.models.disclosure.differencing.shown import Shown
from wardsum.models.disclosure.differencing.terms import MAX_COLUMNS, columns_of
from wardsum.models.survival.episodes import time_outcome
from wardsum.models.survival.round_times import MOST_POINTS, quoted_times
from wardsum.runtime.history import PastRun, digest_of
from wardsum.runtime.sites import ReadSite
from wardsum.scenario.agreement import round_settings
from wardsum.scenario.settings import Scenario
from wardsum.text import listed

Keys = Mapping[str, str]
"""Each site of a roster, with its verifying key."""

_REFUSALS = {
    "roster": (
        "{holder} has already committed to a sum with other sites, and this roster differs in "
        "{names}. The totals of two rosters differ by a site's own table"
    ),
    "data": (
        "{holder}'s data has changed since an earlier run, in {names}, or is read in another way. "
        "The two results would differ by the patients who were added, withdrawn, corrected or "
        "recoded, and so give their records away"
    ),
    "setting": (
        "{holder} has already committed to a study with another {names}. The groups of the two "
        "results can differ by very few patients"
    ),
    "uncompared": (
        "{holder}'s data or the dictionary differs from an earlier study's, and the two cannot be "
        "compared row by row, since {names}. If they differ by only a few patients, their results "
        "give those patients away"
    ),
}
"""By the kind of topic. Only the first kind that differs is told, since it explains the others."""
_ADVICE = "To release a second result all the same, {holder} must run with --allow-difference"
_TESTED = ("validation.folds", "outcome.", "cox.")
"""The starts of the settings that the study's own tests cover, wherever those can be made."""


class Topic(NamedTuple):
    """Something that two runs both have, and whether they differ in it."""

    kind: str
    key: object
    differing: Sequence[str]
    """The names of what differs. There are none if the runs agree."""


class Objections:
    """What one site has against a study, from its own file and its own earlier runs."""

    def __init__(
        self,
        scenario: Scenario,
        site: ReadSite,
        runs: Sequence[PastRun],
        identity: Identity,
        cloud: bytes | None = None,
    ) -> None:
        """For an owner, `cloud` is the key of the store that it uploads to."""
        self._scenario = scenario
        self._site = site
        self._runs = runs
        self._identity = identity
        self._cloud = cloud
        self._settings = settings_of(scenario)
        self._columns = set(map(fold_text, scenario.codebook.columns))

    def topics(self, keys: Keys | None, common: Set[bytes] | None = None) -> list[Topic]:
        """The topics in which the study differs from an earlier run.

        `keys` are None if the roster is not known. `common` are the digests of the analyses that
        every site has answered, once those are known.
        """
        found = []
        settled = set()
        for number, past in reversed(list(enumerate(self._runs))):
            topics = list(self._beside(past, number, keys, common))
            found += [each for each in topics if each.differing and each[:2] not in settled]
            # Consent to a run settles its topics, so the runs before it are not held to them.
            if past.stored.consented:
                settled |= {each[:2] for each in topics}
                excused = past.record.excused if past.record else range(number)
                settled |= {("uncompared", each) for each in excused}
        return found

    def in_words(self, topics: Sequence[Topic]) -> str | None:
        for kind, text in _REFUSALS.items():
            if names := [name for each in topics if each.kind == kind for name in each.differing]:
                names = names[:1] if kind == "uncompared" else list(dict.fromkeys(names))
                return f"{text}. {_ADVICE}".format(holder=self._site.name, names=listed(names))
        return None

    def comparable(self, keys: Keys | None) -> dict[bytes, Shown]:
        """The earlier analyses that this site can set the study against, by their digests."""
        latest = {
            each.analysis: each
            for past in self._runs
            if past.record and not self._why_uncompared(past, keys, None)
            for each in past.record.shown
        }
        return {digest_of(each): each for each in latest.values()}

    def _beside(
        self, past: PastRun, number: int, keys: Keys | None, common: Set[bytes] | None
    ) -> Iterator[Topic]:
        # A cloud holds back a replaced upload itself, and only it knows if it has answered.
        is_a_replacement = self._cloud is not None and past.stored.cloud == self._cloud
        if keys is not None and not is_a_replacement:
            roster = past.stored.roster
            names = {**roster, **keys}
            yield Topic("roster", None, [x for x in names if roster.get(x) != keys.get(x)])
        if self._scenario.noise or past.had_noise or not past.has_a_result:
            return
        why = self._why_uncompared(past, keys, common)
        for name, value in self._settings.items():
            earlier = past.settings.get(name, _UNRECORDED.get(name.partition(" of ")[0]))
            if earlier and (why or not name.startswith(_TESTED)) and self._bears_on(past, name):
                yield Topic("setting", name, [name] if earlier != value else [])
        if is_a_replacement:
            return
        changed = self._changed(past) or {}
        for column in (each for each in changed if fold_text(each) in self._columns):
            yield Topic("data", fold_text(column), [column] if changed[column] else [])
        if why and not self._is_a_repeat():
            yield Topic("uncompared", number, [why])

    def _bears_on(self, past: PastRun, setting: str) -> bool:
        """A setting that an earlier run does not list had its default, if that run had any use
        for it. Of a run from before format 4, that cannot be told."""
        if setting in past.settings:
            return True
        return past.record is None and (setting != "outcome.times" or "cox.curves" in past.settings)

    def _changed(self, past: PastRun) -> dict[str, bool] | None:
        """Whether each column of an earlier run has changed. None if that cannot be told."""
        if past.record is None:
            return self._changed_cells(past)
        if (now := self._site.digests.get(past.record.codebook)) is None:
            return None
        changed: dict[str, bool] = {}
        for dictionary, old, new in zip(
            past.record.codebook.dictionaries, past.record.digests, now, strict=True
        ):
            for name, column in zip(
                map(fold_text, dictionary.names), dictionary.columns, strict=True
            ):
                changed[column] = changed.get(column, False) or old[name] != new[name]
        return changed

    def _changed_cells(self, past: PastRun) -> dict[str, bool] | None:
        """The same for a run from before format 4. Its digests are of the rows that it used, so
        they can be compared only with those of a study that has its dictionary and its sums."""
        if not past.stored.columns or past.stored.data != self._site.digest:
            return None
        key = digest([b"column digests", self._identity.signing_key])
        return {
            name: any(
                old != hmac.digest(key, sums[beside].to_bytes(16), "sha256").hex()
                for beside, old in past.stored.columns.get(name, {}).items()
                if beside in sums
            )
            for name, sums in self._site.cell_digests.items()
        }

    def _why_uncompared(
        self, past: PastRun, keys: Keys | None, common: Set[bytes] | None
    ) -> str | None:
        """Why the study cannot be tested against an earlier run, or None if it can."""
        record = past.record
        if record is None:
            return "an earlier release stored that one, and cannot tell which has changed"
        if record.is_offline or is_offline(self._scenario):
            return "a cloud can answer one of them while the owners are offline"
        if keys is not None and past.stored.roster != keys:
            return "that one had other sites"
        if (changed := self._changed(past)) is None:
            columns = listed(record.codebook.columns, 20)
            return f"its file no longer has that one's columns as they were ({columns})"
        if any(changed[x] for outcome in record.codebook.outcomes for x in outcome.columns):
            return "the patients or the outcomes of that one have changed"
        analyses = [*self._scenario.plan.analyses, *(each.analysis for each in record.shown)]
        if any(len(columns_of(each)) > MAX_COLUMNS for each in analyses):
            return f"one of them has over {MAX_COLUMNS} levels, bins and numbers"
        if common is not None:
            own = self.comparable(keys)
            known = {own[each].analysis for each in common}
            if not known.issuperset(each.analysis for each in record.shown):
                return "another site can no longer make that comparison"
        return None

    def _is_a_repeat(self) -> bool:
        """Whether an earlier run had this dictionary, these classes and these rows.

        Before format 4, a change of data cannot be told from one of dictionary. So such a run
        counts only if it was not set aside by consent to a later one.
        """
        classes = sorted(self._site.class_counts)
        is_set_aside = False
        for past in reversed(self._runs):
            is_same = past.stored.data == self._site.digest and past.classes in (None, classes)
            if past.has_a_result and not past.had_noise:
                if is_same and (past.record or not is_set_aside):
                    return True
                is_set_aside |= past.stored.consented
        return False


_ROUND_TIMES = "round times"
_PATIENT = "column in its patient key"
_UNRECORDED = {"outcome.times": _ROUND_TIMES, "privacy.publish": "no", _PATIENT: "none"}
"""The settings that a store from before format 4 may lack, with the values that they then had."""


def is_offline(scenario: Scenario) -> bool:
    """Whether a cloud can open the study's table from its store, with no test by the owners."""
    return bool(scenario.named("cloud")) and scenario.from_table_alone


def settings_of(scenario: Scenario) -> dict[str, str]:
    """The settings that bear on what a study shows, by what a refusal calls them."""
    recipe = scenario.recipe
    settings: dict[str, object] = {
        "privacy.min_cell": recipe.min_cell,
        _PATIENT: [fold_text(recipe.patient)] if recipe.patient else "none",
        # Other folds give a model of the table other bands. A regression's are all the same.
        "validation.folds": scenario.from_table_alone and scenario.folds,
        "cloud.strata": sorted(map(fold_text, scenario.strata)),
        "cloud.approved": scenario.approved_as_text,
        "model to validate": round_settings(scenario)["the model to validate"],
    }
    categories = [each for each in scenario.codebook.features if isinstance(each, Category)]
    published = {column_of(each) for each in categories if each.name in recipe.published}
    for column in map(column_of, categories):
        settings[f"privacy.publish of {fold_text(column)}"] = "yes" if column in published else "no"
    if recipe.dictionary.outcome.kind == "time":
        settings["outcome.horizon"] = time_outcome(recipe).horizon
    if recipe.has_curves:
        round_times = quoted_times(time_outcome(recipe), MOST_POINTS)
        settings["cox.curves"] = [fold_text(recipe.curves or "")]
        settings["outcome.times"] = list(map(exact_text, recipe.times)) or _ROUND_TIMES
        # The unit decides which times are round.
        settings["outcome.unit"] = not recipe.times and list(map(exact_text, round_times))
    return {name: str(value) for name, value in settings.items() if value}
