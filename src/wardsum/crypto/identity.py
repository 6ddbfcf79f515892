"""A party's long-term keys: Ed25519 to sign, and X25519 to receive letters sealed with HPKE."""

from attrs import frozen
from cryptography.exceptions import InvalidSignature, InvalidTag
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey

from wardsum.crypto.masks import digest, exchange_key
from wardsum.crypto.randomness import Randomness

_SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_256_GCM)
# The same key signs TLS handshakes, whose transcripts never begin like this.
_DOMAIN = b"wardsum statement\0"


@frozen
class PublicIdentity:
    verifying_key: bytes
    sealing_key: bytes

    def has_signed(self, signature: bytes, *statement: bytes) -> bool:
        key = Ed25519PublicKey.from_public_bytes(self.verifying_key)
        try:
            key.verify(signature, _DOMAIN + digest(statement))
        except InvalidSignature:
            return False
        return True

    def seal(self, plaintext: bytes, context: bytes) -> bytes:
        recipient = X25519PublicKey.from_public_bytes(self.sealing_key)
        return _SUITE.encrypt(plaintext, recipient, info=context)


@frozen(repr=False)
class Identity:
    signing_key: bytes
    unsealing_key: bytes

    @classmethod
    def generate(cls, random: Randomness) -> "Identity":
        return cls(random.token("signing key"), random.token("unsealing key"))

    @property
    def public(self) -> PublicIdentity:
        verifying_key = Ed25519PrivateKey.from_private_bytes(self.signing_key).public_key()
        return PublicIdentity(verifying_key.public_bytes_raw(), exchange_key(self.unsealing_key))

    def sign(self, *statement: bytes) -> bytes:
        key = Ed25519PrivateKey.from_private_bytes(self.signing_key)
        return key.sign(_DOMAIN + digest(statement))

    def unseal(self, sealed: bytes, context: bytes) -> bytes:
        """Raises ValueError unless it was sealed to this identity, in this context."""
        key = X25519PrivateKey.from_private_bytes(self.unsealing_key)
        try:
            return _SUITE.decrypt(sealed, key, info=context)
        except InvalidTag:
            raise ValueError("the letter was sealed to another key, or altered") from None
