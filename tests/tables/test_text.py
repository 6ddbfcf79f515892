import pytest
from table_files import CLEAN, ROWS, read, refusal, saved, study

from wardsum.errors import DataError
from wardsum.models.data.dictionary import Category, Level
from wardsum.tables.text import decode_text

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("text", ["", "plain", "Größe,Niño\n", "a,1\n€,1\n", "# charset=koi8-r é"])
def test_text_comes_back_as_it_was_saved(text, encoding):
    assert decode_text(text.encode(encoding)) == text


def test_bytes_that_are_no_text_are_refused():
    with pytest.raises(DataError, match="not text"):
        decode_text(b"\x81\x8d\x8f")


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_the_first_accent_may_come_late(tmp_path, encoding):
    text = CLEAN.replace("Süd", "Nord") + "d,1,1,Nord,0\n" * 12_000 + "e,2,2,Süd,1\n"
    rows, _ = read(saved(tmp_path, text.encode(encoding)))
    assert rows[-1] == (1, 2, 2, 1)


@pytest.mark.parametrize("padding", range(3))
def test_the_sample_never_ends_inside_a_character(tmp_path, padding):
    text = "x" * padding + "€€€€€€€€€€" * 3000 + "\n" + CLEAN
    assert read(saved(tmp_path, text))[0] == ROWS


def test_big_endian_utf_16(tmp_path):
    assert read(saved(tmp_path, ("\ufeff" + CLEAN).encode("utf-16-be")))[0] == ROWS


def test_another_code_page_is_named(tmp_path):
    cities = study(Category("city", (Level("Łódź", ("Łódź",)),)))
    path = saved(tmp_path, "city,died\nŁódź,1\n".encode("cp1250"))
    assert read(path, cities, encoding="cp1250")[0] == [(1, 0)]
    assert "files.encoding" in refusal(path, cities, encoding="utf-8")


@pytest.mark.parametrize("name", ["klingon", "base64"])
def test_an_unknown_encoding_is_named(tmp_path, name):
    assert "not a known encoding" in refusal(saved(tmp_path, CLEAN), encoding=name)


def test_utf_16_without_its_mark_asks_for_the_encoding(tmp_path):
    path = saved(tmp_path, CLEAN.encode("utf-16-le"))
    assert "files.encoding" in refusal(path)
    assert read(path, encoding="utf-16-le")[0] == ROWS
