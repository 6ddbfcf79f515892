"""The cloud and one researcher, as either of them sees the other."""

from collections.abc import Sequence

from wardsum.actors.link import Name
from wardsum.actors.party import Party, expect
from wardsum.crypto.paillier import Ciphertext
from wardsum.crypto.split_key import KeyShare, Partial
from wardsum.errors import Malformed, ProtocolViolation
from wardsum.protocols.batches import Encryption, expect_ciphertexts, refresh


class Pair:
    def __init__(self, me: Party, peer: Name, share: KeyShare) -> None:
        self.me = me
        self.peer = peer
        self.key = share.key
        self.encryption = Encryption(me, share.key)
        self._share = share

    async def begin_opening(self, ciphertexts: Sequence[Ciphertext]) -> tuple[Partial, ...]:
        """The cloud's half of a decryption: only ever of what it built itself, for this step."""
        refreshed = await refresh(self.me, ciphertexts)
        return tuple(await self.me.map(self._share.begin, refreshed, "opening"))

    async def finish_opening(self, partials: Sequence[Partial]) -> list[int]:
        """The researcher's half. The plaintexts run from 0 to n - 1."""
        try:
            return await self.me.map(self._share.finish, partials, "decrypting")
        except Malformed as error:
            raise ProtocolViolation(self.peer, str(error)) from None

    def expect(self, condition: object, otherwise: str) -> None:
        expect(condition, self.peer, otherwise)

    def expect_ciphertexts(self, ciphertexts: Sequence[Ciphertext], count: int) -> None:
        expect_ciphertexts(ciphertexts, count, self.key, self.peer)
