"""A party's identity on its own host: making it, and checking it against the roster."""

from collections.abc import Sequence
from pathlib import Path

from wardsum.crypto.identity import Identity
from wardsum.deploy.roster import fingerprint, read_certificate, require_no, trusted_certificates
from wardsum.errors import InputError, did_you_mean
from wardsum.files import write_files
from wardsum.runtime.state import State
from wardsum.scenario.settings import Scenario
from wardsum.transports.tls.certificates import Certificate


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
        listed = read_certificate(path, name)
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
    identity = state.identity()
    certificates, problems = trusted_certificates(scenario)
    if name in certificates and certificates[name].identity != identity.public:
        problems.append(
            f"the certificate that is listed for {name} is not that of the key in {state.folder}"
        )
    require_no(problems)
    return identity, certificates


def check_enrolment(
    scenario: Scenario, names: Sequence[str], folder: Path | None
) -> tuple[str | None, list[str]]:
    """The roster's fingerprint, if these parties can use it, and otherwise what is still wrong.

    Once there is a roster file, anything wrong raises InputError. Before they enrol, nothing is.
    """
    states = {name: own_state(scenario, name, folder) for name in names}
    has_roster = scenario.roster.exists()
    if not (has_roster or all(each.signing_key.exists() for each in states.values())):
        return None, []
    certificates, problems = trusted_certificates(scenario)
    if problems and not has_roster:
        return None, problems
    for name, state in states.items():
        read_credentials(scenario, name, state)
    return fingerprint(certificates), []
