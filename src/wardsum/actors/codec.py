"""Messages to bytes and back. Keys, ciphertexts and residues have widths fixed by the key alone."""

import io
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, NoReturn, TypeVar, dataclass_transform, get_args, get_origin

import cbor2
from attrs import NOTHING, fields_dict, frozen, has
from cattrs import Converter
from cattrs.gen import make_dict_structure_fn
from gmpy2 import gcd, mpz

from wardsum.crypto.packing import Residue
from wardsum.crypto.paillier import LARGEST_KEY_BITS, SMALLEST_KEY_BITS, Ciphertext, PublicKey
from wardsum.crypto.randomness import SIGMA
from wardsum.crypto.split_key import KeyShare, Partial
from wardsum.errors import Malformed

M = TypeVar("M")

MAX_FRAME_BYTES = 8 * 2**20
MESSAGE_TYPES: dict[str, type] = {}
_KEY_ID_BYTES = 8


class NotRefreshed(Exception):
    """Rule Z: a protocol tried to send a ciphertext whose origin others could recognise."""


@dataclass_transform(frozen_default=True)
def message(cls: type[M]) -> type[M]:
    """Declare a frozen attrs class that can be sent. Its name is its type on the wire."""
    built = frozen(repr=False)(cls)
    known = MESSAGE_TYPES.get(cls.__name__)
    if known is not None and known.__module__ != cls.__module__:
        raise TypeError(f"{known.__module__} already has a message named {cls.__name__}")
    MESSAGE_TYPES[cls.__name__] = built
    return built


class Codec:
    """One party's codec. It can read ciphertexts under the keys that it has sent or received."""

    def __init__(self) -> None:
        self.keys: dict[bytes, PublicKey] = {}

    def learn(self, key: PublicKey) -> PublicKey:
        return self.keys.setdefault(key.id, key)

    def encode(self, content: object) -> bytes:
        _active.set(self)
        return cbor2.dumps([type(content).__name__, _converter.unstructure(content)])

    def decode(self, frame: bytes, expected: Sequence[type] | None = None) -> Any:
        """Raises Malformed unless `frame` is exactly one message of an expected type."""
        if len(frame) > MAX_FRAME_BYTES:
            raise Malformed("it sent a message past the size limit")
        stream = io.BytesIO(frame)
        try:
            content = cbor2.load(stream, semantic_decoders=_NO_TAGS, max_depth=8, read_size=1)
        except (cbor2.CBORDecodeError, Malformed):
            content = None
        match content:
            case [str(name), fields] if name in MESSAGE_TYPES:
                kind = MESSAGE_TYPES[name]
            case _:
                raise Malformed("it sent bytes that are no known message")
        if expected is not None and kind not in expected:
            wanted = " or ".join(each.__name__ for each in expected[:3])
            raise Malformed(f"it sent {name} where {wanted} was due")
        _active.set(self)
        try:
            _require(stream.tell() == len(frame), "bytes follow its end")
            return _converter.structure(fields, kind)
        except Malformed as error:
            raise Malformed(f"it sent a malformed {name}: {error}") from None


def ciphertext_bytes(key_bits: int) -> int:
    return _KEY_ID_BYTES + 2 * _width(key_bits)


def _require(condition: bool, otherwise: str) -> None:
    if not condition:
        raise Malformed(otherwise)


def _exactly(value: Any, kind: type) -> Any:
    _require(type(value) is kind, "a field has the wrong type")
    return value


def _refuse_tag(*_: object) -> NoReturn:
    raise Malformed("no message has CBOR tags")


def _width(key_bits: int) -> int:
    return (key_bits + 7) // 8


def _join(key: PublicKey, widths: int, *values: int) -> bytes:
    return key.id + b"".join(value.to_bytes(widths * _width(key.bits)) for value in values)


def _split(raw: Any, widths: int, count: int) -> tuple[PublicKey, list[int]]:
    key = _active.get().keys.get(_exactly(raw, bytes)[:_KEY_ID_BYTES])
    if key is None:
        raise Malformed("a value is under an unknown key")
    size = widths * _width(key.bits)
    _require(len(raw) == _KEY_ID_BYTES + count * size, "a value has the wrong length")
    starts = range(_KEY_ID_BYTES, len(raw), size)
    return key, [mpz.from_bytes(raw[start : start + size]) for start in starts]


