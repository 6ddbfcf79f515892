import sqlite3
import stat
from contextlib import closing
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wardsum.errors import InputError, Refused
from wardsum.store.cloud import CloudStore
from wardsum.store.database import from_blob, to_blob
from wardsum.store.holder import HolderStore


@given(st.lists(st.integers(-(2**300), 2**300) | st.sampled_from([127, 128, -128, -129])))
def test_integers_of_any_size_read_back(values):
    assert from_blob(to_blob(values)) == values


def test_a_store_is_private_and_open_in_one_place_only(tmp_path):
    path = tmp_path / "party" / "store.sqlite"
    with closing(HolderStore(path)):
        assert {stat.S_IMODE(each.stat().st_mode) for each in path.parent.iterdir()} == {0o600}
        with pytest.raises(InputError, match="locked"):
            HolderStore(path)


def test_a_file_of_another_kind_or_version_is_refused_untouched(tmp_path):
    path = tmp_path / "store.sqlite"
    HolderStore(path).close()
    with pytest.raises(InputError, match="another kind of database"):
        CloudStore(path, b"study", "{}")
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="has format 99"):
        HolderStore(path)
    path.write_text("notes " * 100)
    with pytest.raises(InputError, match="not a database"):
        HolderStore(path)
    assert path.read_text() == "notes " * 100


def test_a_budget_adds_up_exactly_and_accounts_share_a_questions_noise():
    epsilon, budget = Fraction(1, 10), Fraction(3, 10)
    with closing(HolderStore(None)) as store:
        log = store.noisy_answers
        for question in (b"a", b"b", b"c", b"a"):  # a repeat is free
            log.charge("first", question, b"noise of " + question, epsilon, budget)
        with pytest.raises(Refused, match="first has spent"):
            log.charge("first", b"d", b"noise of d", epsilon, budget)
        log.charge("second", b"a", b"other noise", epsilon, budget)
        kept = [log.noise_of(question) for question in (b"a", b"b", b"d")]
        assert kept == [b"noise of a", b"noise of b", None]
