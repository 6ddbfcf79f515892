"""Coverage-guided fuzzing of all that a peer can send. Any error but Malformed is a crash.

    pip install atheris
    python tests/fuzz/fuzz_wire.py messages -max_total_time=120
    python tests/fuzz/fuzz_wire.py frames -max_total_time=60

Further arguments go to libFuzzer, which writes a crashing input to the current folder.
"""

import random
import struct
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from pkgutil import walk_packages
from tempfile import TemporaryDirectory
from typing import get_args, get_origin, get_type_hints

import atheris
import cbor2
import trio

with atheris.instrument_imports(include=["wardsum"]):
    from wardsum import protocols
    from wardsum.actors.codec import MESSAGE_TYPES, Codec, Malformed
    from wardsum.crypto.packing import Residue
    from wardsum.crypto.paillier import Ciphertext, PrivateKey, PublicKey
    from wardsum.crypto.randomness import Randomness
    from wardsum.crypto.split_key import KeyShare, Partial, split
    from wardsum.transports.tls.frames import BROKEN, Kind, Wire, read_count, read_farewell
    from wardsum.transports.tls.greeting import Greeting

for module in walk_packages(protocols.__path__, "wardsum.protocols."):
    import_module(module.name)

RANDOM = Randomness("fuzz")
PRIVATE = PrivateKey.generate(256, RANDOM)
KEY, SHARE = PRIVATE.public, split(PRIVATE, RANDOM)[0]
CIPHERTEXT = KEY.constant(7).refreshed(KEY.blinding(KEY.random_unit(RANDOM)))
GREETING = Greeting("f", {"model": "1"}, 60)
EXAMPLES = {
    bool: True,
    bytes: b"bytes",
    int: 3,
    str: "name",
    PublicKey: KEY,
    Ciphertext: CIPHERTEXT,
    Residue: Residue(KEY, 5),
    KeyShare: SHARE,
    Partial: SHARE.begin(CIPHERTEXT),
}


def example(kind):
    if kind in EXAMPLES:
        return EXAMPLES[kind]
    if get_origin(kind) is tuple:
        return (example(get_args(kind)[0]),)
    return kind(*map(example, get_type_hints(kind).values()))


def message_seeds():
    return [Codec().encode(example(kind)) for kind in MESSAGE_TYPES.values()]


@atheris.instrument_func
def messages(data):
    codec = Codec()
    codec.learn(KEY)
    with suppress(Malformed):
        codec.decode(data)


def mutate_message(data, longest, seed):
    """Most changes to bytes end in the CBOR parser, so half of these change one value instead."""
    draw = random.Random(seed)
    if draw.random() < 0.5:
        with suppress(cbor2.CBORError, TypeError, ValueError):
            return cbor2.dumps(mutate_value(cbor2.loads(data), draw))[:longest]
    return atheris.Mutate(data, longest)


def mutate_value(value, draw):
    if isinstance(value, list | dict) and value and draw.random() < 0.9:
        at = draw.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[at] = mutate_value(value[at], draw)
        return value
    if isinstance(value, bytes) and value and draw.random() < 0.7:
        return atheris.Mutate(value, len(value) + draw.randrange(2))
    others = [None, True, -1, 2**64, 0.5, "", b"", [], {}, [value, value], {"extra": value}]
    return draw.choice([*others, draw.choice(list(MESSAGE_TYPES))])


def frame_seeds():
    bodies = [GREETING.encode(), b"message", bytes(8), b"\1cause", b"a\nb", b"", bytes(8)]
    frames = [struct.pack(">BI", kind, len(x)) + x for kind, x in zip(Kind, bodies, strict=True)]
    return [*frames, b"".join(frames), *bodies]


class Recording:
    def __init__(self, data):
        self._pieces = [data[7:], data[3:7], data[:3]]

    async def receive_some(self, _):
        return self._pieces.pop() if self._pieces else b""


async def no_checkpoint():
    pass


async def read_frames(wire):
    while True:
        kind, length = await wire.header(*Kind)
        body = await wire.read(length)
        if kind == Kind.GREETING:
            GREETING.disagreement("a", Greeting.decode(body), "b")
        elif kind == Kind.FAREWELL:
            read_farewell(body)
        elif kind in (Kind.ALIVE, Kind.RESUME):
            read_count(body)


@atheris.instrument_func
def frames(data):
    with suppress(Malformed):  # a mutated greeting seldom keeps the length in its header
        GREETING.disagreement("a", Greeting.decode(data), "b")
    with suppress(Malformed, *BROKEN):
        read_frames(Wire(Recording(data))).send(None)


def main():
    target, seeds, options = {
        "messages": (messages, message_seeds, {"custom_mutator": mutate_message}),
        "frames": (frames, frame_seeds, {}),
    }[sys.argv[1]]
    trio.lowlevel.checkpoint = no_checkpoint  # an event loop for each input would be far slower
    with TemporaryDirectory() as corpus:
        for number, seed in enumerate(seeds()):
            Path(corpus, str(number)).write_bytes(seed)
        atheris.Setup([sys.argv[0], corpus, "-timeout=5", *sys.argv[2:]], target, **options)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
