"""One party's TLS connections: whom it trusts, where it finds them, and what they must agree on."""

from collections.abc import Callable, Mapping, Sequence

import trio
from attrs import frozen

from wardsum.crypto.identity import Identity
from wardsum.errors import InputError
from wardsum.scenario.agreement import agreed_settings, digest_json
from wardsum.scenario.settings import Scenario
from wardsum.transports.tls.certificates import Certificate
from wardsum.transports.tls.dialling import Address, explain, show_address
from wardsum.transports.tls.greeting import Greeting
from wardsum.transports.tls.handshake import Credentials
from wardsum.transports.tls.link import Network, TlsLink


@frozen(repr=False)
class Contacts:
    """All that a party needs to reach the others, and to be reached."""

    certificates: Mapping[str, Certificate]
    addresses: Mapping[str, Address]
    sockets: Sequence[trio.SocketListener]
    wait: float
    """Seconds for the others to appear."""
    start: float
    """When the run began, on the monotonic clock."""
    rejoinable: bool = False
    """A hospital that restarts before the commit is waited for."""
    proxy: str | None = None


async def listen_on(address: Address) -> list[trio.SocketListener]:
    try:
        return await trio.open_tcp_listeners(address[1], host=address[0])
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot listen on {show_address(address)}: {explain(error)}") from None


def open_link(
    scenario: Scenario,
    name: str,
    identity: Identity,
    contacts: Contacts,
    nursery: trio.Nursery,
    note: Callable[[str], None],
    *,
    standing: bool,
) -> TlsLink:
    settings = agreed_settings(scenario) | {
        f"the certificate of {peer}": each.fingerprint
        for peer, each in contacts.certificates.items()
    }
    digests = {key: digest_json(value).hex() for key, value in settings.items()}
    greeting = Greeting(scenario.fingerprint.hex(), digests, scenario.network.patience)
    network = Network(
        addresses={peer: at for peer, at in contacts.addresses.items() if peer != name},
        neighbours=() if standing else scenario.topology.neighbours(scenario, name),
        wait=contacts.wait,
        max_wait=scenario.max_wait,
        server=next(iter(scenario.named("cloud")), None),
        standing=standing,
        rejoinable=contacts.rejoinable,
        proxy=contacts.proxy,
    )
    credentials = Credentials(name, identity, contacts.certificates, greeting)
    return TlsLink(credentials, network, contacts.sockets, nursery, note)
