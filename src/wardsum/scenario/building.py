"""From a file's keys to a Scenario: inherited settings, references, and checks across keys."""

import re
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from pathlib import Path

from attrs import evolve, fields_dict

from wardsum.crypto.paillier import SMALLEST_SAFE_KEY_BITS
from wardsum.errors import did_you_mean
from wardsum.models.data import dictionary as d
from wardsum.models.data.analysis import PlannedAnalysis
from wardsum.models.data.outcomes import ANY_OUTCOME
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.strata import Cohort
from wardsum.models.families import FAMILIES
from wardsum.models.families.describe import DescribeFamily
from wardsum.models.fits.family import TableFamily
from wardsum.models.model_format import StudyFiles
from wardsum.releases.policies import RELEASES
from wardsum.scenario import combinations, keys
from wardsum.scenario.analyses import Analyses, check_folds, missing_model, read_published
from wardsum.scenario.codebook import given_keys, read_declared
from wardsum.scenario.measuring import Finished, measuring
from wardsum.scenario.options import option_keys, read_options
from wardsum.scenario.references import cohort_of, feature_of
from wardsum.scenario.settings import DataSource, PartySettings, Scenario, Source
from wardsum.scenario.splitting import StandIns, listing_override, split_source
from wardsum.scenario.structuring import Place, structure
from wardsum.scenario.values import Reader, list_of, one_of, one_or_more, shown, table
from wardsum.tables.options import FileOptions
from wardsum.text import listed
from wardsum.transports.simulated import Conditions, Fault

_PARTY_NAME = re.compile(r"\w[\w -]{0,62}(?<! )")  # it also names files, so no dots or slashes


def build_scenario(
    top: Place, source: Source, given: Finished | None, stand_ins: StandIns
) -> Scenario | None:
    """Adds its problems to `top`. None if they leave too little to build on."""
    with_options = [name for name, family in FAMILIES.items() if family.options]
    model_tables = Place({x: top.table.pop(x) for x in with_options if x in top}, top.problems)
    is_a_plan = "analyses" in top
    if not is_a_plan and "model" not in top:
        top.report("model", missing_model())
    study = structure(top, keys.Study, with_options)
    _check_model_tables(model_tables)
    privacy, network = study.privacy, study.network
    if study.key_bits < SMALLEST_SAFE_KEY_BITS and not study.insecure_keys:
        top.report("key_bits", "under 2048 bits is not safe; set insecure_keys = true to allow it")
    if "epsilon" not in top / "privacy":
        (top / "privacy").forbid(["budget"], "needs privacy.epsilon")
    check_folds(study.validation, top / "validation")

    declared = read_declared(study, top)
    codebook = declared.codebook if declared else None
    dictionary = codebook.dictionaries[0] if codebook else None
    cohort = cohort_of(dictionary)
    strata = (top / "cloud").resolve("strata", list_of(feature_of(dictionary), 20)) or ()
    approved = (top / "cloud").resolve("approved", list_of(cohort, 1000)) or ()
    cohorts = (top / "query").resolve("where", one_or_more(cohort)) or ({},)
    sources = _sources(study, top, source.folder, dictionary, stand_ins)
    parties = _parties(study, top, source.folder, sources, cohorts, one_or_more(cohort))
    if not all(each.parties for each in sources.values()):
        return None  # whatever else was said of the parties would mislead
    splits = [each.options.split for each in sources.values() if each.options.split]
    source = evolve(source, overrides=(*source.overrides, *map(listing_override, splits)))
    if study.topology and _roles_are_known(top / "parties"):
        top.problems.extend(combinations.role_problems(study.topology, parties))
    if codebook:
        _check_files(study, top, codebook)
    faults = tuple(_faults(study, top / "faults", one_of(parties)))
    if not declared:
        return None

    # The papers ignore min_cell, and noise replaces it.
    min_cell = 1 if study.variant != "hardened" or privacy.epsilon else privacy.min_cell
    published = read_published(top / "privacy", declared)
    maker = Analyses(study, top, model_tables, declared, min_cell, published)
    if is_a_plan:
        analyses = maker.of_a_plan()
    else:
        only_one = maker.only_one(study.model) if study.model else None
        analyses = [only_one] if only_one else None
    if not (analyses and study.topology):
        return None

    files = _file_options(study.files)
    parties = _reading_identifiers(parties, analyses, top)
    has_cloud = any(party.role == "cloud" for party in parties.values())
    scenario = Scenario(
        name=study.name,
        recipe=_recipe(analyses, published, has_cloud=has_cloud),
        analyses=tuple(analyses) if is_a_plan else (),
        files=StudyFiles(files.columns, files.missing, files.recode, files.scale),
        topology=study.topology,
        variant=study.variant,
        key_bits=study.key_bits,
        max_rows=study.max_rows,
        min_hospitals=study.min_hospitals,
        parties=parties,
        roster=source.folder / study.roster,
        epsilon=privacy.epsilon,
        budget=privacy.budget or privacy.epsilon or Fraction(0),
        folds=None if is_a_plan else analyses[0].folds,
        by_site=analyses[0].by_site and not is_a_plan,
        layout=study.cloud.layout,
        strata=tuple(dict.fromkeys(strata)),
        approved=approved,
        release=study.cloud.release,
        cohorts=cohorts,
        mask_bound=study.paper.mask_bound,
        network=Conditions(
            latency=float(network.latency_ms / 1000),
            bytes_per_second=float(network.megabits * 125_000),
            patience=float(network.patience),
        ),
        max_wait=float(network.max_wait),
        faults=faults,
        source=source,
        ignored_tables=_ignored_tables(model_tables, analyses),
    )
    if given and is_a_plan:
        top.report("analyses", "a model is validated on a scenario that has none")
    elif given:
        scenario = measuring(scenario, given, top.problems)
    top.problems.extend(combinations.problems(scenario))
    return scenario


