"""A party's own host: its enrolled keys, the scenario's addresses, and what it refuses to run."""

import math
import time
from functools import partial

from wardsum.actors.party import Observer
from wardsum.crypto.noise import require_opendp
from wardsum.crypto.paillier import SMALLEST_SAFE_KEY_BITS
from wardsum.deploy.connections import Contacts, listen_on
from wardsum.deploy.enrolment import read_credentials
from wardsum.deploy.party import Host
from wardsum.errors import InputError
from wardsum.runtime.local import Permissions
from wardsum.runtime.options import check_allowed
from wardsum.runtime.state import State
from wardsum.scenario.settings import Scenario
from wardsum.text import applicable
from wardsum.transports.tls.dialling import Address, show_address

_HOSPITALS_WAIT = 8 * 3600
_WAIT_FOR_THE_CLOUD = 600


def own_host(
    scenario: Scenario, name: str, state: State, wait: float | None, observer: Observer
) -> Host:
    """Raises InputError if the party could not meet the others from here."""
    addresses, note = _addresses(scenario, name), partial(observer.note, name)
    party = scenario.parties[name]
    identity, certificates = read_credentials(scenario, name, state)

    async def contacts() -> Contacts:
        sockets = await listen_on(addresses[name]) if name in addresses else []
        if sockets:
            note(f"listening on {show_address(addresses[name])}")
        is_hospital = party.role == "hospital"
        seconds = wait or (_HOSPITALS_WAIT if is_hospital else _WAIT_FOR_THE_CLOUD)
        return Contacts(
            certificates, addresses, sockets, seconds, time.monotonic(), is_hospital, party.proxy
        )

    return Host(
        identity,
        state.store,
        contacts,
        standing=party.role == "cloud",
        note=note,
        wait=wait or math.inf,
        waits_again=True,
    )


def check_deployable(scenario: Scenario, name: str, allowed: Permissions) -> None:
    unsafe = {
        f'variant = "{scenario.variant}", which is known to leak': scenario.printed,
        f"keys of under {SMALLEST_SAFE_KEY_BITS} bits": scenario.key_bits < SMALLEST_SAFE_KEY_BITS,
        "[[faults]], which belong to the simulator": scenario.faults,
        "split_by, which rehearses a study; give each site a table with its own file": any(
            each.data and each.data.options.split for each in scenario.parties.values()
        ),
    }
    if found := applicable(unsafe):
        raise InputError(f"a party on its own host refuses {'; and '.join(found)}")
    role = scenario.parties[name].role
    if allowed.researchers and role != "owner":
        raise InputError(f"--allow is an owner's consent, and {name} is a {role}")
    if allowed.difference and name not in scenario.holders:
        raise InputError(f"--allow-difference is a data holder's consent, and {name} is a {role}")
    check_allowed(scenario, allowed.researchers)
    if scenario.epsilon and role in ("hospital", "cloud"):  # they draw the noise
        require_opendp()


def _addresses(scenario: Scenario, name: str) -> dict[str, Address]:
    found = {
        peer: at
        for peer in scenario.topology.listeners(scenario)
        if (at := scenario.parties[peer].address)
    }
    for peer in scenario.topology.neighbours(scenario, name):
        if not {name, peer} & found.keys():
            keys = [
                f"parties.{each}.address"
                for each in scenario.topology.listeners(scenario)
                if each in (name, peer)
            ]
            raise InputError(
                f'{name} and {peer} cannot meet: set {" or ".join(keys)} to "host:port"'
            )
    return found
