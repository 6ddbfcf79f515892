"""What a hospital or an owner remembers of its earlier runs.

A run's record holds no patient. It has the definitions of what was read and answered, so that a
later study can read the file in the same way again, and be compared with it row by row. It is
sealed, so that whoever steals the store alone can test no guess against its digests.
"""

import json
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing
from fractions import Fraction
from pathlib import Path
from typing import Any

from attrs import evolve, field, frozen

from wardsum.crypto.identity import Identity
from wardsum.errors import InputError
from wardsum.models.data.dictionary import Codebook
from wardsum.models.disclosure.differencing.shown import Shown
from wardsum.models.model_format import converter
from wardsum.runtime.digests import Digests
from wardsum.scenario.agreement import digest_json
from wardsum.store.holder import CommittedRun, HolderStore
from wardsum.tables.options import FileOptions

_SEALED_RECORD = b"stored record"
_SEALED_DIVISION = b"stored division"


@frozen(kw_only=True)
class ColumnOptions:
    """Those of a site's `[files]` keys that are about single columns."""

    rename: Mapping[str, str] = field(factory=dict)
    positions: Mapping[str, int] = field(factory=dict)
    recode: Mapping[str, Mapping[str, str]] = field(factory=dict)
    scale: Mapping[str, Fraction] = field(factory=dict)
    labelled: Mapping[str, str] = field(factory=dict)

    @classmethod
    def of(cls, options: FileOptions) -> "ColumnOptions":
        return cls(
            rename=options.rename,
            positions=options.positions,
            recode=options.recode,
            scale=options.scale,
            labelled=options.labelled,
        )

    def beneath(
        self, now: FileOptions, columns: Sequence[str], wanted: Sequence[str]
    ) -> FileOptions:
        """The options with which to read an earlier study's `wanted` columns again.

        Today's options stand for the `columns` of today's study, so that a change in how one of
        those is read shows as a change in the data. These earlier ones stand for any other.
        """

        def merged(earlier: Mapping[str, Any], present: Mapping[str, Any]) -> dict[str, Any]:
            return {name: x for name, x in earlier.items() if name not in columns} | dict(present)

        renamed = {old: new for old, new in self.rename.items() if new not in columns}
        return evolve(
            now,
            rename=renamed | {old: new for old, new in now.rename.items() if new in wanted},
            positions=merged(self.positions, now.positions),
            recode=merged(self.recode, now.recode),
            scale=merged(self.scale, now.scale),
            labelled=merged(self.labelled, now.labelled),
            # These only turn an error into a row that is left out, as the earlier study may have.
            other_classes="skip",
            without_time="skip",
        )


@frozen(kw_only=True, repr=False)
class Record:
    """What one run read at this site, and what it answered."""

    codebook: Codebook
    options: ColumnOptions
    digests: list[Digests]
    """For each outcome, of the rows that have it."""
    settings: dict[str, str]
    """Those that bear on what was shown, by what a refusal calls them."""
    classes: list[int]
    """The site's own patients in each class, from the fewest."""
    is_offline: bool
    """A cloud answers from its table, so the site does not know what that showed."""
    shown: tuple[Shown, ...] = ()
    excused: tuple[int, ...] = ()
    """The earlier runs, by position, with which its operator allowed it to go uncompared."""

    def sealed(self, identity: Identity) -> bytes:
        text = json.dumps(converter.unstructure(self))
        return identity.public.seal(text.encode(), _SEALED_RECORD)


@frozen(repr=False)
class PastRun:
    """An earlier run, as far as the site's store tells of it."""

    stored: CommittedRun
    record: Record | None
    """None if an earlier release stored it, if it had noise, or if the site has new keys."""
    settings: Mapping[str, str]
    classes: Sequence[int] | None

    @property
    def had_noise(self) -> bool:
        return self.stored.record is None and self.stored.columns == {}

    @property
    def has_a_result(self) -> bool:
        """Whether anything may have been opened. A study that was refused has no result."""
        return not self.record or self.record.is_offline or bool(self.record.shown)


def past_runs(store: HolderStore, identity: Identity) -> list[PastRun]:
    """The earliest first."""

    def unsealed(sealed: bytes | None, context: bytes) -> Any:
        try:
            return sealed and json.loads(identity.unseal(sealed, context))
        except ValueError:  # the site has new keys
            return None

    runs = []
    for each in store.runs():
        if written := unsealed(each.record, _SEALED_RECORD):
            record = converter.structure(written, Record)
            runs.append(PastRun(each, record, record.settings, record.classes))
        elif division := unsealed(each.division, _SEALED_DIVISION):
            runs.append(PastRun(each, None, division["settings"], sorted(division["classes"])))
        else:
            runs.append(PastRun(each, None, {}, None))
    return runs


def history_at(path: Path, identity: Identity) -> list[PastRun]:
    """The runs in the store at this path, which need not exist yet."""
    if not path.exists():
        return []
    try:
        with closing(HolderStore(path)) as store:
            return past_runs(store, identity)
    except sqlite3.Error as error:
        raise InputError(f"cannot use {path}: {error}") from None


def digest_of(shown: Shown) -> bytes:
    """The same at every site that answered this analysis, whatever it calls its study."""
    unnamed = evolve(shown, analysis=evolve(shown.analysis, name="", label=""))
    return digest_json(converter.unstructure(unnamed))


def write_earlier(earlier: Sequence[Shown]) -> bytes:
    """For a transcript or a trace, whose reader must ask the same questions."""
    return json.dumps([*map(converter.unstructure, earlier)]).encode() if earlier else b""


def read_earlier(written: bytes) -> list[Shown]:
    return converter.structure(json.loads(written), list[Shown]) if written else []
