"""The cloud's store: ciphertexts, its key shares, waiting letters and a log of its answers."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from attrs import frozen

from wardsum.crypto.paillier import Ciphertext, PublicKey
from wardsum.crypto.split_key import KeyShare
from wardsum.errors import InputError
from wardsum.store import answers
from wardsum.store.database import decoding, from_blob, open_database, to_blob

_APPLICATION = int.from_bytes(b"wdsC")
_TABLES = """
CREATE TABLE study (id BLOB NOT NULL, key BLOB NOT NULL, signature BLOB NOT NULL);
CREATE TABLE shares (researcher TEXT PRIMARY KEY, share BLOB NOT NULL);
CREATE TABLE letters (
    sender TEXT, recipient TEXT, topic BLOB, sealed BLOB NOT NULL, signature BLOB NOT NULL,
    PRIMARY KEY (sender, recipient, topic)
);
CREATE TABLE uploads (
    owner TEXT PRIMARY KEY, batch INTEGER NOT NULL, edition BLOB NOT NULL, bins BLOB NOT NULL,
    total BLOB NOT NULL, records INTEGER NOT NULL, joined INTEGER NOT NULL,
    has_patients INTEGER NOT NULL, terms TEXT
);
CREATE TABLE parts (batch INTEGER, number INTEGER, part BLOB NOT NULL, PRIMARY KEY (batch, number));
CREATE TABLE exact_answers (
    researcher TEXT, question TEXT, owner TEXT, edition BLOB, time TEXT DEFAULT CURRENT_TIMESTAMP
);
CREATE TABLE allowed (
    researcher TEXT, owner TEXT, edition BLOB, UNIQUE (researcher, owner, edition)
);
"""
_DERIVED_TABLES = """
CREATE TABLE tests (question TEXT PRIMARY KEY, verdict BLOB NOT NULL, tables BLOB NOT NULL);
CREATE TABLE transcripts (
    sender TEXT, recipient TEXT, topic BLOB, sealed BLOB NOT NULL, signature BLOB NOT NULL,
    PRIMARY KEY (recipient, topic)
);
"""
"""What was worked out from the present uploads, and goes when one of them changes."""
_TO_FORMAT_2 = f"""
ALTER TABLE uploads ADD COLUMN joined INTEGER NOT NULL DEFAULT 0;
ALTER TABLE uploads ADD COLUMN has_patients INTEGER NOT NULL DEFAULT 1;
ALTER TABLE uploads ADD COLUMN terms TEXT;
DROP TABLE strata_tests;
{_DERIVED_TABLES}
{answers.TO_FORMAT_2}
"""
_TO_FORMAT_3 = """
DELETE FROM tests WHERE (SELECT count(*) FROM uploads) > 1;
DELETE FROM transcripts WHERE (SELECT count(*) FROM uploads) > 1;
"""
"""Format 2 tested several owners' pooled counts alone, so its groups may be thin."""

StoredLetter = tuple[str, str, bytes, bytes, bytes]
"""Sender, recipient, topic, sealed content and signature."""


@frozen(repr=False)
class Upload:
    """One owner's stored data."""

    batch: int
    """Names its parts. Parts whose batch is in no upload are unfinished, and count for nothing."""
    edition: bytes
    """Equal for two uploads of the same data, and shows nothing else."""
    bins: Sequence[int]
    total: Sequence[Ciphertext]
    records: int
    joined: bool
    """A sole owner has joined its small groups already."""
    has_patients: bool
    terms: str
    """What its owner agreed that it may be used for, as JSON."""


class AnotherStudy(InputError):
    """A store holds the uploads of another study than the one that it is opened for."""


