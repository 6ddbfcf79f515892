"""From a TCP connection to a known peer that runs the same study."""

import ssl
from collections.abc import Mapping
from contextlib import suppress

import trio
from attrs import evolve

from wardsum.actors.link import Name
from wardsum.crypto.identity import Identity
from wardsum.errors import Refused, RunFailed
from wardsum.transports.tls.certificates import Certificate, tls_context
from wardsum.transports.tls.frames import BROKEN, Kind, Wire, read_cause, write_cause
from wardsum.transports.tls.greeting import Greeting

_REJECTIONS = ("ALERT_UNKNOWN_CA", "ALERT_BAD_CERTIFICATE", "ALERT_CERTIFICATE_UNKNOWN")


class WrongCertificate(Refused):
    """One end does not list the certificate that the other showed."""


class OtherStudy(Refused):
    """A listed peer has other settings, or another version of the protocol."""


class TurnedAway(RunFailed):
    """The peer has gone on without this party, or holds another connection of it."""


class Credentials:
    """Besides the errors above, its methods raise Malformed or one of BROKEN."""

    def __init__(
        self,
        name: Name,
        identity: Identity,
        certificates: Mapping[Name, Certificate],
        greeting: Greeting,
    ) -> None:
        self.name = name
        self.greeting = greeting
        own, peers = certificates[name], [v for k, v in certificates.items() if k != name]
        self.peers = {peer.name for peer in peers}
        self._names = {peer.der: peer.name for peer in peers}
        self._dialling = tls_context(identity, own, peers, listening=False)
        self._listening = tls_context(identity, own, peers, listening=True)

    async def identify(self, socket: trio.SocketStream) -> tuple[Name, Wire]:
        """As the listener: whose certificate the caller holds."""
        stream = trio.SSLStream(socket, self._listening, server_side=True, https_compatible=True)
        try:
            await _shake_hands(stream)
        except trio.BrokenResourceError as error:
            if _is_rejection(error):
                raise WrongCertificate(f"it does not list {self.name}'s certificate") from None
            if not isinstance(error.__cause__, ssl.SSLCertVerificationError):
                raise
        else:
            if peer := self._holder(stream):
                return peer, Wire(stream)
        raise WrongCertificate("its certificate is not in the scenario")

    async def greet_caller(self, peer: Name, wire: Wire) -> Greeting:
        await wire.send(Kind.GREETING, self.greeting.encode())
        _, length = await wire.header(Kind.GREETING)
        theirs = Greeting.decode(await wire.read(length))
        # One that resumes has agreed already, or is meant for an earlier process and is refused.
        return theirs if theirs.resuming else self._agreed(peer, theirs)

    async def call(
        self, peer: Name, socket: trio.SocketStream, *, resuming: bool
    ) -> tuple[Wire, Greeting]:
        """In TLS 1.3 the handshake ends before the listener has judged the caller. So the listener
        speaks first."""
        stream = trio.SSLStream(socket, self._dialling, https_compatible=True)
        wire = Wire(stream)
        impostor = WrongCertificate(
            f"the host at {peer}'s address did not show the certificate that {self.name} lists "
            f"for {peer}; check the address, and compare fingerprints with {peer}"
        )
        try:
            await _shake_hands(stream)
            if self._holder(stream) != peer:
                raise impostor
            _, length = await wire.header(Kind.GREETING)
        except trio.BrokenResourceError as error:
            if isinstance(error.__cause__, ssl.SSLCertVerificationError):
                raise impostor from None
            if _is_rejection(error):
                raise WrongCertificate(
                    f"{peer} does not accept the certificate of {self.name}; "
                    f"compare its fingerprint with the one that {peer} lists"
                ) from None
            raise
        body = await wire.read(length)
        await wire.send(Kind.GREETING, evolve(self.greeting, resuming=resuming).encode())
        return wire, self._agreed(peer, Greeting.decode(body))

    def _holder(self, stream: trio.SSLStream[trio.SocketStream]) -> Name | None:
        return self._names.get(stream.getpeercert(binary_form=True) or b"")

    def _agreed(self, peer: Name, theirs: Greeting) -> Greeting:
        if reason := self.greeting.disagreement(self.name, theirs, peer):
            raise OtherStudy(reason)
        return theirs


async def exchange_verdicts(wire: Wire, refusal: str | None) -> None:
    """Tell the peer why its connection is refused, if it is. Raises TurnedAway if it refuses."""
    await wire.send(Kind.VERDICT, write_cause(refusal))
    _, length = await wire.header(Kind.VERDICT)
    if theirs := read_cause(await wire.read(length)):
        raise TurnedAway(theirs)


async def _shake_hands(stream: trio.SSLStream[trio.SocketStream]) -> None:
    try:
        await stream.do_handshake()
    except trio.BrokenResourceError:
        # trio leaves OpenSSL's alert unsent, and without it a rejection looks like a crash.
        with suppress(*BROKEN):
            await stream.transport_stream.send_all(stream._outgoing.read())
        raise


def _is_rejection(error: trio.BrokenResourceError) -> bool:
    return str(getattr(error.__cause__, "reason", "")).endswith(_REJECTIONS)
