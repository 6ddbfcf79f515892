"""Everyone's certificates: in one roster file, in a file for each party, or both."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from wardsum.errors import InputError
from wardsum.files import write_files
from wardsum.scenario.settings import Scenario
from wardsum.tables.text import decode_text
from wardsum.transports.tls.certificates import Certificate

_MAX_BYTES = 2**21
_PEM = re.compile(r"-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----")


def trusted_certificates(scenario: Scenario) -> tuple[dict[str, Certificate], list[str]]:
    """Each party's, and all that is wrong with them. The roster and a file must not disagree."""
    listed, own, problems = _in_the_roster(scenario), *_in_their_files(scenario)
    for name in listed.keys() & own.keys():
        if listed[name] != own[name]:
            problems.append(
                f"{scenario.roster} and {scenario.parties[name].certificate} have different "
                f"certificates for {name}; ask {name} which is its own, and replace the other"
            )
    return _complete(scenario, own | listed, problems)


def write_roster(scenario: Scenario) -> dict[str, Certificate]:
    """From the parties' files. A party that has no file keeps its entry in an earlier roster."""
    own, problems = _in_their_files(scenario)
    earlier = {} if own.keys() == scenario.parties.keys() else _in_the_roster(scenario)
    certificates, problems = _complete(scenario, earlier | own, problems)
    require_no(problems)
    if scenario.roster.exists() and not _PEM.search(_read(scenario.roster)):
        raise InputError(f"{scenario.roster} is no roster, so it is not replaced")
    write_files({scenario.roster: _as_text(certificates)})
    return certificates


def fingerprint(certificates: Mapping[str, Certificate]) -> str:
    """The SHA-256 of the roster as it is written, wherever the certificates came from."""
    return hashlib.sha256(_as_text(certificates).encode()).hexdigest()


def require_no(problems: Sequence[str]) -> None:
    if problems:
        raise InputError("\n  ".join(["the certificates cannot be used:", *problems]))


def read_certificate(path: Path, name: str) -> Certificate:
    try:
        found = _certificates_in(path, f"{name}'s certificate")
    except ValueError as error:
        raise InputError(f"cannot use {path} for {name}: {error}") from None
    if [each.name for each in found] != [name]:
        others = ", ".join(each.name[:80] for each in found[:5])
        raise InputError(f"{path} is the certificate of {others}, not of {name} alone")
    return found[0]


def _as_text(certificates: Mapping[str, Certificate]) -> str:
    return "".join(f"# {name}\n{certificates[name].pem}" for name in sorted(certificates))


def _read(path: Path, what: str = "the roster") -> str:
    try:
        with path.open("rb") as file:
            return decode_text(file.read(_MAX_BYTES))
    except OSError as error:
        raise InputError(f"cannot read {what} {path}: {error.strerror}") from None
    except InputError:
        return ""


def _certificates_in(path: Path, what: str) -> list[Certificate]:
    """Raises ValueError unless it holds one or more, all made by `enrol`."""
    return [Certificate.parse(each.encode()) for each in _PEM.findall(_read(path, what)) or [""]]


def _in_the_roster(scenario: Scenario) -> dict[str, Certificate]:
    path = scenario.roster
    try:
        found = _certificates_in(path, "the roster") if path.exists() else []
    except ValueError:
        raise InputError(f"the roster {path} is damaged; ask for it again") from None
    by_name = {each.name: each for each in found}
    if len(by_name) < len(set(found)):
        raise InputError(f"the roster {path} has two certificates for one party")
    return by_name


def _in_their_files(scenario: Scenario) -> tuple[dict[str, Certificate], list[str]]:
    found, problems = {}, []
    for name, party in scenario.parties.items():
        try:
            if party.certificate.exists():
                found[name] = read_certificate(party.certificate, name)
        except InputError as error:
            problems.append(str(error))
    return found, problems


def _complete(
    scenario: Scenario, found: Mapping[str, Certificate], problems: list[str]
) -> tuple[dict[str, Certificate], list[str]]:
    """Those of the study's parties, each of which must have one, with a key of its own."""
    holders: dict[bytes, str] = {}
    for name, party in scenario.parties.items():
        if name in found:
            if (holder := holders.setdefault(found[name].identity.verifying_key, name)) != name:
                problems.append(f"{holder} and {name} have the same key; each must enrol itself")
        elif not party.certificate.exists():
            problems.append(
                f"{name} is absent: its certificate is not in {scenario.roster}, and there is no "
                f"{party.certificate}"
            )
    return {name: found[name] for name in scenario.parties if name in found}, problems
