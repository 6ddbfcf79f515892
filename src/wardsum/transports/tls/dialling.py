"""Opening a TCP connection, directly or through a proxy, and saying why that failed."""

import os
import socket

import trio

Address = tuple[str, int]

_FIRST_WINDOWS_ERROR = 10_000


def show_address(address: Address) -> str:
    host, port = address
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


async def connect(address: Address, proxy: str | None) -> trio.SocketStream:
    """A proxy only passes bytes on, so TLS still runs from party to party. Raises OSError."""
    if proxy is None:
        return await trio.open_tcp_stream(*address)
    from python_socks import ProxyConnectionError, ProxyError, ProxyTimeoutError
    from python_socks.async_.trio import Proxy

    try:
        # Behind a firewall, often only the proxy can look a name up.
        return trio.SocketStream(await Proxy.from_url(proxy, rdns=True).connect(*address))
    except (ProxyConnectionError, ProxyTimeoutError):
        raise OSError("its proxy cannot be reached") from None
    except ProxyError as error:
        raise OSError(f"its proxy answered: {str(error)[:100]}") from None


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
