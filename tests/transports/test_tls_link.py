"""The TLS link, in virtual time."""

import ssl
from contextlib import suppress

import pytest
import trio
from tls_world import CERTIFICATES, IDENTITIES, PATIENCE, WAIT, in_virtual_time, loss, world_of

from wardsum.actors.codec import MAX_FRAME_BYTES
from wardsum.actors.link import BACKLOG_BYTES
from wardsum.crypto.identity import Identity
from wardsum.crypto.randomness import Randomness
from wardsum.errors import PeerSilent
from wardsum.transports.tls import switchboard
from wardsum.transports.tls.certificates import tls_context
from wardsum.transports.tls.frames import BROKEN, MAX_CAUSE_BYTES, ROUND_BYTES, Kind, write_count
from wardsum.transports.tls.handshake import OtherStudy, TurnedAway, WrongCertificate


@pytest.mark.parametrize("listeners", ["a", "b", "ab"])
@pytest.mark.parametrize("order", ["ab", "ba"])
@in_virtual_time
async def test_frames_arrive_in_order_whoever_listens_or_starts_first(listeners, order):
    frames = [b"", b"one", bytes(range(256)) * 1000, b"last"]
    async with world_of(*listeners) as world:
        links = {}
        for name, peer in (order, order[::-1]):
            links[name] = await world.start(name, peer)
            for frame in frames:
                await links[name].send(peer, frame)
            await trio.sleep(PATIENCE + 1 if len(links) == 1 else 0)
        for name, peer in ("ab", "ba"):
            assert [await links[name].receive(peer) for _ in frames] == [(peer, f) for f in frames]


@in_virtual_time
async def test_crossed_calls_leave_one_connection():
    async with world_of("a", "b") as world:
        a, b = await world.start("a"), await world.start("b")
        async with trio.open_nursery() as nursery:
            nursery.start_soon(a.send, "b", b"ping")
            nursery.start_soon(b.send, "a", b"pong")
        await trio.sleep(2 * PATIENCE)
        await a.send("b", b"later")
        assert [(await b.receive("a"))[1] for _ in range(2)] == [b"ping", b"later"]
        assert await a.receive("b") == ("b", b"pong")
        assert sorted(world.notes) == ["connected to a", "connected to b"]


@in_virtual_time
async def test_connected_is_said_only_once_the_peer_has_taken_the_connection_too():
    async with world_of("a") as world:
        await world.start("a")
        wire = await world.by_hand("b", "a", received=None)
        await trio.sleep(1)
        assert world.notes == []
        await wire.send(Kind.RESUME, write_count(0))
        await trio.sleep(1)
        assert world.notes == ["connected to b"]


@in_virtual_time
async def test_closing_delivers_what_was_sent_and_then_a_bounded_cause_on_one_line():
    async with world_of("a") as world:
        a, b = await world.start("a"), await world.start("b")
        await b.send("a", bytes(MAX_FRAME_BYTES))
        await b.close("why\nnot " + "é" * 5000)
        world.kill(b)
        assert await a.receive("b") == ("b", bytes(MAX_FRAME_BYTES))
        cause = (await loss(a, "b")).cause
        assert cause.startswith("why not éé")
        assert len(cause) < MAX_CAUSE_BYTES


@in_virtual_time
async def test_a_neighbour_has_the_long_wait_and_a_new_pair_only_patience():
    async with world_of("a", "b") as world:
        a, started = await world.start("a", "b"), trio.current_time()
        assert (await loss(a, "b")).cause is None
        assert trio.current_time() - started == pytest.approx(WAIT)
        assert (await loss(a, "c")).cause is None
        assert trio.current_time() - started == pytest.approx(WAIT + PATIENCE)
        assert world.notes[0] == "waiting up to 12 s for b"
        assert world.notes[1] == "still waiting for b (Connection refused)"
        assert world.notes[2].endswith("in time: Connection refused")


@in_virtual_time
async def test_a_peer_that_is_only_sent_to_may_come_after_the_wait():
    async with world_of("a") as world:
        a = await world.start("a", "b")
        await trio.sleep(WAIT + 1)
        await a.send("b", b"kept")
        assert await (await world.start("b", "a")).receive("a") == ("a", b"kept")


