"""A first scenario for a data file: guesses for its owner to check, in a file that runs.

Every party will see it, so it neither quotes a rare cell nor says in which row one is.
"""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from attrs import asdict, evolve, frozen

from wardsum.drafting.guess import Guess
from wardsum.drafting.guessing import guess_feature, repeats_patients
from wardsum.drafting.guessing_outcome import guess_outcome
from wardsum.errors import DataError
from wardsum.models.data.dictionary import MAX_FEATURES, fold_text
from wardsum.scenario.toml_writing import comment, entry, literal
from wardsum.tables.column_profile import Column
from wardsum.tables.options import FileOptions
from wardsum.tables.problems import quoted, reporting
from wardsum.tables.profile import PROFILED_COLUMNS, Profile, profile_file

PUBLIC_REMINDER = (
    "The dictionary is public: every party sees its names, levels and ranges. These were drafted "
    "from your patients' rows, so check that none of them points to a person before you share it."
)

_WHY_A_STAR = (
    "In a star every hospital talks only to the last, so the network's delay does not grow "
    "with their number, and only that one must accept connections. A ring's messages visit "
    "each in turn."
)
_LONGEST_NAME = 200


@frozen
class Draft:
    """A commented scenario that runs in the current folder, unless it has a question."""

    text: str
    cautions: Sequence[str]
    """For this site's terminal alone: the rows and columns that need a look."""


def draft_scenario(path: Path, outcome: str, options: FileOptions) -> Draft:
    """Raises DataError if no scenario could run on the file."""
    profile, cautions = profile_file(path, outcome, options), []
    if ids := next(filter(repeats_patients, profile.others), None):
        cautions.append(
            f"{quoted(ids.name)} repeats, so some patients have several rows. files.repeats keeps "
            "the first of each that has an outcome. Check that it is the right one."
        )
        options = evolve(options, id=ids.name, repeats="first")
        profile = profile_file(path, outcome, options)
    about_files = [line for each in cautions for line in comment(each)]
    with reporting(path):
        target = guess_outcome(profile)
    cautions += (f"While drafting: {note}." for note in profile.notes)
    skipping = []
    files = _changed(profile.options)
    if target.skipped:
        skipped = (*options.skip_rows, *target.skipped)
        skipping = ['other_classes = "skip"  # leaves out any row whose class is not declared']
        profile = profile_file(path, outcome, evolve(options, skip_rows=skipped))
    cautions += target.cautions
    with reporting(path):
        guesses = _guesses(profile, options, target.time)
        features = [line for column, guess in guesses.items() for line in _feature(column, guess)]
        kept = [column for column, guess in guesses.items() if not guess.left_out]
        if not kept:
            reasons = [_caution(column, guess) for column, guess in guesses.items()]
            raise DataError("\n  ".join(["no column can serve as a feature.", *reasons]))
    cautions += [_caution(column, guess) for column, guess in guesses.items() if guess.rare_rows]
    recodes = {each.name: guesses[each].recode for each in kept if guesses[each].recode}
    if recode := {**target.recode, **recodes}:
        files["recode"] = recode
    uses = Counter(fold_text(each.name) for each in (profile.outcome, *profile.others))
    if repeated := [each for each in (profile.outcome, *kept) if uses[fold_text(each.name)] > 1]:
        files["positions"] = {each.name: each.position for each in repeated}
    sections = [
        comment(PUBLIC_REMINDER),
        [
            f"name = {literal(path.stem.strip() or 'Study')}",
            target.model,
            *comment(_WHY_A_STAR),
            'topology = "star"  # or "ring", or "cloud" with its own roles',
        ],
        ["[outcome]", f"column = {literal(profile.outcome.name)}", *target.lines],
        [
            "[features]",
            *comment(
                "Delete any column that is recorded after the outcome, or derived from it. "
                "A number's range is cut into equal bins, and values outside it join the end bins. "
                "Clinical thresholds are better where you have them: cuts = [45, 65]. If a code "
                "such as 0 or 999 means that there is no value, add missing = [999]."
            ),
            *features,
        ],
        ["[files]", *about_files, *(entry(key, value) for key, value in files.items())]
        if files
        else [],
        [
            "# A rehearsal: count deals this file's rows among three hospitals. In the real study",
            "# each hospital has an entry like this one, with its own file and no count.",
            "[parties.hospital]",
            'role = "hospital"',
            f"data = {literal(path.as_posix())}",
            "count = 3",
            *skipping,
        ],
        [
            "[validation]",
            "folds = 5  # to measure the model on patients that it has not seen",
        ],
    ]
    return Draft("\n\n".join("\n".join(lines) for lines in sections if lines) + "\n", cautions)


def _changed(options: FileOptions) -> dict[str, object]:
    defaults = asdict(FileOptions())
    return {key: value for key, value in asdict(options).items() if value != defaults[key]}


def _guesses(profile: Profile, options: FileOptions, time: int | None) -> dict[Column, Guess]:
    """For each column but the outcome and any spacers."""
    chosen = {fold_text(each.name): each.position for each in reversed(profile.others)}
    chosen |= {fold_text(name): position for name, position in options.positions.items()}
    chosen[fold_text(profile.outcome.name)] = profile.outcome.position
    guesses, kept = {}, 0
    for column in profile.others:
        if not (column.name or column.known) or column.position > PROFILED_COLUMNS:
            continue
        if not 0 < len(column.name) <= _LONGEST_NAME:
            guess = Guess(left_out="its name is too long" if column.name else "it has no name")
        elif chosen[fold_text(column.name)] != column.position:
            guess = Guess(left_out="it repeats a name; files.positions chooses between them")
        elif column.name == options.id:
            guess = Guess(left_out="it is an identifier")
        elif column.position == time:
            guess = Guess(left_out="it is the time of follow-up, in outcome.time")
        elif kept == MAX_FEATURES:
            guess = Guess(left_out=f"a study has at most {MAX_FEATURES:,} features")
        else:
            guess = guess_feature(column)
        guesses[column] = guess
        kept += not guess.left_out
    return guesses


def _feature(column: Column, guess: Guess) -> list[str]:
    """A column's lines in `[features]`."""
    if not guess.left_out:
        line, checks = entry(column.name, guess.keys), "; ".join(guess.checks)
        return [f"{line}  # {checks}" if checks else line]
    if not guess.keys:
        return comment(_left_out(column, guess))
    lines = entry(column.name, guess.keys).split("\n")
    advice = f"{_left_out(column, guess)} Then draft again, or uncomment this:"
    return [*comment(advice), *(f"# {line}" for line in lines)]


def _caution(column: Column, guess: Guess) -> str:
    what = _left_out(column, guess) if guess.left_out else f"Made {quoted(column.name)} a number."
    return f"{what} Its rare values are in {guess.rare_rows}." if guess.rare_rows else what


def _left_out(column: Column, guess: Guess) -> str:
    name = f"{quoted(column.name)} " if column.name else ""
    return f"Left out {name}(column {column.position}): {guess.left_out}."
