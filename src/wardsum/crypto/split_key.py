"""A decryption key in two shares, so that neither the cloud nor a researcher can decrypt alone."""

from attrs import frozen
from gmpy2 import invert, lcm

from wardsum.crypto.paillier import Ciphertext, PrivateKey, PublicKey, secret_power
from wardsum.crypto.randomness import SIGMA, Randomness
from wardsum.errors import Malformed


@frozen(repr=False)
class Partial:
    """A ciphertext, and that ciphertext raised to the cloud's share."""

    ciphertext: Ciphertext
    power: int


@frozen(repr=False)
class KeyShare:
    key: PublicKey
    exponent: int

    def begin(self, ciphertext: Ciphertext) -> Partial:
        if ciphertext.key != self.key:
            raise Malformed("the ciphertext is under another key")
        return Partial(
            ciphertext, secret_power(ciphertext.value, self.exponent, self.key.n_squared)
        )

    def finish(self, partial: Partial) -> int:
        """The plaintext, from 0 to n - 1. Raises Malformed unless the other share began."""
        power = self.begin(partial.ciphertext).power * partial.power % self.key.n_squared
        plaintext, one = divmod(power, self.key.n)
        if one != 1:
            raise Malformed("the partial decryption was not made with the matching share")
        return int(plaintext)


def split(key: PrivateKey, random: Randomness) -> tuple[KeyShare, KeyShare]:
    """The cloud's share and a researcher's. Each researcher needs a split of its own."""
    public = key.public
    carmichael = lcm(key.p - 1, key.q - 1)
    whole = int(carmichael * invert(carmichael, public.n))
    # The whole exponent is 1 mod n, so a share shorter than n could be read off the other one.
    clouds = random.below(public.n_squared << SIGMA, "key share")
    return KeyShare(public, clouds), KeyShare(public, whole - clouds)
