"""A small study, and ways to write its rows to a file and read them back."""

from fractions import Fraction

import pytest

from wardsum.errors import DataError
from wardsum.models.data.dictionary import Category, Dictionary, Level, Number
from wardsum.models.data.outcomes import ClassOutcome
from wardsum.tables.options import FileOptions
from wardsum.tables.reader import DataFile


def levels(*names):
    return tuple(Level(name, (name,)) for name in names)


def study(*features):
    return Dictionary(ClassOutcome("died", levels("0", "1")), features)


WARD = Category("ward", levels("Nord", "Süd"))
STUDY = study(Number("age"), Number("cost"), WARD)
ONE_NUMBER = study(Number("x"))

COLUMNS = ("id", "age", "cost", "ward", "died")
BODY = "a,63,1234.5,Süd,1\nb,47,,Nord,0\nc,55,-0.25,Nord,0\n"
CLEAN = "id,age,cost,ward,died\n" + BODY
ROWS = [(1, 63, Fraction("1234.5"), 1), (0, 47, None, 0), (0, 55, Fraction("-0.25"), 0)]


def saved(folder, content, name="data.csv"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def unscaled(dictionary, columns):
    return [
        [
            Fraction(value, feature.scale) if value and isinstance(feature, Number) else value
            for value in column
        ]
        for feature, column in zip(dictionary.features, columns, strict=True)
    ]


def read(path, dictionary=STUDY, **options):
    """Each row as (class, *values), and the file's summary."""
    file = DataFile(path, dictionary, FileOptions(**options))
    rows = [
        row
        for batch in file
        for row in zip(batch.labels, *unscaled(dictionary, batch.columns), strict=True)
    ]
    return rows, file.summary


def refusal(path, dictionary=STUDY, **options):
    with pytest.raises(DataError) as caught:
        read(path, dictionary, **options)
    return str(caught.value)
