"""Nothing that is acknowledged is lost."""

import contextlib
import http.client
import os
import re
import signal
import subprocess
import threading

import pytest

from cli.demo.process import wait_until
from cli.output import Failure
from tests.support.daemons import NO_SANDBOX, await_rest
from tests.support.programs import program, running
from tests.support.samples import paper_text

WRITERS = 16
KILLS = 6


@pytest.mark.long
def test_kills_under_sixteen_writers_lose_no_acknowledged_paper(daemons):
    (node,) = daemons.testnet(1, **NO_SANDBOX)
    acknowledged, refused = {}, []

    def write(name):
        with contextlib.suppress(OSError, Failure, http.client.HTTPException):
            for number in range(10**6):
                reply = node.post("/v1/papers", {"content": (text := paper_text(f"{name}/{number}", 300))})
                if reply.status == 201:
                    acknowledged[reply.json["id"]] = text
                else:
                    refused.append(reply.body)

    for kill in range(KILLS):
        node.up()
        # One lives until git has been written to, so that a kill meets its commit too.
        goal, archived = len(acknowledged) + 20 + kill, set(node.home.archive.glob("objects/pack/*"))
        writers = [threading.Thread(target=write, args=(f"{kill}/{one}",)) for one in range(WRITERS)]
        for writer in writers:
            writer.start()
        wait_until(lambda goal=goal: len(acknowledged) >= goal, "more papers")
        if kill == 3:
            wait_until(lambda old=archived: set(node.home.archive.glob("objects/pack/*")) - old, "a pack")
        node.stop(signal.SIGKILL)
        for writer in writers:
            writer.join()

    node.up()
    print(f"{len(acknowledged)} papers were acknowledged")
    assert not refused
    for paper_id, text in acknowledged.items():
        paper = node.await_status("papers", paper_id, "canonical")
        assert (paper["content"], len(paper["reviews"])) == (text, 1)
    await_rest([node])
    assert node.answer("scrub")[0] == 0
    subprocess.run([program("git"), "-C", node.home.archive, "fsck", "--strict", "--no-dangling"], check=True)


def test_the_sync_comes_before_the_reply(daemons, tmp_path):
    """On a mirror with no peer, so that nothing else is writing."""
    node, trace = daemons.testnet(1, 1, **NO_SANDBOX)[1], tmp_path / "trace"
    calls = "trace=write,writev,pwrite64,pwritev,pwritev2,sendto,sendmsg,fsync,fdatasync"
    # With -D the daemon keeps its pid, and needs no right to trace another process.
    strace = [program("strace"), "-D", "-f", "--seccomp-bpf", "-y", "-s", "65536", "-e", calls, "-o", trace]
    with running([*strace, *node.command("run")], node.log, **node.environment):
        wait_until(node.home.daemon.exists, "the node to start")
        await_rest([node])
        # Too large to be stored compressed, so the trace shows its text.
        paper_id = node.publish(f"# {(marker := os.urandom(8).hex())}\n\n{'word ' * 2000}")
        wait_until(lambda: "201 Created" in trace.read_text(), "the trace")

    lines = trace.read_text().splitlines()

    def first(pattern, after=0):
        return next(
            number for number, line in enumerate(lines) if number >= after and re.search(pattern, line)
        )

    def ending(number):
        """Where a call returns, which is a later line if another thread's came between."""
        thread = lines[number].split()[0]
        return first(rf"^{thread} +<\.\.\. .* = \d+$", number) if "<unfinished" in lines[number] else number

    written = first(rf"write\w*\(\d+<.*/data\.mdb>.*{marker}")
    synced = ending(first(r"f(data)?sync\(\d+<.*/data\.mdb>", ending(written)))
    # LMDB then makes the commit current, through a descriptor that it opened with O_DSYNC.
    current = ending(first(r"pwrite64\(\d+<.*/data\.mdb>", synced))
    assert lines[synced].endswith("= 0")
    assert current < first("201 Created") <= first(rf"socket.*{paper_id}")
