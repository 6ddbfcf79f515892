"""Drafting whose rows a file holds: its sites, and the one row that each patient is to have."""

from collections.abc import Mapping
from pathlib import Path

from attrs import evolve

from wardsum.drafting.special_columns import (
    find,
    repeating_id,
)
from wardsum.protocols.sum.roster import FEWEST_HOSPITALS
from wardsum.scenario.toml_writing import comment, entry, literal
from wardsum.tables.column_profile import Column
from wardsum.tables.problems import quoted
from wardsum.tables.profile import Profile, profile_file


def with_a_row_for_each_patient(
    path: Path, profile: Profile, site: Column | None
) -> tuple[Profile, list[str]]:
    """The profile of each patient's first row, if an identifier repeats, and what to say of it."""
    ids = repeating_id([each for each in profile.others if each is not site])
    if ids is None:
        return profile, []
    names = (site.name, ids.name) if site else (ids.name,)
    options = evolve(profile.options, id=names, repeats="first")
    firsts = profile_file(path, profile.outcome.name, options)
    undecided = evolve(firsts, options=evolve(options, repeats=None))
    name = quoted(ids.name)
    if firsts.outcome.known == profile.outcome.known:
        return undecided, [f"{name} starts again at each site, and repeats at none."]
    if (endpoints := find(profile, "PARAMCD")) and endpoints.levels().distinct > 1:
        return undecided, [
            f"{name} repeats, and {quoted(endpoints.name)} names several endpoints. A study has "
            "one, so the draft does not run until the file holds only that one's rows."
        ]
    caution = (
        f"{name} repeats{' within a site' if site else ''}, so some patients seem to have several "
        "rows. files.repeats keeps the first of each that has an outcome, and leaves out the rest. "
        "Check that it is the right one. To analyse all the rows by a regression, delete id and "
        f"repeats from [files], and put patient = {name} at the top."
    )
    if not site:
        caution += " If the identifiers start again in each centre, name its column with --site."
    return firsts, [caution]


def about_sites(site: Column, *, is_split: bool) -> str:
    """What to tell the user of the column that is taken for the sites."""
    if not is_split:
        return (
            f"{quoted(site.name)} names too few sites for a private study, which needs "
            f"{FEWEST_HOSPITALS}. So it is a feature, and the rehearsal deals the rows out."
        )
    return (
        f"{quoted(site.name)} looks like each patient's site, so the rehearsal has a hospital for "
        'each of its values. If it is not, draft again with --site and the right column, or "".'
    )


def party_lines(
    path: Path, split: Column | None, recode: Mapping[str, object], *, skips_classes: bool
) -> list[str]:
    """The draft's `[parties]`, for a rehearsal on this one file."""
    key, how = ("count", "deals this file's rows among three hospitals")
    if split:
        key, how = ("split_by", "makes a hospital of each site in this file")
    lines = [
        *comment(
            f"A rehearsal: {key} {how}. In the real study each hospital has an entry like this "
            f"one, with its own file and no {key}."
        ),
        "[parties.hospital]",
        'role = "hospital"',
        f"data = {literal(path.as_posix())}",
        entry(key, split.name if split else 3),
    ]
    if split and split.missing:
        no_site = dict.fromkeys(sorted(split.missing), "unknown")
        lines += comment("The patients with no site are kept, as a site of their own.")
        lines.append(entry("recode", {**recode, split.name: no_site}))  # in place of [files]'s
    if skips_classes:
        lines.append('other_classes = "skip"  # leaves out any row whose class is not declared')
    return lines
