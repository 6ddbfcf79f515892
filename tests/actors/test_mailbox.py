import threading

import pytest
import trio
from attrs import evolve
from parties import make_parties

from wardsum.actors.codec import message
from wardsum.actors.compute import Threads
from wardsum.actors.letters import seal, unseal
from wardsum.actors.link import BACKLOG_BYTES
from wardsum.actors.trace import Trace
from wardsum.errors import InputError, PeerSilent, ProtocolViolation, RunFailed


@message
class Ping:
    text: str


@message
class Pong:
    pass


async def test_each_message_is_traced_without_its_content():
    ada, ben = make_parties("ada", "ben")
    await ada.send("ben", Ping("a patient's value"))
    assert await ben.receive(Ping, "ada") == Ping("a patient's value")
    await ben.send("ada", Pong())
    trace = ada.recorder.trace
    lines = [(each.id, each.sender, each.receiver, each.type) for each in trace.entries]
    assert lines == [(1, "ada", "ben", "Ping"), (2, "ben", "ada", "Pong")]
    assert trace.rounds() == 2
    assert "payload" not in trace.dump()


async def test_a_full_trace_reads_back_and_a_cut_one_says_so():
    ada, _ = make_parties("ada", "ben")
    trace = ada.recorder.trace
    trace.full = True
    ada.recorder.drew("ada", "mask", 2**80, 2**53 + 1)
    for text in "ab":
        await ada.send("ben", Ping(text))
    lines = trace.dump().encode().splitlines()
    assert Trace.parse(lines, "trace") == trace
    assert not Trace.parse(lines[:-1], "trace").complete
    assert not Trace.parse([*lines[:-1], lines[-1][:20]], "trace").complete
    with pytest.raises(InputError, match="not a wardsum trace"):
        Trace.parse([], "trace")


async def test_an_unexpected_message_blames_its_sender():
    ada, ben = make_parties("ada", "ben")
    await ada.send("ben", Pong())
    with pytest.raises(ProtocolViolation, match="ada broke the protocol: it sent Pong where Ping"):
        await ben.receive(Ping, "ada")


async def test_a_busy_peer_is_not_taken_for_dead(autojump_clock, nursery):
    ada, ben = make_parties("ada", "ben")

    async def work_for_half_an_hour():
        await trio.sleep(1800)
        await ada.send("ben", Pong())

    nursery.start_soon(work_for_half_an_hour)
    assert await ben.receive(Pong, "ada") == Pong()
    assert len(ada.recorder.trace.entries) == 1


async def test_even_a_live_peer_has_a_deadline(autojump_clock):
    _, ben = make_parties("ada", "ben", max_wait=500)
    with pytest.raises(PeerSilent, match="ada kept ben waiting for 500 s"):
        await ben.receive(Pong, "ada")


async def test_parties_that_wait_for_each_other_fail(autojump_clock):
    failures = []

    async def wait(me, peer):
        with pytest.raises(RunFailed, match="every party is waiting") as caught:
            await me.receive(Pong, peer)
        failures.append(caught.value)
        me.mailbox.link.close(str(caught.value))

    ada, ben = make_parties("ada", "ben")
    async with trio.open_nursery() as nursery:
        nursery.start_soon(wait, ada, "ben")
        nursery.start_soon(wait, ben, "ada")
    assert len(failures) == 2


async def test_messages_sent_before_leaving_still_arrive():
    ada, ben = make_parties("ada", "ben")
    await ada.send("ben", Pong())
    ada.mailbox.link.close("the first cause")
    assert await ben.receive(Pong, "ada") == Pong()
    with pytest.raises(PeerSilent, match="the first cause"):
        await ben.receive(Pong, "ada")


async def test_a_fast_sender_is_held_back(autojump_clock):
    ada, _ = make_parties("ada", "ben", max_wait=5)
    await ada.send("ben", Ping("x" * BACKLOG_BYTES))
    with pytest.raises(PeerSilent):
        await ada.send("ben", Pong())


async def test_a_carrier_cannot_forge_or_move_a_letter():
    ada, ben, carrier = make_parties("ada", "ben", "carrier")
    letter = seal(ada, "ben", b"cuts", Ping("2.5"))
    assert unseal(ben, Ping, letter, "ada", b"cuts", "carrier") == Ping("2.5")
    forged = evolve(seal(carrier, "ben", b"cuts", Ping("9")), sender="ada")
    for delivered, topic in [(forged, b"cuts"), (letter, b"share")]:
        with pytest.raises(ProtocolViolation, match=r"carrier broke .* ada did not sign"):
            unseal(ben, Ping, delivered, "ada", topic, "carrier")


async def test_threads_keep_the_order_and_work_side_by_side():
    both_running = threading.Barrier(2, timeout=60)

    def square(x):
        both_running.wait()
        return x * x

    assert await Threads(2).map(square, range(6), lambda: None) == [0, 1, 4, 9, 16, 25]


async def test_a_workers_error_is_raised_as_itself():
    with pytest.raises(ZeroDivisionError):
        await Threads(2).map(lambda x: 1 // x, [1, 0, 0, 2], lambda: None)
