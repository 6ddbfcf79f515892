"""A hospital's store: the runs that it has committed to, and the privacy budget it has spent."""

import json
from collections.abc import Mapping
from pathlib import Path

from attrs import frozen

from wardsum.store import answers
from wardsum.store.database import decoding, open_database

_APPLICATION = int.from_bytes(b"wdsH")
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


@frozen
class CommittedRun:
    """What a hospital remembers of a run."""

    roster: Mapping[str, str]
    """Each hospital's name and verifying key, since anyone can give an old name to a new party."""
    data: bytes
    """A digest of the dictionary together with the rows."""
    columns: Mapping[str, Mapping[str, str]] | None
    """For each column, keyed digests of its cells: alone, under "", and beside the outcome's, under
    that column's name. Format 1 did not keep them."""


class HospitalStore:
    def __init__(self, path: Path | None) -> None:
        self._database = open_database(path, _APPLICATION, _RUNS + answers.TABLES, [_TO_FORMAT_2])
        self.noisy_answers = answers.NoisyAnswers(self._database)

    def close(self) -> None:
        self._database.close()

    @decoding()
    def runs(self) -> list[CommittedRun]:
        """The earliest first."""
        rows = self._database.execute("SELECT roster, data, columns FROM runs ORDER BY rowid")
        return [
            CommittedRun(dict(json.loads(roster)), data, columns and _columns(columns))
            for roster, data, columns in rows.fetchall()
        ]

    def commit(self, run: CommittedRun) -> None:
        with self._database as database:
            database.execute(
                "INSERT INTO runs (roster, data, columns) VALUES (?, ?, ?)",
                [json.dumps(run.roster), run.data, json.dumps(run.columns)],
            )


def _columns(text: str) -> dict[str, dict[str, str]]:
    return {name: dict(digests) for name, digests in json.loads(text).items()}
