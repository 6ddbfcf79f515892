"""An HTTP and SOCKS 5 proxy for tests. Whatever host it is asked for, it dials loopback."""

import socket
import threading
import time
from base64 import b64decode
from contextlib import contextmanager, suppress
from ipaddress import ip_address
from select import select
from socketserver import StreamRequestHandler, ThreadingTCPServer

_ANSWERS = {
    "http": (
        b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nVia: test\r\n\r\n",
        b"HTTP/1.1 502 Bad Gateway\r\n\r\n",
    ),
    "socks5": (b"\5\0\0\1" + bytes(6), b"\5\5\0\1" + bytes(6)),
}


class _Handler(StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        kind = "socks5" if self.rfile.peek(1)[:1] == b"\5" else "http"
        host, port = self._socks_request() if kind == "socks5" else self._http_request()
        self.server.asked.add((kind, host))
        granted, refused = _ANSWERS[kind]
        with socket.socket() as far, suppress(OSError):
            if far.connect_ex(("127.0.0.1", port)):
                self.wfile.write(refused)
                return
            for byte in granted:  # in many packets
                self.wfile.write(bytes([byte]))
                time.sleep(0.002)
            other = {far: self.request, self.request: far}
            while data := (ready := select(other, [], [])[0][0]).recv(2**16):
                self.server.relayed += data
                other[ready].sendall(data)

    def _http_request(self):
        host, port = self.rfile.readline().split()[1].decode().rsplit(":", 1)
        while line := self.rfile.readline().strip():
            if line.startswith(b"Proxy-Authorization: Basic "):
                self.server.logins.add(b64decode(line.split()[-1]).decode())
        return host, int(port)

    def _socks_request(self):
        read = self.rfile.read
        if 2 in read(read(2)[1]):
            self.wfile.write(b"\5\2")
            user = read(read(2)[1]).decode()
            self.server.logins.add((user, read(read(1)[0]).decode()))
            self.wfile.write(b"\1\0")
        else:
            self.wfile.write(b"\5\0")
        size = {1: 4, 4: 16}.get(read(4)[3])
        host = str(ip_address(read(size))) if size else read(read(1)[0]).decode()
        return host, int.from_bytes(read(2))


@contextmanager
def running_proxy():
    with ThreadingTCPServer(("127.0.0.1", 0), _Handler) as server:
        server.daemon_threads, server.port = True, server.server_address[1]
        server.asked, server.logins, server.relayed = set(), set(), bytearray()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
