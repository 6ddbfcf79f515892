"""A hospital's consent to a sum: enough other sites, and no unasked difference from an earlier run.

Two results that differ by a few patients, or by one hospital, give those patients away to anyone
who has both. So a hospital's store remembers each run that it committed to.
"""

import hmac
from collections.abc import Iterator, Mapping, Sequence

from attrs import frozen

from wardsum.actors.party import Party
from wardsum.crypto.masks import digest
from wardsum.errors import Refused
from wardsum.models.disclosure.rule import require_three_sites
from wardsum.runtime.sites import ReadSite
from wardsum.store.hospital import CommittedRun, HospitalStore
from wardsum.text import listed


@frozen(repr=False)
class HospitalConsent:
    """The rules that one hospital holds a roster to."""

    me: Party
    site: ReadSite
    store: HospitalStore
    allow_difference: bool

    def check(self, roster: Sequence[str], with_patients: Sequence[str]) -> None:
        require_three_sites(with_patients, self.site.schema.recipe.min_cell)
        earlier = self.store.runs()
        if earlier and not self.allow_difference:
            for difference in _differences(self.me.name, earlier, self._run(roster)):
                raise Refused(
                    f"{difference}. To release a second result all the same, {self.me.name} must "
                    "run with --allow-difference"
                )

    def bind(self, roster: Sequence[str]) -> None:
        self.store.commit(self._run(roster))

    def _run(self, roster: Sequence[str]) -> CommittedRun:
        # Keyed, so that whoever steals the store alone can test no guess at a column.
        key = digest([b"column digests", self.me.identity.signing_key])
        return CommittedRun(
            roster={name: self.me.directory[name].verifying_key.hex() for name in roster},
            data=self.site.digest,
            columns={
                name: {k: hmac.digest(key, x.to_bytes(16), "sha256").hex() for k, x in sums.items()}
                for name, sums in self.site.columns.items()
            },
        )


def _differences(name: str, earlier: Sequence[CommittedRun], run: CommittedRun) -> Iterator[str]:
    last = earlier[-1]
    if last.roster != run.roster:
        yield (
            f"{name} has already committed to a sum with {listed(list(last.roster), 20)}, and this "
            f"roster differs in {listed(_other_members(last.roster, run.roster))}. The totals of "
            "two rosters differ by a hospital's own table"
        )
    known: dict[tuple[str, str], str] = {}
    for each in earlier:
        known |= _by_pair(each)
    changed = [pair[0] for pair, x in _by_pair(run).items() if known.get(pair, x) != x]
    if changed:
        yield (
            f"{name}'s data has changed since an earlier run, in "
            f"{listed(list(dict.fromkeys(changed)))}. The two results would differ by the "
            "patients who were added, withdrawn, corrected or left out for a missing value, and so "
            "give their records away"
        )
    if run.columns and last.columns is None and run.data not in [each.data for each in earlier]:
        yield (
            f"{name}'s data or the dictionary has changed since a run of wardsum 0.1, whose store "
            "cannot tell which. If patients were added, withdrawn or corrected, the two results "
            "would give their records away"
        )


def _by_pair(run: CommittedRun) -> dict[tuple[str, str], str]:
    columns = (run.columns or {}).items()
    return {(name, beside): x for name, digests in columns for beside, x in digests.items()}


def _other_members(one: Mapping[str, str], other: Mapping[str, str]) -> list[str]:
    """Those who joined or left, or have new keys."""
    return [name for name in {**one, **other} if one.get(name) != other.get(name)]
