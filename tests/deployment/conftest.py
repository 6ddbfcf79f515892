"""Real `wardsum` processes on loopback, each party in a folder of its own."""

import shutil
import signal
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack

import pytest
from proxy_server import running_proxy
from studies import write_study

from wardsum.cli import main
from wardsum.scenario.loading import load_scenario

LIMIT = 120
"""Seconds after which a test that would have hung fails."""

_DYING = """
import os, sys, trio
from wardsum.actors.mailbox import Mailbox
from wardsum.cli import main

when, kind, *arguments = sys.argv[1:]
send, receive = Mailbox.send, Mailbox.receive

async def send_and_die(self, receiver, content):
    await send(self, receiver, content)
    if (when, kind) == ("sent", type(content).__name__):
        await trio.sleep(0.02)  # for the message to leave
        os._exit(9)

async def receive_and_die(self, *given):
    content = await receive(self, *given)
    if (when, kind) == ("received", type(content).__name__):
        os._exit(9)
    return content

Mailbox.send, Mailbox.receive = send_and_die, receive_and_die
main(arguments)
"""


class Process:
    def __init__(self, folder, arguments, program=("-m", "wardsum")):
        self.popen = subprocess.Popen(
            [sys.executable, *program, *map(str, arguments)],
            cwd=folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.output = ""
        self._ended = False
        self._news = threading.Condition()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        with self.popen.stdout as lines:
            for line in lines:
                with self._news:
                    self.output += line
                    self._news.notify_all()
        with self._news:
            self._ended = True
            self._news.notify_all()

    def says(self, *texts):
        def said():
            return all(text in self.output for text in texts)

        with self._news:
            self._news.wait_for(lambda: said() or self._ended, LIMIT)
        assert said(), self.output
        return self

    def ends(self, status, *texts):
        with self._news:
            assert self._news.wait_for(lambda: self._ended, LIMIT), self.output
        assert self.popen.wait(LIMIT) == status, self.output
        assert "Traceback" not in self.output
        return self.says(*texts)

    def kill(self):
        self.popen.kill()
        self.popen.wait()


class Deployment:
    def __init__(self, root, stack):
        self.root = root
        self.overrides = []
        self._stack = stack

    def set_up(self, sites, *overrides, **settings):
        """Enrol each party in its own folder, with its own data alone, and swap certificates."""
        self.central = write_study(self.root / "central", sites, **settings)
        names = list(load_scenario(self.central).parties)
        self.ports = {name: self._reserve_port() for name in names}
        addresses = [f'parties.{name}.address="127.0.0.1:{self.ports[name]}"' for name in names]
        self.overrides = ["key_bits=2048", *addresses, *overrides]
        for name in names:
            (self.root / name).mkdir()
            for file in self.central.parent.iterdir():
                if file.stem in ("study", name):
                    shutil.copy(file, self.root / name)
            assert main(["enrol", str(self.root / name / "study.toml"), name]) == 0
        for name in names:
            for other in set(names) - {name}:
                shutil.copy(self.root / name / f"certs/{name}.pem", self.root / other / "certs")

    def _reserve_port(self):
        holder = self._stack.enter_context(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        port = holder.getsockname()[1]
        if sys.platform != "linux":  # Linux lets a party listen there while nobody else can
            holder.close()
        return port

    def arguments(self, name, *more):
        settings = [f"--set={each}" for each in self.overrides]
        folder = self.root / name
        return ["party", str(folder / "study.toml"), name, f"--out={folder}/out", *settings, *more]

    def start(self, name, *more):
        return self.spawn(self.root / name, self.arguments(name, *more))

    def start_and_die(self, name, when, kind):
        """The party is killed once it has "received" or "sent" its first message of this kind."""
        return self.spawn(self.root / name, [when, kind, *self.arguments(name)], ("-c", _DYING))

    def spawn(self, folder, *command):
        process = Process(folder, *command)
        self._stack.callback(process.kill)
        return process

    def here(self, name, *more):
        """Run a party in the test's own process, which is quicker. Returns its exit status."""
        return main(self.arguments(name, *more))

    def replace_data(self, name, rows):
        written = write_study(self.root / "new", {name: rows}).with_name(f"{name}.csv")
        written.replace(self.root / name / written.name)

    def model(self, name):
        return (self.root / name / "out/model.json").read_bytes()

    def pooled_model(self, sites, *arguments, **settings):
        study, out = write_study(self.root / "pooled", sites, **settings), self.root / "pooled/out"
        assert main(["run", str(study), "--plaintext", f"--out={out}", *arguments]) == 0
        return (out / "model.json").read_bytes()


@pytest.fixture
def hosts(tmp_path):
    with ExitStack() as stack:
        # A shell's background job ignores SIGINT, and the processes would inherit that.
        inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
        stack.callback(signal.signal, signal.SIGINT, inherited)
        yield Deployment(tmp_path, stack)


@pytest.fixture
def proxy():
    with running_proxy() as server:
        yield server


@pytest.fixture
def sites():
    """Makes different rows for each of some names."""

    def rows(start, count):
        colours = ("red", "green", "blue")
        return [
            ("yes" if n % 3 and n % 5 else "no", colours[n * n % 7 % 3], n % 8)
            for n in range(start, start + count)
        ]

    return lambda names, count=12: {name: rows(ord(name[0]) * 13, count) for name in names}
