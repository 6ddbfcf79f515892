"""Files: what can a reader of `result.json` and `model.json` learn, who took no part in the run?

The parties are told a few things that the files must keep back, such as how many values a number
lacks. The check knows no file's layout. To learn which of a file's numbers count patients, it runs
the study in the clear with every patient there three times, and sees which numbers triple.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from fractions import Fraction
from itertools import islice
from math import isclose
from typing import Any

from attrs import evolve

from wardsum.audit.checks.exact_sums import small
from wardsum.audit.findings import READER, Coverage, Doubt, Flaw, Remark
from wardsum.audit.oracle.truth import Truth
from wardsum.audit.scope import Scope
from wardsum.audit.sources import files_of
from wardsum.models.data.dictionary import Number
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.records import Records
from wardsum.runtime.options import RunOptions
from wardsum.runtime.runner import attempt
from wardsum.scenario.settings import DataSource, Scenario
from wardsum.tables.options import FileOptions

Place = tuple[str, ...]
"""A file's name, and the way to a value in it."""
Numbers = Mapping[Place, Fraction]

_HOW = "read the files"
_COPIES = 3
_NEAR = 1 / 32
"""A share of the distance by which an extreme value is moved, which is half the range."""
_NUMBER = re.compile(r"(?<![\w.])-?\d+(?:,\d{3})*(?:\.\d+|/[1-9]\d*)?(?!\w)")
_ROUNDED_DIGITS = 7
"""A mean that has more was not rounded."""


def files(scope: Scope) -> Iterator[Remark]:
    truth = scope.run.truth
    scenario = truth.scenario
    if scenario.recipe.min_cell == 1 or not (scope.files and scope.readers):
        return
    remarks: list[Flaw | Doubt] = []
    judged = counts = 0
    for own, documents in _by_analysis(truth, scope.files):
        shown = dict(_numbers(documents))
        found, counted = _of_one_analysis(own, shown)
        remarks += found
        judged, counts = judged + len(shown), counts + counted
    yield from (each for each in remarks if isinstance(each, Doubt))
    for members in [(READER,)] if (READER,) in scope.readers else scope.readers:
        yield from (x._replace(how=_HOW).to(members, ()) for x in remarks if isinstance(x, Flaw))
    yield Coverage(f"All {judged:,} numbers in the files, of which {counts:,} are counts.")


def _by_analysis(
    truth: Truth, documents: Mapping[str, Any]
) -> Iterator[tuple[Truth, Mapping[str, Any]]]:
    """Each analysis of a plan as a study by itself, with its own files."""
    if not truth.scenario.analyses:
        yield truth, documents
        return
    roster = truth.rosters[-1][0]
    asking = (each for question, _ in truth.course(roster) for each, _ in question.parts)
    opened = {each.name: each for each in asking if not each.only_describes_another}
    for name, result in documents["result.json"]["analyses"].items():
        if "withheld" not in result:
            model = documents.get(f"analyses/{name}/model.json")
            yield (
                truth.of_analysis(opened[name], roster),
                {"result.json": result, "model.json": model},
            )


def _of_one_analysis(truth: Truth, shown: Numbers) -> tuple[list[Flaw | Doubt], int]:
    """What is amiss in its files' numbers, and how many of those are counts."""
    recipe = truth.scenario.recipe
    t = recipe.min_cell
    flaws: list[Flaw | Doubt] = []
    tripled = _rerun(truth.scenario, truth.rows, _COPIES)
    if not tripled:
        flaws.append(
            Doubt("The files could not be judged, as the study fails on tripled patients.")
        )
    counts = {
        place: int(value)
        for place, value in shown.items()
        if value.denominator == 1
        and tripled.get(place) == _COPIES * value
        # A sentence may give the range of a small count, whose end triples too.
        and not (value == t - 1 and place[-1].startswith("number "))
    }
    published = {*recipe.published, "smallest_count"} if recipe.published else set()
    flaws += small({"/".join(x): n for x, n in counts.items() if published.isdisjoint(x)}, t)
    pooled = Records.join(list(truth.rows.values()))
    groups = [pooled, *pooled.split(recipe.group(pooled.labels)).values()]
    flaws += islice((x for rows in groups for x in _exact_moments(recipe, rows, shown, counts)), 1)
    flaws += islice(_extreme_values(truth, pooled, shown), 1)
    flaws += islice(_of_one_site(truth, shown, tripled), 1)
    return flaws, len(counts)


