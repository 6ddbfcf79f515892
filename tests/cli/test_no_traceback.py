"""Damaged files, odd environments and our own faults end in a message, and never in exit 1."""

import json
import os
import random
import shutil
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import reduce
from operator import getitem
from pathlib import Path

import cbor2
import pytest
from studies import write_study

from wardsum.cli import main
from wardsum.deploy.traffic_log import OwnTrace, TrafficLog
from wardsum.runtime.result import read_trace
from wardsum.transports.tls.dialling import explain

ROWS = [("no", "red", 1), ("yes", "green", 6), ("no", "blue", 3), ("yes", "red", 4)] * 3
JUNK = [None, "x", 7, [], {}, ["x"], {"x": 1}]


@pytest.fixture
def wardsum(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def command(*arguments):
        status = main(list(map(str, arguments)))
        return status, capsys.readouterr().err

    return command


def study(**settings):
    return write_study(Path(), dict.fromkeys("abc", ROWS), **settings)


def places(value, path=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(min(1, len(value))):
            yield (*path, key)
            yield from places(value[key], (*path, key))


@pytest.mark.parametrize("model", ["rimarc", "naive-bayes", "logistic"])
def test_any_part_of_a_model_may_be_damaged(wardsum, model):
    settings = "--set=validation.folds=2", "--set=logistic.ridge=1"
    assert wardsum("run", study(model=model), "--plaintext", "--out=.", *settings)[0] == 0
    text, source = Path("model.json").read_text(encoding="utf-8"), random.Random(0)
    for *path, key in places(json.loads(text)):
        for junk in ["x", source.choice(JUNK)]:
            document = json.loads(text)
            reduce(getitem, path, document)[key] = junk
            Path("model.json").write_text(json.dumps(document), encoding="utf-8")
            status, said = wardsum("predict", ".", "a.csv")
            assert status in (0, 2), (path, key, junk, said)


@pytest.mark.parametrize(("topology", "party"), [("ring", "a"), ("cloud", "cloud")])
@pytest.mark.parametrize(
    "noise", [[], pytest.param(["--set=privacy.epsilon=100"], marks=pytest.mark.slow)]
)
def test_any_column_of_a_store_may_be_damaged(wardsum, topology, party, noise):
    command = "run", study(topology=topology), "--state=state", *noise
    assert wardsum(*command)[0] == 0
    store = Path("state", party, "store.sqlite")
    shutil.copy(store, "sound")
    with closing(sqlite3.connect(store)) as database:
        columns = database.execute(
            "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c"
        ).fetchall()
    for table, column in columns:
        for junk in ("'x'", "x'00000002ff'"):
            shutil.copy("sound", store)
            with closing(sqlite3.connect(store)) as database, database:
                changed = database.execute(
                    f"UPDATE OR IGNORE {table} SET {column} = {junk}"
                ).rowcount
            status, said = wardsum(*command) if changed else (0, "")
            assert status != 1
            assert "unexpected" not in said, (table, column, junk, said[-250:])
    store.write_bytes(Path("sound").read_bytes()[:4096] + b"\xff" * 30_000)
    assert f"cannot use {store}" in wardsum(*command)[1]


@pytest.mark.parametrize(
    "rotate", [lambda x: x.rename(x.with_suffix(".1")), lambda x: x.write_bytes(b"")]
)
def test_a_traffic_log_that_is_rotated_begins_again(tmp_path, rotate):
    log = TrafficLog(
        OwnTrace({"party": "a", "parties": {"a": "cloud", "b": "owner"}}), 0, tmp_path, keep=False
    )
    log.sent("a", "b", "First", b"")
    rotate(log.path)
    log.sent("a", "b", "Second", b"")
    trace = read_trace(log.path)
    assert ([each.type for each in trace.entries], trace.complete) == (["Second"], True)


@pytest.mark.parametrize(
    "line", [".".join(["a"] * 30_000) + " = 1", "max_rows = " + "9" * 5000], ids=len
)
def test_a_huge_key_or_number_is_refused(wardsum, line):
    Path("huge.toml").write_text(line, encoding="utf-8")
    status, said = wardsum("check", "huge.toml")
    assert status == 2
    assert "past the limit" in said


def test_any_letter_is_printed_whatever_jupyter_and_windows_have_set(wardsum):
    settings = "--set=name=Gdańsk", "--set=privacy.epsilon=100", "--report"
    done = subprocess.run(
        [sys.executable, "-m", "wardsum", "run", study(), *settings],
        env=os.environ | {"PYTHONIOENCODING": "cp1252", "MPLBACKEND": "absent"},
        capture_output=True,
        check=True,
    )
    assert all(word in done.stdout.decode() for word in ("Gdańsk", "ε"))


def test_a_fault_of_ours_is_not_blamed_on_a_peer_and_quotes_nothing(wardsum, monkeypatch):
    def broken(*_, **__):
        raise TypeError("a patient's value")

    monkeypatch.setattr(cbor2, "load", broken)
    status, said = wardsum("run", study())
    assert status == 3
    assert "an unexpected TypeError in broken" in said
    assert "a patient's value" not in said


def test_a_failed_look_up_keeps_its_own_words_under_the_numbers_of_macos():
    assert explain(socket.gaierror(8, "nodename not known")) == "nodename not known"
