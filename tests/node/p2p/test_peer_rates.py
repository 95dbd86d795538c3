"""The rates and caps that a peer is held to, and its time-out. Every bound on real time is one-sided."""

import asyncio
import logging
import time
from unittest import mock

import pytest
import trio

from node.base.limits import PeerLimits
from node.p2p.sync import gossip
from node.p2p.transport import log_rate_limit
from node.p2p.transport.bans import Bans
from node.p2p.transport.budget import PeerRate
from protocol.encoding import encode
from protocol.invite import peer_of
from tests.support.grid import on_grid
from tests.support.peer import Peer

KIB = 1024
# What may be spent at once, in seconds of a rate.
BURST_S = 2


async def keep_asking(peer, node, request):
    while True:
        await peer.ask(node, request)


@on_grid
async def test_a_peers_messages_are_delayed_to_their_rate_and_none_is_lost(grid):
    node, peer = await grid.pair(peer_messages_per_s=10)
    for number in range(200):
        await peer.host.publish(b"%d" % number)
    await trio.sleep(10)
    assert len(node.heard) == pytest.approx(10 * (10 + BURST_S), abs=3)
    await trio.sleep(10)
    assert len(set(node.heard)) == 200 and not node.junk


@on_grid
async def test_calling_again_does_not_renew_a_peers_rate_of_requests(grid):
    node, peer = await grid.pair(peer_requests_per_s=5)
    with trio.move_on_after(10):
        while True:
            for _ in range(5):
                await peer.ask(node)
            await peer.host.disconnect(node.id)
            await peer.host.dial(node.address)
    assert len(node.requests) == pytest.approx(5 * (10 + BURST_S), abs=3)


@pytest.mark.parametrize(
    ("limit", "peers", "counter"),
    [
        ("peer_bytes_per_s", 1, "bytes_in"),
        ("peer_bytes_per_s", 1, "bytes_out"),
        ("download_bytes_per_s", 3, "bytes_in"),
        ("upload_bytes_per_s", 3, "bytes_out"),
    ],
)
@on_grid
async def test_bandwidth_caps_hold(grid, limit, peers, counter):
    rate, size = 256 * KIB, 60 * KIB
    node = grid.node(**{limit: rate})
    node.reply = mock.AsyncMock(return_value=bytes(size if counter == "bytes_out" else 0))
    callers = [await grid.caller_of(node) for _ in range(peers)]
    with trio.move_on_after(20):
        async with trio.open_nursery() as nursery:
            for caller in callers:
                nursery.start_soon(keep_asking, caller, node, bytes(size if counter == "bytes_in" else 0))
    # Counted at the other end, where it does not depend on the meter that is under test.
    if counter == "bytes_in":
        moved = sum(map(len, node.requests))
    else:
        moved = sum(caller.traffic.bytes_in for caller in callers)
    assert rate * 18 < moved <= rate * (20 + BURST_S) + peers * 64 * KIB
    assert getattr(node.traffic, counter) == pytest.approx(moved, rel=0.05)


@on_grid
async def test_peers_that_use_up_a_total_do_not_delay_a_quiet_one(grid):
    node, quiet = await grid.pair(download_bytes_per_s=256 * KIB)
    node.reply = mock.AsyncMock(return_value=b"")
    for flooder in [await grid.caller_of(node) for _ in range(4)]:
        grid.nursery.start_soon(keep_asking, flooder, node, bytes(60 * KIB))
    await trio.sleep(10)
    for _ in range(20):
        with trio.fail_after(0.5):
            await quiet.ask(node)
        await trio.sleep(0.37)


def burn(cpu_s):
    until = time.thread_time() + cpu_s
    while time.thread_time() < until:
        pass


class Costly(Peer):
    """Each answer takes 10 ms of CPU time on the event loop, and reports as much again."""

    spent_s = 0.0

    async def _answer(self, peer, request):
        burn(0.01)
        self.transport.charge(peer, 0.01)
        self.spent_s += 0.02
        return b""


@pytest.mark.parametrize(("limit", "peers"), [("peer_cpu_percent", 1), ("cpu_percent", 2)])
async def test_cpu_caps_hold(limit, peers):
    async def ask_until(caller, address, cpu_s):
        async with caller.connected_to(address):
            while node.spent_s < cpu_s:
                await caller.transport.request(peer_of(address), encode(None))

    began = time.monotonic()
    async with Costly("a network", limits=PeerLimits(**{limit: 10})).connected_to() as node:
        callers = [Peer("a network") for _ in range(peers)]
        await asyncio.gather(*(ask_until(one, node.transport.addresses[0], 0.5) for one in callers))
    # A cost is known only afterwards, so each peer may be two answers ahead.
    assert node.spent_s <= 0.1 * (time.monotonic() - began + BURST_S) + peers * 0.04


