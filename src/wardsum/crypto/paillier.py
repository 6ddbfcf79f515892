"""The Paillier cryptosystem with g = n + 1.

Ciphertexts add, subtract and scale with Python's operators. What those operators return is
*derived*: it shows which ciphertexts it came from, so the codec refuses to send it until it has
been multiplied by a new uniform r^n (rule Z).
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from operator import index
from typing import SupportsIndex

from attrs import define, field, frozen
from gmpy2 import context, gcd, invert, is_prime, mpz, powmod, powmod_sec, primorial

from wardsum.crypto.randomness import Randomness

DEFAULT_KEY_BITS = 3072
SMALLEST_SAFE_KEY_BITS = 2048
SMALLEST_KEY_BITS = 256
LARGEST_KEY_BITS = 8192

_LONG_POWER = 2 * 10**8
"""About a tenth of a millisecond, in bits of exponent times squared bits of modulus."""
_PRIME_TESTS = 30
_TINY_PRIMES = primorial(2**9)
_SMALL_PRIMES = primorial(2**15)


def _big(value: int) -> int:
    """GMP's integers behave as ints, but multiply many times faster at these sizes."""
    big: int = mpz(value)
    return big


@frozen(repr=False, cache_hash=True)
class PublicKey:
    n: int = field(converter=_big)
    fixed_base: int = field(converter=_big)
    """h^n mod n² for h = -x², the base of Damgård, Jurik and Nielsen's fast encryption."""

    def __repr__(self) -> str:
        return f"<PublicKey of {self.bits} bits, {self.id.hex()}>"

    @cached_property
    def n_squared(self) -> int:
        return self.n * self.n

    @property
    def bits(self) -> int:
        return self.n.bit_length()

    @cached_property
    def id(self) -> bytes:
        """A short name, by which a ciphertext on the wire says which key it is under."""
        return hashlib.sha256(f"{self.n:x} {self.fixed_base:x}".encode()).digest()[:8]

    def centred(self, residue: int) -> int:
        """The integer nearest zero that is congruent to `residue` mod n."""
        return int((residue + self.n // 2) % self.n - self.n // 2)

    def constant(self, plaintext: SupportsIndex) -> "Ciphertext":
        """`plaintext` in the form of a ciphertext. It hides nothing until it is refreshed."""
        return Ciphertext(self, 1 + index(plaintext) % self.n * self.n)

    def total(self, ciphertexts: Iterable["Ciphertext"]) -> "Ciphertext":
        return sum(ciphertexts, self.constant(0))

    def random_unit(self, random: Randomness) -> int:
        """A uniform r in Z*(n)."""
        while gcd(r := random.below(self.n, "blinding"), self.n) != 1:
            pass
        return r

    def blinding(self, unit: int) -> "Blinding":
        return Blinding(_power(powmod, unit, self.n, self.n_squared))

    def encrypt(self, plaintext: SupportsIndex, random: Randomness) -> "Ciphertext":
        return self.constant(plaintext).refreshed(self.blinding(self.random_unit(random)))


@define(repr=False, eq=False)
class Blinding:
    """A factor r^n mod n². It can be made ahead of time, and used once."""

    _factor: int | None

    def spend(self) -> int:
        if self._factor is None:
            raise ValueError("a blinding factor must not be used twice")
        factor, self._factor = self._factor, None
        return factor


@frozen(repr=False)
class Ciphertext:
    key: PublicKey
    value: int = field(converter=_big)
    fresh: bool = field(default=False, eq=False)
    """Whether it carries randomness of its own that no other party has seen."""

    __array_ufunc__ = None  # so that numpy's integers hand over to the reflected operators

    def __repr__(self) -> str:
        return f"<Ciphertext under {self.key.id.hex()}>"

    def refreshed(self, blinding: Blinding) -> "Ciphertext":
        return Ciphertext(self.key, self.value * blinding.spend() % self.key.n_squared, fresh=True)

    def __add__(self, other: "Ciphertext | SupportsIndex") -> "Ciphertext":
        if not isinstance(other, Ciphertext):
            other = self.key.constant(other)
        elif other.key is not self.key and other.key != self.key:
            raise ValueError("ciphertexts under different keys cannot be added")
        return Ciphertext(self.key, self.value * other.value % self.key.n_squared)

    def __neg__(self) -> "Ciphertext":
        return Ciphertext(self.key, invert(self.value, self.key.n_squared))

    def __sub__(self, other: "Ciphertext | SupportsIndex") -> "Ciphertext":
        return self + (-other if isinstance(other, Ciphertext) else -index(other))

    def __rsub__(self, other: SupportsIndex) -> "Ciphertext":
        return -self + other

    def __mul__(self, scalar: SupportsIndex) -> "Ciphertext":
        return Ciphertext(self.key, secret_power(self.value, index(scalar), self.key.n_squared))

    def __lshift__(self, bits: int) -> "Ciphertext":
        """Multiply by a public power of two."""
        return Ciphertext(self.key, _power(powmod, self.value, 1 << bits, self.key.n_squared))

    __radd__ = __add__
    __rmul__ = __mul__


def secret_power(base: int, exponent: int, modulus: int) -> int:
    """`base ** exponent % modulus` by GMP's side-channel silent routine, for either sign."""
    if exponent < 0:
        base, exponent = invert(base, modulus), -exponent
    return _power(powmod_sec, base, exponent, modulus) if exponent else _big(1)


def _power(routine: Callable[[int, int, int], int], base: int, exponent: int, modulus: int) -> int:
    """Other threads run during a long power. For a short one, handing over the GIL costs more."""
    is_long = exponent.bit_length() * modulus.bit_length() ** 2 > _LONG_POWER
    with context(allow_release_gil=is_long):
        return routine(base, exponent, modulus)


@frozen(repr=False)
class PrivateKey:
    public: PublicKey
    p: int = field(converter=_big)
    q: int = field(converter=_big)

    @classmethod
    def generate(cls, bits: int, random: Randomness) -> "PrivateKey":
        """A key of exactly `bits` bits, with p ≡ q ≡ 3 (mod 4) and gcd(p - 1, q - 1) = 2."""
        # One short test at a time: `next_prime` would hold the GIL, and so stop keep-alives.
        p = next(x for x in _candidates(bits // 2, random) if is_prime(x, _PRIME_TESTS))
        q = next(
            x
            for x in _candidates(bits - bits // 2, random)
            if gcd(p - 1, x - 1) == 2 and (x - 1) % p and is_prime(x, _PRIME_TESTS)
        )
        return cls.from_primes(p, q, random)

    @classmethod
    def from_primes(cls, p: int, q: int, random: Randomness) -> "PrivateKey":
        n = mpz(p) * q
        while gcd(x := random.below(n, "fixed base"), n) != 1:
            pass
        return cls(PublicKey(n, _power(powmod, -x * x % n, n, n * n)), p, q)

    def decrypt(self, ciphertext: Ciphertext) -> int:
        """The plaintext, from 0 to n - 1."""
        p, q = self.p, self.q
        mod_p, mod_q = self._decrypt_mod(p, q, ciphertext), self._decrypt_mod(q, p, ciphertext)
        return int(mod_q + q * ((mod_p - mod_q) * self._inverses[q] % p))

    def _decrypt_mod(self, prime: int, other: int, ciphertext: Ciphertext) -> int:
        if ciphertext.key != self.public:
            raise ValueError("the ciphertext is under another key")
        # c^(p-1) = 1 + m·(p-1)·n = 1 - m·p·q (mod p²)
        power = secret_power(ciphertext.value % prime**2, prime - 1, prime**2)
        return (1 - power) // prime * self._inverses[other] % prime

    @cached_property
    def _inverses(self) -> dict[int, int]:
        """Each prime's inverse modulo the other."""
        return {self.p: invert(self.p, self.q), self.q: invert(self.q, self.p)}


def _candidates(bits: int, random: Randomness) -> Iterator[int]:
    """Numbers that are 3 mod 4 and have no small factor, from a random start."""
    while True:
        # Two leading ones make a product of two such primes exactly as long as both together.
        start = random.bits(bits - 2, "prime") | 3 << (bits - 2) | 3
        # Most numbers have a tiny factor, which is far quicker to find.
        sifted = (x for x in range(start, 1 << bits, 4) if gcd(x, _TINY_PRIMES) == 1)
        yield from (x for x in sifted if gcd(x, _SMALL_PRIMES) == 1)