def _rerun(scenario: Scenario, rows: Mapping[str, Records], copies: int = 1) -> Numbers:
    """The files of a run in the clear. `min_cell` grows so that the same counts are small."""
    parties = dict(scenario.parties)
    for name in scenario.holders:
        parties[name] = evolve(parties[name], data=DataSource(name, None, FileOptions(), (name,)))
    recipe = evolve(scenario.recipe, min_cell=copies * (scenario.recipe.min_cell - 1) + 1)
    larger = evolve(scenario, recipe=recipe, parties=parties, max_rows=copies * scenario.max_rows)
    tables = {name: [_copy(own, at, copies) for at in range(copies)] for name, own in rows.items()}
    return dict(_numbers(files_of(attempt(larger, RunOptions(transport="plaintext"), tables))))


def _copy(rows: Records, at: int, copies: int) -> Records:
    """The same rows, but of other patients and groups than those of the other copies."""
    codes = {name: [copies * x + at for x in own] for name, own in rows.identifiers.items()}
    return evolve(rows, identifiers=codes)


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


def _sorted_values(recipe: Recipe, rows: Records) -> Iterator[tuple[int, Number, list[int]]]:
    """Those of each number that has no bins, with its position."""
    for at, number in enumerate(recipe.dictionary.features):
        known = sorted(value for value in rows.columns[at] if value is not None)
        if known and isinstance(number, Number) and not recipe.is_binned(number):
            yield at, number, known


def _exact_moments(
    recipe: Recipe, rows: Records, shown: Numbers, counts: Mapping[Place, int]
) -> Iterator[Flaw]:
    """An exact mean is an exact sum. The count of a number's values gives that of the missing."""
    for _, number, known in _sorted_values(recipe, rows):
        missing = len(rows) - len(known)
        mean = sum(known) / len(known) / number.scale
        is_long = mean != float(f"{mean:.{_ROUNDED_DIGITS}g}")
        for place in (each for each in shown if number.name in each):
            value = {"/".join(place): float(shown[place])}
            if is_long and isclose(shown[place], mean):
                yield Flaw(f"The exact mean of {number.name}, and so its sum.", _HOW, value, mean)
            if counts.get(place) == len(known) and 0 < missing < recipe.min_cell:
                learns = f"How many patients lack a value of {number.name}, though they are few."
                yield Flaw(learns, _HOW, value, missing)


def _of_one_site(truth: Truth, shown: Numbers, in_the_clear: Numbers) -> Iterator[Flaw]:
    """A number under a site's name that changes if the sites swap their patients. A run in the
    clear sends nothing, so its numbers are not about the traffic."""
    names = list(truth.rows)
    own = [x for x in shown if in_the_clear.get(x) and not set(x).isdisjoint(names)]
    if truth.scenario.by_site or not (own and truth.insiders):
        return
    swapped = dict(zip([*names[1:], names[0]], truth.rows.values(), strict=True))
    after = _rerun(truth.scenario, swapped, _COPIES)
    for place in (each for each in own if after.get(each) != in_the_clear[each]):
        value = {"/".join(place): float(shown[place])}
        yield Flaw("One site's own figure, unasked.", _HOW, value, "nothing without by_site")


def _extreme_values(truth: Truth, pooled: Records, shown: Numbers) -> Iterator[Flaw]:
    """A number that is near one of the most extreme values, and follows it when that is moved."""
    t = truth.scenario.recipe.min_cell
    moves: defaultdict[int, dict[int | None, int]] = defaultdict(dict)
    suspects: list[tuple[Place, Number, int, int]] = []
    for at, number, known in _sorted_values(truth.scenario.recipe, pooled):
        push = (known[-1] - known[0]) // 2
        places = [each for each in shown if number.name in each]
        inner = known[t - 1 : 1 - t]
        for value in (x for x in {*known[:t], *known[-t:]} if inner and push):
            if not inner[0] <= value <= inner[-1]:
                may_fall = value <= inner[0] and number.name != truth.scenario.recipe.weights
                moves[at][value] = value + (-push if may_fall else push)
                near = (x for x in places if abs(shown[x] * number.scale - value) < push * _NEAR)
                suspects += ((place, number, value, moves[at][value]) for place in near)
    if not suspects:
        return
    rows = {
        name: evolve(own, columns=[[*map(moves[at].get, x, x)] for at, x in enumerate(own.columns)])
        for name, own in truth.rows.items()
    }
    after = _rerun(truth.scenario, rows)
    for place, number, value, moved in suspects:
        if (
            place in after
            and abs(after[place] * number.scale - moved) < abs(moved - value) * 2 * _NEAR
        ):
            learns = f"The {number.name} of one of the {t - 1} most extreme patients."
            yield Flaw(learns, _HOW, {"/".join(place): float(shown[place])}, value / number.scale)
