"""One hospital's or owner's consent in the course of a run, and the record that it keeps of it."""

from collections.abc import Sequence, Set

from attrs import evolve

from wardsum.actors.party import Party
from wardsum.errors import Refused
from wardsum.models.disclosure.differencing.shown import Shown
from wardsum.models.disclosure.rule import require_three_sites
from wardsum.runtime.history import ColumnOptions, Record, past_runs, write_earlier
from wardsum.runtime.second_runs import Keys, Objections, is_offline, settings_of
from wardsum.runtime.sites import ReadSite
from wardsum.scenario.settings import Scenario
from wardsum.store.holder import CommittedRun, HolderStore


class SiteConsent:
    """The steps of a run, in their order: `check`, `bind`, `earlier` and `remember`."""

    def __init__(
        self,
        me: Party,
        scenario: Scenario,
        site: ReadSite,
        store: HolderStore,
        cloud: bytes | None = None,
    ) -> None:
        """For an owner, `cloud` is the key of the store that it uploads to."""
        self._me = me
        self._scenario = scenario
        self._site = site
        self._store = store
        self._cloud = cloud
        self._objections = Objections(
            scenario, site, past_runs(store, me.identity), me.identity, cloud
        )
        self._excused: tuple[int, ...] = ()
        self._has_consented = False

    def answered(self, roster: Sequence[str]) -> tuple[bytes, ...]:
        return tuple(sorted(self._objections.comparable(self._keys(roster))))

    def check(self, roster: Sequence[str], with_patients: Sequence[str]) -> None:
        """A hospital's rules. Raises Refused."""
        require_three_sites(with_patients, self._scenario.recipe.min_cell)
        self.check_differences(roster)

    def check_differences(self, roster: Sequence[str], common: Set[bytes] | None = None) -> None:
        """Raises Refused if the study needs its operator's consent, and lacks it."""
        topics = self._objections.topics(self._keys(roster), common)
        if (refusal := self._objections.in_words(topics)) and not self._site.consents:
            raise Refused(refusal)
        self._has_consented = bool(topics)
        self._excused = tuple(
            x.key for x in topics if x.kind == "uncompared" and isinstance(x.key, int)
        )

    def bind(self, roster: Sequence[str]) -> None:
        """Remember the run, before anything of the site's data is sent."""
        # Consent counts only once the run has a result. A cloud can have one from the upload on.
        consented = self._has_consented and (
            is_offline(self._scenario) or bool(self._scenario.noise)
        )
        run = CommittedRun(self._keys(roster), self._site.digest, {}, None, self._cloud, consented)
        self._store.commit(evolve(run, record=self._sealed_record(())))

    def earlier(self, roster: Sequence[str], common: Set[bytes]) -> list[Shown]:
        """The analyses that every site has answered before, in an order that all of them share.

        Raises Refused if this site has others, and its operator does not consent.
        """
        self.check_differences(roster, common)
        comparable = self._objections.comparable(self._keys(roster))
        earlier = [comparable[each] for each in sorted(common)]
        self._me.holds("earlier analyses", write_earlier(earlier).decode())
        return earlier

    def remember(self, shown: Sequence[Shown]) -> None:
        """Add the analyses that are about to be opened to the run's record."""
        named = (evolve(x, analysis=evolve(x.analysis, label=self._scenario.name)) for x in shown)
        if record := self._sealed_record(tuple(named)):
            self._store.complete_last(record, consented=self._has_consented)

    def _keys(self, roster: Sequence[str]) -> Keys:
        return {name: self._me.directory[name].verifying_key.hex() for name in roster}

    def _sealed_record(self, shown: tuple[Shown, ...]) -> bytes | None:
        scenario, site = self._scenario, self._site
        digests = site.digests.get(scenario.codebook)
        if digests is None:  # it has noise, or no store that outlasts the run
            return None
        record = Record(
            codebook=scenario.codebook,
            options=ColumnOptions.of(site.options),
            digests=digests,
            settings=settings_of(scenario),
            classes=sorted(site.class_counts),
            is_offline=is_offline(scenario),
            shown=shown,
            excused=self._excused,
        )
        return record.sealed(self._me.identity)
