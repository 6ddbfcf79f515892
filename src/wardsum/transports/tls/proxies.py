"""Asking a proxy for a tunnel: HTTP's CONNECT (RFC 9110), or SOCKS 5 (RFCs 1928 and 1929).

The proxy is given the peer's name, since behind a firewall often only it can look a name up. Its
reply is read to the last byte and no further, so that the TLS stream begins cleanly.
"""

import ipaddress
import re
from base64 import b64encode
from urllib.parse import SplitResult, unquote_to_bytes

import trio

_LONGEST_REPLY = 2**16
_MOST_REPLIES = 20
_STATUS = re.compile(rb"HTTP/\d\.\d (\d{3}[ -~]{0,100})")

_SOCKS = 5
_NO_LOGIN = 0
_LOGIN = 2
_CONNECT = 1
_IPV4 = 1
_NAME = 3
_IPV6 = 4
_SOCKS_REFUSALS = {
    1: "general failure",
    2: "its rules forbid the connection",
    3: "network unreachable",
    4: "host unreachable",
    5: "connection refused",
    6: "the connection timed out",
    7: "it does not support CONNECT",
    8: "it does not support this type of address",
}


async def open_tunnel(stream: trio.SocketStream, proxy: SplitResult, host: str, port: int) -> None:
    """Make `stream`, which leads to the proxy, lead on to the host. Raises OSError."""
    login = None
    if proxy.username or proxy.password:
        login = unquote_to_bytes(proxy.username or ""), unquote_to_bytes(proxy.password or "")
    ask = _ask_http if proxy.scheme == "http" else _ask_socks
    try:
        await ask(stream, login, host.encode("idna"), port)
    except trio.BrokenResourceError:
        raise OSError("its proxy ended the connection") from None


async def _ask_http(
    stream: trio.SocketStream, login: tuple[bytes, bytes] | None, host: bytes, port: int
) -> None:
    target = (b"[%b]:%d" if b":" in host else b"%b:%d") % (host, port)
    lines = [b"CONNECT %b HTTP/1.1" % target, b"Host: %b" % target]
    if login:
        lines.append(b"Proxy-Authorization: Basic " + b64encode(b":".join(login)))
    await stream.send_all(b"\r\n".join([*lines, b"", b""]))

    for _ in range(_MOST_REPLIES):
        status = await _http_status(stream)
        if not status.startswith("1"):  # an interim reply, such as 100 Continue, has more to come
            break
    if not status.startswith("2"):
        raise OSError(f"its proxy answered: {status}")


async def _http_status(stream: trio.SocketStream) -> str:
    """Read one reply's header, and return its code and reason, as in "200 OK"."""
    reply = bytearray()
    while not reply.endswith((b"\n\r\n", b"\n\n")) and len(reply) < _LONGEST_REPLY:
        reply += await _read(stream, 1)
    status = _STATUS.match(reply)
    if status is None or len(reply) == _LONGEST_REPLY:
        raise OSError("its proxy does not speak HTTP")
    return status[1].decode()


async def _ask_socks(
    stream: trio.SocketStream, login: tuple[bytes, bytes] | None, host: bytes, port: int
) -> None:
    methods = [_NO_LOGIN, _LOGIN] if login else [_NO_LOGIN]
    await stream.send_all(bytes([_SOCKS, len(methods), *methods]))
    version, method = await _read(stream, 2)
    if version != _SOCKS:
        raise OSError("its proxy does not speak SOCKS 5")
    if login and method == _LOGIN:
        await stream.send_all(b"\1" + b"".join(map(_with_length, login)))
        _, failed = await _read(stream, 2)
        if failed:
            raise OSError("its proxy refused the user name or password")
    elif method != _NO_LOGIN:
        raise OSError("its proxy wants a user name and password, or another kind of login")

    await stream.send_all(bytes([_SOCKS, _CONNECT, 0]) + _socks_address(host) + port.to_bytes(2))
    _, refusal, _, kind = await _read(stream, 4)
    if refusal:
        raise OSError(f"its proxy answered: {_SOCKS_REFUSALS.get(refusal, f'error {refusal}')}")
    # The reply ends with the proxy's own address and port.
    length = {_IPV4: 4, _IPV6: 16}.get(kind) or (await _read(stream, 1))[0]
    await _read(stream, length + 2)


def _socks_address(host: bytes) -> bytes:
    try:
        address = ipaddress.ip_address(host.decode())
    except ValueError:
        return bytes([_NAME]) + _with_length(host)
    return bytes([_IPV4 if address.version == 4 else _IPV6]) + address.packed


def _with_length(field: bytes) -> bytes:
    if len(field) > 255:
        raise OSError("SOCKS 5 takes no name or password of over 255 bytes")
    return bytes([len(field)]) + field


async def _read(stream: trio.SocketStream, count: int) -> bytes:
    found = b""
    while len(found) < count:
        more = await stream.receive_some(count - len(found))
        if not more:
            raise trio.BrokenResourceError
        found += more
    return found
