"""A TLS link whose connection is cut, in virtual time."""

import random
from contextlib import asynccontextmanager

import pytest
import trio
from tls_world import CUTS, PATIENCE, in_virtual_time, loss, world_of

from wardsum.actors.link import BACKLOG_BYTES
from wardsum.errors import LinkBroken, PeerSilent
from wardsum.transports.tls.frames import Kind, write_count
from wardsum.transports.tls.link import ConnectionLost

BROKE = "the link between a and b broke"


@asynccontextmanager
async def linked(listeners="a", **settings):
    """Gives a world in which a and b have connected, their links, and each listener's relay."""
    async with world_of(*listeners) as world:
        relays = [await world.relay(name) for name in listeners]
        a, b = await world.start("a", "b", **settings), await world.start("b", "a", **settings)
        await trio.sleep(1)
        world.notes.clear()
        yield world, a, b, *relays


async def exchange(a, b, frames):
    """Each sends the frames to the other, and must get just those."""

    async def send(link, peer):
        for frame in frames:
            await link.send(peer, frame)

    async def receive(link, peer):
        assert [(await link.receive(peer))[1] for _ in frames] == frames

    async with trio.open_nursery() as nursery:
        for link, peer in ((a, "b"), (b, "a")):
            nursery.start_soon(send, link, peer)
            nursery.start_soon(receive, link, peer)


@pytest.mark.parametrize("listeners", ["a", "b", "ab"])
@pytest.mark.parametrize("how", CUTS)
@in_virtual_time
async def test_a_cut_of_any_kind_loses_and_repeats_nothing_whoever_can_dial(how, listeners):
    async with linked(listeners) as (world, a, b, *relays):
        for number in range(3):
            await exchange(a, b, [b"before %d" % number])
            for relay in relays:
                relay.cut(how)
            await exchange(a, b, [b"", b"after %d" % number])
            await trio.sleep(PATIENCE)
        calls = [relay.calls for relay in relays]
        await trio.sleep(3 * PATIENCE)
        await exchange(a, b, [b"last"])
        assert [relay.calls for relay in relays] == calls
        assert world.notes.count("restored the link with a") == 3
        assert world.notes.count("restored the link with b") == 3


@in_virtual_time
async def test_the_operator_hears_once_of_a_break_and_once_of_its_end():
    async with linked() as (world, _, _, relay):
        relay.outage = "close"
        relay.cut()
        await trio.sleep(PATIENCE / 2)
        assert sorted(world.notes) == [
            f"the link with {x} broke; trying to restore it" for x in "ab"
        ]
        relay.outage = None
        await trio.sleep(PATIENCE)
        assert sorted(world.notes[2:]) == [f"restored the link with {x}" for x in "ab"]


@pytest.mark.parametrize("listeners", ["a", "b", "ab"])
@pytest.mark.parametrize("seed", range(4))
@in_virtual_time
async def test_cuts_at_random_bytes_strike_handshakes_and_frames_and_do_no_harm(seed, listeners):
    draw = random.Random(seed)
    frames = [draw.randbytes(draw.randrange(3000)) for _ in range(100)]
    async with world_of(*listeners) as world:
        relays = [await world.relay(name) for name in listeners]
        for relay in relays:
            relay.budgets = (draw.randrange(1, top) for top in [4000, 30_000] * 100)
        a, b = await world.start("a", patience=100), await world.start("b", patience=100)
        await exchange(a, b, frames)
        await b.close("done")
        assert (await loss(a, "b")).cause == "done"
        assert world.notes.count("restored the link with a") > 5


@pytest.mark.parametrize(("leaver", "other"), ["ab", "ba"])
@in_virtual_time
async def test_a_cut_anywhere_in_a_resumption_or_farewell_delivers_all_once(leaver, other):
    cut = True
    for budget in range(1, 10_000, 53):
        async with linked() as (world, *links, relay):
            links, relay.budgets = dict(zip("ab", links, strict=True)), iter([budget])
            relay.cut()
            await links[leaver].send(other, b"last")
            await links[leaver].close("why")
            world.kill(links[leaver])
            assert await links[other].receive(leaver) == (leaver, b"last")
            assert (await loss(links[other], leaver)).cause == "why"
            if not (cut := relay.calls > 2):
                break
    assert not cut  # so the budgets have spanned the whole connection


