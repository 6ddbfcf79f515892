"""Files: what can a reader of `result.json` and `model.json` learn, who took no part in the run?

The parties are told a few things that the files must keep back, such as how many values a number
lacks. The check knows no file's layout. To learn which of a file's numbers count patients, it runs
the study in the clear with every patient there three times, and sees which numbers triple.
"""

import re
from collections.abc import Iterator, Mapping
from fractions import Fraction
from math import isclose
from typing import Any

from attrs import evolve

from wardsum.audit.checks.exact_sums import small
from wardsum.audit.findings import READER, Coverage, Doubt, Flaw, Remark
from wardsum.audit.oracle.truth import Truth
from wardsum.audit.scope import Scope
from wardsum.audit.sources import files_of
from wardsum.models.data.dictionary import Number
from wardsum.models.data.records import Records
from wardsum.runtime.options import RunOptions
from wardsum.runtime.result import Result
from wardsum.runtime.runner import attempt
from wardsum.scenario.settings import DataSource
from wardsum.tables.options import FileOptions

Place = tuple[str, ...]
"""A file's name, and the way to a value in it."""

_COPIES = 3
_NUMBER = re.compile(r"(?<![\w.])-?\d+(?:,\d{3})*(?:\.\d+|/[1-9]\d*)?(?!\w)")
_ROUNDED_DIGITS = 7
"""A mean that has more was not rounded."""


def files(scope: Scope) -> Iterator[Remark]:
    truth = scope.run.truth
    t = truth.scenario.recipe.min_cell
    if t == 1 or not (scope.files and scope.readers):
        return
    result = _tripled(truth)
    if result.failure:
        yield Doubt("The files could not be judged, since the study fails on tripled patients.")
        return
    shown = dict(_numbers(scope.files))
    tripled = dict(_numbers(files_of(result)))
    counts = {
        place: int(value)
        for place, value in shown.items()
        if value.denominator == 1
        and tripled.get(place) == _COPIES * value
        # A sentence may give the range of a small count, whose end triples too.
        and not (value == t - 1 and place[-1].startswith("number "))
    }
    flaws = [*small({"/".join(place): n for place, n in counts.items()}, t)]
    flaws += _missing_values(truth, shown, counts)
    for members in [(READER,)] if (READER,) in scope.readers else scope.readers:
        yield from (each._replace(how="read the files").to(members, ()) for each in flaws)
    yield Coverage(f"All {len(shown):,} numbers in the files, of which {len(counts):,} are counts.")


def _tripled(truth: Truth) -> Result:
    """`min_cell` grows too, so that the same counts are small."""
    scenario = truth.scenario
    parties = dict(scenario.parties)
    for name in scenario.holders:
        parties[name] = evolve(parties[name], data=DataSource(name, None, FileOptions(), (name,)))
    recipe = evolve(scenario.recipe, min_cell=_COPIES * (scenario.recipe.min_cell - 1) + 1)
    larger = evolve(scenario, recipe=recipe, parties=parties, max_rows=_COPIES * scenario.max_rows)
    rows = {name: [own] * _COPIES for name, own in truth.rows.items()}
    return attempt(larger, RunOptions(transport="plaintext"), rows)


def _numbers(value: Any, place: Place = ()) -> Iterator[tuple[Place, Fraction]]:
    """Every number in a document, and in its text. An entry of a list goes by its name, if any."""
    if isinstance(value, Mapping):
        for key, each in value.items():
            yield from _numbers(each, (*place, key))
    elif isinstance(value, list | tuple):
        for at, each in enumerate(value):
            name = each.get("name", at) if isinstance(each, Mapping) else at
            yield from _numbers(each, (*place, str(name)))
    elif isinstance(value, str):
        for at, text in enumerate(_NUMBER.findall(value), 1):
            yield (*place, f"number {at}"), Fraction(text.replace(",", ""))
    elif isinstance(value, int | float) and not isinstance(value, bool):
        yield place, Fraction(value)


def _missing_values(
    truth: Truth, shown: Mapping[Place, Fraction], counts: Mapping[Place, int]
) -> Iterator[Flaw]:
    """Where a number lacks only a few values, their count follows from that of the others, or from
    the denominator of their exact mean."""
    recipe = truth.scenario.recipe
    rows = Records.join(list(truth.rows.values()))
    groups = {**rows.split(recipe.classes[x] for x in recipe.group(rows.labels)), "all": rows}
    for at, number in enumerate(recipe.dictionary.features):
        if not isinstance(number, Number) or recipe.is_binned(number):
            continue
        own = {place: value for place, value in shown.items() if number.name in place}
        for group, members in groups.items():
            known = [value for value in members.columns[at] if value is not None]
            if not (known and 0 < len(members) - len(known) < recipe.min_cell):
                continue
            mean = sum(known) / len(known) / number.scale
            is_long = mean != float(f"{mean:.{_ROUNDED_DIGITS}g}")
            for place, value in own.items():
                if counts.get(place) == len(known) or (is_long and isclose(value, mean)):
                    yield Flaw(
                        f"How many patients lack a value of {number.name}, though they are few.",
                        "",
                        {
                            "/".join(place): float(value),
                            f"missing, {group}": len(members) - len(known),
                        },
                        f"no count from 1 to {recipe.min_cell - 1}",
                    )
                    return
