"""Runs the host under trio in the calling thread, and carries calls between it and an asyncio loop."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from functools import partial
from typing import Any, TypeVar

# Before any other part of it: its modules import each other, and only this order resolves.
import libp2p.transport  # noqa: F401
import trio

from node.p2p.transport.host import Libp2pHost
from node.p2p.transport.interface import Handlers, HostConfig, Traffic

T = TypeVar("T")


class Bridge:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._pending: set[Future[Any]] = set()

    def run(
        self, config: HostConfig, handlers: Handlers, traffic: Traffic, started: Callable[[list[str]], None]
    ) -> None:
        """Blocks until `stop`, or until the host dies. `started` and the handlers are called on the loop."""
        from_trio = Handlers(
            gossip=lambda peer, data: self._on_loop(handlers.gossip(peer, data)),
            request=lambda peer, data: self._on_loop(handlers.request(peer, data)),
            addresses_for=lambda peer: self._on_loop(handlers.addresses_for(peer)),
            peers_changed=partial(self._tell, handlers.peers_changed),
            relayed_addresses_changed=partial(self._tell, handlers.relayed_addresses_changed),
            violation=partial(self._tell, handlers.violation),
            # It only reads, and the handshake needs its answer at once.
            is_banned=handlers.is_banned,
        )

        async def serve() -> None:
            self._token = trio.lowlevel.current_trio_token()
            async with trio.open_nursery() as self._nursery:
                self._host = Libp2pHost(config, from_trio, traffic, self._nursery)
                self._tell(started, self._host.addresses)

        trio.run(serve)

    def charge(self, peer: str, cpu_s: float) -> None:
        self._soon(lambda: self._host.swarm.budgets.of(peer).cpu_s.charge(cpu_s))

    def grant_cpu(self, peer: str, cpu_s: float, most_s: float) -> None:
        self._soon(lambda: self._host.swarm.budgets.of(peer).cpu_s.grant(cpu_s, most_s))

    def slowing_limit(self, peer: str) -> str | None:
        """It only reads, so it need not wait for the host's thread."""
        connection = self._host.swarm.connections.get(peer)
        return connection.budget.slowing_limit if connection else None

    def disconnect(self, peer: str) -> None:
        self._soon(lambda: self._host.swarm.disconnect(peer))

    def call(self, function: Callable[[Libp2pHost], Awaitable[T]]) -> "Future[T]":
        """Runs a function on the host. Call it from the asyncio loop, once the host has started."""
        done: Future[T] = Future()
        done.set_running_or_notify_cancel()

        async def make_call() -> None:
            try:
                done.set_result(await function(self._host))
            except Exception as error:
                done.set_exception(error)

        def begin() -> None:
            # The nursery may have closed. `abandon_calls` then gives the answer.
            with contextlib.suppress(RuntimeError):
                self._nursery.start_soon(make_call)

        self._token.run_sync_soon(begin)
        self._pending.add(done)
        done.add_done_callback(self._pending.discard)
        return done

    def stop(self) -> None:
        self._soon(self._nursery.cancel_scope.cancel)

    def abandon_calls(self) -> None:
        """Fails the calls that have had no answer. Call it after `run` has returned."""
        for done in list(self._pending):
            done.set_exception(ConnectionError("libp2p has stopped"))

    def _soon(self, callback: Callable[[], None]) -> None:
        with contextlib.suppress(trio.RunFinishedError):
            self._token.run_sync_soon(callback)

    def _tell(self, callback: Callable[..., None], *values: object) -> None:
        with contextlib.suppress(RuntimeError):
            self._loop.call_soon_threadsafe(callback, *values)

    async def _on_loop(self, work: Awaitable[T]) -> T:
        assert isinstance(work, Coroutine)
        finished = trio.Event()

        future: Future[T] = asyncio.run_coroutine_threadsafe(work, self._loop)
        future.add_done_callback(lambda _: self._soon(finished.set))
        await finished.wait()
        if future.cancelled():
            raise ConnectionError("the node is stopping")
        return future.result()
