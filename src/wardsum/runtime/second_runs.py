"""A data holder's consent to a study: no unasked difference from an earlier one.

Two results that differ by a few patients, or by one site, give those patients away to anyone who
has both. So a holder's store remembers each run that it committed to, and a later run is compared
with those, topic by topic. Consent to a run settles the topics that it covers.
"""

import hmac
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import NamedTuple

from attrs import asdict, frozen
from cattrs import structure

from wardsum.actors.party import Party
from wardsum.crypto.masks import digest
from wardsum.crypto.paillier import PublicKey
from wardsum.errors import NeedsConsent
from wardsum.models.data.dictionary import fold_text
from wardsum.models.disclosure.rule import require_three_sites
from wardsum.runtime.digests import ALONE, AS_READ
from wardsum.runtime.division import Division, knots_setting
from wardsum.runtime.local import Local
from wardsum.runtime.sites import ReadSite
from wardsum.scenario.settings import Scenario
from wardsum.store.holder import CommittedRun, HolderStore
from wardsum.text import listed

Digests = Mapping[str, Mapping[str, str]]
"""By a column's name, as `CommittedRun.columns` has them."""

_SEALED_DIVISION = b"stored division"

_REFUSALS = {
    "roster": (
        "{holder} has already committed to a sum with other sites, and this roster differs in "
        "{names}. The totals of two rosters differ by a site's own table"
    ),
    "outcome": (
        "{holder} has already committed to a study with another outcome, or other classes, than "
        "{names}{patients}. If few patients' outcomes differ, the two results give their records "
        "away"
    ),
    "cells": (
        "{holder}'s data has changed since an earlier run, in {names}{patients}. The two results "
        "would differ by the patients who were added, withdrawn, corrected or left out for a "
        "missing value, and so give their records away"
    ),
    "feature": (
        "{holder} has already committed to a study with other cuts, levels, order or recoding of "
        "{names}{patients}. The two results can differ by a count of very few patients"
    ),
    "setting": (
        "{holder} has already committed to a study with another {names}. The groups of the two "
        "results can differ by very few patients"
    ),
    "unknown": (
        "{holder}'s data or the dictionary has changed since a run of an earlier release, whose "
        "store cannot tell which. If patients or their groups have changed, the two results can "
        "give them away"
    ),
}
"""By the kind of topic. Only the first kind that differs is told, since it explains the others."""
_ADVICE = "To release a second result all the same, {holder} must run with --allow-difference"


class Topic(NamedTuple):
    """Something that two runs both have, and whether they differ in it."""

    kind: str
    key: object
    differing: Sequence[str]
    """The names of what differs. There are none if the runs agree."""
    patients: int = 0
    """The least number of the holder's patients for whom it does, if that can be told."""


@frozen(repr=False)
class Consent:
    """The rules that one hospital or owner holds a study to."""

    me: Party
    scenario: Scenario
    site: ReadSite
    store: HolderStore
    allow_difference: bool
    cloud: bytes | None = None
    """For an owner, the key of the store that it uploads to."""

    def check(self, roster: Sequence[str], with_patients: Sequence[str]) -> None:
        """A hospital's rules. Raises Refused."""
        require_three_sites(with_patients, self.site.schema.recipe.min_cell)
        self.check_differences(roster)

    def check_differences(self, roster: Sequence[str]) -> None:
        """Raises Refused."""
        found = [] if self.allow_difference else list(self._differences(self._run(roster)))
        for kind, text in _REFUSALS.items():
            if topics := [each for each in found if each.kind == kind]:
                names = dict.fromkeys(name for each in topics for name in each.differing)
                least = min(each.patients for each in topics)
                patients = f", for at least {least:,} of its patients" if least else ""
                words = partial(
                    f"{text}. {_ADVICE}".format, holder=self.me.name, names=listed([*names])
                )
                raise NeedsConsent(words(patients=patients), for_others=words(patients=""))

    def bind(self, roster: Sequence[str]) -> None:
        self.store.commit(self._run(roster))

    def _differences(self, run: CommittedRun) -> Iterator[Topic]:
        earlier, now = self.store.runs(), self._unsealed(run)
        described = {each.data for each in (*earlier, run) if each.division}
        settled = set()
        for past in reversed(earlier):
            then = self._unsealed(past)
            renamed = _earlier_names(past.columns or {}, run.columns or {})
            topics = list(_of_settings(then, now, renamed))
            # A cloud holds back a replaced upload itself, and only it knows if it has answered.
            if run.cloud is None or past.cloud != run.cloud:
                topics += [*_of_sites(past, run), *_of_patients(past, then, run, now, renamed)]
            if now and past.columns != {}:
                is_known = then is not None or past.data in described
                topics.append(Topic("unknown", None, () if is_known else ["the study"]))
            yield from (each for each in topics if each.differing and each[:2] not in settled)
            if past.consented:
                settled |= {each[:2] for each in topics}

    def _run(self, roster: Sequence[str]) -> CommittedRun:
        # Keyed or sealed, so that whoever steals the store alone can test no guess at a patient.
        me, site = self.me, self.site
        key = digest([b"column digests", me.identity.signing_key])
        sealed = None
        if site.columns:
            division = json.dumps(asdict(Division.of(self.scenario, site.unrounded)))
            sealed = me.identity.public.seal(division.encode(), _SEALED_DIVISION)
        return CommittedRun(
            roster={name: me.directory[name].verifying_key.hex() for name in roster},
            data=site.digest,
            columns={
                name: {k: hmac.digest(key, x.to_bytes(16), "sha256").hex() for k, x in sums.items()}
                for name, sums in site.columns.items()
            },
            division=sealed,
            cloud=self.cloud,
            consented=self.allow_difference,
        )

    def _unsealed(self, run: CommittedRun) -> Division | None:
        if run.division is None:
            return None
        try:
            written = self.me.identity.unseal(run.division, _SEALED_DIVISION)
        except ValueError:  # it has new keys, so all its digests differ too
            return None
        return structure(json.loads(written), Division)


