"""From a scenario file, and any `--set` overrides, to a checked Scenario."""

import os
import re
import tomllib
import unicodedata
from collections.abc import Iterable, Sequence
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Any, get_args

from wardsum.actors.mailbox import DEFAULT_MAX_WAIT
from wardsum.crypto import paillier
from wardsum.errors import DataError, InputError, ScenarioError
from wardsum.models.dictionary import Dictionary
from wardsum.models.families import FAMILIES
from wardsum.models.model_format import StudyFiles
from wardsum.models.recipe import DEFAULT_MIN_CELL
from wardsum.protocols.cloud.layouts import LAYOUTS
from wardsum.releases.policies import RELEASES
from wardsum.scenario import combinations
from wardsum.scenario import section as toml
from wardsum.scenario.dictionary_keys import cohort_reader, read_dictionary, read_file_options
from wardsum.scenario.party_keys import read_faults, read_network, read_parties
from wardsum.scenario.section import Section
from wardsum.scenario.settings import Scenario, Source, Variant
from wardsum.scenario.topologies import TOPOLOGIES
from wardsum.tables.options import FileOptions
from wardsum.tables.text import decode_text
from wardsum.text import listed

MAX_SCENARIO_BYTES = 4 * 2**20
DEFAULT_MAX_ROWS = 10_000_000
MAX_MIN_CELL = 10_000
DEFAULT_MASK_BOUND = 2**16
_MOST_PROBLEMS = 100


def load_scenario(path: str | os.PathLike[str], overrides: Sequence[str] = ()) -> Scenario:
    """Each override is `KEY=VALUE`, as after `--set`. Raises ScenarioError, listing all flaws."""
    path = Path(path)
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_SCENARIO_BYTES + 1)
        if len(raw) > MAX_SCENARIO_BYTES:
            raise DataError(f"it is past the limit of {MAX_SCENARIO_BYTES:,} bytes")
        text = decode_text(raw)
    except OSError as error:
        raise InputError(f"cannot read the scenario {path}: {error.strerror}") from None
    except DataError as error:
        raise ScenarioError(str(path), [str(error)]) from None
    return parse_scenario(text, overrides, path.parent, str(path))


def parse_scenario(
    text: str, overrides: Sequence[str] = (), folder: Path = Path(), label: str = "the scenario"
) -> Scenario:
    """Paths in `text` are relative to `folder`."""
    lines = re.split(r"\r\n?|\n", text)
    try:
        document = _parse("\n".join(lines))
    except ValueError as error:
        problem = f"it is not valid TOML: {error}{_culprit(str(error), lines)}"
        raise ScenarioError(label, [problem]) from None
    for override in overrides:
        _apply(override, document)
    problems: list[str] = []
    scenario = _read(Section(document, "", problems), Source(text, tuple(overrides), folder))
    if scenario is None or problems:
        distinct = list(dict.fromkeys(problems))
        more = [f"... and {len(distinct) - _MOST_PROBLEMS:,} more"] * (
            len(distinct) > _MOST_PROBLEMS
        )
        raise ScenarioError(label, distinct[:_MOST_PROBLEMS] + more)
    return scenario


def _parse(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text, parse_float=Decimal)
    except (RecursionError, ArithmeticError):
        raise ValueError("a value is nested too deeply, or is too large") from None


def _culprit(error: str, lines: Sequence[str]) -> str:
    """Text pasted from a document brings characters that look right and are not."""
    place = re.search(r"line (\d+), column (\d+)", error)
    if not place:
        return ""
    line, column = lines[int(place[1]) - 1], int(place[2]) - 1
    found = line[column : column + 1]
    if found.isascii():
        return f"; that line is {toml.shown(line)}"
    return f"; it has a {unicodedata.name(found, 'stray character').lower()} there"


def _apply(override: str, document: dict[str, Any]) -> None:
    key, equals, written = override.partition("=")
    try:
        nested: Any = _parse(f"{key} = 0") if equals else None
    except ValueError:
        nested = None
    if not nested:
        raise InputError(
            f"--set takes KEY=VALUE, such as topology=star, not {toml.shown(override)}"
        )
    try:
        value = _parse(f"value = {written}")["value"]
    except ValueError as error:
        if written.lstrip().startswith(("[", "{", '"')):
            raise InputError(f"--set {key}: the value is not valid TOML: {error}") from None
        value = written.strip()
    while True:
        name, nested = nested.popitem()
        if not nested:
            document[name] = value
            return
        document = document.setdefault(name, {})
        if not isinstance(document, dict):
            raise InputError(f"--set {key}: {toml.shown(name)} is not a table")


