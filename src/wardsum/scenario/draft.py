"""A first scenario for a data file: guesses for its owner to check, in a file that runs."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from math import ceil, floor
from pathlib import Path

from attrs import asdict

from wardsum.errors import DataError
from wardsum.models.dictionary import MAX_CLASSES, MAX_FEATURES, fold_text, match_key
from wardsum.models.exact import DEFAULT_DECIMALS, MAX_DECIMALS
from wardsum.models.recipe import DEFAULT_MIN_CELL
from wardsum.tables.numbers import readings
from wardsum.tables.options import FileOptions
from wardsum.tables.problems import quoted, reporting
from wardsum.tables.profile import Column, profile_file
from wardsum.text import plain

PUBLIC_REMINDER = (
    "The dictionary is public: every party sees its names, levels and ranges. These were drafted "
    "from your patients' rows, so check that none of them points to a person before you share it."
)

_WIDTH = 100
_MAX_LEVELS = 100
_MAX_CODES = 10
"""A column of whole numbers with no more values than this is taken for a category."""
_MAX_MISSING_WORDS = 3
_LONGEST_NAME = 200
_LONGEST_NUMERAL = 18
_FEW = DEFAULT_MIN_CELL

_POSITIVE = re.compile(r"1|y|yes|true|pos|positive|case|dead|died|death|malignant|1_\w+")
_DATE = re.compile(
    r"(\d{1,4}([-/.])(\d{1,2}|[a-z]{3,9})\2\d{2,4}|\d{1,2}\.? [a-z]{3,9}\.? \d{4}"
    r"|[a-z]{3,9}\.? \d{1,2},? \d{4})([ t]\d{1,2}:\d\d.*)?|\d{1,2}:\d\d(:\d\d)?"
)
_DATE_NAME = re.compile(r"\b(date|datum|dob|birthday|birthdate|timestamp)\b")
_ID_NAME = re.compile(r"^id\b|\b(id|no|nr|nbr|number|key|code)$|^(patient|subject|case|record)$")
_REMARK_NAME = re.compile(r"\b(note|comment|remark)s?\b")
_PERSONAL_NAME = re.compile(
    r"\b(mrn|ssn|surname|initials|address|phone|e ?mail|zip|post ?code)\b"
    r"|^((first|last|full|given|family|patient) ?)?name$"
)


class _LeftOut(Exception):
    """The column makes no feature. The text says why, and quotes no cell."""


def draft_scenario(path: Path, outcome: str, options: FileOptions) -> str:
    """A commented scenario that runs as it stands when it is saved in the current folder."""
    profile = profile_file(path, outcome, options)
    classes = _levels(profile.outcome)
    with reporting(path):
        if not 2 <= len(classes) <= MAX_CLASSES:
            raise DataError(
                f"column {quoted(outcome)}: an outcome needs 2 to {MAX_CLASSES} classes, and this "
                f"has {len(classes) if len(classes) < 2 else 'more'}."
            )
        features, positions = _features(profile.outcome, profile.others, options)
    files = _changed(profile.options) | ({"positions": positions} if positions else {})
    sections = [
        _comment(PUBLIC_REMINDER),
        [line for note in profile.notes for line in _comment(f"While drafting: {note}.")],
        [
            f"name = {_toml(path.stem.strip() or 'Study')}",
            'model = "rimarc"  # or "naive-bayes"'
            if len(classes) == 2
            else 'model = "naive-bayes"  # "rimarc" needs two classes',
            'topology = "ring"  # or "star", or "cloud" with its own roles',
        ],
        _outcome(profile.outcome.name, classes),
        [
            "[features]",
            *_comment(
                "Delete any column that is recorded after the outcome, or derived from it. "
                "A number's range is cut into equal bins, and values outside it join the end bins. "
                "Clinical thresholds are better where you have them: cuts = [45, 65]. If a code "
                "such as 0 or 999 means that there is no value, add missing = [999]."
            ),
            *features,
        ],
        ["[files]", *(_entry(key, value) for key, value in files.items())] * bool(files),
        [
            "# A rehearsal: count deals this file's rows among three hospitals. In the real study",
            "# each hospital has an entry like this one, with its own file and no count.",
            "[parties.hospital]",
            'role = "hospital"',
            f"data = {_toml(path.as_posix())}",
            "count = 3",
        ],
        ["[validation]", "# folds = 5  # to measure the model on patients that it has not seen"],
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"


def _changed(options: FileOptions) -> dict[str, object]:
    defaults = asdict(FileOptions())
    return {key: value for key, value in asdict(options).items() if value != defaults[key]}


def _outcome(name: str, classes: Mapping[str | Decimal, int]) -> list[str]:
    lines = ["[outcome]", f"column = {_toml(name)}", _entry("classes", [*classes])]
    if len(classes) == 2:
        likeliest = min(
            reversed([*classes]),
            key=lambda each: (not _POSITIVE.fullmatch(str(each).casefold()), classes[each]),
        )
        lines.append(f"positive = {_toml(likeliest)}  # a guess: the class whose risk is scored")
    else:
        lines.append("# To merge classes: classes = { well = [0], ill = [1, 2] }")
        lines.append('# For an AUC, name the class whose risk is scored: positive = "ill"')
    if min(classes.values()) < _FEW:
        lines += _comment(
            f"A class has fewer than {_FEW} patients in this file. If that is so once pooled, "
            "privacy.min_cell stops the release: merge it with another, or list it in missing."
        )
    return lines


def _features(
    outcome: Column, columns: Sequence[Column], options: FileOptions
) -> tuple[list[str], dict[str, int]]:
    """The lines of `[features]`, and the positions of those whose names are repeated."""
    uses = Counter(fold_text(each.name) for each in (outcome, *columns))
    chosen = {fold_text(each.name): each.position for each in reversed(columns)}
    chosen |= {fold_text(name): position for name, position in options.positions.items()}
    chosen[fold_text(outcome.name)] = outcome.position
    lines: list[str] = []
    kept: list[Column] = []
    for column in columns:
        try:
            if not 0 < len(column.name) <= _LONGEST_NAME:
                raise _LeftOut("its name is too long" if column.name else "it has no name")
            if chosen[fold_text(column.name)] != column.position:
                raise _LeftOut("it repeats a name; files.positions chooses between them")
            if len(kept) == MAX_FEATURES:
                raise _LeftOut(f"a study has at most {MAX_FEATURES:,} features")
            lines.append(_feature(column))
            kept.append(column)
        except _LeftOut as why:
            if column.name or column.known:
                name = f"{quoted(column.name)} " * bool(column.name)
                lines += _comment(f"Left out {name}(column {column.position}): {why}.")
    if not kept:
        raise DataError("\n  ".join(["no column can serve as a feature.", *(x[2:] for x in lines)]))
    repeated = [each for each in (outcome, *kept) if uses[fold_text(each.name)] > 1]
    return lines, {each.name: each.position for each in repeated}


def _feature(column: Column) -> str:
    levels = _levels(column)
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", column.name).strip().casefold()
    counted = column.counts.total()
    varied = 2 * len(levels) > min(counted, 2 * _MAX_LEVELS)
    dates = sum(count for cell, count in column.words.items() if _DATE.fullmatch(fold_text(cell)))
    if len(levels) < 2:
        raise _LeftOut("it has only one value" if levels else "it is empty")
    if 2 * dates > column.words.total() >= column.numeric / 2 or (
        _DATE_NAME.search(words) and len(levels) > 2
    ):
        raise _LeftOut("it looks like a date or time")
    if _PERSONAL_NAME.search(words) or (varied and _ID_NAME.search(words)) or _is_serial(column):
        raise _LeftOut("it looks like an identifier")
    strays = {fold_text(cell): cell.strip() for cell in column.words}
    if 2 * column.numeric > column.known and len(strays) <= _MAX_MISSING_WORDS:
        codes = len(levels) <= _MAX_CODES or _ID_NAME.search(words)
        if not (column.whole and codes and (not varied or len(levels) == 2)):
            return _number(column, sorted(strays.values()))
    if len(levels) > _MAX_LEVELS:
        raise _LeftOut(f"it has over {_MAX_LEVELS} values: free text, or codes to group first")
    if varied and (len(levels) >= _FEW or len(levels) == counted or _REMARK_NAME.search(words)):
        raise _LeftOut("most of its values differ, like names or free text")
    rare = f"  # a level has under {_FEW} patients" * (min(levels.values()) < _FEW)
    return _entry(column.name, {"type": "category", "levels": [*levels]}) + rare


def _is_serial(column: Column) -> bool:
    """Whole numbers that never repeat, and that lead the row or run without many gaps."""
    if column.words or not column.whole or max(column.counts.values()) > 1:
        return False
    low, high = column.span
    if column.known < 20:
        return column.position == 1 and column.known >= _FEW and high - low < column.known
    return high - low < 2 * column.known or (column.position == 1 and low >= 1000)


def _levels(column: Column) -> dict[str | Decimal, int]:
    """Each level as the file first spells it, numbers first, with its count."""
    spelt: dict[str | Decimal, str | Decimal] = {}
    counts: Counter[str | Decimal] = Counter()
    for cell, count in column.counts.items():
        value = column.value(cell) if column.mark else None
        if value is not None and len(f"{value:f}") > _LONGEST_NUMERAL:
            value = None
        key = match_key(cell) if value is None else value
        level = " ".join(cell.split()) if value is None else value
        counts[spelt.setdefault(key, level)] += count
    return {each: counts[each] for each in sorted(counts, key=_reading_order)}


def _reading_order(level: str | Decimal) -> tuple[bool, Decimal | str]:
    """Digits within text go by their value, so that 25-50 comes before 100-125."""
    if isinstance(level, Decimal):
        return False, level
    return True, re.sub(r"\d+", lambda digits: digits[0].zfill(_LONGEST_NUMERAL), level)


def _number(column: Column, strays: Sequence[str]) -> str:
    if column.mark is None:
        raise _LeftOut("its decimal mark is ambiguous; say which it is with --decimal")
    if any(map(readings, strays)):
        raise _LeftOut("not all of its numbers have the decimal mark that was given")
    low, high = column.span
    size = max(abs(low), abs(high))
    # Seven digits for the spread, if they fit under the bound of 9.2e18 with room for other sites.
    decimals = min(max(DEFAULT_DECIMALS, 6 - (high - low).adjusted()), 16 - size.adjusted())
    if low == high or (high - low).adjusted() < -decimals:
        raise _LeftOut("its numbers hardly differ")
    if decimals < 0 or (high - low).adjusted() < -MAX_DECIMALS:
        raise _LeftOut("its numbers are too large or too small")
    checks = ["check that these mean no value"] * bool(strays)
    inner_low, inner_high = column.bulk
    if 10**-decimals < inner_high - inner_low < (high - low) / 2:  # or most would share one bin
        low, high = inner_low, inner_high
        checks.append("a few values lie far outside")
    step = _round_step((high - low) / 10)
    step = max(step, Decimal(1)) if column.whole else step
    # Strictly outside, so that no end is one patient's extreme. Zero is everyone's floor.
    first, last = 0 if low == 0 else ceil(low / step) - 1, floor(high / step) + 1
    keys = {"type": "number", "range": [first * step, last * step], "bins": last - first}
    if decimals != DEFAULT_DECIMALS:
        keys["decimals"] = min(decimals, MAX_DECIMALS)
    if strays:
        keys["missing"] = strays
    return _entry(column.name, keys) + f"  # {'; '.join(checks)}" * bool(checks)


def _round_step(least: Decimal) -> Decimal:
    """The first of 1, 2, 5, 10, 20, ... (or of their tenths, and so on) to reach `least`."""
    steps = (Decimal(digit).scaleb(least.adjusted()) for digit in (1, 2, 5, 10))
    return next(step for step in steps if step >= least)


def _comment(text: str) -> list[str]:
    return textwrap.wrap(plain(text), _WIDTH, initial_indent="# ", subsequent_indent="# ")


def _entry(key: str, value: object) -> str:
    line = f"{_key(key)} = {_toml(value)}"
    return line if len(line) <= _WIDTH else f"{_key(key)} = {_toml(value, wrap=True)}"


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _toml(name)


def _toml(value: object, *, wrap: bool = False) -> str:
    match value:
        case str():
            return f'"{"".join(map(_escaped, value))}"'
        case Decimal():
            return f"{value.normalize() + 0:f}"
        case Mapping():
            pairs = (f"{_key(key)} = {_toml(each, wrap=wrap)}" for key, each in value.items())
            return f"{{ {', '.join(pairs)} }}"
        case Iterable() if wrap:
            rows = ["["]
            for item in map(_toml, value):
                if len(rows) == 1 or len(rows[-1]) + len(item) + 2 > _WIDTH:
                    rows.append(" ")
                rows[-1] += f" {item},"
            return "\n".join([*rows, "]"])
        case Iterable():
            return f"[{', '.join(map(_toml, value))}]"
    return str(value)


def _escaped(char: str) -> str:
    if char in '"\\':
        return f"\\{char}"
    return char if char.isprintable() else f"\\U{ord(char):08X}"