@in_virtual_time
async def test_sending_to_a_peer_that_never_comes_ends():
    async with world_of() as world:
        a = await world.start("a", "b")
        for _ in range(5):
            await a.send("b", bytes(BACKLOG_BYTES))
        assert (await loss(a, "b")).peer == "b"


@in_virtual_time
async def test_a_peer_that_was_given_up_is_told_so():
    async with world_of("a") as world:
        await loss(await world.start("a"), "b")
        with pytest.raises(TurnedAway, match="a lost contact with b"):
            await (await world.start("b", "a")).receive("a")


@in_virtual_time
async def test_a_connection_with_no_keep_alives_is_lost_after_its_frames():
    async with world_of("a") as world:
        a = await world.start("a")
        wire = await world.by_hand("b", "a")
        await wire.send(Kind.MESSAGE, b"early")
        started = trio.current_time()
        assert await a.receive("b") == ("b", b"early")
        assert (await loss(a, "b")).cause is None
        assert PATIENCE <= trio.current_time() - started <= 1.5 * PATIENCE


@in_virtual_time
async def test_keep_alives_suit_the_less_patient_end():
    async with world_of("a") as world:
        a, b = await world.start("a", patience=1), await world.start("b", "a", patience=1000)
        await trio.sleep(5)
        await b.send("a", b"still here")
        assert await a.receive("b") == ("b", b"still here")


@in_virtual_time
async def test_a_slow_receiver_holds_the_sender_back_and_loses_nothing():
    sent, count = [], 60

    async def flood(link):
        for number in range(count):
            await link.send("a", bytes([number]) * 2**20)
            sent.append(number)
        await link.close(None)

    async with world_of("a") as world:
        a, b = await world.start("a"), await world.start("b")
        world.nursery.start_soon(flood, b)
        await trio.sleep(3 * PATIENCE)
        assert 4 < len(sent) < count
        assert [(await a.receive("b"))[1][-1] for _ in range(count)] == list(range(count))
        assert (await loss(a, "b")).cause is None


@pytest.mark.parametrize(
    ("kind", "length", "what"),
    [
        (Kind.MESSAGE, ROUND_BYTES + MAX_FRAME_BYTES + 1, "past the size limit"),
        (Kind.FAREWELL, 1 + MAX_CAUSE_BYTES + 1, "past the size limit"),
        (Kind.ALIVE, 8 + MAX_CAUSE_BYTES + 1, "past the size limit"),
        (Kind.RESUME, 8, "unexpected kind"),
        (Kind.GREETING, 0, "unexpected kind"),
        (200, 0, "unexpected kind"),
    ],
)
@in_virtual_time
async def test_a_bad_frame_is_refused_from_its_header(kind, length, what):
    class HeaderOnly(bytes):
        def __len__(self):
            return length

    async with world_of("a") as world:
        a = await world.start("a")
        wire = await world.by_hand("b", "a")
        await wire.send(kind, HeaderOnly())
        cause = (await loss(a, "b")).cause
        assert cause.startswith("b broke the protocol")
        assert what in cause


@in_virtual_time
async def test_an_unlisted_caller_is_told_why_and_disturbs_nothing():
    async with world_of("a") as world:
        a = await world.start("a", "b")
        impostor = await world.start("b", "a", identity=Identity.generate(Randomness()))
        with pytest.raises(WrongCertificate, match="a does not accept the certificate of b"):
            await impostor.receive("a")
        await (await world.start("b", "a")).send("a", b"real")
        assert await a.receive("b") == ("b", b"real")
        assert "ignored a caller: its certificate is not in the scenario" in world.notes


@pytest.mark.parametrize("listed", [False, True])
@in_virtual_time
async def test_only_the_peers_own_certificate_will_do_at_its_address(listed):
    async with world_of("c") as world:
        await world.start("c", identity=None if listed else Identity.generate(Randomness()))
        world.addresses = {"a": world.addresses["c"]}
        with pytest.raises(WrongCertificate, match="did not show the certificate that b lists"):
            await (await world.start("b", "a")).receive("a")


