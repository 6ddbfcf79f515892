"""A TCP relay on loopback for tests, which cuts the calls that it passes on."""

import math
import socket
import struct
import threading
from contextlib import contextmanager, suppress
from select import select
from socketserver import BaseRequestHandler, ThreadingTCPServer


class _Handler(BaseRequestHandler):
    def handle(self):
        relay = self.server
        with socket.socket() as far, suppress(OSError):
            if relay.is_down or far.connect_ex(("127.0.0.1", relay.target)):
                return
            other = {far: self.request, self.request: far}
            for end in other:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            how, budget = relay.cuts[0] if relay.cuts else (None, math.inf)
            while budget:
                ready = select(other, [], [])[0][0]
                if not (data := ready.recv(min(budget, 2**16))):
                    return
                other[ready].sendall(data)
                relay.passed += len(data)
                budget -= len(data)
            relay.cuts.pop(0)
            relay.is_down = how == "for good"
            if how == "reset":
                for end in other:
                    end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                    end.close()
            if how == "black hole":  # which swallows even a close
                for end in other:
                    while end.recv(2**16):
                        pass


@contextmanager
def running_relay(target, cuts=()):
    """Relay calls to the port `target`, and count the bytes that have `passed`.

    Each of `cuts` is for one call. It says how the call ends ("close", "reset", "black hole" or
    "for good"), and after how many bytes in both directions together. Those yet to be made are left
    in the relay's `cuts`.
    """
    with ThreadingTCPServer(("127.0.0.1", 0), _Handler) as relay:
        relay.daemon_threads, relay.port = True, relay.server_address[1]
        relay.target, relay.cuts, relay.passed, relay.is_down = target, list(cuts), 0, False
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        try:
            yield relay
        finally:
            relay.shutdown()
