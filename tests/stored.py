"""Putting a stored sample back as a party's state, and querying it."""

import sqlite3
from contextlib import closing
from hashlib import sha256

import trio
from attrs import evolve
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from wardsum.runtime.local import PartyResult
from wardsum.runtime.options import RunOptions
from wardsum.runtime.roles.table import play_role
from wardsum.runtime.runner import attempt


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


def ask_with_the_owner_away(scenario, state):
    """The researcher's result from a cloud that has only its store."""
    serving = trio.CancelScope()

    async def play(me, scenario, local):
        if me.name == "researcher":
            result = await play_role(me, scenario, local)
            serving.cancel()
            return result
        if me.name == "cloud":
            with serving:
                await play_role(me, scenario, evolve(local, standing=True))
        return PartyResult()

    return attempt(scenario, RunOptions(state=state, play=play))