def _unit(value: int, key: PublicKey) -> int:
    _require(value < key.n_squared and gcd(value, key.n) == 1, "a ciphertext is outside Z*(n²)")
    return value


def _fresh(ciphertext: Ciphertext) -> int:
    if not ciphertext.fresh:
        raise NotRefreshed("refresh a derived or received ciphertext before sending it (rule Z)")
    return ciphertext.value


def _write_key(key: PublicKey) -> bytes:
    _active.get().learn(key)
    return key.n.to_bytes(_width(key.bits)) + key.fixed_base.to_bytes(2 * _width(key.bits))


def _read_key(raw: Any, _: type) -> PublicKey:
    width = len(_exactly(raw, bytes)) // 3
    key = PublicKey(mpz.from_bytes(raw[:width]), mpz.from_bytes(raw[width:]))
    sound = SMALLEST_KEY_BITS <= key.bits <= LARGEST_KEY_BITS and key.n % 2 == 1
    _require(sound and len(raw) == 3 * _width(key.bits), "a public key is not one")
    _unit(key.fixed_base, key)
    return _active.get().learn(key)


def _read_ciphertext(raw: Any, _: type) -> Ciphertext:
    key, (value,) = _split(raw, 2, 1)
    return Ciphertext(key, _unit(value, key))


def _read_partial(raw: Any, _: type) -> Partial:
    key, (value, power) = _split(raw, 2, 2)
    return Partial(Ciphertext(key, _unit(value, key)), _unit(power, key))


def _read_residue(raw: Any, _: type) -> Residue:
    key, (value,) = _split(raw, 1, 1)
    _require(value < key.n, "a residue is not below n")
    return Residue(key, int(value))


def _share_offset(key: PublicKey) -> int:
    return key.n_squared << SIGMA  # makes a negative share positive


def _read_share(raw: Any, _: type) -> KeyShare:
    key, (value,) = _split(raw, 3, 1)
    return KeyShare(key, int(value - _share_offset(key)))


def _is_tuple(kind: object) -> bool:
    return get_origin(kind) is tuple


def _tuple_reader(kind: Any) -> Callable[[Any, Any], tuple[Any, ...]]:
    item = get_args(kind)[0]
    read = _converter.get_structure_hook(item)
    return lambda raw, _: tuple(read(each, item) for each in _exactly(raw, list))


def _record_reader(kind: type) -> Callable[[Any, Any], Any]:
    """It checks the fields itself, so that any other error is known to be a fault of ours."""
    read: Callable[[Any, Any], Any] = make_dict_structure_fn(kind, _converter)
    known = fields_dict(kind)
    needed = {name for name, each in known.items() if each.default is NOTHING}

    def checked(raw: Any, _: type) -> Any:
        _require(needed <= _exactly(raw, dict).keys() <= known.keys(), "its fields are not its own")
        return read(raw, kind)

    return checked


# One converter serves every codec, since building its hooks costs more than most messages do.
_active: ContextVar[Codec] = ContextVar("codec")
_NO_TAGS: defaultdict[int, Any] = defaultdict(_refuse_tag)
_converter = Converter(detailed_validation=False)
for _plain in (bool, bytes, int, str):
    _converter.register_structure_hook(_plain, _exactly)
_converter.register_structure_hook_factory(has, _record_reader)
_converter.register_structure_hook_factory(_is_tuple, _tuple_reader)
_converter.register_structure_hook(PublicKey, _read_key)
_converter.register_structure_hook(Ciphertext, _read_ciphertext)
_converter.register_structure_hook(Partial, _read_partial)
_converter.register_structure_hook(Residue, _read_residue)
_converter.register_structure_hook(KeyShare, _read_share)
_converter.register_unstructure_hook(PublicKey, _write_key)
_converter.register_unstructure_hook(Ciphertext, lambda c: _join(c.key, 2, _fresh(c)))
_converter.register_unstructure_hook(Residue, lambda r: _join(r.key, 1, r.value))
_converter.register_unstructure_hook(
    Partial, lambda p: _join(p.ciphertext.key, 2, _fresh(p.ciphertext), p.power)
)
_converter.register_unstructure_hook(
    KeyShare, lambda share: _join(share.key, 3, share.exponent + _share_offset(share.key))
)
