"""`wardsum check`."""

from pathlib import Path

from wardsum.cli.options import Overrides
from wardsum.errors import InputError, did_you_mean


def check(
    scenario: Path,
    *,
    party: str | None = None,
    state: Path | None = None,
    overrides: Overrides = (),
) -> None:
    """Check a scenario and its data files, sending nothing, and say who will learn what.

    Parameters
    ----------
    scenario
        The study's TOML file.
    party
        Read only this party's file, as at its own site. Check any certificates, and compare the
        study with that party's earlier ones.
    state
        As given to enrol or to run. With --party it is by default .wardsum beside the scenario.
    """
    from wardsum.cli.terminal import say, show_roster_fingerprint, show_table, watching
    from wardsum.deploy.enrolment import check_enrolment, own_state
    from wardsum.models.data.patients import headcount
    from wardsum.runtime.foresight import foresee
    from wardsum.runtime.history import history_at
    from wardsum.runtime.options import check_questions
    from wardsum.runtime.sites import open_sites
    from wardsum.scenario.disclosure import analysis_in_words, statement, warnings
    from wardsum.scenario.loading import load_scenario

    study = load_scenario(scenario, overrides)
    names = [
        name
        for name, each in study.parties.items()
        if party in (None, name) or (each.data and each.data.entry == party)
    ]
    if not names:
        raise InputError(
            f"{scenario} has no party {party}{did_you_mean(party or '', study.parties)}"
        )
    check_questions(study)
    holders = [name for name in names if name in study.holders] if party or state else []
    folders = {name: own_state(study, name, state) for name in holders}
    remembering = {name: each for name, each in folders.items() if each.store.exists()}
    histories = {name: history_at(x.store, x.identity()) for name, x in remembering.items()}
    with (
        watching() as observer,
        open_sites(study, names, observer, histories=histories or None) as sites,
    ):
        read = list(sites.values())
        by_analysis = [[site.name, *(x.at(site).rows for x in study.analyses)] for site in read]
        patients = list(map(headcount, read)) if study.recipe.patient and not study.analyses else []
        foreseen = list(foresee(study, read, histories, remembering))

    roster, absent = check_enrolment(study, names, state) if party else (None, [])

    say(study.name, "bold")
    doubts = [f"{site.name}: {each}." for site in read for each in site.doubts]
    doubts += (f"{each}." for each in absent)
    doubts += foreseen
    found = f"No problem was found in the scenario{' or the data' if read else ''}"
    found = "The study can run, but look at these first" if doubts else found
    say(f"{'Read these before you run the study' if foreseen else found}. Nothing was sent.")
    for doubt in doubts:
        say(f"  {doubt}")
    say(f"Fingerprint of the settings, which wardsum compares itself: {study.fingerprint.hex()}")
    if read and study.analyses:
        show_table(["Rows used", *(each.name for each in study.analyses)], by_analysis)
    elif read:
        classes = study.recipe.classes if study.dictionary.outcome.classes else ()
        rows = [[site.name, site.rows, *site.class_counts[: len(classes)]] for site in read]
        if patients:
            rows = [[*row, count] for row, count in zip(rows, patients, strict=True)]
        show_table(["Party", "Rows used", *classes, *(["Patients"] if patients else [])], rows)
    for analysis in study.plan.analyses:
        sentence, released = analysis_in_words(study, analysis)
        heading = analysis.name + (f": {analysis.label}" if analysis.label != analysis.name else "")
        lines = [sentence, f"It releases: {released}"] if analysis.name else [sentence]
        _section(f"Analysis {heading}" if analysis.name else "The analysis", lines)
    privacy, seen = statement(study), study.topology.disclosures(study)
    _section("What leaves each site", [privacy.leaves_a_site])
    show_table(["Who", "Sees"], ([each.who, each.learns] for each in seen), words=2)
    _section("Small counts", [privacy.smallest_group])
    _section("What remains possible", [f"- {each}" for each in privacy.remains_possible])
    say()
    for warning in warnings(study):
        say(f"Note: {warning}")
    if roster:
        say(f"The entry of {party} is its own, and every party has one.")
        show_roster_fingerprint(roster)


def _section(heading: str, lines: list[str]) -> None:
    from wardsum.cli.terminal import say

    say()
    say(heading, "bold")
    for line in lines:
        say(line)
