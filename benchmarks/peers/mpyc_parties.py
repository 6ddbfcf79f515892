"""Starting an MPyC program's parties on loopback."""

import asyncio
import socket
import subprocess
import sys
from collections.abc import Callable
from functools import partialmethod


def run_on_loopback(module: str, count: int, one_party: Callable[[str], None]) -> None:
    """With the job as the only argument, start the parties. With MPyC's too, be one of them."""
    job = sys.argv[1]
    if len(sys.argv) > 2:
        # MPyC would listen on every interface.
        loop = asyncio.BaseEventLoop
        loop.create_server = partialmethod(loop.create_server, host="127.0.0.1")
        return one_party(job)
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    addresses = [f"-P127.0.0.1:{each.getsockname()[1]}" for each in listeners]
    for each in listeners:
        each.close()
    command = [sys.executable, "-m", module, job, "--no-log", *addresses]
    parties = [subprocess.Popen([*command, f"-I{index}"]) for index in range(count)]
    sys.exit(max(abs(party.wait()) for party in parties))
