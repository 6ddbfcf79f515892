"""The log of noisy answers, which is what keeps a privacy budget.

Noise is stored only in encrypted form: beside a published answer it would give the true counts.
"""

import sqlite3
from collections.abc import Callable, Sequence
from fractions import Fraction

from wardsum.errors import Refused
from wardsum.store.database import decoding, from_blob

TABLES = """
CREATE TABLE noise (question BLOB PRIMARY KEY, noise BLOB NOT NULL, encrypted INTEGER NOT NULL);
CREATE TABLE charges (
    account TEXT, question BLOB, epsilon TEXT NOT NULL, time TEXT DEFAULT CURRENT_TIMESTAMP,
    PRIMARY KEY (account, question)
);
"""
TO_FORMAT_2 = "ALTER TABLE noise ADD COLUMN encrypted INTEGER NOT NULL DEFAULT 0;"


class NoisyAnswers:
    """What each account has paid for, and the noise of each question."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def encrypt_old_noise(self, encrypt: Callable[[Sequence[int]], bytes]) -> None:
        """Finish the upgrade from format 1, which kept noise in the clear."""
        clear = self._database.execute("SELECT question, noise FROM noise WHERE NOT encrypted")
        rows = [(encrypt(from_blob(noise)), question) for question, noise in clear.fetchall()]
        with self._database as database:
            database.executemany(
                "UPDATE noise SET noise = ?, encrypted = 1 WHERE question = ?", rows
            )

    def noise_of(self, question: bytes) -> bytes | None:
        """A question has the same noise whoever asks it, so that answers cannot be averaged."""
        query = "SELECT noise FROM noise WHERE question = ?"
        row = self._database.execute(query, [question]).fetchone()
        return row[0] if row else None

    def charge(
        self, account: str, question: bytes, noise: bytes, epsilon: Fraction, budget: Fraction
    ) -> None:
        """Pay for a question, once for each account, and keep its encrypted noise."""
        query = "SELECT question, epsilon FROM charges WHERE account = ?"
        paid = dict(self._database.execute(query, [account]))
        with decoding():
            spent = sum(map(Fraction, paid.values()), Fraction(0))
        if question not in paid and spent + epsilon > budget:
            raise Refused(
                f"{account} has spent ε = {float(spent):g} of privacy.budget = {float(budget):g}, "
                f"and a new answer costs {float(epsilon):g}"
            )
        with self._database as database:
            database.execute("INSERT OR IGNORE INTO noise VALUES (?, ?, 1)", [question, noise])
            database.execute(
                "INSERT OR IGNORE INTO charges (account, question, epsilon) VALUES (?, ?, ?)",
                [account, question, str(epsilon)],
            )
