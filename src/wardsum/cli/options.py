"""Options that several commands share."""

import re
from collections.abc import Iterable
from fractions import Fraction
from typing import TYPE_CHECKING, Annotated, Literal, TypedDict

from attrs import evolve
from cyclopts import Parameter

from wardsum.errors import InputError

if TYPE_CHECKING:
    from wardsum.models.model_format import StudyFiles
    from wardsum.runtime.scoring import TrainedModel
    from wardsum.tables.options import FileOptions

Repeated = Annotated[tuple[str, ...], Parameter(json_list=False, show_default=False)]

Overrides = Annotated[
    tuple[str, ...],
    Parameter(
        name="--set",
        help="Override a scenario key, as in topology=star. Repeatable.",
        json_list=False,
        show_default=False,
    ),
]

Allowed = Annotated[
    tuple[str, ...],
    Parameter(
        name="--allow",
        help="Let this researcher have an exact answer from a replaced upload. Repeatable.",
        json_list=False,
        show_default=False,
    ),
]


AllowDifference = Annotated[
    bool,
    Parameter(
        name="--allow-difference",
        help="Consent to analyses that are too close, or to a second result on changed data or "
        "with other sites. Whoever has both results can "
        "subtract them, and read the patients by whom they differ.",
    ),
]

_READING = "Reading the file"


def _once(text: str) -> Parameter:
    return Parameter(help=text, group=_READING)


def _many(text: str) -> Parameter:
    return Parameter(help=f"{text} Repeatable.", group=_READING, json_list=False)


class FileFlags(TypedDict, total=False):
    """The scenario's `[files]` keys, for commands that have no scenario."""

    sheet: Annotated[str, _once("The workbook's sheet.")]
    columns: Annotated[str, _once("Names for a file with no header row, with commas between them.")]
    header_row: Annotated[int, _once("The header's row number.")]
    skip_rows: Annotated[str, _once("Rows that are not patients, such as totals: 2,305.")]
    separator: Annotated[str, _once("The character between cells.")]
    decimal: Annotated[Literal[".", ","], _once("The mark before the decimals.")]
    encoding: Annotated[str, _once("The text's encoding, such as cp1250.")]


class ScoringFlags(FileFlags, total=False):
    """With the keys that fit a file to a dictionary that is already fixed."""

    rename: Annotated[tuple[str, ...], _many("A column's name, and the model's: Alter=age.")]
    missing: Annotated[tuple[str, ...], _many("A cell that means no value, besides the study's.")]
    positions: Annotated[tuple[str, ...], _many("The column to read for a repeated name: age=12.")]


class PredictFlags(ScoringFlags, total=False):
    """With a site's own codes and units."""

    recode: Annotated[tuple[str, ...], _many("What a column's code means: smoker:2=yes.")]
    scale: Annotated[tuple[str, ...], _many("The factor to the model's unit: height=2.54.")]
    labelled: Annotated[tuple[str, ...], _many("Whether to read labels or codes: grade=codes.")]


def file_options(flags: FileFlags) -> "FileOptions":
    from wardsum.tables.options import FileOptions

    columns, header, skipped = flags.get("columns"), flags.get("header_row"), flags.get("skip_rows")
    separator = flags.get("separator")
    return FileOptions(
        columns=_names(columns) if columns else None,
        sheet=flags.get("sheet"),
        encoding=flags.get("encoding"),
        separator="\t" if separator == r"\t" else separator,
        decimal=flags.get("decimal"),
        header_row=None if header is None else _counted("--header-row", str(header)),
        skip_rows=tuple(_counted("--skip-rows", row) for row in skipped.split(","))
        if skipped
        else (),
    )


def scoring_options(flags: ScoringFlags, study: "StudyFiles") -> "FileOptions":
    options = file_options(flags)
    positions = _pairs("--positions", flags.get("positions", ()), "age=12")
    return evolve(
        options,
        columns=options.columns or study.columns,
        missing=(*study.missing, *flags.get("missing", ())),
        rename=_pairs("--rename", flags.get("rename", ()), "Alter=age"),
        positions={name: _counted("--positions", at, "column") for name, at in positions.items()},
    )


def predict_options(flags: PredictFlags, model: "TrainedModel") -> "FileOptions":
    from wardsum.models.data.dictionary import column_of, holds_numbers
    from wardsum.models.data.exact import parse_decimal

    recode = {name: dict(codes) for name, codes in model.files.recode.items()}
    scale = dict(model.files.scale)
    features = {column_of(each): each for each in model.fitted.dictionary.features}
    for place, meaning in _pairs("--recode", flags.get("recode", ()), "smoker:2=yes").items():
        name = max((x for x in features if place.startswith(f"{x}:")), key=len, default=None)
        if name is None:
            raise InputError(f"--recode starts with a feature and a colon; got {place!r}")
        recode.setdefault(name, {})[place[len(name) + 1 :]] = meaning
    for name, text in _pairs("--scale", flags.get("scale", ()), "height=2.54").items():
        factor = parse_decimal(text[:60]) or 0
        if name not in features or not holds_numbers(features[name]) or not 1e-40 < factor < 1e40:
            raise InputError(f"--scale takes a number of the model and a factor; got {name}={text}")
        scale[name] = Fraction(factor)
    labelled = _pairs("--labelled", flags.get("labelled", ()), "grade=codes")
    for name, reading in labelled.items():
        if name not in features or reading not in ("labels", "codes"):
            raise InputError(f"--labelled takes a feature, and labels or codes; got {name!r}")
    options = scoring_options(flags, model.files)
    return evolve(options, recode=recode, scale=scale, labelled=labelled)


def naming_options(message: str, flags: type) -> str:
    """With options in place of keys: there is no scenario, so a key is of no use to the reader."""
    message = re.sub(r'such as \{ (".*") = (\d+|"\w+") \}', r"such as \1=\2", message)
    for key in flags.__annotations__:
        message = re.sub(rf"(?<!\S)files\.{key}\b(?!\.\w)", f"--{key.replace('_', '-')}", message)
    return message


def _counted(option: str, text: str, what: str = "row") -> int:
    if not (text.strip().isdecimal() and len(text) < 20 and int(text) > 0):
        raise InputError(f"{option} takes {what} numbers, counted from 1; got {text!r}")
    return int(text)


def _names(text: str) -> tuple[str, ...]:
    names = tuple(name.strip() for name in text.split(","))
    if not all(names):
        raise InputError("--columns needs a name for every column, with commas between them")
    return names


def _pairs(option: str, given: Iterable[str], example: str) -> dict[str, str]:
    pairs = {}
    for each in given:
        left, _, right = map(str.strip, each.rpartition("="))
        if not (left and right):
            raise InputError(f"{option} takes a pair such as {example}; got {each!r}")
        pairs[left] = right
    return pairs