@in_virtual_time
async def test_both_ends_name_the_settings_that_differ_whomever_they_wait_for():
    async with world_of("a") as world:
        a = await world.start("a", "bc")
        b = await world.start("b", "a", settings={"model": "1", "key_bits": "3"})
        for link, peer in ((a, "c"), (b, "a")):
            with pytest.raises(OtherStudy, match=r"they differ in key_bits$"):
                await link.receive(peer)


@pytest.mark.parametrize("flaw", ["TLS 1.2", "no certificate"])
@in_virtual_time
async def test_a_lesser_handshake_gets_no_greeting(flaw):
    async with world_of("a") as world:
        await world.start("a")
        if flaw == "TLS 1.2":
            own, peers = CERTIFICATES["b"], [CERTIFICATES["a"]]
            context = tls_context(IDENTITIES["b"], own, peers, listening=False)
            context.minimum_version = context.maximum_version = ssl.TLSVersion.TLSv1_2
        else:
            context = ssl.create_default_context(cadata=CERTIFICATES["a"].der)
            context.check_hostname = False
        async with await trio.open_tcp_stream(*world.addresses["a"]) as socket:
            with pytest.raises(trio.BrokenResourceError) as caught:
                await trio.SSLStream(socket, context).receive_some()
        assert "ALERT" in caught.value.__cause__.reason


@in_virtual_time
async def test_strangers_are_bounded_in_number_and_time_and_lock_nobody_out(monkeypatch):
    monkeypatch.setattr(switchboard, "MAX_STRANGERS", 5)
    remaining = set()

    async def stranger(number, socket):
        async with socket:
            with suppress(*BROKEN):
                async for _ in socket:
                    pass
        remaining.remove(number)

    async with world_of("a") as world:
        a = await world.start("a")
        for number in range(20):
            socket = await trio.open_tcp_stream(*world.addresses["a"])
            await socket.send_all(b"GET / HTTP/1.1\r\n\r\n" if number < 3 else b"\x16")
            remaining.add(number)
            world.nursery.start_soon(stranger, number, socket)
        await trio.sleep(1)
        assert len(remaining) == 5
        b = await world.start("b", "a")
        await trio.sleep(switchboard.HANDSHAKE_SECONDS)
        assert not remaining
        await b.send("a", b"unharmed")
        assert await a.receive("b") == ("b", b"unharmed")


@pytest.mark.parametrize(("server", "visitor"), ["ab", "ba"])
@in_virtual_time
async def test_a_standing_link_keeps_two_visits_apart(server, visitor):
    async with world_of(server) as world:
        cloud = await world.start(server, standing=True)
        first = await world.start(visitor, server)
        for frame in (b"old 1", b"old 2"):
            await first.send(server, frame)
        assert await cloud.receive(None) == (visitor, b"old 1")
        second = await world.start(visitor, server)
        await second.send(server, b"new")
        assert (await loss(first, server)).cause == f"another process has connected as {visitor}"
        await trio.sleep(2 * PATIENCE)

        await cloud.send(visitor, b"for the old visit")
        assert await cloud.receive(visitor) == (visitor, b"old 2")
        await loss(cloud, visitor)
        cloud.hang_up(visitor, "for the old visit")
        assert await cloud.receive(None) == (visitor, b"new")
        await cloud.send(visitor, b"for the new visit")
        assert await second.receive(server) == (server, b"for the new visit")


@in_virtual_time
async def test_hanging_up_drops_what_is_queued_and_says_why():
    async with world_of("a") as world:
        cloud, b = await world.start("a", standing=True), await world.start("b", "a", server="a")
        for frame in (b"read", b"queued"):
            await b.send("a", frame)
        await cloud.receive(None)
        await trio.sleep(1)
        cloud.hang_up("b", "out of turn")
        assert (await loss(b, "a")).cause == "out of turn"
        with pytest.raises(PeerSilent, match="out of turn"):
            await b.send("a", b"wasted work")
        await (await world.start("b", "a")).send("a", b"again")
        assert await cloud.receive(None) == ("b", b"again")
