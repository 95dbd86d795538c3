"""Runs a node until it is told to stop."""

import asyncio
import contextlib
import json
import logging
import os
import signal
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial

import uvloop
from aiohttp import web

from node.access.idempotent_replies import IdempotentReplies
from node.base import logs, tuning
from node.base.home import Home, HomeError, write_file
from node.base.home_files import init_home
from node.base.settings import USUAL_HTTP_PORT, Http, Settings, load_settings
from node.daemon import notice
from node.daemon.parts import BackgroundTasks, Parts
from node.daemon.startup import prepare_store
from node.http.app import all_routes, make_app
from node.http.auth import Callers
from node.http.connections import allow_more_descriptors, serving
from node.http.idempotency import Retries
from node.store.ingest import NotAdmitted
from node.store.opening import open_store
from protocol.rates import Backoff
from storage.errors import StoreError, TierError
from storage.writer import Writer

logger = logging.getLogger(__name__)

_RESTART = Backoff(1, 16)
_STEADY_S = 5.0
_CHARTER_WAIT_S = 10.0
_CHARTER_POLL_S = 0.1
_QUIET_S = 10.0


def run(home: Home, *, vote_now: bool, on_ready: Callable[[], None]) -> None:
    """`on_ready` is called once the node is of use to a command."""
    settings = load_settings(home)
    logs.configure(settings.log.format, settings.log.level)
    allow_more_descriptors()
    try:
        with home.locked():
            home.daemon.unlink(missing_ok=True)
            try:
                uvloop.run(_until_signalled(_serve(home, settings, vote_now, on_ready)))
            finally:
                home.daemon.unlink(missing_ok=True)
    except Exception as error:
        # Why it ended belongs in the log, in the log's format.
        is_expected = isinstance(error, HomeError | StoreError | TierError | OSError)
        logger.error("%s", error, exc_info=not is_expected)
        raise SystemExit(1) from None
    logger.info("stopped")


async def _until_signalled(work: Awaitable[None]) -> None:
    task = asyncio.ensure_future(work)

    def stop() -> None:
        if not task.cancelling():
            task.cancel()

    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop)
    with contextlib.suppress(asyncio.CancelledError):
        await task


async def _serve(home: Home, settings: Settings, vote_now: bool, on_ready: Callable[[], None]) -> None:
    async with open_node(home, settings, settings.http) as (parts, url), contextlib.AsyncExitStack() as stack:
        if vote_now:
            await parts.voter.vote_now()
        running = {"http": url, "http_host": str(settings.http.host), "pid": os.getpid()}
        if settings.public.port is not None:
            listener = stack.enter_context(_listen(settings.public, "public"))
            await stack.enter_async_context(
                serving(_app_of(parts, settings.public, is_public=True), listener, settings.public)
            )
            running["public"] = _url_of(listener)
            logger.info(
                "anyone who reaches %s on %s can read, and not write", running["public"], settings.public.host
            )
        write_file(home.daemon, json.dumps(running) + "\n")
        logger.info("node %s on the network %s", parts.ingest.key.did, parts.ingest.network)
        notice.announce(home, settings, url)
        first: BackgroundTasks = {"the start": partial(_finish_starting, parts, on_ready)}
        last: BackgroundTasks = {
            "following its role": partial(notice.follow_role, parts),
            "giving memory back": partial(_shrink_when_quiet, parts.ingest.writer),
        }
        await supervise(parts, first | parts.background_tasks | last)


async def _finish_starting(parts: Parts, on_ready: Callable[[], None]) -> None:
    """A node that has just joined can do little until its first record, the charter, has come."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_CHARTER_WAIT_S):
            while not parts.ingest.writer.length and parts.peering.book.given and not parts.peering.error:
                await asyncio.sleep(_CHARTER_POLL_S)
    on_ready()


async def _shrink_when_quiet(writer: Writer) -> None:
    while True:
        length = writer.length
        await asyncio.sleep(_QUIET_S)
        if writer.length == length:
            tuning.give_back_freed_memory()
            await writer.committed()


@contextlib.asynccontextmanager
async def open_node(home: Home, settings: Settings, http: Http) -> AsyncIterator[tuple[Parts, str]]:
    """A node that answers HTTP at a URL, and has not begun any of its background tasks."""
    key = init_home(home)
    async with contextlib.AsyncExitStack() as stack:
        listener = stack.enter_context(_listen(http, "http"))
        writer = await stack.enter_async_context(open_store(home))
        parts = Parts(home, settings, key, await prepare_store(home, settings, writer, key), writer)
        for worker in parts.workers:
            stack.callback(worker.stop)
        stack.push_async_callback(parts.sources.close)
        stack.callback(parts.search.close)
        await stack.enter_async_context(serving(_app_of(parts, http, is_public=False), listener, http))
        yield parts, _url_of(listener)


def _app_of(parts: Parts, http: Http, *, is_public: bool) -> web.Application:
    handlers = {route: route.bound_to(parts.services) for route in all_routes()}
    callers = Callers(parts.tokens, parts.sessions, parts.clearances, parts.settings.tribunal.guest_users)
    return make_app(
        handlers, callers, Retries(IdempotentReplies(parts.ingest.writer)), http, is_public=is_public
    )


async def supervise(parts: Parts, background_tasks: BackgroundTasks) -> None:
    async with asyncio.TaskGroup() as tasks:
        for name, task in background_tasks.items():
            tasks.create_task(_keep_running(name, task, parts.errors))


def _listen(http: Http, section: str) -> socket.socket:
    family = socket.AF_INET6 if http.host.version == 6 else socket.AF_INET
    for port in http.ports(USUAL_HTTP_PORT):
        try:
            return socket.create_server((str(http.host), port), family=family)
        except OSError as error:
            cause = os.strerror(error.errno or 0)
    raise HomeError(
        f"HTTP cannot listen on {http.host} port {port}: {cause}. Set {section}.port or {section}.host"
    )


def _url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


async def _keep_running(name: str, task: Callable[[], Awaitable[None]], errors: dict[str, str]) -> None:
    """Restarts a background task when it fails. `errors` shows why, until it has run for a while."""
    loop, restart_s = asyncio.get_running_loop(), _RESTART.first_s
    while True:
        recovered = loop.call_later(_STEADY_S, errors.pop, name, None)
        try:
            return await task()
        except Exception as error:
            is_new = errors.get(name) != str(error)
            restart_s = _RESTART.after(0 if is_new else restart_s)
            errors[name] = str(error)
            if is_new:
                is_expected = isinstance(error, StoreError | NotAdmitted)
                logger.error("%s failed, and starts again: %s", name, error, exc_info=not is_expected)
            recovered.cancel()
        await asyncio.sleep(restart_s)
