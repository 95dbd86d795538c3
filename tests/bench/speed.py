"""`make bench`: durable publishes, warm reads, and the time from publishing to promotion."""

import asyncio
import itertools
import json
import os
import random
import statistics
import tempfile
import time
from pathlib import Path

import aiohttp
import uvloop

from tests.support.daemons import Daemons, await_rest, start_connected
from tests.support.programs import real_papers
from tests.support.samples import paper_text

PAPER_BYTES = 30_000
CLIENTS = 16
PUBLISHES = 1000
SUSTAINED_PUBLISHES = 8000
READS = 2000
PROMOTIONS = 40
RUNS = 3
SEEDS = itertools.count()


def papers(count, corpus):
    """Distinct papers of 30 KB, as request bodies: lines of real ones in a new order, if there are any."""
    for seed in itertools.islice(SEEDS, count):
        lines = random.Random(seed).sample(corpus, 400) if corpus else [paper_text(seed, 4500)]
        text = (f"# Paper {seed}\n\n" + "\n\n".join(lines)).encode()[:PAPER_BYTES].decode(errors="ignore")
        yield json.dumps({"title": f"Paper {seed}", "content": text}).encode()


def session(node):
    headers = {"Authorization": f"Bearer {node.token}", "Content-Type": "application/json"}
    return aiohttp.ClientSession(node.client.url, headers=headers, raise_for_status=True)


async def publish_all(node, bodies):
    queue, ids = iter(bodies), []

    async def client(http):
        for body in queue:
            async with http.post("/v1/papers", data=body) as reply:
                assert reply.status == 201
                ids.append((await reply.json())["id"])

    async with session(node) as http:
        began = time.perf_counter()
        await asyncio.gather(*(client(http) for _ in range(CLIENTS)))
        return len(bodies) / (time.perf_counter() - began), ids


async def read_times_ms(node, ids):
    times = []
    async with session(node) as http:
        for paper_id in itertools.islice(itertools.cycle(ids), len(ids) + READS):
            began = time.perf_counter()
            async with http.get(f"/v1/papers/{paper_id}") as reply:
                await reply.read()
            times.append(1000 * (time.perf_counter() - began))
    # The first pass warms the memory tier.
    return times[len(ids) :]


async def promotion_times_ms(node, bodies):
    times = []
    async with session(node) as http:
        for body in bodies:
            began = time.perf_counter()
            async with http.post("/v1/papers?wait=verdict", data=body) as reply:
                assert (await reply.json())["status"] in ("promoted", "canonical")
            times.append(1000 * (time.perf_counter() - began))
    return times


def bare_fsyncs_per_s(folder):
    """What this disk gives one writer with no batching: the yardstick for a run on another machine."""
    with (folder / "yardstick").open("wb", buffering=0) as file:
        began = time.perf_counter()
        for _ in range(300):
            file.write(bytes(PAPER_BYTES))
            os.fsync(file.fileno())
        return 300 / (time.perf_counter() - began)


def spread(values):
    def shown(value):
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"

    return f"median {shown(statistics.median(values))} ({shown(min(values))} to {shown(max(values))})"


def real_lines():
    texts = (file.read_text(encoding="utf-8") for file in real_papers())
    return sorted(
        {line for text in texts for line in text.splitlines() if len(line) > 100 and "```" not in line}
    )


def main():
    corpus = real_lines()
    print(
        f"{os.cpu_count()} cores; papers of {PAPER_BYTES:,} bytes of {'real' if corpus else 'generated'} text"
    )

    rates = []
    for run in range(RUNS):
        with tempfile.TemporaryDirectory() as folder, Daemons(Path(folder)) as daemons:
            mirror = daemons.testnet(1, 1)[1].up()
            await_rest([mirror])
            rate, ids = uvloop.run(publish_all(mirror, list(papers(PUBLISHES, corpus))))
            began = time.perf_counter()
            await_rest([mirror])
            drain_s = time.perf_counter() - began
            rates.append(rate)
            reads = uvloop.run(read_times_ms(mirror, ids[:500]))
            if run == RUNS - 1:
                sustained, _ = uvloop.run(publish_all(mirror, list(papers(SUSTAINED_PUBLISHES, corpus))))
            yardstick = bare_fsyncs_per_s(Path(folder))
    print(
        f"durable publishes, {CLIENTS} clients, a mirror alone: {statistics.median(rates):,.0f}/s "
        f"({min(rates):,.0f} to {max(rates):,.0f} over {RUNS} runs of {PUBLISHES:,}), "
        f"{statistics.median(rates) / yardstick:.2f} times a bare write and fsync ({yardstick:,.0f}/s)"
    )
    print(f"the git tier drained {drain_s:.1f} s after the last run")
    print(f"the same over {SUSTAINED_PUBLISHES:,} papers, with git at work meanwhile: {sustained:,.0f}/s")
    print(f"warm read, one client: {spread(reads)}")

    with tempfile.TemporaryDirectory() as folder, Daemons(Path(folder)) as daemons:
        nodes = start_connected(daemons.testnet(4))
        times = uvloop.run(promotion_times_ms(nodes[0], list(papers(5 + PROMOTIONS, corpus))))[5:]
    print(f"publish to promoted, four validators, one paper at a time: {spread(times)}")


if __name__ == "__main__":
    main()
