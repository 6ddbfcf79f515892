"""Dialling through a proxy on loopback."""

from contextlib import closing

import pytest
import trio
from proxy_server import running_proxy

from wardsum.transports.tls.dialling import connect


@pytest.mark.parametrize(
    ("kind", "host", "asked"),
    [
        ("http", "::1", "[::1]"),
        ("http", "zürich.invalid", "xn--zrich-kva.invalid"),
        ("socks5", "::1", "::1"),
        ("socks5", "127.0.0.1", "127.0.0.1"),
        ("socks5", "zürich.invalid", "xn--zrich-kva.invalid"),
    ],
)
def test_the_tunnel_begins_with_the_peers_first_byte(kind, host, asked):
    async def first_bytes(proxy):
        (listener,) = await trio.open_tcp_listeners(0, host="127.0.0.1")
        with closing(listener.socket):
            address = host, listener.socket.getsockname()[1]
            near = await connect(address, f"{kind}://:token@127.0.0.1:{proxy.port}")
            async with near, await listener.accept() as far:
                await far.send_all(b"hello")
                return await near.receive_some()

    with running_proxy() as proxy:
        assert trio.run(first_bytes, proxy) == b"hello"
        assert proxy.asked == {(kind, asked)}
        assert proxy.logins == {":token" if kind == "http" else ("", "token")}  # no user name


@pytest.mark.parametrize(
    ("kind", "reply", "problem"),
    [
        ("http", b"HTTP/1.1 407 Login Required\r\n\r\n", "answered: 407 Login Required"),
        ("http", b"HTTP/1.1 100 Go\r\n\r\nHTTP/1.1 403 No\r\n\r\n", "answered: 403 No"),
        ("http", b"HTTP/1.1 102 Wait\r\n\r\n" * 50, "answered: 102 Wait"),
        ("http", b"HTTP/1.1 200", "ended the connection"),
        ("http", b"SSH-2.0\r\n\r\n", "does not speak HTTP"),
        ("socks5", b"HTTP/1.1 400\r\n\r\n", "does not speak SOCKS 5"),
        ("socks5", b"\5\xff", "wants a user name and password"),
        ("socks5", b"\5\2\1\1", "refused the user name or password"),
        ("socks5", b"\5\0\5\5\0\1", "answered: connection refused"),
        ("socks5", b"\5\0\5\1\0\1", "answered: general failure"),
        ("socks5", b"\5\0\5\6\0\1", "answered: the connection timed out"),
        ("socks5", b"\5\0\5\7\0\1", "answered: it does not support CONNECT"),
        ("socks5", b"\5\0\5\x08\0\1", "answered: it does not support this type of address"),
    ],
)
def test_a_proxy_that_will_not_help_is_explained(kind, reply, problem):
    async def answer(stream):
        await stream.send_all(reply)
        await stream.send_eof()
        await trio.sleep_forever()

    async def dial():
        listeners = await trio.open_tcp_listeners(0, host="127.0.0.1")
        url = f"{kind}://me:secret@127.0.0.1:{listeners[0].socket.getsockname()[1]}"
        async with trio.open_nursery() as nursery:
            await nursery.start(trio.serve_listeners, answer, listeners)
            with pytest.raises(OSError, match=problem):
                await connect(("hub.invalid", 7401), url)
            nursery.cancel_scope.cancel()

    trio.run(dial)
