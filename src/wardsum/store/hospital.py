"""A hospital's memory: whom its data was summed with, and what privacy budget it has spent."""

import json
from collections.abc import Mapping
from pathlib import Path

from attrs import frozen

from wardsum.errors import Refused
from wardsum.store import answers
from wardsum.store.database import open_database

FORMAT = 1
_APPLICATION = int.from_bytes(b"wdsH")
_TABLES = """
CREATE TABLE commits (
    data BLOB PRIMARY KEY, roster TEXT NOT NULL, time TEXT DEFAULT CURRENT_TIMESTAMP
);
"""

Roster = Mapping[str, str]
"""Each hospital's name and verifying key, since anyone can give an old name to a new party."""


class HospitalStore:
    def __init__(self, path: Path | None) -> None:
        self._database = open_database(path, _APPLICATION, FORMAT, _TABLES + answers.TABLES)
        self.noisy_answers = answers.NoisyAnswers(self._database)

    def close(self) -> None:
        self._database.close()

    def committed(self, data: bytes) -> Roster | None:
        row = self._database.execute("SELECT roster FROM commits WHERE data = ?", [data]).fetchone()
        return json.loads(row[0]) if row else None

    def commit(self, data: bytes, roster: Roster) -> None:
        with self._database as database:
            insert = "INSERT OR IGNORE INTO commits (data, roster) VALUES (?, ?)"
            database.execute(insert, [data, json.dumps(roster)])


@frozen
class Commitment:
    """One hospital's data may be in the total of one roster only."""

    store: HospitalStore
    hospital: str
    data: bytes
    """A digest of the dictionary and of the hospital's own rows."""

    def check(self, roster: Roster) -> None:
        earlier = self.store.committed(self.data)
        if earlier is not None and earlier != roster:
            raise Refused(
                f"{self.hospital} has already committed this data to a sum with "
                f"{', '.join(earlier)}. Only that same roster, with the same keys, may retry: "
                "the totals of two rosters would differ by a hospital's data"
            )

    def bind(self, roster: Roster) -> None:
        self.check(roster)
        self.store.commit(self.data, roster)
