"""`split_by`: a party for each value in one column of a file."""

import re
from collections.abc import Mapping
from pathlib import Path

from attrs import evolve

from wardsum.errors import DataError
from wardsum.models.data.dictionary import Dictionary, fold_text
from wardsum.scenario import keys
from wardsum.scenario.settings import DataSource
from wardsum.scenario.structuring import Place
from wardsum.scenario.toml_writing import literal
from wardsum.tables.frame import Frame
from wardsum.tables.options import Split
from wardsum.tables.reader import DataFile

StandIns = Mapping[str, Path | Frame]
"""Rows to read in place of a file, by the name of its table under `[parties]`."""

_LONGEST_NAME = 63


def split_source(
    whole: DataSource,
    party: keys.Party,
    place: Place,
    dictionary: Dictionary | None,
    stand_ins: StandIns,
) -> DataSource:
    """The source with its sites, which the file gives unless the table lists them.

    If they cannot be known, that is reported, and it has no parties.
    """
    unknown = evolve(whole, parties=())
    place.forbid(["count"], "give count or split_by, not both")
    if dictionary is None or party.split_by is None:
        return unknown
    if fold_text(party.split_by) in map(fold_text, dictionary.outcome.columns):
        place.report("split_by", "names the outcome, and not a column of sites")
        return unknown
    features = {fold_text(name): name for name in dictionary.columns}
    split = Split(whole.entry, features.get(fold_text(party.split_by), party.split_by))
    origin = stand_ins.get(whole.entry, whole.path)
    if party.split_into:
        values = party.split_into
    elif origin is None:
        place.report("split_by", "needs data, the file to split, or its values in split_into")
        return unknown
    else:
        try:
            file = DataFile(origin, dictionary, evolve(whole.options, split=split))
            values = file.site_values(keys.MAX_PARTIES)
        except DataError as error:
            place.report("split_by", str(error))
            return unknown
    options = evolve(whole.options, split=evolve(split, values=values))
    names = (_party_name(whole.entry, value) for value in values)
    return evolve(whole, options=options, parties=tuple(names))


def listing_override(split: Split) -> str:
    """The `--set` with which a scenario has these sites wherever its file is not at hand."""
    return f"parties.{literal(split.entry)}.split_into={literal(split.values)}"


def _party_name(entry: str, value: str) -> str:
    return re.sub(r"[^\w -]", "_", f"{entry}-{value}")[:_LONGEST_NAME].strip()
