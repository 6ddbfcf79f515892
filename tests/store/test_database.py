import sqlite3
import stat
from contextlib import closing
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wardsum.crypto.noise import Noise
from wardsum.errors import InputError, Refused
from wardsum.store.cloud import CloudStore
from wardsum.store.database import from_blob, to_blob
from wardsum.store.hospital import HospitalStore


@given(st.lists(st.integers(-(2**300), 2**300) | st.sampled_from([127, 128, -128, -129])))
def test_integers_of_any_size_read_back(values):
    assert from_blob(to_blob(values)) == values


def test_a_store_is_private_and_open_in_one_place_only(tmp_path):
    path = tmp_path / "party" / "store.sqlite"
    with closing(HospitalStore(path)):
        assert {stat.S_IMODE(each.stat().st_mode) for each in path.parent.iterdir()} == {0o600}
        with pytest.raises(InputError, match="locked"):
            HospitalStore(path)


def test_a_file_of_another_kind_or_version_is_refused_untouched(tmp_path):
    path = tmp_path / "store.sqlite"
    HospitalStore(path).close()
    with pytest.raises(InputError, match="another kind of database"):
        CloudStore(path, b"study")
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match="has format 2"):
        HospitalStore(path)
    path.write_text("notes " * 100)
    with pytest.raises(InputError, match="not a database"):
        HospitalStore(path)
    assert path.read_text() == "notes " * 100


def test_a_budget_adds_up_exactly_and_accounts_share_a_questions_noise():
    noise, budget = Noise(Fraction(1, 10), 1), Fraction(3, 10)
    with closing(HospitalStore(None)) as store:
        charge = store.noisy_answers.charge
        drawn = [charge("first", bytes([question]), noise, budget, 30) for question in range(3)]
        with pytest.raises(Refused, match="first has spent"):
            charge("first", b"a fourth", noise, budget, 30)
        assert charge("second", b"\0", noise, budget, 30) == drawn[0] != drawn[1]