async def test_the_cpu_cap_covers_libp2ps_own_thread():
    async def thread_s(_):
        return time.thread_time()

    async def ping(connection):
        for _ in range(500):
            connection._muxer.send(2, 1, 0, 0)
        with await connection.open("/ipfs/id/1.0.0"):
            pass

    async with Peer("a network", limits=PeerLimits(peer_cpu_percent=5)).connected_to() as node:
        address = node.transport.addresses[0]
        async with Peer("a network").connected_to(address) as caller:
            began, before_s = time.monotonic(), await node.transport._call(thread_s)
            while (spent_s := await node.transport._call(thread_s) - before_s) < 0.25:
                await caller.on_line(address, ping)
            # A fifth is allowed for the heartbeat, and for these questions.
            assert 0.8 * spent_s <= 0.05 * (time.monotonic() - began + BURST_S)


async def test_long_work_for_a_peer_waits_for_its_cap_between_slices():
    async with Peer("a network", limits=PeerLimits(peer_cpu_percent=10)).connected_to() as node:
        began, transport = time.monotonic(), node.transport
        done = await transport.charged("a peer", lambda: transport.paced("a peer", map(burn, [0.01] * 40)))
    assert len(done) == 40
    assert 0.1 * (time.monotonic() - began + BURST_S) + 3 * 0.03 >= 0.4


@pytest.mark.parametrize("chosen", [{}, {"cpu_percent": 50}, {"peer_cpu_percent": 25}])
async def test_cpu_time_is_granted_only_under_default_limits(chosen):
    async def is_untouched(host):
        return host.swarm.budgets.of("given").cpu_s.room == 0.25 * BURST_S

    async with Peer("a network", limits=PeerLimits(**chosen)).connected_to() as node:
        node.transport.grant_cpu("given", 4)
        node.transport.charge("given", 3.9)
        assert await node.transport._call(is_untouched) == (not chosen)


@on_grid
async def test_a_grant_is_spent_with_no_wait_and_cannot_be_saved_up(grid):
    rate, began = PeerRate(1), trio.current_time()
    rate.charge(100)
    for _ in range(10):
        rate.grant(3, most=5)
    await rate.spend(4)
    await rate.spend(4)
    assert trio.current_time() == began and not rate.is_slowing
    await rate.wait()
    assert trio.current_time() - began == pytest.approx(100 + 3 - BURST_S, abs=0.2) and rate.is_slowing


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


@pytest.mark.parametrize("size", [100, 100 * KIB])
def test_old_records_are_relayed_only_up_to_a_rate_and_new_ones_always(size):
    old, relayed = gossip.DuplicateLimit(clock := Clock()), 0
    for step in range(10_000):
        clock.now = step / 1000
        relayed += old.allow(size)
        assert old.allow(0)
    each = max(size, gossip.MIN_MESSAGE_BYTES)
    assert relayed == pytest.approx(11 * gossip.MAX_DUPLICATE_BYTES_PER_S / each, abs=1)


def test_a_flood_of_one_log_line_is_thinned_and_hides_no_other():
    thin, logged = log_rate_limit.LogRateLimit(clock := Clock()), 0
    for step in range(10_000):
        clock.now = step / 1000
        logged += thin.filter(logging.makeLogRecord({"msg": "peer %s left", "args": (step,)}))
    assert logged == pytest.approx(log_rate_limit.BURST_LINES + 10, abs=1)
    assert thin.filter(logging.makeLogRecord({"msg": "libp2p failed"}))


def strike_out(time_outs):
    *warnings, length_s = (time_outs.strike("peer", "forged") for _ in range(PeerLimits().strikes))
    assert not any(warnings)
    return length_s


def test_a_time_out_ends_doubles_up_to_a_day_and_is_forgiven_after_a_day():
    time_outs = Bans(PeerLimits(), clock := Clock())
    for expected_s in [60 * 2**number for number in range(11)] + [86_400] * 2:
        assert strike_out(time_outs) == expected_s
        clock.now += expected_s - 1
        assert time_outs.is_banned("peer") and not time_outs.is_banned("another")
        assert time_outs.current()["peer"].reason == "forged"
        clock.now += 1
        assert not time_outs.is_banned("peer") and not time_outs.current()
    clock.now += 86_400
    assert strike_out(time_outs) == 60


def test_rare_faults_never_add_up_to_a_time_out():
    time_outs = Bans(PeerLimits(), clock := Clock())
    for _ in range(100):
        clock.now += 100
        assert time_outs.strike("peer", "damaged") is None


def test_strikes_under_fresh_keys_take_bounded_memory():
    time_outs = Bans(PeerLimits(strikes=1), Clock())
    for number in range(5000):
        time_outs.strike(str(number), "forged")
    assert len(time_outs.current()) == 4096
