"""Runs a node until it is told to stop."""

import asyncio
import contextlib
import json
import logging
import os
import signal
import socket
import sys
from collections.abc import Awaitable, Callable

import uvloop
from aiohttp import web

from node import caution
from node.api.app import make_app
from node.config import USUAL_HTTP_PORT, Listener, load_settings
from node.founding import furnish, open_store
from node.home import Home, HomeError, write_file
from node.parts import Parts
from node.startup import settle

logger = logging.getLogger(__name__)

_RESTART_S = 1.0
_SHUTDOWN_TIMEOUT_S = 1.0
# The event loop, libp2p and the commit thread hand work to each other. Python's 5 ms would be paid each time.
_THREAD_SWITCH_S = 0.001


def run(home: Home, *, vote_now: bool = False) -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    # It reports each refused connection and closed stream as an error. Ours say what matters.
    logging.getLogger("libp2p").addHandler(logging.NullHandler())
    logging.getLogger("libp2p").propagate = False
    sys.setswitchinterval(_THREAD_SWITCH_S)
    with home.locked():
        home.daemon.unlink(missing_ok=True)
        try:
            uvloop.run(_until_signalled(_serve(home, vote_now)))
        finally:
            home.daemon.unlink(missing_ok=True)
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


async def _serve(home: Home, vote_now: bool) -> None:
    settings, key = load_settings(home), furnish(home)
    async with contextlib.AsyncExitStack() as stack:
        listener = stack.enter_context(_listen(settings.http))
        writer = await stack.enter_async_context(open_store(home))
        invite = await settle(home, writer, key)
        if vote_now:
            await writer.write(caution.lift)
        parts = Parts(home, settings, key, invite, writer)
        for worker in parts.workers:
            stack.callback(worker.stop)
        runner = web.AppRunner(make_app(parts), access_log=None, shutdown_timeout=_SHUTDOWN_TIMEOUT_S)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        await web.SockSite(runner, listener).start()
        url = _url_of(listener)
        write_file(home.daemon, json.dumps({"http": url, "pid": os.getpid()}) + "\n")
        logger.info("node %s on the network %s", key.did, invite.network)
        logger.info("HTTP at %s, with its home in %s", url, home.path)
        async with asyncio.TaskGroup() as tasks:
            for name, duty in parts.duties.items():
                tasks.create_task(_supervise(name, duty))
            tasks.create_task(_supervise("starting the workers", lambda: _prepare_to_validate(parts)))


def _listen(http: Listener) -> socket.socket:
    family = socket.AF_INET6 if http.host.version == 6 else socket.AF_INET
    for port in http.ports(USUAL_HTTP_PORT):
        try:
            return socket.create_server((str(http.host), port), family=family, backlog=512)
        except OSError as error:
            cause = os.strerror(error.errno or 0)
    raise HomeError(f"HTTP cannot listen on {http.host} port {port}: {cause}. Set http.port or http.host")


def _url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


async def _supervise(name: str, duty: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            return await duty()
        except Exception:
            logger.exception("%s failed, and starts again", name)
        await asyncio.sleep(_RESTART_S)


async def _prepare_to_validate(parts: Parts) -> None:
    with parts.ingest.views() as views:
        if not views.is_validator(parts.ingest.key.did):
            logger.info("this node is a mirror: it runs no code but what its own agents propose")
            return
    examiner = parts.update_examiner
    await asyncio.gather(parts.paper_examiner.warm_up(), examiner.test_sandbox())
    if examiner.backend:
        logger.info("this node is a validator: it runs others' code in the %s sandbox", examiner.backend)
    else:
        logger.warning("this node is a validator, and abstains on updates: %s", examiner.trouble)
