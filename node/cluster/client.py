"""The confined process that talks to Dask. Whoever controls the cluster can run code in it.

daemon → client    on standard input, pickles: (job, worker, niceness, request), or (job,) to call one off
daemon → client    on a socket of its own, a connection to the scheduler for each `dial`
client → daemon    on standard output, the lines of JSON in `messages`
"""

import asyncio
import json
import os
import pickle
import socket
import ssl
import sys
import threading
import time
import uuid
from pathlib import Path
from typing import Any

from node.base.home import Home
from node.cluster.confining import confine
from node.cluster.messages import MAX_WORKERS
from verify.sandbox.packages import PACKAGES

POLL_S = 2
# For the scheduler's answer, and for a worker's heartbeat. Dask itself waits five minutes for the latter.
MAX_SILENCE_S = 20
_NO_DASK = "Dask is not installed. Install clawnode with its extra `cluster`"


def _tell(kind: str, **facts: object) -> None:
    print(json.dumps({"kind": kind, **facts}), flush=True)


def _described(error: BaseException) -> str:
    """Dask wraps the error that says what is wrong, such as a refused certificate."""
    text = str(error) or repr(error)
    return f"{text}: {_described(error.__cause__)}" if error.__cause__ else text


def _tls_context(ca_file: str, cert: str, key: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # As in Dask: the cluster has an authority of its own, whose certificates name no host.
    context.check_hostname = False
    try:
        context.load_verify_locations(ca_file)
        context.load_cert_chain(cert, key, password="")
    except OSError as error:
        files = ", ".join(dict.fromkeys((ca_file, cert, key)))
        raise OSError(f"one of {files} cannot be used: {error}") from None
    return context


def _connect_through(dialled: socket.socket, tls: ssl.SSLContext | None) -> None:
    """Whatever address Dask then asks for, it gets a connection that the daemon made to the scheduler."""
    from distributed.comm import registry, tcp
    from tornado.iostream import IOStream

    class Connector(tcp.TCPConnector):
        async def connect(self, address: str, deserialize: bool = True, **_: Any) -> tcp.TCP:
            _tell("dial")
            [descriptor] = (await asyncio.to_thread(socket.recv_fds, dialled, 1, 1))[1]
            stream = IOStream(socket.socket(fileno=descriptor), max_buffer_size=tcp.MAX_BUFFER_SIZE)
            if not tls:
                return tcp.TCP(stream, "tcp://127.0.0.1:0", f"tcp://{address}", deserialize)
            try:
                stream = await stream.start_tls(False, tls)
            except OSError as error:
                # Dask would try again until its time ran out.
                raise RuntimeError("TLS failed") from error
            return tcp.TLS(stream, "tls://127.0.0.1:0", f"tls://{address}", deserialize)

    class Backend(tcp.TCPBackend):
        def get_connector(self) -> Connector:
            return Connector()

    registry.backends["tcp"] = Backend()


async def _run(client: Any, job: int, address: str, niceness: int, request: bytes) -> None:
    from node.cluster import worker

    future = client.submit(worker.run, niceness, request, key=f"clawnode-{uuid.uuid4()}", workers=[address])
    try:
        outcome, text = await future
        _tell("answer", job=job, outcome=outcome, text=text)
    except (Exception, asyncio.CancelledError) as error:
        _tell("answer", job=job, outcome="lost", text=_described(error))
    finally:
        future.release()


def _take_orders(client: Any) -> None:
    loop, running = asyncio.get_running_loop(), dict[int, asyncio.Task[None]]()

    def obey(job: int, *order: Any) -> None:
        if order:
            running[job] = asyncio.create_task(_run(client, job, *order))
            running[job].add_done_callback(lambda _: running.pop(job))
        elif job in running:
            running[job].cancel()

    def read() -> None:
        try:
            while True:
                loop.call_soon_threadsafe(obey, *pickle.load(sys.stdin.buffer))
        finally:
            os._exit(0)

    threading.Thread(target=read, daemon=True).start()


async def _serve() -> None:
    from distributed import Client

    # It never calls a worker, and the address is never dialled.
    client = Client("tcp://127.0.0.1:0", asynchronous=True, direct_to_workers=False)  # type: ignore[no-untyped-call]
    await asyncio.wait_for(client, MAX_SILENCE_S)
    _take_orders(client)
    # Each worker's last heartbeat by the scheduler's clock, and when that was news by ours.
    heard: dict[str, tuple[float, float]] = {}
    while True:
        scheduler: Any = client.scheduler
        workers = (await asyncio.wait_for(scheduler.identity(n_workers=MAX_WORKERS), MAX_SILENCE_S))[
            "workers"
        ]
        now = time.monotonic()
        heard = {
            address: last
            if (last := heard.get(address)) and last[0] == one["last_seen"]
            else (one["last_seen"], now)
            for address, one in workers.items()
            if one["status"] == "running"
        }
        alive = [address for address, (_, since) in heard.items() if now - since < MAX_SILENCE_S]
        _tell("workers", threads={address: workers[address]["nthreads"] for address in alive})
        await asyncio.sleep(POLL_S)


def _prepare(home: str, dialled: str, *tls_files: str) -> None:
    """The TLS files are read before it is confined, so they may lie in the home."""
    # Dask would load them only to compare their versions.
    sys.modules.update(dict.fromkeys(PACKAGES.values()))  # type: ignore[arg-type]
    try:
        from node.cluster import worker  # noqa: F401
    except ModuleNotFoundError:
        raise ImportError(_NO_DASK) from None
    _connect_through(socket.socket(fileno=int(dialled)), _tls_context(*tls_files) if tls_files else None)
    confine(Home(Path(home)))


def _end(error: Exception, *, had_started: bool) -> None:
    text = "the scheduler does not answer" if isinstance(error, TimeoutError) else _described(error)
    _tell("ending", had_started=had_started, text=text)
    # Dask's own way out waits for the scheduler.
    os._exit(1)


async def _serve_to_the_end() -> None:
    try:
        await _serve()
    except Exception as error:
        _end(error, had_started=True)


if __name__ == "__main__":
    try:
        _prepare(*sys.argv[1:])
    except Exception as error:
        _end(error, had_started=False)
    asyncio.run(_serve_to_the_end())
