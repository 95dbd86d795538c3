"""The daemon's end of one client process. It trusts nothing that the client says to be well formed."""

import asyncio
import contextlib
import itertools
import os
import pickle
import socket
import subprocess
import sys
from collections.abc import AsyncIterator, Awaitable, Callable

from pydantic import ValidationError

from node.base.home import Home
from node.base.settings import SandboxSettings
from node.cluster.messages import (
    MAX_MESSAGE_BYTES,
    NO_CLIENT,
    UNREACHABLE,
    Answer,
    ClusterError,
    Dial,
    Ending,
    Message,
    Workers,
)

_DIAL_S = 10
# It reports every few seconds, and notices a silent scheduler by itself.
_MAX_SILENCE_S = 60
# What Python may need in order to start. The daemon's other variables may hold secrets.
_INHERITED = ("PYTHONHOME", "LD_LIBRARY_PATH", "PYTHONDONTWRITEBYTECODE")


class Connection:
    def __init__(
        self,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        on_dial: Callable[[], Awaitable[None]],
    ) -> None:
        self._reader, self._writer, self._on_dial = reader, writer, on_dial
        self._numbers = itertools.count()
        # By the job's number: its worker, and its answer to come.
        self._awaited: dict[int, tuple[str, asyncio.Future[Answer]]] = {}

    async def ask(self, worker: str, niceness: int, request: bytes, timeout_s: float) -> Answer:
        job, answer = next(self._numbers), asyncio.Future[Answer]()
        self._awaited[job] = worker, answer
        self._send(job, worker, niceness, request)
        try:
            async with asyncio.timeout(timeout_s):
                return await answer
        except TimeoutError:
            return Answer(job=job, outcome="lost", text=f"it gave no answer in {timeout_s:g} s")
        finally:
            del self._awaited[job]
            self._send(job)

    def _send(self, *order: object) -> None:
        if not self._writer.is_closing():
            self._writer.write(pickle.dumps(order))

    async def listen(self, on_workers: Callable[[dict[str, int]], None]) -> None:
        """Tells of the workers and their threads, and hands on answers, until it raises ClusterError."""
        try:
            while True:
                match await self._receive():
                    case Dial():
                        await self._on_dial()
                    case Workers(threads=threads):
                        self._lose_all_but(threads, "it has gone, or is not heard from")
                        on_workers(threads)
                    case Answer() as answer if answer.job in self._awaited:
                        self._settle(answer)
                    case Ending() as ending:
                        raise ClusterError(UNREACHABLE if ending.had_started else NO_CLIENT, ending.text)
        except OSError as error:
            raise ClusterError(UNREACHABLE, f"its client does not answer: {error!r}") from None
        finally:
            self._lose_all_but({}, "the connection to the scheduler ended")

    async def _receive(self) -> Dial | Workers | Answer | Ending:
        try:
            async with asyncio.timeout(_MAX_SILENCE_S):
                return Message.model_validate_json(await self._reader.readuntil()).root
        except asyncio.IncompleteReadError:
            raise ClusterError(UNREACHABLE, "its client died") from None
        except (asyncio.LimitOverrunError, ValidationError):
            raise ClusterError(UNREACHABLE, "its client sent a malformed message") from None

    def _lose_all_but(self, workers: dict[str, int], why: str) -> None:
        for job, (worker, _) in self._awaited.items():
            if worker not in workers:
                self._settle(Answer(job=job, outcome="lost", text=why))

    def _settle(self, answer: Answer) -> None:
        if not (awaited := self._awaited[answer.job][1]).done():
            awaited.set_result(answer)


async def _dial(scheduler: tuple[str, int]) -> socket.socket:
    """No stream is made of it, which would read what the scheduler says first."""
    loop, fault = asyncio.get_running_loop(), "no answer"
    try:
        async with asyncio.timeout(_DIAL_S):
            for family, *_, address in await loop.getaddrinfo(*scheduler, type=socket.SOCK_STREAM):
                with contextlib.ExitStack() as stack:
                    stack.enter_context(connected := socket.socket(family)).setblocking(False)
                    try:
                        await loop.sock_connect(connected, address)
                    except OSError as error:
                        fault = os.strerror(error.errno or 0)
                        continue
                    stack.pop_all()
                    return connected
    except OSError as error:
        fault = error.strerror or fault
    raise ClusterError(UNREACHABLE, "{} port {}: {}".format(*scheduler, fault))


@contextlib.asynccontextmanager
async def connect(home: Home, settings: SandboxSettings) -> AsyncIterator[Connection]:
    """Starts a client, which ends with the block. Raises ClusterError."""
    with contextlib.ExitStack() as stack:
        # A client's start takes a second, which is not spent on a scheduler that is down.
        unused = [stack.enter_context(await _dial(settings.scheduler))]
        (ours, theirs), (dialled, their_dialled) = socket.socketpair(), socket.socketpair()
        stack.enter_context(ours)
        stack.enter_context(dialled).setblocking(False)
        with theirs, their_dialled:
            process = stack.enter_context(_start(home, settings, theirs.fileno(), their_dialled.fileno()))
        stack.callback(process.kill)

        async def hand_over() -> None:
            with unused.pop() if unused else await _dial(settings.scheduler) as connected:
                socket.send_fds(dialled, [b"."], [connected.fileno()])

        reader, writer = await asyncio.open_unix_connection(sock=ours, limit=MAX_MESSAGE_BYTES)
        stack.callback(writer.transport.abort)
        yield Connection(reader, writer, hand_over)


def _start(home: Home, settings: SandboxSettings, channel: int, dialled: int) -> subprocess.Popen[bytes]:
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    # With no home folder, Dask finds no settings of the user's.
    environment |= {"PYTHONPATH": os.pathsep.join(filter(os.path.isabs, sys.path)), "HOME": "/nonexistent"}
    arguments = [home.path, dialled, *settings.tls_files(home)]
    try:
        # Not the event loop's own call, which leaves the store's descriptors open in the child.
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "node.cluster.client", *map(str, arguments)],
            stdin=channel,
            stdout=channel,
            stderr=subprocess.DEVNULL,
            pass_fds=[dialled],
            cwd="/",
            env=environment | {"MALLOC_ARENA_MAX": "1"},
            # Ctrl-C reaches a whole process group, and it is for the daemon to stop its client.
            process_group=0,
        )
    except OSError as error:
        raise ClusterError(NO_CLIENT, error) from None
