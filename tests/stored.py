"""Putting a stored sample back as a party's state."""

import sqlite3
from contextlib import closing
from hashlib import sha256

from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey


def restore(scenario, state, dumps):
    """Each party's keys, which follow from its name, and its store from a dump."""
    for name in scenario.parties:
        (state / name).mkdir(parents=True)
        for use, kind in [("signing", Ed25519PrivateKey), ("unsealing", X25519PrivateKey)]:
            key = kind.from_private_bytes(sha256(f"{name} {use}".encode()).digest())
            text = key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())
            (state / name / f"{use}-key.pem").write_bytes(text)
        if (dump := dumps / f"{name}.sql").exists():
            with closing(sqlite3.connect(state / name / "store.sqlite")) as database:
                database.executescript(dump.read_text())
    return state
