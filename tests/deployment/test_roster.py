"""`wardsum roster`, and what `check --party` says of it."""

import hashlib
import shutil
from pathlib import Path

import pytest
from studies import write_study

from wardsum.cli import main


@pytest.fixture
def wardsum(tmp_path, monkeypatch, sites, capsys):
    write_study(tmp_path, sites("abc"))
    monkeypatch.chdir(tmp_path)

    def command(name, *arguments, status=0):
        assert main([name, "study.toml", *arguments]) == status
        return "".join(reversed(capsys.readouterr()))  # the notes come first

    return command


@pytest.fixture
def roster(wardsum):
    for name in "abc":
        wardsum("enrol", name)
    wardsum("roster")
    return Path("roster.pem")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_everyone_sees_one_fingerprint_however_the_file_travelled(wardsum, roster, encoding):
    fingerprint = hashlib.sha256(roster.read_bytes()).hexdigest()
    assert fingerprint in wardsum("roster")
    text = roster.read_text(encoding="utf-8")
    roster.unlink()
    assert fingerprint in wardsum("check", "--party=a")  # from the separate files
    shutil.rmtree("certs")
    roster.write_text(text, encoding=encoding, newline="\r\n")
    assert fingerprint in wardsum("check", "--party=b")


@pytest.mark.parametrize("command", [["roster"], ["check", "--party=a"]])
def test_only_the_rosters_fingerprint_is_to_be_compared_and_it_comes_last(wardsum, roster, command):
    *before, top, line, advice, bottom = wardsum(*command).splitlines()
    assert line.endswith(hashlib.sha256(roster.read_bytes()).hexdigest())
    assert "Compare it" in advice
    assert set(top) == set(bottom) == {"="}
    assert "must share" not in " ".join(before)


def test_an_absent_party_is_named(wardsum):
    assert "No problem was found" in wardsum("check", "--party=a")
    wardsum("enrol", "a")
    wardsum("enrol", "b")
    assert "c is absent" in wardsum("roster", status=2)
    assert not Path("roster.pem").exists()
    said = wardsum("check", "--party=a")
    assert "c is absent" in said
    assert "No problem" not in said


def test_a_roster_that_lacks_a_party_is_refused(wardsum, roster):
    shutil.rmtree("certs")
    roster.write_bytes(roster.read_bytes().partition(b"# c")[0])
    assert "c is absent" in wardsum("check", "--party=a", status=2)


def test_a_party_notices_that_its_entry_was_replaced(wardsum, roster):
    Path("certs/a.pem").rename("a.pem")
    wardsum("enrol", "a", "--state=other")
    Path("certs/b.pem").unlink()
    wardsum("roster")
    Path("a.pem").replace("certs/a.pem")
    assert "have different certificates for a" in wardsum("check", "--party=a", status=2)
    shutil.rmtree("certs")
    assert "listed for a is not that of the key" in wardsum("check", "--party=a", status=2)
    assert "Roster fingerprint" in wardsum("check", "--party=b")


def test_a_damaged_roster_is_named_and_no_other_file_is_replaced(wardsum, roster):
    roster.write_bytes(roster.read_bytes().replace(b"MII", b"MIJ", 1))
    assert "roster.pem is damaged" in wardsum("check", "--party=a", status=2)
    data = Path("a.csv").read_bytes()
    assert "is no roster" in wardsum("roster", "--set=roster=a.csv", status=2)
    assert Path("a.csv").read_bytes() == data
