"""A party's self-signed certificate. It is trusted because it is listed, and for nothing else."""

import hashlib
import re
import secrets
import ssl
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote, unquote

from attrs import frozen
from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat

from wardsum.actors.link import Name
from wardsum.crypto.identity import Identity, PublicIdentity

_CLAIM = re.compile(r"urn:wardsum:([^:]+):x25519:([0-9a-f]{64})")
# Removing a certificate from the scenario is what ends it, so no clock can stop a study.
_VALIDITY = (datetime(2020, 1, 1, tzinfo=UTC), datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC))
_UNREADABLE = (
    InvalidSignature,
    TypeError,
    UnsupportedAlgorithm,
    ValueError,
    x509.DuplicateExtension,
    x509.ExtensionNotFound,
    x509.InvalidVersion,
)


@frozen
class Certificate:
    name: Name
    identity: PublicIdentity
    der: bytes

    @classmethod
    def issue(cls, name: Name, identity: Identity) -> "Certificate":
        """The same name and keys always give the same certificate."""
        key, public = Ed25519PrivateKey.from_private_bytes(identity.signing_key), identity.public
        common_name = name.encode()[:64].decode(errors="ignore")  # the claim has it in full
        subject = x509.Name(
            [
                x509.NameAttribute(x509.NameOID.COMMON_NAME, common_name),
                x509.NameAttribute(x509.NameOID.SERIAL_NUMBER, public.verifying_key.hex()),
            ]
        )
        claim = f"urn:wardsum:{quote(name)}:x25519:{public.sealing_key.hex()}"
        certificate = (
            x509.CertificateBuilder(subject, subject, key.public_key(), 1, *_VALIDITY)
            .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
            .add_extension(
                x509.SubjectAlternativeName([x509.UniformResourceIdentifier(claim)]), critical=False
            )
            .sign(key, None)
        )
        return cls(name, public, certificate.public_bytes(Encoding.DER))

    @classmethod
    def parse(cls, pem: bytes) -> "Certificate":
        """Raises ValueError unless `issue` made it."""
        try:
            certificate = x509.load_pem_x509_certificate(pem)
            certificate.verify_directly_issued_by(certificate)
            key = certificate.public_key()
            names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName)
            (uri,) = names.value.get_values_for_type(x509.UniformResourceIdentifier)
            if isinstance(key, Ed25519PublicKey) and (claim := _CLAIM.fullmatch(uri)):
                identity = PublicIdentity(key.public_bytes_raw(), bytes.fromhex(claim[2]))
                return cls(unquote(claim[1]), identity, certificate.public_bytes(Encoding.DER))
        except _UNREADABLE:
            pass
        raise ValueError("it is not a certificate that wardsum enrol made")

    @property
    def pem(self) -> str:
        return ssl.DER_cert_to_PEM_cert(self.der)

    @property
    def fingerprint(self) -> str:
        """As `openssl x509 -fingerprint -sha256` prints it."""
        return hashlib.sha256(self.der).digest().hex(":").upper()


def tls_context(
    identity: Identity, own: Certificate, peers: Iterable[Certificate], *, listening: bool
) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if listening else ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.check_hostname = False
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_verify_locations(cadata=b"".join(peer.der for peer in peers))
    if listening:
        context.num_tickets = 0  # so that every connection shows its certificate
    # ssl reads keys from files alone. Under a password that only this call knows, it is no secret.
    password = secrets.token_hex(32).encode()
    key = Ed25519PrivateKey.from_private_bytes(identity.signing_key).private_bytes(
        Encoding.PEM, PrivateFormat.PKCS8, serialization.BestAvailableEncryption(password)
    )
    with TemporaryDirectory() as folder:
        file = Path(folder, "own.pem")
        file.write_bytes(key + own.pem.encode())
        context.load_cert_chain(file, password=password)
    return context