@in_virtual_time
async def test_a_lost_answer_to_a_farewell_delays_the_leaver_by_no_more_than_its_patience():
    async with linked() as (_, a, b, relay):
        relay.cut("one way")
        started = trio.current_time()
        await a.send("b", b"last")
        await a.close(None)
        assert trio.current_time() - started <= 1.25 * PATIENCE
        assert await b.receive("a") == ("a", b"last")
        assert not isinstance(await loss(b, "a"), LinkBroken)


@pytest.mark.parametrize("how", ["close", "black hole"])
@in_virtual_time
async def test_an_outage_that_ends_within_the_patience_is_survived(how):
    async with linked() as (_, a, b, relay):
        relay.outage = how
        relay.cut(how)
        await trio.sleep(0.7 * PATIENCE)
        relay.outage = None
        await exchange(a, b, [b"on we go"])


@pytest.mark.parametrize("how", ["close", "black hole"])
@in_virtual_time
async def test_both_ends_of_a_link_that_stays_broken_blame_the_link_in_time(how):
    async with linked() as (_, a, b, relay):
        relay.outage, started = how, trio.current_time()
        relay.cut(how)
        for link, peer in ((a, "b"), (b, "a")):
            error = await loss(link, peer)
            assert str(error) == f"{BROKE}, and it was not restored within 4 s"
            assert (error.cause, error.transient) == (None, True)
            assert 0.75 * PATIENCE <= trio.current_time() - started <= 1.25 * PATIENCE


@pytest.mark.parametrize("patience", [(1, 1000), (1000, 1)])
@in_virtual_time
async def test_a_black_hole_is_noticed_in_time_for_the_less_patient_end(patience):
    async with world_of("a") as world:
        relay = await world.relay("a")
        a = await world.start("a", patience=patience[0])
        b = await world.start("b", patience=patience[1])
        await exchange(a, b, [b"before"])
        relay.cut("black hole")
        await exchange(a, b, [b"after"])


@in_virtual_time
async def test_a_peer_that_calls_after_it_was_given_up_learns_so_at_once():
    async with world_of("a") as world:
        relay = await world.relay("a")
        a, b = await world.start("a"), await world.start("b", patience=1000)
        await exchange(a, b, [b"before"])
        relay.outage = "close"
        relay.cut()
        await loss(a, "b")
        relay.outage = None
        assert str(await loss(b, "a")) == f"{BROKE}, and a has gone on without it"


@pytest.mark.parametrize("listeners", ["a", "b", "ab"])
@pytest.mark.parametrize("committed", [False, True])
@in_virtual_time
async def test_a_restarted_process_is_not_taken_for_the_one_that_was_lost(listeners, committed):
    async with linked(listeners, rejoinable=True) as (world, a, b, *_):
        if committed:
            a.close_entry()
        await a.send("b", b"for the old process")
        world.kill(b)
        await trio.sleep(0.1)
        await world.reserve(*listeners.strip("a"))
        b, started = await world.start("b", "a", rejoinable=True), trio.current_time()
        with pytest.raises(LinkBroken if committed else ConnectionLost, match=BROKE):
            await a.receive("b")
        assert trio.current_time() - started < PATIENCE / 2
        with pytest.raises(PeerSilent):
            await b.receive("a")
        assert "connected to a" not in world.notes


@in_virtual_time
async def test_a_call_to_resume_does_not_disturb_a_new_process_with_another_study():
    async with linked() as (world, a, b, _):
        world.kill(a)
        await trio.sleep(0.1)
        await world.reserve("a")
        a = await world.start("a", settings={"model": "2"})
        assert isinstance(await loss(b, "a"), LinkBroken)
        await exchange(a, await world.start("b", settings={"model": "2"}), [b"new study"])


@in_virtual_time
async def test_a_second_process_does_not_displace_one_that_is_connected():
    async with linked(rejoinable=True) as (world, a, b, _):
        await world.start("b", "a", rejoinable=True)
        await trio.sleep(2 * PATIENCE)
        await exchange(a, b, [b"undisturbed"])
        assert "still waiting for a (a still has an earlier connection of b)" in world.notes


@in_virtual_time
async def test_a_proposal_to_restart_and_its_refusal_both_outlast_a_cut():
    async def refuse(link, relay):
        link.close_entry()
        error = await loss(link, "b")
        relay.cut("black hole")
        await link.close(str(error))

    async with linked(rejoinable=True) as (world, a, b, relay):
        world.nursery.start_soon(refuse, a, relay)
        relay.cut()
        with pytest.raises(PeerSilent, match="between b and c broke when it was too late"):
            await b.agree_to_restart(ConnectionLost("b", "c"))


