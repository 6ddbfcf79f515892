"""The log of noisy answers, which is what keeps a privacy budget."""

import sqlite3
from fractions import Fraction

from wardsum.crypto.noise import Noise
from wardsum.errors import Refused
from wardsum.store.database import from_blob, to_blob

TABLES = """
CREATE TABLE noise (question BLOB PRIMARY KEY, noise BLOB NOT NULL);
CREATE TABLE charges (
    account TEXT, question BLOB, epsilon TEXT NOT NULL, time TEXT DEFAULT CURRENT_TIMESTAMP,
    PRIMARY KEY (account, question)
);
"""


class NoisyAnswers:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def charge(
        self, account: str, question: bytes, noise: Noise, budget: Fraction, slots: int
    ) -> list[int]:
        """Pay for a question, and get its noise.

        A question has the same noise whoever asks it and however often, so answers cannot be
        averaged, and an account pays for it only once.
        """
        query = "SELECT question, epsilon FROM charges WHERE account = ?"
        paid = dict(self._database.execute(query, [account]))
        spent = sum(map(Fraction, paid.values()), Fraction(0))
        if question not in paid and spent + noise.epsilon > budget:
            raise Refused(
                f"{account} has spent ε = {float(spent):g} of privacy.budget = {float(budget):g}, "
                f"and a new answer costs {float(noise.epsilon):g}"
            )
        row = self._database.execute("SELECT noise FROM noise WHERE question = ?", [question])
        known = row.fetchone()
        drawn = from_blob(known[0]) if known else noise.draw(slots)
        with self._database as database:
            database.execute(
                "INSERT OR IGNORE INTO noise VALUES (?, ?)", [question, to_blob(drawn)]
            )
            database.execute(
                "INSERT OR IGNORE INTO charges (account, question, epsilon) VALUES (?, ?, ?)",
                [account, question, str(noise.epsilon)],
            )
        return drawn