class CloudStore:
    """`study` is a digest of all that the ciphertexts depend on. Uploads of format 1 carry no
    terms, so they are bound to the `terms` under which they are first opened."""

    def __init__(self, path: Path | None, study: bytes, terms: str) -> None:
        tables = _TABLES + _DERIVED_TABLES + answers.TABLES
        self._database = open_database(path, _APPLICATION, tables, [_TO_FORMAT_2, _TO_FORMAT_3])
        self.noisy_answers = answers.NoisyAnswers(self._database)
        self._study = study
        self.key: PublicKey | None = None
        self.key_signature = b""
        try:
            self._resume(path, terms)
        except BaseException:
            self.close()
            raise

    def _resume(self, path: Path | None, terms: str) -> None:
        """Read the study's key, and drop any upload that was cut off."""
        if row := self._database.execute("SELECT id, key, signature FROM study").fetchone():
            if row[0] != self._study:
                raise AnotherStudy(
                    f"{path} holds a study with another dictionary, model, layout, bound, ε or "
                    "set of owners. Restore the scenario, or move that file away to start a new "
                    "store. Keep the owners' state, by which they know their earlier studies"
                )
            with decoding():
                self.key, self.key_signature = PublicKey(*from_blob(row[1])), row[2]
        with self._database as database:
            database.execute("DELETE FROM parts WHERE batch NOT IN (SELECT batch FROM uploads)")
            database.execute("UPDATE uploads SET terms = ? WHERE terms IS NULL", [terms])
        (last,) = self._database.execute("SELECT max(batch) FROM uploads").fetchone()
        self._last_batch: int = last or 0

    def close(self) -> None:
        self._database.close()

    def keep_deal(
        self,
        key: PublicKey,
        signature: bytes,
        shares: Mapping[str, KeyShare],
        letters: Iterable[StoredLetter],
    ) -> None:
        with self._database as database:
            stored_key = to_blob([key.n, key.fixed_base])
            database.execute(
                "INSERT INTO study VALUES (?, ?, ?)", [self._study, stored_key, signature]
            )
            database.executemany(
                "INSERT INTO shares VALUES (?, ?)",
                [(name, to_blob([share.exponent])) for name, share in shares.items()],
            )
            self._post(letters)
        self.key, self.key_signature = key, signature

    @decoding()
    def share(self, researcher: str) -> KeyShare | None:
        query = "SELECT share FROM shares WHERE researcher = ?"
        row = self._database.execute(query, [researcher]).fetchone()
        return KeyShare(self.key, *from_blob(row[0])) if row and self.key else None

    def letters(self, recipient: str, topic: bytes) -> list[StoredLetter]:
        query = "SELECT * FROM letters WHERE recipient = ? AND topic = ?"
        return self._database.execute(query, [recipient, topic]).fetchall()

    def new_batch(self) -> int:
        self._last_batch += 1
        return self._last_batch

    def add_part(self, batch: int, number: int, part: Sequence[Ciphertext]) -> None:
        with self._database as database:
            database.execute(
                "INSERT INTO parts VALUES (?, ?, ?)", [batch, number, ciphertext_blob(part)]
            )

    def abandon(self, batch: int) -> None:
        with self._database as database:
            database.execute("DELETE FROM parts WHERE batch = ?", [batch])

    def finish_upload(
        self, owner: str, upload: Upload, letters: Iterable[StoredLetter], allowed: Iterable[str]
    ) -> None:
        """One transaction puts this upload in place of the owner's last, so none counts twice."""
        total = ciphertext_blob(upload.total)
        row = [owner, upload.batch, upload.edition, to_blob(upload.bins), total]
        row += [upload.records, upload.joined, upload.has_patients, upload.terms]
        same = "SELECT total FROM uploads WHERE (owner, edition, joined, terms) = (?, ?, ?, ?)"
        with self._database as database:
            version = [owner, upload.edition, upload.joined, upload.terms]
            earlier = database.execute(same, version).fetchone()
            # The same data may come with more to test than an upload of format 2 had.
            if not earlier or len(from_blob(earlier[0])) != len(upload.total):
                database.execute("DELETE FROM tests")
                database.execute("DELETE FROM transcripts")
            database.execute(
                "DELETE FROM parts WHERE batch IN (SELECT batch FROM uploads WHERE owner = ?)",
                [owner],
            )
            database.execute("REPLACE INTO uploads VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
            database.executemany(
                "INSERT OR IGNORE INTO allowed VALUES (?, ?, ?)",
                [(researcher, owner, upload.edition) for researcher in allowed],
            )
            self._post(letters)

    def owners(self) -> set[str]:
        return {owner for (owner,) in self._database.execute("SELECT owner FROM uploads")}

    def uploads(self) -> dict[str, Upload]:
        rows = self._database.execute("SELECT * FROM uploads ORDER BY owner").fetchall()
        return {
            owner: Upload(
                batch,
                edition,
                from_blob(bins),
                self.read(total),
                n,
                bool(joined),
                bool(held),
                terms,
            )
            for owner, batch, edition, bins, total, n, joined, held, terms in rows
        }

    def records(self, upload: Upload, width: int) -> Iterator[list[Ciphertext]]:
        """An upload's records, of `width` ciphertexts each, a part at a time."""
        query = "SELECT part FROM parts WHERE batch = ? ORDER BY number"
        for (blob,) in self._database.execute(query, [upload.batch]):
            part = self.read(blob)
            yield from (part[start : start + width] for start in range(0, len(part), width))

    def log_exact_answer(self, researcher: str, question: str) -> None:
        with self._database as database:
            database.execute(
                "INSERT INTO exact_answers (researcher, question, owner, edition) "
                "SELECT ?, ?, owner, edition FROM uploads",
                [researcher, question],
            )

    def replaced_without_consent(self, researcher: str) -> list[str]:
        """Owners whose data has changed since anyone had an exact answer, and who have not allowed
        this researcher another. Researchers can compare their answers."""
        query = """
            SELECT DISTINCT u.owner FROM uploads u JOIN exact_answers a USING (owner)
            WHERE a.edition != u.edition AND (u.owner, u.edition) NOT IN
                (SELECT owner, edition FROM allowed WHERE researcher = :name)
        """
        return [owner for (owner,) in self._database.execute(query, {"name": researcher})]

    def tested(self, question: str) -> tuple[bytes, list[Ciphertext]] | None:
        """What blind tests on the present uploads found, and the tables that were joined by it."""
        query = "SELECT verdict, tables FROM tests WHERE question = ?"
        row = self._database.execute(query, [question]).fetchone()
        return (row[0], self.read(row[1])) if row else None

    def keep_tested(self, question: str, verdict: bytes, tables: Sequence[Ciphertext]) -> None:
        with self._database as database:
            database.execute(
                "INSERT INTO tests VALUES (?, ?, ?)", [question, verdict, ciphertext_blob(tables)]
            )

    def transcripts(self, recipient: str, topic: bytes) -> list[StoredLetter]:
        """The sealed answers of the rounds that were held on the present uploads, if any were."""
        query = "SELECT * FROM transcripts WHERE recipient = ? AND topic = ?"
        return self._database.execute(query, [recipient, topic]).fetchall()

    def keep_transcripts(self, letters: Iterable[StoredLetter]) -> None:
        with self._database as database:
            database.executemany("REPLACE INTO transcripts VALUES (?, ?, ?, ?, ?)", letters)

    def _post(self, letters: Iterable[StoredLetter]) -> None:
        self._database.executemany("REPLACE INTO letters VALUES (?, ?, ?, ?, ?)", letters)

    def read(self, blob: bytes) -> list[Ciphertext]:
        """The inverse of `ciphertext_blob`."""
        if self.key is None:
            raise sqlite3.DatabaseError("it has uploads but no key. Restore it from a backup")
        return [Ciphertext(self.key, value) for value in from_blob(blob)]


def ciphertext_blob(ciphertexts: Sequence[Ciphertext]) -> bytes:
    return to_blob([ciphertext.value for ciphertext in ciphertexts])