def _read(top: Section, source: Source) -> Scenario | None:
    name = top.get("name", toml.text, "Untitled study")
    family = top.require("model", toml.named(FAMILIES), _choose(FAMILIES))
    topology = top.require("topology", toml.named(TOPOLOGIES), _choose(TOPOLOGIES))
    variant: Variant = top.get("variant", toml.one_of(get_args(Variant)), "hardened")
    key_bits = _key_bits(top)
    max_rows = top.get("max_rows", toml.integer(1, 2**32 - 1), DEFAULT_MAX_ROWS)
    dictionary = read_dictionary(top)
    with top.section("files") as section:
        files = read_file_options(section, FileOptions())
    with top.section("privacy") as section:
        min_cell = section.get("min_cell", toml.integer(1, MAX_MIN_CELL), DEFAULT_MIN_CELL)
        epsilon = section.get("epsilon", toml.between("0.0001", "10000"), None)
        budget = section.get("budget", toml.between("0.0001", "1e9"), epsilon or Fraction(0))
        if "budget" in section.table and "epsilon" not in section.table:
            section.problem("budget", "needs privacy.epsilon")
    with top.section("validation") as section:
        folds = section.get("folds", toml.integer(0, 20), 0) or None
        if folds == 1:
            section.problem("folds", "one fold leaves nothing to fit; use 2 or more, or 0 for none")
    with top.section("paper") as section:
        mask_bound = section.get("mask_bound", toml.integer(1, 2**63 - 1), DEFAULT_MASK_BOUND)
    with top.section("network") as section:
        network = read_network(section)
        max_wait = section.get("max_wait", toml.between("1", "1e8"), DEFAULT_MAX_WAIT)

    read_cohort = cohort_reader(dictionary)
    with top.section("cloud") as cloud:
        layout = cloud.get("layout", toml.named(LAYOUTS), LAYOUTS["strata"])
        strata = cloud.get("strata", toml.list_of(_feature_name(dictionary), 20), ())
        release = cloud.get("release", toml.named(RELEASES), RELEASES["model"])
        approved = cloud.get("approved", toml.list_of(read_cohort, 1000), ())
    with top.section("query") as query:
        cohorts = query.get("where", toml.one_or_more(read_cohort), ({},))
    before = len(top.problems)
    with top.section("parties") as section:
        parties = read_parties(
            section, source.folder, files, release, cohorts, toml.one_or_more(read_cohort)
        )
    if topology and not any(".role: " in problem for problem in top.problems[before:]):
        top.problems += combinations.role_problems(topology, parties)
    faults = read_faults(top, list(parties))
    top.close()

    if family and family.two_classes and dictionary and dictionary.outcome.positive is None:
        top.problems.append(
            f"outcome.positive: is missing; {family.title} ranks that class above the rest"
        )
        return None
    if not (family and topology and dictionary):
        return None
    unguarded = variant != "hardened" or epsilon  # the papers ignore it, and noise replaces it
    scenario = Scenario(
        name=name,
        recipe=family.recipe(dictionary, 1 if unguarded else min_cell, noisy=bool(epsilon)),
        files=StudyFiles(files.columns, files.missing),
        topology=topology,
        variant=variant,
        key_bits=key_bits,
        max_rows=max_rows,
        parties=parties,
        epsilon=epsilon,
        budget=budget,
        folds=folds,
        layout=layout,
        strata=tuple(dict.fromkeys(strata)),
        approved=approved,
        release=release,
        cohorts=cohorts,
        mask_bound=mask_bound,
        network=network,
        max_wait=float(max_wait),
        faults=faults,
        source=source,
    )
    top.problems += combinations.problems(scenario)
    return scenario


def _choose(names: Iterable[str]) -> str:
    return "use " + listed([f'"{name}"' for name in names], joint="or")


def _key_bits(top: Section) -> int:
    sizes = toml.integer(paillier.SMALLEST_KEY_BITS, paillier.LARGEST_KEY_BITS)
    bits = top.get("key_bits", sizes, paillier.DEFAULT_KEY_BITS)
    if not top.get("insecure_keys", toml.boolean, False) and bits < paillier.SMALLEST_SAFE_KEY_BITS:
        top.problem("key_bits", "under 2048 bits is not safe; set insecure_keys = true to allow it")
    return bits


def _feature_name(dictionary: Dictionary | None) -> toml.Reader[str]:
    if dictionary is None:
        return toml.text
    return toml.one_of([feature.name for feature in dictionary.features])
