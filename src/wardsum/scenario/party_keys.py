"""The scenario's `[parties]`, `[network]` and `[[faults]]`."""

import re
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any, get_args

from attrs import fields_dict

from wardsum.models.strata import Cohort
from wardsum.releases.policies import RELEASES
from wardsum.releases.release import Release
from wardsum.scenario import section as toml
from wardsum.scenario.dictionary_keys import read_file_options
from wardsum.scenario.section import Invalid, Reader, Section, shown
from wardsum.scenario.settings import DataSource, PartySettings, Role
from wardsum.tables.options import FileOptions
from wardsum.transports.memory import DEFAULT_PATIENCE
from wardsum.transports.simulated import Conditions, Fault, FaultKind

MAX_PARTIES = 1_000

_NAME = re.compile(r"\w[\w -]{0,62}(?<! )")  # it also names files, so no dots or slashes
_ADDRESS = re.compile(r"(?:\[([0-9A-Fa-f:.]+)\]|([\w.-]+)):(\d{1,5})", re.ASCII)


def read_parties(
    parties: Section,
    folder: Path,
    files: FileOptions,
    release: Release,
    cohorts: tuple[Cohort, ...],
    read_cohorts: Reader[tuple[Cohort, ...]],
) -> dict[str, PartySettings]:
    """`files`, `release` and `cohorts` are the study's own, which a party's table may override."""
    found: dict[str, PartySettings] = {}
    for entry, section in parties.sections():
        if not _NAME.fullmatch(entry):
            section.problem(None, "a party's name is up to 63 letters, digits, spaces, - and _")
        role = section.require("role", toml.one_of(get_args(Role)), 'such as "hospital"')
        data = _data(entry, section, folder, files, role)
        own_release, own_cohorts = release, cohorts
        if role in ("researcher", None):
            own_release = section.get("release", toml.named(RELEASES), release)
            own_cohorts = section.get("where", read_cohorts, cohorts)
        else:
            section.forbid(["release", "where"], "belongs to a researcher")
        address = section.get("address", _address, None)
        certificate = section.get("certificate", _path, None)
        scheduler = section.get("scheduler", toml.text, None)
        names = data.parties if data else (entry,)
        if len(names) > 1 and (address or certificate):
            section.problem("count", "dealt parties cannot share an address or a certificate")
        if len(found) + len(names) > MAX_PARTIES:
            parties.problem(None, f"past the limit of {MAX_PARTIES:,} parties")
            parties.table = {}
            break
        for name in names if role else ():
            if name.casefold() in map(str.casefold, found):
                section.problem(None, f"a second party is named {shown(name)}")
            found[name] = PartySettings(
                name=name,
                role=role,  # type: ignore[arg-type]
                data=data,
                release=own_release if role == "researcher" else RELEASES["model"],
                cohorts=own_cohorts,
                address=address,
                certificate=folder / (certificate or f"certs/{name}.pem"),
                scheduler=scheduler,
            )
    return found


def _data(
    entry: str, section: Section, folder: Path, files: FileOptions, role: Role | None
) -> DataSource | None:
    if role not in ("hospital", "owner", None):
        section.forbid(["data", "count", *fields_dict(FileOptions)], f"a {role} holds no data")
        return None
    # A site's copy of the scenario need not say where the other sites keep their files.
    path = section.get("data", _path, None)
    count = section.get("count", toml.integer(1, MAX_PARTIES), None)
    names = tuple(f"{entry}-{number}" for number in range(1, count + 1)) if count else (entry,)
    options = read_file_options(section, files)
    return DataSource(entry, None if path is None else folder / path, options, names)


def _path(value: Any) -> str:
    path = toml.text(value)
    if not path or not path.isprintable():
        raise Invalid(f"{shown(path)} is no path; write it with / or in 'single quotes'")
    return path


def _address(value: Any) -> tuple[str, int]:
    match = _ADDRESS.fullmatch(toml.text(value))
    if not match or not 0 < int(match[3]) < 2**16:
        raise Invalid(f'expected "host:port", not {shown(value)}')
    return match[1] or match[2], int(match[3])


def read_network(section: Section) -> Conditions:
    return Conditions(
        latency=float(section.get("latency_ms", toml.between("0", "60000"), 25) / 1000),
        bytes_per_second=float(
            section.get("megabits", toml.between("0.001", "1e6"), 100) * 125_000
        ),
        patience=float(section.get("patience", toml.between("0.1", "86400"), DEFAULT_PATIENCE)),
    )


def read_faults(top: Section, names: Sequence[str]) -> tuple[Fault, ...]:
    faults = []
    for number, entry in enumerate(top.get("faults", toml.list_of(toml.table, 1000), ()), 1):
        section = Section(entry, f"faults[{number}]", top.problems)
        kind = section.require("kind", toml.one_of(get_args(FaultKind)), 'such as "crash"')
        party = section.require("party", toml.one_of(names), "name the party that it strikes")
        after = section.get("after_messages", toml.integer(0, 10**9), 0)
        seconds: Fraction | None = section.get("seconds", toml.between("0", "1e6"), None)
        peers = section.get("peers", toml.one_or_more(toml.one_of(names)), None)
        if seconds is not None and kind not in ("delay", None):
            section.problem("seconds", "belongs to a delay")
        if peers and (kind not in ("partition", None) or party in peers):
            section.problem("peers", "belongs to a partition, and lists other parties")
        section.close()
        if kind and party:
            faults.append(
                Fault(kind, party, after, None if seconds is None else float(seconds), peers)
            )
    return tuple(faults)