def _check_model_tables(tables: Place) -> None:
    """Check the keys of each table such as `[logistic]`, whether or not the study uses it."""
    for name in tables.table:
        if tables.resolve(name, table) is None:
            tables.table[name] = None
        (tables / name).allow_only(option_keys(FAMILIES[name]))
        read_options(FAMILIES[name], [tables / name], None)


def _ignored_tables(tables: Place, analyses: Sequence[PlannedAnalysis]) -> tuple[str, ...]:
    """The other models' tables, if the study's one model could have its own and has none."""
    own = analyses[0].recipe.kind
    is_mistaken = not analyses[0].name and FAMILIES[own].options and own not in tables
    return tuple(tables.table) if is_mistaken else ()


def _recipe(
    analyses: Sequence[PlannedAnalysis], published: frozenset[str], *, has_cloud: bool
) -> Recipe:
    """The recipe of the sites' own tables, which a cloud stores. A plan's only counts the rows."""
    recipe = analyses[0].recipe
    if analyses[0].name:
        counting = DescribeFamily().recipe(d.Dictionary(ANY_OUTCOME, ()), recipe.min_cell)
        return evolve(counting, published=published, patient=recipe.patient)
    is_stored = has_cloud and isinstance(FAMILIES[recipe.kind], TableFamily) and recipe.min_cell > 1
    return evolve(recipe, stores_moments=is_stored and bool(recipe.without_bins))


def _reading_identifiers(
    parties: Mapping[str, PartySettings], analyses: Sequence[PlannedAnalysis], top: Place
) -> dict[str, PartySettings]:
    """The same parties, whose files are also read for the columns of patients and of groups."""
    patient = analyses[0].recipe.patient
    named = (x.column for each in analyses for x in each.recipe.clusters)
    groups = list(dict.fromkeys(x for x in named if x and x != patient))
    identifiers = (*groups, patient) if patient else tuple(groups)
    spellings = {d.column_of(x) for each in analyses for x in each.all_features}
    outcomes = {d.fold_text(x) for each in analyses for x in each.outcome.columns}
    for name in identifiers:
        others = (x for x in sorted({*spellings, *identifiers}) if x != name)
        if d.fold_text(name) in outcomes:
            top.problems.append(
                f"{shown(name)} is an outcome, so it cannot name a patient or group"
            )
        elif other := next((x for x in others if d.fold_text(x) == d.fold_text(name)), None):
            top.problems.append(
                f"{shown(name)} and {shown(other)} are one column; spell them alike"
            )

    sources = {}
    for source in dict.fromkeys(each.data for each in parties.values() if each.data):
        options = evolve(source.options, patient=patient, identifiers=identifiers)
        sources[source.entry] = evolve(source, options=options)
        if groups[1:] and source.parties[1:] and not options.split:
            (top / "parties" / source.entry).report(
                "count", f"cannot keep the groups of {listed(groups)} all whole; use split_by"
            )
        if patient and list(map(d.fold_text, options.id))[-1:] == [d.fold_text(patient)]:
            top.report("patient", "lets a patient have several rows, which files.id forbids")
    return {k: evolve(x, data=x.data and sources[x.data.entry]) for k, x in parties.items()}


def _file_options(study: keys.Files, party: keys.Files | None = None) -> FileOptions:
    options = FileOptions(**given_keys(study, keys.Files) | given_keys(party or study, keys.Files))
    return evolve(options, columns=options.columns or None)


