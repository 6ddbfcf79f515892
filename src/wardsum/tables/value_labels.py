"""Whether a study means a labelled column's labels or its codes. One answer serves the column."""

from collections.abc import Callable, Mapping
from typing import Literal

from wardsum.models.data.records import Value
from wardsum.tables.numbers import readings
from wardsum.tables.problems import Cause

Reading = Literal["labels", "codes"]


def meant(labels: Mapping[str, str], parse: Callable[[str], Value | Cause]) -> Reading | None:
    """The reading that fits what the study declares, or None if either could be meant.

    It goes by the column's list of labels, so it does not change with the patients.
    """
    by_code = [*map(parse, labels)]
    by_label = [*map(parse, labels.values())]
    numerals = [parse(label) for label in labels.values() if readings(label)]
    if not any(isinstance(each, int) for each in by_label):
        return "codes"
    # A label in words that the study declares cannot be a mistake for a code.
    if not any(isinstance(each, int) for each in numerals):
        return "labels"
    pairs = zip(by_code, by_label, strict=True)
    if all(code == label for code, label in pairs if _fit([code, label])):
        return "codes" if _fit(by_code) else "labels"
    if _fit(by_label) and not _fit(by_code):
        return "labels"
    return "codes" if _fit(by_code) and not _fit(numerals) else None


def _fit(values: list[Value | Cause]) -> bool:
    return not any(isinstance(each, Cause) for each in values)
