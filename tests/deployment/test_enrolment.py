"""`wardsum enrol`."""

import pytest
from studies import write_study

from wardsum.cli import main
from wardsum.transports.tls.certificates import Certificate


@pytest.fixture
def enrol(tmp_path, sites):
    study = write_study(tmp_path, sites("abc"))
    return lambda *arguments: main(["enrol", str(study), *arguments])


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*.pem")}


def test_keys_are_private_and_the_fingerprint_is_printed(enrol, tmp_path, capsys):
    assert enrol("a") == 0
    certificate = Certificate.parse((tmp_path / "certs/a.pem").read_bytes())
    assert certificate.fingerprint in capsys.readouterr().out
    folder = tmp_path / ".wardsum/a"
    assert folder.stat().st_mode & 0o777 == 0o700
    assert [path.stat().st_mode & 0o777 for path in folder.iterdir()] == [0o600, 0o600]


def test_enrolling_again_changes_nothing_and_restores_a_lost_certificate(enrol, tmp_path):
    enrol("a")
    before = files(tmp_path)
    assert enrol("a") == 0
    (tmp_path / "certs/a.pem").unlink()
    assert enrol("a") == 0
    assert files(tmp_path) == before


def test_no_other_certificate_or_file_is_overwritten(enrol, tmp_path, capsys):
    enrol("a")
    before = files(tmp_path)
    assert enrol("a", f"--state={tmp_path}/elsewhere") == 2
    assert "remove the certificate first" in capsys.readouterr().err
    assert enrol("b", "--set=parties.b.certificate=certs/a.pem") == 2
    assert enrol("b", "--set=parties.b.certificate=b.csv") == 2
    assert files(tmp_path) == before


@pytest.mark.parametrize("lost", ["signing-key.pem", "unsealing-key.pem"])
@pytest.mark.parametrize("with_certificate", [False, True])
def test_a_lost_key_costs_no_other(enrol, tmp_path, lost, with_certificate):
    enrol("a")
    (tmp_path / ".wardsum/a" / lost).unlink()
    if with_certificate:
        (tmp_path / "certs/a.pem").unlink()
    before = files(tmp_path)
    assert enrol("a") == 2
    assert files(tmp_path) == before


def test_a_misspelt_name_makes_no_keys(enrol, tmp_path, capsys):
    assert enrol("A") == 2
    assert 'did you mean "a"' in capsys.readouterr().err
    assert not files(tmp_path)
