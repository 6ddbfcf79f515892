"""Opening a TCP connection, directly or through a proxy, and saying why that failed."""

import os
import socket
from urllib.parse import urlsplit

import trio

from wardsum.transports.tls.proxies import open_tunnel

Address = tuple[str, int]

_FIRST_WINDOWS_ERROR = 10_000


def show_address(address: Address) -> str:
    host, port = address
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


async def connect(address: Address, proxy: str | None) -> trio.SocketStream:
    """A proxy only passes bytes on, so TLS still runs from party to party. Raises OSError."""
    if proxy is None:
        return await trio.open_tcp_stream(*address)
    url = urlsplit(proxy)
    assert url.hostname is not None
    assert url.port is not None
    try:
        stream = await trio.open_tcp_stream(url.hostname, url.port)
    except (OSError, UnicodeError):
        raise OSError("its proxy cannot be reached") from None
    try:
        await open_tunnel(stream, url, *address)
    except BaseException:
        stream.socket.close()
        raise
    return stream


def explain(error: OSError | UnicodeError) -> str:
    """The system's own words, from under trio's account of each address that it tried."""
    cause = error.__cause__
    first = cause.exceptions[0] if isinstance(cause, ExceptionGroup) else error
    if not isinstance(first, OSError):
        return "that is no host name"
    # A failed look-up has numbers of its own, which on macOS are those of other errors too.
    if isinstance(first, socket.gaierror) or not 0 < (first.errno or 0) < _FIRST_WINDOWS_ERROR:
        return str(first.strerror or first)
    return os.strerror(first.errno or 0)
