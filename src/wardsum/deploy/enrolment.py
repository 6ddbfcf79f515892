"""Making a party's identity on its own host, and reading everyone's certificates."""

from pathlib import Path

from wardsum.crypto.identity import Identity
from wardsum.errors import InputError, did_you_mean
from wardsum.files import write_files
from wardsum.runtime.state import State
from wardsum.scenario.settings import Scenario
from wardsum.transports.tls.certificates import Certificate

_MAX_CERTIFICATE_BYTES = 2**16


def own_state(scenario: Scenario, name: str, folder: Path | None) -> State:
    if name not in scenario.parties:
        hint = did_you_mean(name, scenario.parties) or f"; it has {', '.join(scenario.parties)}"
        raise InputError(f'the scenario has no party named "{name}"{hint}')
    return State((folder or scenario.source.folder / ".wardsum") / name)


def private_identity(state: State) -> Identity:
    """The party's identity, made on first use, in a folder that only its owner can open."""
    try:
        state.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        state.folder.chmod(0o700)
    except OSError as error:
        raise InputError(f"cannot keep keys in {state.folder}: {error.strerror}") from None
    return state.identity()


def enrol(scenario: Scenario, name: str, state: State) -> Certificate:
    """Safe to repeat: it replaces neither a key nor a certificate."""
    path = scenario.parties[name].certificate
    if path.exists():
        listed = _read_certificate(path, name)
        if not state.signing_key.exists() or listed.identity != state.identity().public:
            raise InputError(
                f"{path} is the certificate of a key that is not in {state.folder}. If {name} has "
                "enrolled elsewhere, use that host or its --state; if the key is lost, restore it. "
                "To give it a new identity, remove the certificate first"
            )
        return listed
    certificate = Certificate.issue(name, private_identity(state))
    write_files({path: certificate.pem})
    return certificate


def read_credentials(
    scenario: Scenario, name: str, state: State
) -> tuple[Identity, dict[str, Certificate]]:
    """This party's keys and every party's certificate. Raises InputError with all problems."""
    if not state.signing_key.exists():
        raise InputError(f"{state.folder} holds no key for {name}; run wardsum enrol first")
    identity, problems = state.identity(), []
    certificates: dict[str, Certificate] = {}
    holders: dict[bytes, str] = {}
    for party in scenario.parties.values():
        try:
            certificate = _read_certificate(party.certificate, party.name)
        except InputError as error:
            problems.append(str(error))
            continue
        certificates[party.name] = certificate
        holder = holders.setdefault(certificate.identity.verifying_key, party.name)
        if holder != party.name:
            problems.append(f"{holder} and {party.name} have the same key; each must enrol itself")
        if party.name == name and certificate.identity != identity.public:
            problems.append(
                f"{party.certificate} is not the certificate of the key in {state.folder}"
            )
    if problems:
        raise InputError("\n  ".join(["the certificates cannot be used:", *problems]))
    return identity, certificates


def _read_certificate(path: Path, name: str) -> Certificate:
    try:
        with path.open("rb") as file:
            certificate = Certificate.parse(file.read(_MAX_CERTIFICATE_BYTES))
    except OSError as error:
        raise InputError(f"cannot read {name}'s certificate {path}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"cannot use {path} for {name}: {error}") from None
    if certificate.name != name:
        raise InputError(f"{path} is the certificate of {certificate.name[:80]}, not of {name}")
    return certificate
