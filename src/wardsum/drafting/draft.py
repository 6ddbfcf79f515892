"""A first scenario for a data file: guesses for its owner to check, in a file that runs.

Every party will see it, so it neither quotes a rare cell nor says in which row one is.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from attrs import asdict, evolve, frozen

from wardsum.drafting.guess import Guess, OutcomeGuess
from wardsum.drafting.guessing import guess_category, guess_feature
from wardsum.drafting.guessing_outcome import guess_outcome
from wardsum.drafting.guessing_survival import is_status
from wardsum.drafting.parties import about_sites, party_lines, with_a_row_for_each_patient
from wardsum.drafting.plan import PlanDraft
from wardsum.drafting.special_columns import (
    Hints,
    cdisc_reasons,
    is_follow_up,
    named,
    site_column,
)
from wardsum.errors import DataError
from wardsum.models.data.dictionary import MAX_FEATURES, fold_text
from wardsum.models.families import FAMILIES
from wardsum.protocols.sum.roster import FEWEST_HOSPITALS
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
_ABOUT_FEATURES = (
    "Delete any column that is recorded after the outcome, or derived from it. A number's range is "
    "cut into equal bins, and values outside it join the end bins. Clinical thresholds are better "
    "where you have them: cuts = [45, 65]. If a code such as 0 or 999 means that there is no "
    "value, add missing = [999]."
)
_LONGEST_NAME = 200


@frozen
class Draft:
    """A commented scenario that runs in the current folder, unless it has a question."""

    text: str
    cautions: Sequence[str]
    """For this site's terminal alone: the rows and columns that need a look."""


def draft_scenario(
    path: Path, outcome: str, options: FileOptions, hints: Hints | None = None
) -> Draft:
    """Raises DataError if no scenario could run on the file."""
    hints = hints or Hints()
    profile = profile_file(path, outcome, options)
    with reporting(path):
        site = site_column(profile, hints)
        exposure = named(profile, hints.exposure, "--exposure").name if hints.exposure else None
    profile, about_rows = with_a_row_for_each_patient(path, profile, site)
    with reporting(path):
        target = guess_outcome(profile, hints)
    cautions = [*about_rows, *(f"While drafting: {note}." for note in profile.notes)]
    options = profile.options
    if target.skipped:
        skipped = (*options.skip_rows, *target.skipped)
        rest = evolve(options, skip_rows=skipped, repeats="first")
        profile = profile_file(path, outcome, rest)
    cautions += target.cautions
    # A ring or a star needs three sites. With two, the column is a category like any other.
    split = site if site and site.levels().distinct >= FEWEST_HOSPITALS else None
    if site and not (split and hints.site):
        cautions.append(about_sites(site, is_split=bool(split)))
    with reporting(path):
        guesses = _guesses(profile, target, site, hints, is_split=bool(split))
        plan = PlanDraft.of(profile.outcome, target, exposure, guesses) if exposure else None
        features = [line for column, guess in guesses.items() for line in _feature(column, guess)]
        kept = [column for column, guess in guesses.items() if not guess.left_out]
        if not kept:
            reasons = [_caution(column, guess) for column, guess in guesses.items()]
            raise DataError("\n  ".join(["no column can serve as a feature.", *reasons]))
    cautions += [_caution(column, guess) for column, guess in guesses.items() if guess.rare_rows]
    cautions += plan.cautions() if plan else []

    recode = {**target.recode, **{x.name: guesses[x].recode for x in kept if guesses[x].recode}}
    files = _file_keys(evolve(profile, options=options), kept, recode, is_split=bool(split))
    about_files = [line for each in about_rows for line in comment(each)]
    guessed = f"  # a guess{target.other_models and '; '}{target.other_models}"
    sections = [
        comment(PUBLIC_REMINDER),
        [
            f"name = {literal(path.stem.strip() or 'Study')}",
            entry("model", target.model) + ("" if hints.model else guessed),
            *comment(_WHY_A_STAR),
            'topology = "star"  # or "ring", or "cloud" with its own roles',
        ],
        ["[outcome]", f"column = {literal(profile.outcome.name)}", *target.lines],
        ["[features]", *comment(_ABOUT_FEATURES), *features],
        ["[files]", *about_files, *(entry(key, value) for key, value in files.items())]
        if files
        else [],
        party_lines(path, split, recode, skips_classes=bool(target.skipped)),
    ]
    if plan:
        sections += plan.sections()
    elif FAMILIES[target.model].can_be_validated:
        sections.append(
            ["[validation]", "folds = 5  # to measure the model on patients that it has not seen"]
        )
    return Draft("\n\n".join("\n".join(lines) for lines in sections if lines) + "\n", cautions)


def _file_keys(
    profile: Profile, kept: Sequence[Column], recode: Mapping[str, object], *, is_split: bool
) -> dict[str, object]:
    """The keys of `[files]` that differ from their defaults."""
    defaults = asdict(FileOptions())
    files = {key: value for key, value in asdict(profile.options).items() if value != defaults[key]}
    if ids := profile.options.id:  # in a file that is split, they need only differ within a site
        files["id"] = ids if ids[1:] and not is_split else ids[-1]
    if recode:
        files["recode"] = recode
    uses = Counter(fold_text(each.name) for each in (profile.outcome, *profile.others))
    if repeated := [each for each in (profile.outcome, *kept) if uses[fold_text(each.name)] > 1]:
        files["positions"] = {each.name: each.position for each in repeated}
    return files


def _guesses(
    profile: Profile, target: OutcomeGuess, site: Column | None, hints: Hints, *, is_split: bool
) -> dict[Column, Guess]:
    """For each column but the outcome and any spacers."""
    options = profile.options
    of_cdisc = cdisc_reasons(profile, hints)
    has_status = is_status(profile.outcome)
    chosen = {fold_text(each.name): each.position for each in reversed(profile.others)}
    chosen |= {fold_text(name): position for name, position in options.positions.items()}
    chosen[fold_text(profile.outcome.name)] = profile.outcome.position
    guesses, kept = {}, int(bool(hints.exposure))  # the exposure's place is held for it
    for column in profile.others:
        if not (column.name or column.known) or column.position > PROFILED_COLUMNS:
            continue
        if not 0 < len(column.name) <= _LONGEST_NAME:
            guess = Guess(left_out="its name is too long" if column.name else "it has no name")
        elif chosen[fold_text(column.name)] != column.position:
            guess = Guess(left_out="it repeats a name; files.positions chooses between them")
        elif site and column.position == site.position:
            guess = Guess(left_out="it names the sites") if is_split else guess_category(column)
        elif column.name in options.id:
            guess = Guess(left_out="it is an identifier")
        elif column.position == target.time:
            guess = Guess(left_out="it is the time of follow-up, under [outcome]")
        elif column in of_cdisc:
            guess = Guess(left_out=of_cdisc[column])
        elif hints.is_exposure(column):
            guess = guess_feature(column, is_exposure=True)
        elif target.has_classes and is_follow_up(column, beside_a_status=has_status):
            guess = Guess(
                left_out="it looks like a time of follow-up, which gives the outcome away"
            )
        elif kept == MAX_FEATURES:
            guess = Guess(left_out=f"a study has at most {MAX_FEATURES:,} features")
        else:
            guess = guess_feature(column)
        guesses[column] = guess
        kept += not (guess.left_out or hints.is_exposure(column))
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
