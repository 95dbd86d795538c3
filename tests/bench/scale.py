"""`make scale`: the same work on real daemons that hold 10,000 and 100,000 papers, with four reviews each.

The two sizes take turns, and each figure is a median over the rounds. CPU time includes the daemon's workers.
"""

import argparse
import contextlib
import http.client
import random
import signal
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from tests.bench.scale_homes import (
    PAPER_BYTES,
    TAGS,
    Pair,
    await_length,
    bytes_on_disk,
    corpus,
    drained,
    text,
    watching,
)
from tests.support.daemons import Daemons

ROUNDS = 5
REQUESTS = 20
PUBLISHES = 30
REVIEWS = 5
# With their reviews, a proposal and its precommits, these are 100 records.
NEW_PAPERS = 19
FLAT, SEARCH = 1.5, 3.0

READS = {
    "read a paper": lambda papers: f"/v1/papers/{papers.pop()}",
    "list": lambda _: "/v1/papers",
    "leaderboard": lambda _: "/v1/leaderboard",
    "search: a rare word": lambda _: "/v1/papers?limit=20&q=hippocampus",
    "search: two common words": lambda _: "/v1/papers?limit=20&q=model+data",
    "search: a word in every paper": lambda _: "/v1/papers?limit=20&q=results",
    "search: a phrase": lambda _: "/v1/papers?limit=20&q=%22language+models%22",
    "search: a tag": lambda _: f"/v1/papers?limit=20&tag=tag{random.randrange(TAGS)}",
    "search: since a date": lambda _: "/v1/papers?limit=20&since=2020-01-01",
    "search: a word and a rare status": lambda _: "/v1/papers?limit=20&q=results&status=refuted",
    "search: /api/posts?q=": lambda _: "/api/posts?q=model",
} | {
    path: lambda _, path=path: path
    for path in (
        "/v1/status",
        "/metrics",
        "/",
        "/node",
        "/leaderboard",
        "/feed.atom",
        "/swarm-status",
        "/api/posts",
    )
}


def processes(node):
    daemon = psutil.Process(node.process.pid)
    return [daemon, *daemon.children(recursive=True)]


def cpu_s(node):
    if sys.platform == "linux":
        # The clock that clock_getcpuclockid gives. /proc counts in hundredths of a second.
        return sum(time.clock_gettime(~one.pid << 3 | 2) for one in processes(node))
    return sum(sum(one.cpu_times()[:2]) for one in processes(node))


def anonymous_mb(node):
    sizes = [one.memory_info() for one in processes(node)]
    return sum(one.rss - getattr(one, "shared", 0) for one in sizes) / 2**20


def await_quiet(node):
    node.status()
    for _ in range(20):
        before = cpu_s(node)
        time.sleep(0.2)
        if cpu_s(node) - before < 0.005:
            return


class Table:
    def __init__(self, pairs):
        self._pairs = pairs
        # By the row's name, the column and the pair.
        self._samples = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))

    def turns(self):
        for number in range(ROUNDS):
            yield from self._pairs[:: -1 if number % 2 else 1]

    def note(self, name, pair, **columns):
        for column, value in columns.items():
            self._samples[name][column][pair].append(value)

    @contextlib.contextmanager
    def timing(self, name, pair, node, count=1):
        cpu, began = cpu_s(node), time.perf_counter()
        yield
        wall = time.perf_counter() - began
        self.note(name, pair, wall=1000 * wall / count, cpu=1000 * (cpu_s(node) - cpu) / count)

    def print(self):
        sizes = "".join(f"{pair.papers:>10,}" for pair in self._pairs) + f"{'ratio':>7}"
        print(f"{'':42}{'wall time, or size':>27}{'CPU time':>27}")
        print(f"{'ms, unless stated':42}{sizes}{sizes}  target")
        for name, columns in self._samples.items():
            target, cells, ratios = SEARCH if name.startswith("search") else FLAT, "", []
            for column in columns.values():
                small, large = (statistics.median(column[pair]) for pair in self._pairs)
                ratios.append(large / small)
                cells += f"{small:10,.2f}{large:10,.2f}{large / small:7.2f}"
            print(f"{name:42}{cells:54}{target:8.1f}{'  missed' if max(ratios) > target else ''}", flush=True)
        self._samples.clear()


