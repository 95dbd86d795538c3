"""What keeps a cluster from the validator: the settings, the client's confinement and the daemon's checks."""

import asyncio
import contextlib
import json
import os
import socket
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from pydantic import ValidationError

from node.base.home import Home
from node.base.settings import SandboxSettings
from node.cluster import cluster, jobs, messages
from node.cluster.connection import Connection
from node.cluster.messages import Answer, ClusterError

TLS = {"tls_ca_file": "a.crt", "tls_cert": "a.crt", "tls_key": "a.key"}
TRYING = """
import sys
from pathlib import Path
from node.base.home import Home
from node.cluster import confining

home = Home(Path(sys.argv[1]))
try:
    getattr(confining, sys.argv[2])(home)
except confining.NotConfined as error:
    print(error)
for path in sys.argv[3:]:
    try:
        print(Path(path).read_text())
    except PermissionError:
        print("refused")
"""


@pytest.mark.parametrize(
    "address, scheduler",
    [
        ("tcp://127.0.0.1:8786", ("127.0.0.1", 8786)),
        ("localhost:1", ("localhost", 1)),
        ("tcp://[::1]:8786", ("::1", 8786)),
        ("tls://dask.example.org:8786", ("dask.example.org", 8786)),
    ],
)
def test_an_address_needs_tls_or_loopback(address, scheduler):
    assert SandboxSettings(cluster=address, **TLS).scheduler == scheduler


@pytest.mark.parametrize(
    "settings, fault",
    [
        ({"cluster": "tcp://192.0.2.1:8786"} | TLS, "needs TLS"),
        ({"cluster": "localhost.example.org:8786"}, "needs TLS"),
        (
            {"cluster": "tls://127.0.0.1:8786", "tls_ca_file": "a.crt"},
            "needs tls_ca_file, tls_cert and tls_key",
        ),
        *(
            ({"cluster": one}, "give a scheduler's address")
            for one in ("tls://a", "http://a:1", "a..b:1", "a:65536")
        ),
    ],
)
def test_any_other_is_refused(settings, fault):
    with pytest.raises(ValidationError, match=fault):
        SandboxSettings(**settings)


def test_the_client_cannot_read_a_home_that_lies_among_the_libraries(tmp_path, embedded):
    libraries = Path(sysconfig.get_path("purelib", "posix_user", {"userbase": str(tmp_path)}))
    (home := Home(libraries / "nodes" / "home")).path.mkdir(parents=True)
    files = {home.key: "key", tmp_path / "in the working folder": "text", libraries / "module.py": "code"}
    for path, text in files.items():
        path.write_text(text)
    (link := tmp_path / "link").symlink_to(home.path)

    def printed(function):
        command = [sys.executable, "-c", TRYING, link, function, *files]
        environment = os.environ | {"PYTHONUSERBASE": str(tmp_path)}
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).splitlines()

    assert printed("confine") == ["refused", "refused", "code"]
    failure, *texts = printed("self_test")
    assert texts == list(files.values())
    assert all(one in failure for one in ("node's key", "environment", "a signal", "a socket", "a process"))


@pytest.mark.parametrize(
    "line",
    [
        b"\x80\x04K\x01.\n",
        b"[" * 10_000 + b"\n",
        b" " * 2**17,
        b'{"kind": "dial", "port": 7340}\n',
        b'{"kind": "workers", "threads": {"a": 0}}\n',
        json.dumps({"kind": "workers", "threads": dict.fromkeys(map(str, range(257)), 1)}).encode() + b"\n",
    ],
    ids=["pickle", "deep", "long", "address", "no threads", "many workers"],
)
async def test_a_malformed_message_ends_the_connection_and_loses_its_jobs(line):
    ours, theirs = socket.socketpair()
    with theirs:
        reader, writer = await asyncio.open_unix_connection(sock=ours)
        connection = Connection(reader, writer, lambda: pytest.fail("it was given a connection"))
        asked = asyncio.create_task(connection.ask("a", 0, b"", 60))
        await asyncio.to_thread(theirs.sendall, line)
        with pytest.raises(ClusterError, match="malformed"):
            await connection.listen(pytest.fail)
        assert (await asked).outcome == "lost"
        writer.close()


@pytest.mark.parametrize(
    "outcome, text", [("done", '[{"1": {"outcome": "great"}}, {}]'), ("failed", "\x1b[2J")]
)
def test_a_result_that_is_not_the_jobs_is_no_verdict(outcome, text):
    with pytest.raises(ClusterError) as raised:
        cluster._result(jobs.run_paper, Answer(job=0, outcome=outcome, text=text))
    assert raised.value.cause == messages.RUN_FAILED and str(raised.value).isprintable()


async def test_a_run_that_loses_every_worker_is_given_up(monkeypatch, tmp_path):
    asked = []

    class Losing:
        async def listen(self, on_workers):
            on_workers({"a": 1, "b": 1})
            await asyncio.Future()

        async def ask(self, worker, niceness, *_):
            """Only a worker's test has no niceness."""
            asked.extend([worker] if niceness else [])
            return Answer(job=0, outcome="lost" if niceness else "done", text="it died")

    monkeypatch.setattr(cluster, "connect", lambda *_: contextlib.nullcontext(Losing()))
    tried = cluster.Cluster(Home(tmp_path), SandboxSettings())
    running = asyncio.create_task(tried.run())
    with pytest.raises(ClusterError, match=messages.KEPT_LOSING):
        await cluster.Lane(tried, 19).call(jobs.self_test, timeout_s=1, on_progress=lambda _: None)
    running.cancel()
    assert len(asked) == cluster.MAX_TRIES and set(asked) == {"a", "b"}