def commit_to_upload(me: Party, scenario: Scenario, local: Local, key: PublicKey) -> None:
    """An owner's consent to give its data to the store that has this key. Raises Refused."""
    assert local.site is not None
    if local.store and not scenario.noise:
        with closing(HolderStore(local.store)) as store:
            consent = Consent(me, scenario, local.site, store, local.allowed.difference, key.id)
            consent.check_differences(scenario.holders)
            consent.bind(scenario.holders)


def _of_sites(past: CommittedRun, run: CommittedRun) -> Iterator[Topic]:
    """Those who joined or left, or have new keys."""
    names = {**past.roster, **run.roster}
    yield Topic("roster", None, [x for x in names if past.roster.get(x) != run.roster.get(x)])


def _of_settings(
    then: Division | None, now: Division | None, renamed: Mapping[str, str]
) -> Iterator[Topic]:
    earlier_names = {knots_setting(new): knots_setting(old) for new, old in renamed.items()}
    if then and now:
        for name, value in now.settings.items():
            if earlier := then.setting(earlier_names.get(name, name)):
                yield Topic("setting", name, [name] if earlier != value else ())


def _of_patients(
    past: CommittedRun,
    then: Division | None,
    run: CommittedRun,
    now: Division | None,
    renamed: Mapping[str, str],
) -> Iterator[Topic]:
    """The cells that both runs use, and how each divides the patients by them."""
    if not (past.columns and run.columns and now):
        return
    moved = now.moved(then) if then else 0
    changed = set()
    for name, digests in run.columns.items():
        for beside, old in past.columns.get(name, {}).items():
            if name != AS_READ and beside in digests:
                differs = old != digests[beside]
                changed |= {name} if differs else set()
                yield Topic("cells", (name, beside), [name] if differs else (), max(1, moved))

    outcome = _outcome(run)
    is_same = outcome == _outcome(past)
    has_same_cells = changed.isdisjoint(outcome)
    if then and is_same and has_same_cells:
        # The same cells may be read as other classes, or another class may be the positive one.
        # One family may also join classes that another keeps apart, and so join other groups.
        is_same = past.columns[AS_READ] == run.columns[AS_READ] and then.classes == now.classes
    yield Topic("outcome", None, () if is_same else outcome, moved)

    if then:
        yield from _of_features(then, now, renamed, by_class=is_same and has_same_cells)


def _of_features(
    then: Division, now: Division, renamed: Mapping[str, str], *, by_class: bool
) -> Iterator[Topic]:
    """Few patients with no value join a group that depends on the feature's type and on the number
    of its bins. So a change in either needs consent, even if it moves no known value."""
    for key, feature in now.features.items():
        name = fold_text(feature.name)
        earlier = then.named(renamed.get(name, name))
        if earlier is None:
            continue
        is_retyped = earlier.is_number != feature.is_number
        yield Topic("feature", name, [feature.name] if is_retyped else ())
        if earlier.is_binned == feature.is_binned:
            patients = feature.moved(earlier, by_class=by_class)
            differs = patients or len(earlier.cells) != len(feature.cells)
            yield Topic("feature", key, [feature.name] if differs else (), patients)


def _earlier_names(past: Digests, now: Digests) -> dict[str, str]:
    """A column that has only been renamed is known by its cells."""
    gone = {frozenset(each.items()): name for name, each in past.items() if name not in now}
    new = {name: frozenset(each.items()) for name, each in now.items() if name not in past}
    return {name: gone[cells] for name, cells in new.items() if cells in gone}


def _outcome(run: CommittedRun) -> list[str]:
    """The outcome's columns, beside which a run's digests were taken."""
    digests = next(iter((run.columns or {}).values()))
    return [name for name in digests if name != ALONE]
