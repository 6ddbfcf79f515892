"""From a file's keys to a Scenario: inherited settings, references, and checks across keys."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from fractions import Fraction
from pathlib import Path
from typing import Any

from attrs import evolve, fields_dict

from wardsum.crypto.paillier import SMALLEST_SAFE_KEY_BITS
from wardsum.errors import did_you_mean
from wardsum.models.data import dictionary as d
from wardsum.models.data.recipe import Regression
from wardsum.models.data.strata import Cohort
from wardsum.models.fits.family import TableFamily
from wardsum.models.model_format import StudyFiles
from wardsum.releases.policies import RELEASES
from wardsum.scenario import combinations, keys
from wardsum.scenario.measuring import Finished, measuring
from wardsum.scenario.outcomes import build_outcome
from wardsum.scenario.references import cohort_of, feature_of, interactions_of
from wardsum.scenario.settings import DataSource, PartySettings, Scenario, Source
from wardsum.scenario.splitting import StandIns, listing_override, split_source
from wardsum.scenario.structuring import Place
from wardsum.scenario.values import Reader, list_of, one_of, one_or_more, shown
from wardsum.tables.options import FileOptions
from wardsum.transports.simulated import Conditions, Fault

_PARTY_NAME = re.compile(r"\w[\w -]{0,62}(?<! )")  # it also names files, so no dots or slashes


def build_scenario(
    study: keys.Study, top: Place, source: Source, given: Finished | None, stand_ins: StandIns
) -> Scenario | None:
    """Adds its problems to `top`. None if they leave too little to build on."""
    family, privacy, network = study.model, study.privacy, study.network
    if study.key_bits < SMALLEST_SAFE_KEY_BITS and not study.insecure_keys:
        top.report("key_bits", "under 2048 bits is not safe; set insecure_keys = true to allow it")
    if "epsilon" not in top / "privacy":
        (top / "privacy").forbid(["budget"], "needs privacy.epsilon")
    if study.validation.folds == 1:
        (top / "validation").report(
            "folds", "one fold leaves nothing to fit; use 2 or more, or 0 for none"
        )
    dictionary = _dictionary(study, top)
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
    if dictionary:
        _check_files(study, top, dictionary)
    faults = tuple(_faults(study, top / "faults", one_of(parties)))
    if not (family and dictionary):
        return None
    outcome = dictionary.outcome
    if outcome.has_two_groups(wanted=family.two_classes) and outcome.positive is None:
        (top / "outcome").report(
            "positive", f"is missing; {family.title} sets that class against the rest"
        )
        return None
    if not study.topology:
        return None
    # The papers ignore min_cell, and noise replaces it.
    min_cell = 1 if study.variant != "hardened" or privacy.epsilon else privacy.min_cell
    files = _file_options(study.files)
    recipe = family.recipe(dictionary, min_cell, noisy=bool(privacy.epsilon))
    has_cloud = any(party.role == "cloud" for party in parties.values())
    is_stored = has_cloud and isinstance(family, TableFamily) and min_cell > 1
    recipe = evolve(recipe, stores_moments=is_stored and bool(recipe.without_bins))
    # With no model there is nothing to validate, and `--set model=describe` suits any study.
    validation = study.validation if family.model_type else keys.Validation()
    scenario = Scenario(
        name=study.name,
        recipe=family.with_options(recipe, _regression(study, top, family.name, dictionary)),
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
        folds=validation.folds or None,
        by_site=validation.by_site,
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
        ignored_tables=_ignored_tables(study, top, family.name),
    )
    if given:
        scenario = measuring(scenario, given, top.problems)
    top.problems.extend(combinations.problems(scenario))
    return scenario


def _regression(study: keys.Study, top: Place, model: str, dictionary: d.Dictionary) -> Regression:
    """The options in the model's own table, if it has one."""
    own = getattr(study, model, None)
    if not isinstance(own, keys.Regression):
        return Regression()
    interactions = (top / model).resolve("interactions", interactions_of(dictionary))
    curves = (top / model).resolve("curves", feature_of(dictionary))
    times = study.outcome.times if study.outcome else ()
    return Regression(own.missing, own.ridge, interactions or (), own.site, own.se, curves, times)


def _ignored_tables(study: keys.Study, top: Place, model: str) -> tuple[str, ...]:
    """The other regressions' tables, if this is a regression that has none of its own."""
    tables = [x for x in fields_dict(keys.Study) if isinstance(getattr(study, x), keys.Regression)]
    return tuple(x for x in tables if x in top) if model in tables and model not in top else ()


def _given(table: object, kind: type) -> dict[str, Any]:
    """Those of the keys declared by `kind` that the table sets."""
    return {key: value for key in fields_dict(kind) if (value := getattr(table, key)) is not None}


def _file_options(study: keys.Files, party: keys.Files | None = None) -> FileOptions:
    options = FileOptions(**_given(study, keys.Files) | _given(party or study, keys.Files))
    return evolve(options, columns=options.columns or None)


def _check_files(study: keys.Study, top: Place, dictionary: d.Dictionary) -> None:
    columns = dictionary.columns
    numbers = [each.name for each in dictionary.features if isinstance(each, d.Number)]
    numbers += [each.number.name for each in dictionary.outcome.measures]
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


def _dictionary(study: keys.Study, top: Place) -> d.Dictionary | None:
    """None if any part of it is wrong."""
    before, outcome, place = len(top.problems), study.outcome, top / "features"
    if "features" not in top or place.table == {}:
        top.report("features", f"declare from 1 to {d.MAX_FEATURES:,} features")
    features = tuple(_feature(name, each, place / name) for name, each in study.features.items())
    taken = [outcome.column, outcome.time, outcome.exposure] if outcome else []
    uses = Counter(map(d.fold_text, [*filter(None, taken), *study.features]))
    for name in study.features:
        if not name.strip() or len(name) > 1000:
            place.report(name, "a feature's name has from 1 to 1,000 characters")
        elif uses[d.fold_text(name)] > 1:
            place.report(name, "names the same column as the outcome or another feature")
    built = build_outcome(outcome, top / "outcome") if outcome else None
    if built is None or len(top.problems) > before or not place.is_sound:
        return None
    return d.Dictionary(built, features)


def _feature(name: str, feature: keys.Feature, place: Place) -> d.Feature:
    label = d.Label(feature.label, feature.unit)
    if feature.type == "category" or (feature.type is None and "levels" in place):
        place.forbid(fields_dict(keys.Number), "belongs to a number, and this is a category")
        if "levels" not in place:
            place.report("levels", "is missing; list every level")
        return d.Category(name, feature.levels, feature.missing, label=label)
    place.forbid(["levels"], 'belongs to type = "category"')
    if "range" not in place:
        place.forbid(["bins"], "needs a range to divide")
    elif "cuts" in place:
        place.report("range", "give cuts or range, not both")
    given = _given(feature, keys.Number)
    if isinstance(feature.knots, int):
        given["knot_count"] = given.pop("knots")
    return d.Number(name, missing=feature.missing, label=label, **given)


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
        table is not None and table["role"] and table.get("count", 1)
        for table in (parties.table or {}).values()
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