def start(table, pair, node, role):
    began = time.perf_counter()
    node.up()
    table.note(f"start a {role}", pair, wall=1000 * (time.perf_counter() - began), cpu=1000 * cpu_s(node))
    await_quiet(node)
    table.note(f"anonymous MB: a {role} at rest", pair, size=anonymous_mb(node))


def start_and_catch_up(table, pair):
    """The validator is paused while the mirror starts, so that the clock runs from the handshake on."""
    validator, mirror = pair.validator, pair.mirror
    pair.add(NEW_PAPERS)
    start(table, pair, validator, "validator")
    drained(validator)
    length = validator.status()["records"]
    validator.process.send_signal(signal.SIGSTOP)
    try:
        start(table, pair, mirror, "mirror")
        assert mirror.status()["records"] == length - 100
        with watching(mirror.home) as begin, table.timing("catch up on 100 records", pair, mirror):
            validator.process.send_signal(signal.SIGCONT)
            await_length(begin, length)
    finally:
        validator.process.send_signal(signal.SIGCONT)
    drained(mirror)
    mirror.stop()
    validator.stop()


def read(table, pairs):
    papers = {pair: pair.some_papers((ROUNDS + 1) * REQUESTS) for pair in pairs}
    for name, path_of in READS.items():
        for pair in pairs:
            pair.mirror.http("GET", path_of(papers[pair]))
        for pair in table.turns():
            connection = http.client.HTTPConnection(urlsplit(pair.mirror.client.url).netloc)
            # A browser's, or `/leaderboard` would be P2PCLAW's.
            headers = {"Accept": "text/html"} if name in ("/", "/node", "/leaderboard") else {}
            with contextlib.closing(connection), table.timing(name, pair, pair.mirror, REQUESTS):
                for _ in range(REQUESTS):
                    connection.request("GET", path_of(papers[pair]), headers=headers)
                    reply = connection.getresponse()
                    assert reply.read() and reply.status == 200, name


def publish(table, pair):
    node, texts = pair.mirror, [text(time.time_ns())[1] for _ in range(PUBLISHES)]
    with table.timing("publish, until git and search have it", pair, node, PUBLISHES):
        with table.timing("publish", pair, node, PUBLISHES):
            *_, last = [node.publish(one) for one in texts]
        node.get(f"/v1/papers/{last}?wait=tiers")
        node.get("/v1/papers?limit=1&q=hippocampus")


def review(table, pair):
    node = pair.validator
    with watching(node.home) as begin:
        for _ in range(REVIEWS):
            length, content = node.status()["records"], text(time.time_ns())[1]
            with table.timing("publish and review, with the copy check", pair, node):
                node.publish(content)
                await_length(begin, length + 2)
    drained(node)


def measure(table, pairs):
    for pair in table.turns():
        start_and_catch_up(table, pair)
    for pair in pairs:
        await_quiet(pair.mirror.up())
    read(table, pairs)
    for pair in table.turns():
        publish(table, pair)
    for pair in pairs:
        table.note("anonymous MB: a mirror after all this", pair, size=anonymous_mb(pair.mirror))
        pair.mirror.stop()
        await_quiet(pair.validator.up())
    for pair in table.turns():
        review(table, pair)
    for pair in pairs:
        table.note("anonymous MB: a validator after this", pair, size=anonymous_mb(pair.validator))
        papers = pair.validator.get("/api/posts")["total"]
        pair.validator.stop()
        for name, size in bytes_on_disk(pair.validator.home).items():
            table.note(f"kB on disk for each paper: {name}", pair, size=size / papers / 1000)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="keeps the homes, for another run to use")
    parser.add_argument("--papers", nargs=2, type=int, default=[10_000, 100_000], metavar=("FEW", "MANY"))
    asked = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as scratch,
        Daemons((asked.folder or Path(scratch)).absolute()) as daemons,
    ):
        table = Table(pairs := [Pair(daemons, papers) for papers in asked.papers])
        for pair in pairs:
            print(f"preparing {pair.papers:,} papers in {pair.folder}", flush=True)
            pair.build()
        print(f"papers of {PAPER_BYTES:,} bytes of {'real' if corpus() else 'generated'} text")
        measure(table, pairs)
        table.print()


if __name__ == "__main__":
    main()