def _check_files(study: keys.Study, top: Place, codebook: d.Codebook) -> None:
    columns = codebook.columns
    numbers = [d.column_of(each) for each in codebook.features if d.holds_numbers(each)]
    numbers += [each.number.name for outcome in codebook.outcomes for each in outcome.measures]
    tables = [(top / "parties" / name, party) for name, party in study.parties.items()]
    for place, files in [(top / "files", study.files), *tables]:
        split_by = getattr(files, "split_by", None)
        read = [*columns, split_by] if split_by else columns
        for key in ("recode", "labelled", "scale"):
            known, kind = (numbers, "number") if key == "scale" else (read, "column")
            for name in (getattr(files, key) or {}).keys() - set(known):
                place.report(
                    key, f"{shown(name)} is no {kind} of the study{did_you_mean(name, known)}"
                )
        if files.id and set(map(d.fold_text, files.id)) <= set(map(d.fold_text, columns)):
            place.report("id", "names the outcome or a feature, and not an identifier")
        if files.repeats and not (files.id or study.files.id):
            place.report("repeats", "needs id, the column that tells patients apart")


def _sources(
    study: keys.Study,
    top: Place,
    folder: Path,
    dictionary: d.Dictionary | None,
    stand_ins: StandIns,
) -> dict[str, DataSource]:
    """The file of each table that holds data, and the parties that share it."""
    holders = {name: x for name, x in study.parties.items() if x.role in ("hospital", "owner")}
    sources = {}
    for entry, party in holders.items():
        place = top / "parties" / entry
        dealt = tuple(f"{entry}-{number + 1}" for number in range(party.count or 0))
        path = folder / party.data if party.data else None
        site = entry if len(holders) > 1 else None
        options = evolve(_file_options(study.files, party), site=site)
        sources[entry] = DataSource(entry, path, options, dealt or (entry,))
        if "split_by" in place:
            sources[entry] = split_source(sources[entry], party, place, dictionary, stand_ins)
        else:
            place.forbid(["split_into"], "needs split_by, the column that has these values")
    return sources


def _parties(
    study: keys.Study,
    top: Place,
    folder: Path,
    sources: Mapping[str, DataSource],
    cohorts: tuple[Cohort, ...],
    read_cohorts: Reader[tuple[Cohort, ...]],
) -> dict[str, PartySettings]:
    found: dict[str, PartySettings] = {}
    for entry, party in study.parties.items():
        place, role = top / "parties" / entry, party.role
        if not _PARTY_NAME.fullmatch(entry):
            (top / "parties").report(
                entry, "a party's name is up to 63 letters, digits, spaces, - and _"
            )
        if role is None:
            continue
        data, release, own_cohorts = sources.get(entry), RELEASES["model"], cohorts
        if data is None:
            place.forbid(fields_dict(keys.Holder), f"a {role} holds no data")
        if role == "researcher":
            release = party.release or study.cloud.release
            own_cohorts = place.resolve("where", read_cohorts) or cohorts
        else:
            place.forbid(["release", "where"], "belongs to a researcher")
        names = data.parties if data else (entry,)
        if len(names) > 1 and (party.address or party.certificate):
            key = "count" if party.count else "split_by"
            place.report(key, "dealt parties cannot share an address or a certificate")
        if len(found) + len(names) > keys.MAX_PARTIES:
            top.report("parties", f"past the limit of {keys.MAX_PARTIES:,} parties")
            break
        for name in names:
            if name.casefold() in map(str.casefold, found):
                (top / "parties").report(entry, f"a second party is named {shown(name)}")
            found[name] = PartySettings(
                name=name,
                role=role,
                data=data,
                release=release,
                cohorts=own_cohorts,
                address=party.address,
                certificate=folder / (party.certificate or f"certs/{name}.pem"),
                scheduler=party.scheduler,
                proxy=party.proxy,
            )
    return found


def _roles_are_known(parties: Place) -> bool:
    """If a role or a count is wrong, to add that there are too few parties would mislead."""
    return all(
        each is not None and each["role"] and each.get("count", 1)
        for each in (parties.table or {}).values()
    )


def _faults(study: keys.Study, faults: Place, read_party: Reader[str]) -> Iterator[Fault]:
    for at, fault in enumerate(study.faults):
        place = faults / at
        party = place.resolve("party", read_party)
        peers = place.resolve("peers", one_or_more(read_party))
        seconds = None if fault.seconds is None else float(fault.seconds)
        if fault.kind not in ("delay", None):
            place.forbid(["seconds"], "belongs to a delay")
        if peers and (fault.kind not in ("partition", None) or party in peers):
            place.report("peers", "belongs to a partition, and lists other parties")
        if fault.kind and party:
            yield Fault(fault.kind, party, fault.after_messages, seconds, peers)
