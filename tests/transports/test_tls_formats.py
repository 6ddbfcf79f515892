"""Certificates and greetings."""

import json

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.hashes import SHA256
from hypothesis import given
from hypothesis import strategies as st

from wardsum.crypto.identity import Identity
from wardsum.crypto.randomness import Randomness
from wardsum.errors import Malformed
from wardsum.transports.tls.certificates import Certificate
from wardsum.transports.tls.greeting import VERSION, Greeting

IDENTITY = Identity.generate(Randomness("certificates"))
GREETING = Greeting("f", {"model": "1", "name": "2"}, 60)


@pytest.mark.parametrize("name", ["va", "St Mary-2", "Zürich", "病" * 63])
def test_a_certificate_carries_the_name_and_both_public_keys(name):
    issued = Certificate.issue(name, IDENTITY)
    read = Certificate.parse(issued.pem.replace("\n", "\r\n").encode())
    assert (read.name, read.identity) == (name, IDENTITY.public)
    assert read == Certificate.issue(name, IDENTITY)
    digest = x509.load_pem_x509_certificate(issued.pem.encode()).fingerprint(SHA256())
    assert bytes.fromhex(issued.fingerprint.replace(":", "")) == digest


def test_no_altered_certificate_is_read():
    issued = Certificate.issue("va", IDENTITY)
    for at in range(len(issued.der)):
        der = bytearray(issued.der)
        der[at] ^= 4
        with pytest.raises(ValueError, match="not a certificate that wardsum enrol made"):
            Certificate.parse(Certificate("va", issued.identity, bytes(der)).pem.encode())


def test_only_the_patience_may_differ():
    other = Greeting.decode(Greeting("f", GREETING.settings, 0.5).encode())
    assert other.patience == 0.5
    assert GREETING.disagreement("a", other, "b") is None
    assert GREETING.disagreement("a", Greeting("g", GREETING.settings, 60), "b")


def test_another_version_is_named_whatever_else_it_sends():
    other = Greeting.decode(json.dumps({"version": VERSION + 1, "novelty": []}).encode())
    assert f"b version {VERSION + 1}" in GREETING.disagreement("a", other, "b")


def test_a_disagreement_quotes_nothing_from_the_peer():
    other = Greeting("g", {"model": "1", "name": "secret", "planted": "x"}, 60)
    assert GREETING.disagreement("a", other, "b").endswith("they differ in name")


@pytest.mark.parametrize("patience", [0, -1, float("nan"), float("inf"), 10**400, "60", None])
def test_an_impossible_patience_is_malformed(patience):
    with pytest.raises(Malformed):
        Greeting.decode(Greeting("f", {}, patience).encode())


BARE = json.dumps({"version": VERSION}).encode()
NO_VERSION = st.binary(max_size=30).filter(lambda body: b"version" not in body)


@given(NO_VERSION | st.sampled_from([b"[" * 10**5, b"9" * 10**5, BARE]))
def test_other_bytes_are_malformed(body):
    with pytest.raises(Malformed):
        Greeting.decode(body)