@pytest.mark.parametrize(("server", "visitor"), ["ab", "ba"])
@in_virtual_time
async def test_a_visit_and_its_end_outlast_a_cut(server, visitor):
    async with world_of(server) as world:
        relay = await world.relay(server)
        cloud, guest = await world.start(server, standing=True), await world.start(visitor)
        for frame in (b"one", b"two"):
            await guest.send(server, frame)
            assert await cloud.receive(None) == (visitor, frame)
            relay.cut("black hole")
        cloud.hang_up(visitor, "come again", transient=True)
        world.nursery.start_soon(cloud.receive, None)  # which forgets the visit
        error = await loss(guest, server)
        assert (error.cause, error.transient) == ("come again", True)


@pytest.mark.parametrize(("server", "visitor"), ["ab", "ba"])
@in_virtual_time
async def test_a_visit_that_was_given_up_does_not_come_back_as_a_new_one(server, visitor):
    async with world_of(server) as world:
        relay = await world.relay(server)
        cloud = await world.start(server, standing=True)
        guest = await world.start(visitor, patience=1000)
        await guest.send(server, b"once")
        assert await cloud.receive(None) == (visitor, b"once")
        relay.outage = "close"
        relay.cut()
        assert isinstance(await loss(cloud, None), LinkBroken)
        relay.outage = None
        assert isinstance(await loss(guest, server), LinkBroken)
        await (await world.start(visitor)).send(server, b"new")
        assert await cloud.receive(None) == (visitor, b"new")


@in_virtual_time
async def test_a_sender_is_held_back_during_a_break_and_by_a_slow_receiver_after_it():
    sent, count = [], 30

    async def flood(link):
        for number in range(count):
            await link.send("a", bytes([number]) * 2**20)
            sent.append(number)

    async with linked() as (world, a, b, relay):
        relay.outage = "close"
        relay.cut()
        world.nursery.start_soon(flood, b)
        await trio.sleep(PATIENCE / 2)
        assert len(sent) == BACKLOG_BYTES // 2**20
        relay.outage = None
        for how in CUTS:
            await trio.sleep(2 * PATIENCE)
            assert len(sent) == 2 * BACKLOG_BYTES // 2**20
            relay.cut(how)
        assert [(await a.receive("b"))[1][-1] for _ in range(count)] == list(range(count))


@in_virtual_time
async def test_a_party_with_a_full_inbox_can_still_send_without_end():
    async with linked() as (_, a, b, _):
        for _ in range(2):
            await b.send("a", bytes(BACKLOG_BYTES))
        started = trio.current_time()
        for number in range(20):
            await a.send("b", bytes([number]) * 2**20)
            assert (await b.receive("a"))[1][0] == number
        assert trio.current_time() == started  # so it never waited for a keep-alive


@pytest.mark.parametrize(
    ("acknowledged", "received"), [(3, None), (2**64 - 1, None), (0, 3), (2, 1)]
)
@in_virtual_time
async def test_an_impossible_count_is_a_violation(acknowledged, received):
    async with world_of("a") as world:
        a, own = await world.start("a"), world.credentials("b")
        for frame in (b"one", b"two"):
            await a.send("b", frame)
        wire = await world.by_hand("b", "a", credentials=own)
        await trio.sleep(0.1)
        await wire.send(Kind.ALIVE, write_count(acknowledged))
        if received is not None:
            await trio.sleep(0.1)
            wire = await world.by_hand("b", "a", received, own)
        cause = "b broke the protocol: it claimed an impossible count of messages"
        assert (await loss(a, "b")).cause == cause
        while (header := await wire.header(*Kind))[0] != Kind.FAREWELL:
            await wire.read(header[1])
        assert await wire.read(header[1]) == b"\0" + cause.encode()


@in_virtual_time
async def test_a_frame_without_its_count_is_a_violation():
    async with world_of("a") as world:
        a = await world.start("a")
        await (await world.by_hand("b", "a")).send(Kind.ALIVE, b"short")
        assert "without its count" in (await loss(a, "b")).cause


@in_virtual_time
async def test_a_sender_that_will_not_be_held_back_is_a_violation():
    async with world_of("a") as world:
        a = await world.start("a")
        wire = await world.by_hand("b", "a")
        for _ in range(3):
            await wire.send(Kind.MESSAGE, bytes(BACKLOG_BYTES))
        await trio.sleep(0.1)
        assert [len((await a.receive("b"))[1]) for _ in range(2)] == [BACKLOG_BYTES] * 2
        assert "did not wait for its messages to be acknowledged" in (await loss(a, "b")).cause
