"""Fast first-time encryption: (1 + n)^m · h^(n·a) mod n², from a table of the fixed base's powers.

This is Damgård, Jurik and Nielsen's variant, with an exponent `a` half as long as n. It is sound
towards parties that lack the factors of n. It must never re-randomise: it keeps a ciphertext's
Jacobi symbol, which anyone can compute. So it takes plaintexts only.
"""

from functools import lru_cache
from operator import getitem, index, mul
from typing import SupportsIndex

from gmpy2 import invert, mpz, unpack

from wardsum.crypto.paillier import Ciphertext, PrivateKey, PublicKey, secret_power
from wardsum.crypto.randomness import Randomness

MAX_TABLE_BYTES = 160 * 2**20


class PowerTable:
    """Powers of one base modulo root², for each window of an exponent.

    An entry is kept as the pair (a, t) with entry = a · (1 + t·root). A product of entries is then
    Πa · (1 + root·Σt): the factors are half as long as the modulus, and the rest is addition.
    """

    def __init__(self, base: int, root: int, exponent_bits: int, window: int) -> None:
        self._root, self._modulus, self._window = root, root * root, window
        self._heads: list[list[int]] = []
        self._tails: list[list[int]] = []
        for _ in range(0, exponent_bits, window):
            step_inverse = invert(base, root)
            entry = inverse = mpz(1)
            heads, tails = [entry], [mpz(0)]
            for _ in range(1, 1 << window):
                entry, inverse = entry * base % self._modulus, inverse * step_inverse % root
                high, head = divmod(entry, root)
                heads.append(head)
                tails.append(high * inverse % root)
            self._heads.append(heads)
            self._tails.append(tails)
            base = entry * base % self._modulus

    def power(self, exponent: int) -> int:
        modulus = self._modulus
        digits: list[int] = unpack(mpz(exponent), self._window)
        result: int = 1 + sum(map(getitem, self._tails, digits)) % self._root * self._root
        heads = (row[digit] for row, digit in zip(self._heads, digits, strict=False))
        if len(digits) % 2:
            result *= next(heads)
        for pair in map(mul, heads, heads):  # two heads are as long as the modulus
            result = result * pair % modulus
        return result % modulus


class PlainPowers:
    """The same powers with no table, for batches too small to pay for one."""

    def __init__(self, base: int, root: int) -> None:
        self._base, self._modulus = base, root * root

    def power(self, exponent: int) -> int:
        return secret_power(self._base, exponent, self._modulus)


Powers = PowerTable | PlainPowers


def exponent_bits(key: PublicKey) -> int:
    return (key.bits + 1) // 2


def draw_exponent(key: PublicKey, random: Randomness) -> int:
    return random.bits(exponent_bits(key), "fixed-base exponent")


def build_powers(key: PublicKey, root: int, encryptions: int) -> Powers:
    """The powers modulo root², with the window that is fastest for so many encryptions."""
    base, bits = key.fixed_base % (root * root), exponent_bits(key)
    if encryptions < 8:
        return PlainPowers(base, root)
    entry_bytes = key.bits // 4 + 128
    windows = [w for w in range(1, 13) if (bits // w + 1) * entry_bytes << w <= MAX_TABLE_BYTES]
    # Making an entry takes about as long as using three.
    window = min(windows, key=lambda w: (3 * 2**w + encryptions) / w)
    return PowerTable(base, root, bits, window)


class Encryptor:
    """Encrypts about `encryptions` plaintexts under one key."""

    def __init__(self, key: PublicKey | PrivateKey, encryptions: int) -> None:
        self.key = key.public if isinstance(key, PrivateKey) else key
        # The key's holder works modulo p² and q² apart, which is faster than modulo n².
        roots = (key.p, key.q) if isinstance(key, PrivateKey) else (key.n,)
        self._powers = [build_powers(self.key, root, encryptions) for root in roots]
        self._moduli = [root * root for root in roots]
        self._lift = invert(*self._moduli) if len(roots) == 2 else None

    @property
    def has_tables(self) -> bool:
        return isinstance(self._powers[0], PowerTable)

    def encrypt(self, plaintext: SupportsIndex, exponent: int) -> Ciphertext:
        """`exponent` must come from `draw_exponent`, and be used for nothing else."""
        n, n_squared = self.key.n, self.key.n_squared
        factor = self._powers[0].power(exponent)
        if self._lift is not None:
            first, second = self._moduli
            factor += first * ((self._powers[1].power(exponent) - factor) * self._lift % second)
        value = (factor + index(plaintext) * factor % n * n) % n_squared
        return Ciphertext(self.key, value, fresh=True)


def encrypt_with_kept_tables(
    key: PublicKey | PrivateKey, encryptions: int, job: tuple[int, int]
) -> int:
    """In a worker, which builds the tables once. `job` is a plaintext and its exponent."""
    return _kept_encryptor(key, encryptions).encrypt(*job).value


_kept_encryptor = lru_cache(maxsize=2)(Encryptor)
