"""Runs the host under trio in the calling thread, and carries calls between it and an asyncio loop."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from concurrent.futures import Future
from typing import Any, TypeVar

import trio

from node.p2p.host import Handlers, Host

T = TypeVar("T")


class Bridge:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._pending: set[Future[Any]] = set()

    def run(
        self,
        seed: bytes,
        topic: str,
        listen: Sequence[str],
        handlers: Handlers,
        started: Callable[[list[str]], None],
    ) -> None:
        """Blocks until `stop`, or until the host dies. The handlers and `started` are called on the loop."""
        from_trio = Handlers(
            gossip=lambda peer, data: self._on_loop(handlers.gossip(peer, data)),
            request=lambda peer, data: self._on_loop(handlers.request(peer, data)),
            peers_changed=lambda peers: self._tell(handlers.peers_changed, peers),
        )

        async def serve() -> None:
            self._token = trio.lowlevel.current_trio_token()
            self._host = Host(seed, topic, from_trio)
            async with self._host.running(listen) as addresses, trio.open_nursery() as self._nursery:
                self._tell(started, addresses)
                await trio.sleep_forever()

        trio.run(serve)

    def call(self, function: Callable[[Host], Awaitable[T]]) -> "Future[T]":
        """From the loop, once the host has started."""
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
        with contextlib.suppress(trio.RunFinishedError):
            self._token.run_sync_soon(self._nursery.cancel_scope.cancel)

    def abandon_calls(self) -> None:
        """After `run` has returned."""
        for done in list(self._pending):
            done.set_exception(ConnectionError("libp2p has stopped"))

    def _tell(self, callback: Callable[[T], None], value: T) -> None:
        with contextlib.suppress(RuntimeError):
            self._loop.call_soon_threadsafe(callback, value)

    async def _on_loop(self, work: Awaitable[T]) -> T:
        assert isinstance(work, Coroutine)
        finished = trio.Event()

        def wake(_: object) -> None:
            with contextlib.suppress(trio.RunFinishedError):
                self._token.run_sync_soon(finished.set)

        future: Future[T] = asyncio.run_coroutine_threadsafe(work, self._loop)
        future.add_done_callback(wake)
        await finished.wait()
        return future.result()
