"""A data holder's store: the runs that it has committed to, and the privacy budget it has spent."""

import json
from collections.abc import Mapping
from pathlib import Path

from attrs import frozen

from wardsum.store import answers
from wardsum.store.database import decoding, open_database

_APPLICATION = int.from_bytes(b"wdsH")
_FIELDS = "roster, data, columns, division, cloud, consented, record"
_RUNS = """
CREATE TABLE runs (
    roster TEXT NOT NULL, data BLOB NOT NULL, columns TEXT, time TEXT DEFAULT CURRENT_TIMESTAMP
);
"""
_TO_FORMAT_2 = f"""
{_RUNS}
INSERT INTO runs SELECT roster, data, NULL, time FROM commits ORDER BY time, rowid;
DROP TABLE commits;
{answers.TO_FORMAT_2}
"""
_TO_FORMAT_3 = """
ALTER TABLE runs ADD COLUMN division BLOB;
ALTER TABLE runs ADD COLUMN cloud BLOB;
ALTER TABLE runs ADD COLUMN consented INTEGER NOT NULL DEFAULT 1;
"""
"""Format 2 held a run to the latest of each topic alone, as if each run had been consented to."""
_TO_FORMAT_4 = "ALTER TABLE runs ADD COLUMN record BLOB;"


@frozen
class CommittedRun:
    """What a hospital or an owner remembers of a run."""

    roster: Mapping[str, str]
    """Each holder's name and verifying key, since anyone can give an old name to a new party."""
    data: bytes
    """A digest of the dictionary together with the rows."""
    columns: Mapping[str, Mapping[str, str]] | None
    """In formats 2 and 3, keyed digests of each column's cells. There were none under noise."""
    division: bytes | None
    """In format 3, the run's settings and the sizes of its classes, sealed."""
    cloud: bytes | None
    """For an owner, the key of the store that it uploaded to."""
    consented: bool
    """Whether it was allowed to differ from the runs before it."""
    record: bytes | None = None
    """From format 4, what the run read and what it answered, sealed. There is none under noise."""


class HolderStore:
    def __init__(self, path: Path | None) -> None:
        tables = _RUNS + _TO_FORMAT_3 + _TO_FORMAT_4 + answers.TABLES
        self._database = open_database(
            path, _APPLICATION, tables, [_TO_FORMAT_2, _TO_FORMAT_3, _TO_FORMAT_4]
        )
        self.noisy_answers = answers.NoisyAnswers(self._database)

    def close(self) -> None:
        self._database.close()

    @decoding()
    def runs(self) -> list[CommittedRun]:
        """The earliest first."""
        rows = self._database.execute(f"SELECT {_FIELDS} FROM runs ORDER BY rowid").fetchall()
        return [
            CommittedRun(dict(json.loads(roster)), data, columns and _columns(columns), *rest)
            for roster, data, columns, *rest in rows
        ]

    def commit(self, run: CommittedRun) -> None:
        row = [json.dumps(run.roster), run.data, json.dumps(run.columns)]
        with self._database as database:
            database.execute(
                f"INSERT INTO runs ({_FIELDS}) VALUES (?, ?, ?, ?, ?, ?, ?)",
                [*row, run.division, run.cloud, run.consented, run.record],
            )

    def complete_last(self, record: bytes, *, consented: bool) -> None:
        """Replace the record of the run that was committed last, once it says what is answered."""
        query = (
            "UPDATE runs SET record = ?, consented = ? WHERE rowid = (SELECT max(rowid) FROM runs)"
        )
        with self._database as database:
            database.execute(query, [record, consented])


def _columns(text: str) -> dict[str, dict[str, str]]:
    return {name: dict(digests) for name, digests in json.loads(text).items()}
