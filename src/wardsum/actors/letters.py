"""Letters: messages that are signed by one party and sealed to another, for a third to carry."""

from typing import TypeVar

from attrs import frozen

from wardsum.actors.link import Name
from wardsum.actors.party import Party, expect
from wardsum.crypto.masks import digest
from wardsum.errors import Malformed, ProtocolViolation, Refused

M = TypeVar("M")


@frozen(repr=False)
class Letter:
    sender: Name
    recipient: Name
    topic: bytes
    """Binds the letter to one key or step, so that its carrier cannot deliver it in another."""
    sealed: bytes
    signature: bytes


def envelope(sender: Name, recipient: Name, topic: bytes) -> bytes:
    return digest([b"letter", sender.encode(), recipient.encode(), topic])


def seal(me: Party, recipient: Name, topic: bytes, content: object) -> Letter:
    context = envelope(me.name, recipient, topic)
    sealed = me.directory[recipient].seal(me.mailbox.codec.encode(content), context)
    return Letter(me.name, recipient, topic, sealed, me.identity.sign(context, sealed))


def unseal(me: Party, kind: type[M], letter: Letter, sender: Name, topic: bytes, via: Name) -> M:
    """The content of a letter that `sender` should have written, and `via` delivered."""
    context = envelope(sender, me.name, topic)
    signed = me.directory[sender].has_signed(letter.signature, context, letter.sealed)
    expect(signed, via, f"it delivered a letter that {sender} did not sign")
    try:
        frame = me.identity.unseal(letter.sealed, context)
    except ValueError:
        raise Refused(
            f"{sender} sealed its letter to a key that {me.name} does not have; "
            f"restore the keys with which {me.name} first enrolled"
        ) from None
    try:
        content: M = me.mailbox.codec.decode(frame, [kind])
    except Malformed as error:
        raise ProtocolViolation(sender, str(error)) from None
    return content
