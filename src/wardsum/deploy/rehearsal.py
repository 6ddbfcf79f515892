"""A party in a rehearsal, which is a run with every party's process on this machine's loopback.

A rehearsal may use small keys and the paper variants, so it must never reach another machine. It
ignores the scenario's addresses, and learns only a port for each peer. The processes share a
temporary folder, in which each writes under its own name.
"""

import json
import os
import threading
import time
from functools import partial
from pathlib import Path

import trio

from wardsum.actors.party import Observer
from wardsum.crypto.identity import Identity
from wardsum.crypto.randomness import Randomness
from wardsum.deploy.connections import Contacts, listen_on
from wardsum.deploy.enrolment import private_identity
from wardsum.deploy.party import Host, attempt_party
from wardsum.errors import InputError, WardsumError
from wardsum.files import write_files
from wardsum.runtime.local import Permissions
from wardsum.runtime.state import State
from wardsum.scenario.settings import Scenario
from wardsum.transports.tls.certificates import Certificate

SCENARIO = "scenario.toml"
"""A copy, since the user's file may be a pipe that can be read only once."""
READY = "ready.json"
"""A party's certificate and port, written once it has read its data."""
FAILURE = "failure.json"
POLL_SECONDS = 0.02
_LOOPBACK = "127.0.0.1"
_SHORTEST_WAIT = 10


def check_schedulers(scenario: Scenario) -> None:
    """A Dask scheduler is the only other thing that a party dials."""
    for name, party in scenario.parties.items():
        host = (party.scheduler or "").rpartition("://")[2].rpartition(":")[0]
        if party.scheduler and host not in (_LOOPBACK, "localhost", "[::1]"):
            raise InputError(f"--transport tls stays on loopback, and {name}'s scheduler does not")


def rehearse(
    shared: Path,
    study: Scenario,
    name: str,
    state: Path | None,
    allowed: Permissions,
    observer: Observer,
) -> int:
    """Run one party, and return its exit status. Its result or failure is left in `shared`."""
    check_schedulers(study)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    out, own = shared / name, State(state / name) if state else None

    def failed(error: WardsumError) -> None:
        failure = {"time": time.monotonic(), "status": error.exit_status, "message": str(error)}
        write_files({out / FAILURE: json.dumps(failure)})

    try:
        identity = private_identity(own) if own else Identity.generate(Randomness())
        contacts = partial(_meet, shared, study, Certificate.issue(name, identity))
        host = Host(identity, own.store if own else None, contacts, failed=failed)
        result = attempt_party(study, name, host, out, allowed, observer)
        result.save(out)
    except WardsumError as error:
        failed(error)
        return error.exit_status
    return result.failure.exit_status if result.failure else 0


def _end_with_parent() -> None:
    """Standard input is a pipe from the parent, which closes however the parent ends."""
    os.read(0, 1)
    os._exit(WardsumError.exit_status)


async def _meet(shared: Path, scenario: Scenario, own: Certificate) -> Contacts:
    # The papers' protocols also send from spoke to spoke, and from an owner to the researcher.
    listens = scenario.printed or own.name in scenario.topology.listeners(scenario)
    sockets = await listen_on((_LOOPBACK, 0)) if listens else []
    port = sockets[0].socket.getsockname()[1] if sockets else None
    files = {name: shared / name / READY for name in scenario.parties}
    entry = {"pem": own.pem, "port": port, "time": time.monotonic()}
    write_files({files[own.name]: json.dumps(entry)})
    # Nobody starts until every file is read, or one with a bad file would pass for a dropout.
    while not all(map(Path.exists, files.values())):
        await trio.sleep(POLL_SECONDS)
    ready = {name: json.loads(file.read_bytes()) for name, file in files.items()}
    return Contacts(
        {name: Certificate.parse(each["pem"].encode()) for name, each in ready.items()},
        {name: (_LOOPBACK, each["port"]) for name, each in ready.items() if each["port"]},
        sockets,
        wait=max(_SHORTEST_WAIT, scenario.network.patience),
        start=max(each["time"] for each in ready.values()),  # a machine has one monotonic clock
    )
